package template

import (
	"fmt"
	"path"
	"slices"

	"serviced/domain"
)

// logTexts are a LogConfig's path, its type, and then the values of its tags.
func logTexts(at *place, s *domain.Settings, i int) []text {
	at, config := at.field("LogConfigs").item(i), s.LogConfigs[i]
	texts := []text{
		{at: at.field("Path"), source: config.Path, rule: validLogPath},
		{at: at.field("Type"), source: config.Type, rule: validLogLabel},
	}
	for j, tag := range config.LogTags {
		texts = append(texts, text{at: at.field("LogTags").item(j).field("Value"), source: tag.Value, rule: validLogLabel})
	}
	return texts
}

// validLogPath lets a template give nothing, for an instance that has no such file.
func validLogPath(glob string) error {
	if glob == "" {
		return nil
	}
	if _, err := path.Match(glob, ""); err != nil || !path.IsAbs(glob) || path.Clean(glob) == "/" {
		return fmt.Errorf("must be an absolute path or pattern, such as /var/log/app/*.log, not %s", quote(glob))
	}
	return staysInside(glob)
}

func validLogLabel(label string) error {
	if len(label) > domain.MaxLogLabelSize {
		return fmt.Errorf("must be at most %d bytes long, not %d", domain.MaxLogLabelSize, len(label))
	}
	return withoutNUL(label)
}

func (v *validator) logConfigs(at *place, configs []domain.LogConfig) {
	if len(configs) > domain.MaxLogConfigs {
		v.fault(at, "may have at most %d entries, not %d: a Path such as /var/log/*.log covers many files", domain.MaxLogConfigs, len(configs))
	}
	for i, config := range configs {
		at := at.item(i)
		if config.Path == "" {
			v.warn(at, "has no Path, so it collects nothing")
		}
		if len(config.LogTags) > domain.MaxLogTags {
			v.fault(at.field("LogTags"), "may have at most %d entries, not %d", domain.MaxLogTags, len(config.LogTags))
		}
		for j, tag := range config.LogTags {
			if err := validLogLabel(tag.Name); err != nil {
				v.fault(at.field("LogTags").item(j).field("Name"), "%v", err)
			}
		}
	}
}

func (r *renderer) logs() (logs []domain.LogFiles) {
	for i, config := range r.dot.LogConfigs {
		results := r.all(logTexts(r.at, &r.dot.Settings, i))
		if results[0] == "" {
			continue
		}
		files := domain.LogFiles{Glob: path.Clean(results[0]), Type: results[1]}
		if len(config.LogTags) > 0 {
			files.Tags = map[string]string{}
		}
		for j, tag := range config.LogTags {
			files.Tags[tag.Name] = results[2+j]
		}
		logs = append(logs, files)
	}
	return logs
}

func filtersLogs(s *domain.Settings) bool {
	return slices.ContainsFunc(s.LogConfigs, func(c domain.LogConfig) bool { return len(c.Filters) > 0 })
}

func auditsLogs(s *domain.Settings) bool {
	return slices.ContainsFunc(s.LogConfigs, func(c domain.LogConfig) bool { return c.IsAudit })
}
