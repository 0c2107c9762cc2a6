// Package script reads the language of `serviced script`, which docs/scripts.md describes. It does no I/O.
package script

import "time"

// Verb is a command of the language.
type Verb string

// The verbs that make steps.
const (
	Snapshot Verb = "SNAPSHOT"
	Use      Verb = "SVC_USE"
	Start    Verb = "SVC_START"
	Stop     Verb = "SVC_STOP"
	Restart  Verb = "SVC_RESTART"
	Wait     Verb = "SVC_WAIT"
	Run      Verb = "SVC_RUN"
	Exec     Verb = "SVC_EXEC"
)

// The verbs that say something of the whole script.
const (
	description    Verb = "DESCRIPTION"
	version        Verb = "VERSION"
	dependency     Verb = "DEPENDENCY"
	requireService Verb = "REQUIRE_SVC"
)

// The states that a step can wait for.
const (
	Started = "started"
	Stopped = "stopped"
	Paused  = "paused"
)

// Script is a file that has no fault.
type Script struct {
	Description, Version string
	// NeedsService is set by REQUIRE_SVC, and so whenever there are steps.
	NeedsService bool
	Steps        []Step
}

// Step is one line that does something. Each verb fills in only what it takes.
type Step struct {
	Line int
	Text string
	Verb Verb
	// Paths name services, from the application's top one down.
	Paths []string
	// Recursive takes in the services below them.
	Recursive bool

	Tag string

	Image string
	// Replace names the further images that give way to Image. A path limits that to one service.
	Replace []string

	State string
	// Timeout is 0 for a wait with no end.
	Timeout time.Duration

	// Args are a program, or the name of one of a service's Commands, and its arguments.
	Args   []string
	Commit bool
}
