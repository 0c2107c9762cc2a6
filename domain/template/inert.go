package template

import (
	"fmt"

	"serviced/domain"
)

// inertKeys are accepted, checked and stored, but nothing acts on them.
var inertKeys = []struct {
	key, consequence string
	set              func(*domain.Settings) bool
}{
	{"LogConfigs.Filters", "lines are kept as they are written, and LogFilters are not applied", filtersLogs},
	{"LogConfigs.IsAudit", "such files are kept like other logs, and not with the audit records", auditsLogs},
	{"MonitoringProfile", "CPU and memory are measured without it, and an application's own metrics are not collected", func(s *domain.Settings) bool { return len(s.MonitoringProfile) > 0 }},
}

// Inert gives one warning for each key that some service sets but that does nothing yet.
func Inert(services []domain.Service) []string {
	var warnings []string
	for _, inert := range inertKeys {
		count := 0
		for i := range services {
			if inert.set(&services[i].Settings) {
				count++
			}
		}
		noun := "services"
		if count == 1 {
			noun = "service"
		}
		if count > 0 {
			warnings = append(warnings, fmt.Sprintf("%s, set by %d %s, does nothing yet: %s", inert.key, count, noun, inert.consequence))
		}
	}
	return warnings
}
