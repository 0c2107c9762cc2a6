package legacy

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const notRunning domain.CheckStatus = "not_running"

// Placed is an instance that a host has.
type Placed struct {
	api.Instance
	Service *api.WholeService
}

// PlacedOn lists the instances of some services on one host, or without an ID on any.
func PlacedOn(hostID string, services ...api.WholeService) (list []Placed) {
	for _, service := range services {
		for _, instance := range service.Status {
			if instance.HostID != "" && (hostID == "" || hostID == instance.HostID) {
				list = append(list, Placed{instance, &service})
			}
		}
	}
	return list
}

// StateID names an instance on a host.
type StateID struct {
	HostID, ServiceID string
	Index             int
}

// StateID names it.
func (p Placed) StateID() StateID { return StateID{p.HostID, p.Service.ID, p.Index} }

func (id StateID) String() string { return fmt.Sprintf("%s-%s-%d", id.HostID, id.ServiceID, id.Index) }

// ParseStateID relies on hosts' IDs having no dash. Those of services may.
func ParseStateID(text string) (StateID, error) {
	hostID, rest, _ := strings.Cut(text, "-")
	dash := strings.LastIndexByte(rest, '-')
	index, err := strconv.ParseUint(rest[dash+1:], 10, 31)
	if hostID == "" || dash < 1 || err != nil {
		return StateID{}, invalid("an instance is named as HOST-SERVICE-NUMBER, with the IDs of its host and service, not %q", text)
	}
	return StateID{hostID, rest[:dash], int(index)}, nil
}

// Running is an instance as the legacy routes give it.
type Running struct {
	ID, ServiceID, HostID, IPAddress, DockerID                   string
	InstanceID, Instances                                        int
	StartedAt                                                    time.Time
	InSync                                                       bool
	Name, Startup, Description, ImageID, PoolID, ParentServiceID string
	DesiredState                                                 domain.DesiredState
	RAMCommitment                                                domain.Size
	CPUCommitment                                                float64
}

// NewRunning converts an instance.
func NewRunning(p Placed) Running {
	s := p.Service
	return Running{
		ID: p.StateID().String(), ServiceID: s.ID, HostID: p.HostID, IPAddress: p.IP, DockerID: p.ContainerID,
		InstanceID: p.Index, Instances: s.Instances, StartedAt: p.StartedAt, InSync: p.InSync,
		Name: s.Name, Startup: s.Startup, Description: s.Description, ImageID: s.ImageID, PoolID: s.PoolID, ParentServiceID: s.ParentServiceID,
		DesiredState: s.DesiredState, RAMCommitment: s.RAMCommitment, CPUCommitment: s.CPUCommitment,
	}
}

// Check is the last result of a health check. When it ran is not kept.
type Check struct {
	Status    domain.CheckStatus
	StartedAt time.Time
	Duration  time.Duration
}

// Measured is a row of /servicestatus.
type Measured struct {
	Running
	HealthChecks                map[string]Check
	RAMLast, RAMMax, RAMAverage domain.Bytes
}

// NewMeasured converts an instance.
func NewMeasured(p Placed) Measured {
	used := p.memory()
	return Measured{Running: NewRunning(p), HealthChecks: p.checks(), RAMLast: used.Cur, RAMMax: used.Max, RAMAverage: used.Avg}
}

// Health is the reply of /servicehealth.
type Health struct {
	Timestamp int64
	Statuses  map[string]map[int]map[string]Check // by service, instance and name
}

// NewHealth gives the checks of all instances.
func NewHealth(services []api.WholeService, now time.Time) Health {
	health := Health{Timestamp: now.Unix(), Statuses: map[string]map[int]map[string]Check{}}
	for i := range services {
		byIndex := map[int]map[string]Check{}
		for _, instance := range services[i].Status {
			byIndex[instance.Index] = Placed{instance, &services[i]}.checks()
		}
		health.Statuses[services[i].ID] = byIndex
	}
	return health
}

func (p Placed) checks() map[string]Check {
	return mapValues(p.health(), func(status domain.CheckStatus) Check { return Check{Status: status} })
}

func (p Placed) health() map[string]domain.CheckStatus {
	statuses := map[string]domain.CheckStatus{}
	for name := range p.Service.HealthChecks {
		statuses[name] = notRunning
		if p.State == domain.InstanceStarted || p.State == domain.InstanceUnknown {
			statuses[name] = cmp.Or(p.Checks[name], domain.CheckUnknown)
		}
	}
	return statuses
}

// Memory is measured use, in bytes.
type Memory struct{ Cur, Max, Avg domain.Bytes }

func newMemory(used *domain.Usage, recent *api.RecentMemory) (memory Memory) {
	if used != nil {
		memory.Cur = used.Memory
	}
	if recent != nil {
		memory.Max, memory.Avg = recent.Max, recent.Mean
	}
	return memory
}

func (p Placed) memory() Memory { return newMemory(p.Used, p.Recent) }

// Instance is one as /api/v2 gives it.
type Instance struct {
	InstanceStatus
	HostID, HostName, ServiceID, ServiceName, ContainerID string

	ImageSynced                    bool
	DesiredState                   domain.DesiredState
	CurrentState                   string
	RAMCommitment                  domain.Bytes
	RAMThreshold                   uint
	Scheduled, Started, Terminated time.Time
}

// InstanceStatus is how an instance fares.
type InstanceStatus struct {
	InstanceID   int
	HealthStatus map[string]domain.CheckStatus
	MemoryUsage  Memory
}

func (p Placed) status() InstanceStatus { return InstanceStatus{p.Index, p.health(), p.memory()} }

// NewInstance converts an instance.
func NewInstance(p Placed) Instance {
	s := p.Service
	converted := Instance{
		InstanceStatus: p.status(), HostID: p.HostID, HostName: p.HostName, ServiceID: s.ID, ServiceName: s.Name, ContainerID: p.ContainerID,
		ImageSynced: p.InSync, DesiredState: s.DesiredState, CurrentState: p.state(), RAMCommitment: s.RAMCommitment.Bytes(), RAMThreshold: s.RAMThreshold,
		Started: p.StartedAt,
	}
	if p.LastExit != nil {
		converted.Terminated = p.LastExit.At
	}
	return converted
}

// state keeps to the original's words, but for the unknown state of an instance whose host is silent.
func (p Placed) state() string {
	state := p.State
	switch state {
	case domain.InstanceAssigned, domain.InstanceReady:
		state = domain.InstanceStarting
	case domain.InstanceRestarting, domain.InstanceFailed, domain.InstanceFenced:
		return "pending_restart"
	case domain.InstanceRefused, domain.InstanceFinished:
		state = domain.InstanceStopped
	}
	if InEmergency(*p.Service) && (state == domain.InstanceStopping || state == domain.InstanceStopped) {
		return "emergency_" + string(state)
	}
	return string(state)
}

// Status is a row of /api/v2/statuses.
type Status struct {
	ServiceID, Name             string
	DesiredState                domain.DesiredState
	CurrentState                string
	EmergencyShutdown, NotFound bool
	RAMCommitment               domain.Size
	Status                      []InstanceStatus
}

// Status answers for any ID.
func (t Tree) Status(id string) Status {
	s, found := t.Find(id)
	return Status{
		ServiceID: id, Name: s.Name, DesiredState: s.DesiredState, CurrentState: serviceState(s.CurrentState), EmergencyShutdown: InEmergency(s),
		NotFound: !found, RAMCommitment: s.RAMCommitment, Status: Map(PlacedOn("", s), Placed.status),
	}
}
