package api

import (
	"time"

	"serviced/domain"
)

// Snapshot is a snapshot with its application.
type Snapshot struct {
	domain.Snapshot
	AppID string
	App   string // its deployment and name
	// Removed is set if the application has been removed.
	Removed bool `json:",omitempty"`
	// KeptUntil is when it goes, if that is a time. Otherwise Kept says for how long it stays.
	KeptUntil time.Time `json:",omitzero"`
	Kept      string    `json:",omitempty"`
	// Risk says how its store would die with a host that has the application's volumes.
	Risk string `json:",omitempty"`
}

// NewSnapshot asks for a snapshot. Its Result holds the operation's ID.
type NewSnapshot struct {
	Description string `json:",omitempty"`
	Tag         string `json:",omitempty"`
	// TTL, such as 12h or 30d, takes the place of the application's policy.
	TTL string `json:",omitempty"`
	// Origin is "request", which is the default, "apply" or "script".
	Origin domain.Origin `json:",omitempty"`
}

// Tag is a name for a snapshot.
type Tag struct {
	Tag string
}

// Rollback puts an application's data, services and images back to a snapshot. Its Result holds the operation's ID.
type Rollback struct {
	// ForceRestart lets it stop what runs, and start that again.
	ForceRestart bool `json:",omitempty"`
	// ToHost takes the volumes whose hosts are gone. By default the leader chooses.
	ToHost string `json:",omitempty"`
	// Unsaved lets it go on although the state that it replaces cannot be saved.
	Unsaved bool `json:",omitempty"`
}
