package template

import (
	"fmt"
	"maps"
	"slices"

	"serviced/domain"
)

// inertKeys are accepted, checked and stored, but nothing acts on them.
var inertKeys = []struct {
	key, consequence string
	set              func(*domain.Settings) bool
}{
	{"Volumes", "nothing is mounted, so data is NOT kept when an instance is replaced; they only make OnDisconnect default to wait",
		func(s *domain.Settings) bool { return len(s.Volumes) > 0 }},
	{"CommitOnSuccess", "what a command changes in its container is thrown away", func(s *domain.Settings) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(s.Commands)), func(c domain.Command) bool { return c.CommitOnSuccess })
	}},
	{"LogConfigs", "log files are not collected", func(s *domain.Settings) bool { return len(s.LogConfigs) > 0 }},
	{"MonitoringProfile", "no metrics are collected", func(s *domain.Settings) bool { return len(s.MonitoringProfile) > 0 }},
	{"EmergencyShutdownLevel", "there is no emergency stop", func(s *domain.Settings) bool { return s.EmergencyShutdownLevel != 0 }},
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
