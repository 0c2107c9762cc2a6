package domain

import (
	"cmp"
	"time"
)

const (
	// MaxGangMin is the most that a gang's Min may be.
	MaxGangMin = 100_000

	defaultGangTimeoutSeconds = 300
)

// Gang makes the instances of a service, and of all below it, one unit: a minimum of them is placed at once, or none is.
type Gang struct {
	// Min is all the instances that should run, by default.
	Min int `json:",omitempty"`
	// TimeoutSeconds bounds how long the placed members may take to be ready to start, after which all their places are given up
	// and sought afresh. It is also how long smaller work may overtake the gang while it waits. It is 300 by default.
	TimeoutSeconds int `json:",omitempty"`
	// Topology is a label of which all the members' hosts must have one value, such as rack.
	Topology string `json:",omitempty"`
	// PreferTopology is the same, but gives way if no one value has the room.
	PreferTopology string `json:",omitempty"`
}

// Timeout is TimeoutSeconds, or its default.
func (g Gang) Timeout() time.Duration {
	return time.Duration(cmp.Or(g.TimeoutSeconds, defaultGangTimeoutSeconds)) * time.Second
}

// GangWait is how long a gang has waited, so that a new leader and a dry run go on from there.
type GangWait struct {
	// ServiceID is that of the service that declares the gang.
	ServiceID string
	// UnplacedSince is set while it lacks places for its minimum, and UnreadySince while it has places, but too few that run or are ready to.
	UnplacedSince time.Time `json:",omitzero"`
	UnreadySince  time.Time `json:",omitzero"`
	// HoldsBack is set while new instances are kept from the room that it needs.
	HoldsBack bool `json:",omitempty"`
	// Setback says what it last did on running out of time, until it has started.
	Setback   string    `json:",omitempty"`
	SetbackAt time.Time `json:",omitzero"`
}
