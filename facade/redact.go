package facade

import (
	"context"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
)

// hidden stands for a value that a viewer may not read. Templates often keep passwords in Context, Environment and ConfigFiles.
const hidden = "(hidden)"

func readsValues(ctx context.Context) bool { return CallerOf(ctx).Role.Covers(domain.RoleOperator) }

// redactSettings leaves the names, and copies what it changes.
func redactSettings(settings domain.Settings) domain.Settings {
	settings.Context = maps.Clone(settings.Context)
	for name := range settings.Context {
		settings.Context[name] = hidden
	}
	settings.Environment = slices.Clone(settings.Environment)
	for i, variable := range settings.Environment {
		name, _, _ := strings.Cut(variable, "=")
		settings.Environment[i] = name + "=" + hidden
	}
	settings.ConfigFiles = redactFiles(settings.ConfigFiles)
	return settings
}

func redactFiles(files map[string]domain.ConfigFile) map[string]domain.ConfigFile {
	files = maps.Clone(files)
	for name, file := range files {
		file.Content = hidden
		files[name] = file
	}
	return files
}

func redactTemplate(t domain.Template) *domain.Template {
	t.ConfigFiles, t.Services = redactFiles(t.ConfigFiles), redactDefinitions(t.Services)
	return &t
}

func redactDefinitions(definitions []domain.Definition) []domain.Definition {
	definitions = slices.Clone(definitions)
	for i := range definitions {
		d := &definitions[i]
		d.Settings, d.Services = redactSettings(d.Settings), redactDefinitions(d.Services)
	}
	return definitions
}

// redactDifferences still shows which keys changed.
func redactDifferences(differences []domain.Difference) {
	for i := range differences {
		d := &differences[i]
		if setting, _, _ := strings.Cut(d.Key, "["); setting != "Context" && setting != "Environment" && setting != "ConfigFiles" {
			continue
		}
		for _, value := range []*string{&d.Old, &d.New} {
			if *value != "" {
				*value = hidden
			}
		}
	}
}
