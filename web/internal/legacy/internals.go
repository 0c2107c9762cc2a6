package legacy

import (
	"serviced/domain"
	"serviced/domain/api"
)

// Internal stands for one of the original's internal services. Its instances are the parts of one kind.
type Internal struct {
	ID    string
	parts []api.Part
}

// Internals groups parts, of which those of one kind come together.
func Internals(parts []api.Part) (list []Internal) {
	for _, part := range parts {
		if id := "isvc-" + part.Service; len(list) == 0 || list[len(list)-1].ID != id {
			list = append(list, Internal{ID: id})
		}
		last := &list[len(list)-1]
		last.parts = append(last.parts, part)
	}
	return list
}

// Summary describes it as a service that is always started. Only its checks say how it fares.
func (s Internal) Summary() Summary {
	return Summary{
		ID: s.ID, Name: s.parts[0].Service, Instances: len(s.parts),
		Launch: domain.LaunchAuto, DesiredState: domain.DesiredRun, CurrentState: api.ServiceStarted,
	}
}

// Instances lists its parts.
func (s Internal) Instances() (list []Instance) {
	for i, part := range s.parts {
		health := map[string]domain.CheckStatus{}
		for _, check := range part.Checks {
			health[check.Name] = check.Status
		}
		list = append(list, Instance{
			InstanceStatus: InstanceStatus{InstanceID: i, HealthStatus: health}, HostID: part.ID, HostName: part.Name,
			ServiceID: s.ID, ServiceName: part.Service, ImageSynced: true, DesiredState: domain.DesiredRun, CurrentState: api.ServiceStarted,
		})
	}
	return list
}

// Status gives its parts' checks.
func (s Internal) Status() Status {
	summary := s.Summary()
	return Status{
		ServiceID: s.ID, Name: summary.Name, DesiredState: summary.DesiredState, CurrentState: summary.CurrentState,
		Status: Map(s.Instances(), func(i Instance) InstanceStatus { return i.InstanceStatus }),
	}
}
