package api

import "serviced/domain"

// The services that the masters themselves provide or rely on.
const (
	PartMaster        = "master"
	PartCoordinator   = "coordinator"
	PartScheduler     = "scheduler"
	PartHistory       = "history"
	PartSnapshotStore = "snapshot-store"
)

// Part is one instance of such a service.
type Part struct {
	Service string
	// Name is that of the master, the pool or the store, or for the coordinator its address.
	Name string
	// ID is that of the master that it runs on, if there is just one.
	ID     string `json:",omitempty"`
	Checks []PartCheck
}

// PartCheck is one thing that must hold of a Part.
type PartCheck struct {
	Name   string
	Status domain.CheckStatus
	// Reason says why it has not passed.
	Reason string `json:",omitempty"`
}
