// Package checkup judges what machines have found out about themselves. It does no I/O and reads no clock.
package checkup

import (
	"time"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/zkserver"
)

// Request says what a machine is to try besides its own parts.
type Request struct {
	// Thorough has it also measure ZooKeeper, which a few machines do for all.
	Thorough bool
	Targets  []Target
}

// Target is a port of a member.
type Target struct {
	// What is such as "the gateway of web1".
	What    string
	Address string
	// Idle is set if nothing need listen there yet. A refusal then shows that the way is open.
	Idle bool
}

// Facts are what one machine found.
type Facts struct {
	// Began and Ended are by its own clock.
	Began, Ended time.Time
	// Unsynchronised is set if its kernel says that nothing keeps the clock right.
	Unsynchronised bool
	// ZooKeeper is empty on the embedded coordinator.
	ZooKeeper []Server
	// OwnServer has some settings of the ZooKeeper server on this machine, if that is one of those.
	OwnServer zkserver.Config
	// Engine is nil if it runs no containers.
	Engine *Engine
	Disks  []Disk
	// Tried counts the ports that it called.
	Tried       int
	Unreachable []Failure
	// Taken are the ports that a daemon would need, and that something else holds.
	Taken []Failure
	// Certificate is zero unless it is a host.
	Certificate pki.Term
}

// Server is what a ZooKeeper server showed. It mirrors the coordinator's type.
type Server struct {
	Address        string
	Failure        string
	Asked, Granted time.Duration
	Expiries       map[string]time.Time
	Mode           string
	Stalled        bool
	Shortest       time.Duration
	Commit         time.Duration
}

// Engine is a machine's Docker engine.
type Engine struct {
	// Problem says why it cannot be used, and what to check.
	Problem string
	// Optional is set if the machine also runs processes.
	Optional      bool
	Version       string
	NoMemoryLimit bool
}

// Disk is the file system that holds a directory, or that will.
type Disk struct {
	// Use is such as "the data directory".
	Use, Path  string
	Size, Free domain.Bytes
	// Lack is what it has run out of.
	Lack string
	// Problem says why it cannot be used.
	Problem string
}

// Failure says why a port could not be used.
type Failure struct {
	Target
	Why string
}

// Machine is one that was asked for its facts.
type Machine struct {
	Name, Address string
	// Facts is nil if it gave none, and Failure then says why.
	Facts   *Facts
	Failure string
	// Asked and Answered are by the asker's clock.
	Asked, Answered time.Time
}
