package compose

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"

	"serviced/domain"
	"serviced/domain/template"
)

// convert writes the project out as a template and reads that back, so that it is checked as any other is.
func (r *reader) convert(p *project) *domain.Template {
	services, _ := p.written["services"].(map[string]any)
	maps.DeleteFunc(services, func(name string, _ any) bool { _, enabled := p.Services[name]; return !enabled })
	r.unhonoured("", "", p.written, honoured)
	r.isolation(p)
	r.volumeDrivers(p)
	if len(p.Services) == 0 {
		r.fault("services", "has no service to run; one with profiles counts only if COMPOSE_PROFILES names one of them")
	}
	if name, ok := p.written["name"].(string); ok && loader.NormalizeProjectName(name) != strings.ToLower(name) {
		r.warn("name", "may hold only a-z, 0-9, _ and -, so the application is named %q", p.Name)
	}
	var children []any
	for _, name := range keysOf(p.Services) {
		children = append(children, r.definition(p, name))
	}
	root := r.extend(extension, map[string]any{"Name": p.Name, "Services": children}, p.written[extension])
	content, err := json.Marshal(map[string]any{"Name": p.Name, "Services": []any{root}})
	if err != nil {
		r.fault(extension, "%v", err)
	}
	if len(r.faults) > 0 {
		return nil
	}
	t, warnings, err := template.Parse("", content)
	for _, warning := range warnings {
		key, message, _ := strings.Cut(strings.TrimPrefix(warning, "line 1: "), ": ")
		r.warn(p.origin(key), "%s", message)
	}
	if faults, ok := errors.AsType[template.Faults](err); ok {
		for _, fault := range faults {
			r.fault(p.origin(fault.Key), "%s", fault.Message)
		}
	} else if err != nil {
		r.fault("", "%v", err)
	}
	return t
}

// definition is a service as the plain values of a template.
func (r *reader) definition(p *project, name string) (values map[string]any) {
	s := p.Services[name]
	c := converter{reader: r, project: p, from: &s}
	c.service()
	encoded, err := json.Marshal(c.to)
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err != nil || decoder.Decode(&values) != nil {
		r.fault("services."+name, "holds a number that is not finite")
		return nil
	}
	own := lookUp(p.written, "services", name, extension)
	counted := s.Scale != nil || s.Deploy != nil && s.Deploy.Replicas != nil
	if !counted && spellingIn(own, "Instances") != "" {
		delete(values, "Instances")
	}
	return r.extend(c.key(extension), values, own)
}

func (r *reader) extend(key string, values map[string]any, own any) map[string]any {
	if entries, ok := own.(map[string]any); ok {
		overlay(values, entries, true)
	} else if own != nil {
		r.fault(key, "must be a map of a template's keys, such as OnDisconnect")
	}
	return values
}

// overlay merges maps, adds to the lists that are sets, and replaces anything else. Keys of the format match in any case.
func overlay(values, own map[string]any, anyCase bool) {
	for _, key := range keysOf(own) {
		value := own[key]
		if known := spellingIn(values, key); known != "" && anyCase {
			key = known
		}
		entries, isMap := value.(map[string]any)
		switch old := values[key].(type) {
		case map[string]any:
			if isMap {
				overlay(old, entries, key != "ConfigFiles" && key != "HealthChecks")
				continue
			}
		case []any:
			if slices.Contains([]string{"Environment", "Secrets", "DependsOn", "Constraints", "Endpoints", "Aliases", "Volumes", "Services"}, key) {
				value = slices.Concat(old, asList(value))
			}
		}
		values[key] = value
	}
}

func asList(value any) []any {
	if items, ok := value.([]any); ok || value == nil {
		return items
	}
	return []any{value}
}

// spellingIn is how a map spells a key, or empty if it lacks it.
func spellingIn(value any, key string) string {
	entries, _ := value.(map[string]any)
	for _, known := range keysOf(entries) {
		if strings.EqualFold(known, key) {
			return known
		}
	}
	return ""
}

func lookUp(value any, path ...string) any {
	for _, key := range path {
		entries, _ := value.(map[string]any)
		value = entries[key]
	}
	return value
}

// origins are the Compose keys that a template's key can come from.
var origins = map[string][]string{
	"ImageID": {"image"}, "Args": {"command"}, "Entrypoint": {"entrypoint"}, "Environment": {"environment", "env_file"},
	"RunAs": {"user"}, "WorkingDir": {"working_dir"}, "Hostname": {"hostname"}, "StopSeconds": {"stop_grace_period"},
	"MemoryLimit":   {"mem_limit", "deploy.resources.limits.memory"},
	"RAMCommitment": {"mem_reservation", "deploy.resources.reservations.memory"},
	"CPUCommitment": {"deploy.resources.reservations.cpus"}, "CPUShares": {"cpu_shares"}, "OomScoreAdj": {"oom_score_adj"},
	"GPU":       {"gpus", "deploy.resources.reservations.devices"},
	"Instances": {"scale", "deploy.replicas"}, "Update": {"deploy.update_config"},
	"Constraints": {"deploy.placement.constraints"}, "Spread": {"deploy.placement.preferences"},
	"HealthChecks": {"healthcheck"}, "DependsOn": {"depends_on"}, "ConfigFiles": {"configs", "volumes"}, "Secrets": {"secrets"},
	"Volumes": {"volumes", "tmpfs"}, "Endpoints": {"ports"}, "Aliases": {"networks", "container_name", "hostname"},
}

var templateKey = regexp.MustCompile(`(?s)^Services\[0\]\.(?:Services\[(\d+)\]\.)?(([^.\[]*).*)$`)

// origin is the Compose key that a key of the template came from.
func (p *project) origin(key string) string {
	match := templateKey.FindStringSubmatch(key)
	if match == nil {
		return key
	}
	names, inService, first := keysOf(p.Services), match[2], match[3]
	i, err := strconv.Atoi(match[1])
	if err != nil || i >= len(names) {
		return extension + strings.TrimPrefix(key, "Services[0]")
	}
	at, service := "services."+names[i], lookUp(p.written, "services", names[i])
	if spellingIn(lookUp(service, extension), first) != "" {
		return at + "." + extension + "." + inService
	}
	for _, origin := range origins[first] {
		if lookUp(service, strings.Split(origin, ".")...) != nil {
			return at + "." + origin
		}
	}
	return at
}
