package api

import "serviced/domain"

// Volume is the live copy of a volume, or a spare one.
type Volume struct {
	domain.Copy
	AppID string
	App   string // its deployment and name
	// Removed is set if the application has been removed.
	Removed  bool   `json:",omitempty"`
	HostName string `json:",omitempty"`
	Spare    bool   `json:",omitempty"`
	// Size is as it was last measured, and 0 until then.
	Size  domain.Bytes
	Users []Match
	State VolumeState
	// Why says why it is locked, or how it came to be spare.
	Why string `json:",omitempty"`
}

// VolumeState is where a copy stands.
type VolumeState string

// The states of a copy.
const (
	VolumeInUse      VolumeState = "in-use"
	VolumeUnused     VolumeState = "unused"
	VolumeLocked     VolumeState = "locked"
	VolumeHostSilent VolumeState = "host-silent"
	VolumeHostGone   VolumeState = "host-gone"
	VolumeSpare      VolumeState = "spare"
	VolumeDeleting   VolumeState = "deleting"
)

// Storage is all the places where data is kept.
type Storage struct {
	Disks  []Disk
	Stores []SnapshotStore
}

// Disk is a file system that holds volumes, as one host last saw it.
type Disk struct {
	domain.Disk
	HostID    string
	HostName  string
	HostState HostState
}

// VolumeRemoval deletes a volume's data.
type VolumeRemoval struct {
	Name string
	// Spare is the Generation of a spare copy to delete, in place of the live one.
	Spare *int64 `json:",omitempty"`
}

// VolumeMove moves a volume, and those that must be on one host with it. Its Result holds the operation's ID.
type VolumeMove struct {
	Name string
	// ToHost is the leader's choice by default.
	ToHost string `json:",omitempty"`
}

// VolumeRestore puts one volume back to a snapshot. Its Result holds the operation's ID.
type VolumeRestore struct {
	Name string
	// Snapshot is an ID or a tag. By default it is the newest undamaged one that has the volume,
	// and one that a rollback or a restore saved only if no other does.
	Snapshot string `json:",omitempty"`
	ToHost   string `json:",omitempty"`
	// Spare is the Generation of a spare copy to make live where it lies. It goes with neither Snapshot nor ToHost.
	Spare *int64 `json:",omitempty"`
}

// VolumeStep is what a drain does about one volume.
type VolumeStep struct {
	App, Name string
	Size      domain.Bytes
	// From and To are hosts' names. Without To, Reason says why it waits.
	From   string
	To     string `json:",omitempty"`
	Reason string `json:",omitempty"`
}

// EmergencyClearing lets services run again after an emergency stop. Its Result holds those that had been stopped.
type EmergencyClearing struct {
	// Force does so although a disk is still filling.
	Force bool `json:",omitempty"`
}
