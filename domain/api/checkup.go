package api

import "serviced/domain"

// Checkup is what `serviced doctor` found.
type Checkup struct {
	// Machines counts those that were to be examined.
	Machines int
	// Diagnoses has at least one for each check.
	Diagnoses []Diagnosis
}

// Diagnosis is one result of a check.
type Diagnosis struct {
	// Check is "cluster", "zookeeper", "engine", "ports", "clocks", "disks", "certificates" or "snapshots".
	Check string
	// Level is "error" for what does not work now, "warning" for a risk, and otherwise "info".
	Level domain.Level
	// Subjects name the machines, or other things, of which it holds.
	Subjects []string `json:",omitempty"`
	Message  string
	// Remedy says how to mend it. Every warning and error has one.
	Remedy string `json:",omitempty"`
}
