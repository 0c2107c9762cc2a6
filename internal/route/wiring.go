package route

import "serviced/domain"

// Wiring is all that one instance's supervisor needs to carry its connections out.
// A supervisor outlives upgrades of its agent, so fields may be added but never change meaning.
type Wiring struct {
	// Peers are keyed by Backend.ID. Connections to one that is no longer listed are closed.
	Peers map[string]Peer `json:",omitempty"`
	// Listeners are in order of Port.
	Listeners []Listener `json:",omitempty"`
	// API are the ports on localhost that lead to the API. No listener has one of them.
	API []uint16 `json:",omitempty"`
	// Names are in order of Name. A process has none.
	Names []Name `json:",omitempty"`
	// Own are the names of the instance's own service, which stand for the instance itself.
	Own []string `json:",omitempty"`
	// Pass, once there is one, replaces that with which the instance started.
	Pass *domain.Pass `json:",omitempty"`
}

// Peer is an instance that may be connected to.
type Peer struct {
	HostID, Key string
	// IP is set if it is reached directly, and Mesh if through its host's gateway.
	IP       string `json:",omitempty"`
	Mesh     string `json:",omitempty"`
	Standing Standing
}

// Listener is an import's port on localhost. It is listed once it has had an exporter, or for a process from the start.
type Listener struct {
	Port   uint16
	Import string
	Legs   []Leg `json:",omitempty"`
}

// Leg is one place that a connection may go.
type Leg struct {
	Peer string
	Port uint16
}

// Name is a host name inside a container.
type Name struct {
	Name string
	// Peers are reached on whichever port the client asked for, unless Ports has that port.
	Peers []string `json:",omitempty"`
	// Ports lead elsewhere: to a VirtualAddress's exporters, or to the ports that processes were given.
	Ports map[uint16][]Leg `json:",omitempty"`
}
