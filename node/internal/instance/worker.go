package instance

import (
	"path/filepath"

	"serviced/domain"
	"serviced/internal/route"
)

// Worker is what the supervisor of a group's instance needs to serve the worker protocol.
type Worker struct {
	Capacity, Index int
	// Ports are those that its endpoints declare, which the protocol must leave free.
	Ports []uint16 `json:",omitempty"`
}

// WorkerOf is nil unless the spec is a worker's.
func WorkerOf(spec *domain.InstanceSpec) *Worker {
	if spec.Capacity <= 0 {
		return nil
	}
	w := &Worker{Capacity: spec.Capacity, Index: spec.Index}
	for _, e := range spec.Exports {
		w.Ports = append(w.Ports, e.Port)
	}
	for _, imp := range spec.Imports {
		if port, _ := route.LocalPort(imp, 0); port != 0 { // the wiring notes a bad one
			w.Ports = append(w.Ports, port)
		}
	}
	return w
}

// RelaySocket is where the agent takes the calls of a worker's supervisor for the masters.
// A container can connect to it although it sees the directory read-only, and finds each agent's new one there.
func (d Dir) RelaySocket() string { return filepath.Join(d.Control(), "relay.sock") }
