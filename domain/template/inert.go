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
	{"Volumes", "nothing is mounted, so data is NOT kept when an instance is replaced; they only make OnDisconnect default to wait",
		func(s *domain.Settings) bool { return len(s.Volumes) > 0 }},
	{"Endpoints", "no port is published or imported", func(s *domain.Settings) bool { return len(s.Endpoints) > 0 }},
	{"HealthChecks", "they are not run", func(s *domain.Settings) bool { return len(s.HealthChecks) > 0 }},
	{"Prereqs", "the command starts without them", func(s *domain.Settings) bool { return len(s.Prereqs) > 0 }},
	{"Commands", "they cannot be run", func(s *domain.Settings) bool { return len(s.Commands) > 0 }},
	{"Actions", "they cannot be run", func(s *domain.Settings) bool { return len(s.Actions) > 0 }},
	{"LogConfigs", "log files are not collected", func(s *domain.Settings) bool { return len(s.LogConfigs) > 0 }},
	{"Snapshot", "no snapshots are taken", func(s *domain.Settings) bool { return s.Snapshot != domain.SnapshotHooks{} }},
	{"MonitoringProfile", "no metrics are collected", func(s *domain.Settings) bool { return len(s.MonitoringProfile) > 0 }},
	{"ChangeOptions", "instances do not restart together", func(s *domain.Settings) bool { return len(s.ChangeOptions) > 0 }},
	{"StartLevel", "services start in no set order", func(s *domain.Settings) bool { return s.StartLevel != 0 }},
	{"EmergencyShutdownLevel", "there is no emergency stop", func(s *domain.Settings) bool { return s.EmergencyShutdownLevel != 0 }},
	{"RAMThreshold", "memory use restarts nothing", func(s *domain.Settings) bool { return s.RAMThreshold != 0 }},
	{"DisableShell", "there is no shell to disable", func(s *domain.Settings) bool { return s.DisableShell }},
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
