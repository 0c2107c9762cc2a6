package domain

import (
	"strconv"
	"time"
)

// MaxHostInstances is the most instances that one host is given. While each has a successor it
// has twice as many assignments, and its work and its report must each fit in one coordinator request.
const MaxHostInstances = 1000

// Work is everything one host should run. Only its pool's leader changes it.
type Work struct {
	// LastSerial is the highest Serial ever given on this host.
	LastSerial  int64        `json:",omitempty"`
	Assignments []Assignment `json:",omitempty"`
	// Claims are the virtual IPs that the host is to hold, in order of IP.
	Claims []Claim `json:",omitempty"`
	// Evicted holds the last assignments that have gone by eviction or refusal. One may stop too fast for its order to be seen, and still needs its event.
	Evicted []Eviction `json:",omitempty"`
}

// Eviction is what is kept of an assignment that was evicted, and is no more.
type Eviction struct {
	App, Service string
	Index        int `json:",omitempty"`
	Serial       int64
	For          string    `json:",omitempty"`
	Shed         ShedCause `json:",omitempty"`
	// Refusal is the host's reason, if it was the host that turned it out.
	Refusal string `json:",omitempty"`
}

// Assignment is one run of one instance on one host. Only Order, Paused, EvictedFor and Shed ever change.
type Assignment struct {
	App     string
	Service string
	Index   int `json:",omitempty"`
	// Serial tells apart the runs of an instance on one host.
	Serial int64 `json:",omitempty"`
	// Revision is the application's revision that the instance's spec is evaluated from.
	Revision string
	// Shape tells apart specs that run differently: see template.Tree.Shape.
	Shape string `json:",omitempty"`
	// Generation is the service's count of restart and stop requests when this was placed.
	Generation int64 `json:",omitempty"`
	Order      Order `json:",omitempty"`
	// Paused asks for the service's Snapshot.Pause to have been run, and its lapse for Snapshot.Resume.
	Paused  bool `json:",omitempty"`
	Runtime Runtime
	Resources
	OnDisconnect OnDisconnect
	// FenceSeconds is the length of the lease, and is set only with DisconnectFence.
	FenceSeconds int `json:",omitempty"`
	// Exclusive means that this must be known to have stopped before a successor starts.
	Exclusive bool `json:",omitempty"`
	// Volumes names those that its revision gives it, and Data is their Data.Stamp when it was placed.
	Volumes VolumeNames `json:",omitempty"`
	Data    string      `json:",omitempty"`
	// Address is the IP on which its AddressConfig ports are published.
	Address string `json:",omitempty"`
	// Ports are those that it takes on its host, as HostPorts.
	Ports HostPorts `json:",omitempty"`
	Cards CardGrant `json:",omitzero"`
	// Once is set for a task, whose report comes to have an Outcome.
	Once bool `json:",omitempty"`
	// EvictedFor comes with OrderStop, and is the ID of the service of higher priority that gets its room.
	EvictedFor string `json:",omitempty"`
	// GangMin is the minimum of its gang when it was placed.
	GangMin int `json:",omitempty"`
	// BestEffort means that it commits nothing, so that its Resources are zero, and that it is the first to go under pressure.
	BestEffort bool `json:",omitempty"`
	// Estimate is what a best-effort instance is expected to use.
	Estimate Resources `json:",omitzero"`
	// Shed comes with OrderStop, if a best-effort instance is evicted.
	Shed ShedCause `json:",omitempty"`
}

// Key names the assignment within its host, for good.
func (a *Assignment) Key() string {
	return a.Service + "-" + strconv.Itoa(a.Index) + "-" + strconv.FormatInt(a.Serial, 10)
}

// Lease is how long a fenced instance may run after its assignment was last confirmed.
func (a *Assignment) Lease() time.Duration { return time.Duration(a.FenceSeconds) * time.Second }

// LeaseWithMargin is how long after its last confirmation a fenced instance has surely stopped.
// The margin covers the time that a kill takes, and a host's clock that runs slow.
func (a *Assignment) LeaseWithMargin() time.Duration { return a.Lease() + 2*time.Second + a.Lease()/50 }

// Order is what the leader wants of an assignment.
type Order string

// The orders. An assignment that is gone from the work is stopped as for OrderStop, but not reported.
const (
	// OrderRun keeps the instance running, and lets its lease be extended.
	OrderRun Order = ""
	// OrderHold reserves the place of an instance whose turn has not come. The agent fetches its spec and image, reports
	// InstanceReady and starts nothing. Only a new assignment has it, and it either turns into OrderRun or is dropped.
	OrderHold Order = "hold"
	// OrderRevoked means that the host was lost and a successor is sought. The agent neither starts nor
	// stops the instance, and never extends its lease. It may turn back into OrderRun.
	OrderRevoked Order = "revoked"
	// OrderStop is final. The agent reports InstanceStopped once nothing of the instance runs.
	OrderStop Order = "stop"
)

// Report is what a host says of itself. Only its agent changes it.
type Report struct {
	Name    string
	Address string // host:port of the agent
	Version string
	// Machine tells this boot of this machine from a copy of it.
	Machine string `json:",omitempty"`
	// Neighbours are the IDs of the cluster's other hosts that have containers on this one's engine.
	Neighbours []string `json:",omitempty"`
	Kernel     string   `json:",omitempty"`
	Cores      int
	Memory     Bytes
	CPUClass   int    `json:",omitempty"`
	Cards      []Card `json:",omitempty"`
	// Runtimes are those that can start an instance now.
	Runtimes []Runtime `json:",omitempty"`
	// Problems say what is wrong with the host and what to check, such as an engine that does not answer.
	Problems []string `json:",omitempty"`
	Leaving  Leaving  `json:",omitempty"`
	// Ahead is set while the coordinator holds older work than the host has seen, which it then ignores.
	Ahead   bool        `json:",omitempty"`
	Network HostNetwork `json:",omitzero"`
	// Instances are keyed by Assignment.Key.
	Instances map[string]InstanceReport `json:",omitempty"`
}

// Leaving is an agent's notice that it is about to go silent.
type Leaving string

// The notices.
const (
	LeavingRestart  Leaving = "restart"  // the instances run on, and the agent will be back
	LeavingShutdown Leaving = "shutdown" // the instances stop, and should run elsewhere
)

// MaxMessageBytes is the longest InstanceReport.Message.
const MaxMessageBytes = 400

// InstanceReport is what became of an assignment.
type InstanceReport struct {
	State InstanceState
	// Health is set only while the state is InstanceStarted.
	Health Health `json:",omitempty"`
	// Checks has the last result of each health check.
	Checks map[string]CheckStatus `json:",omitempty"`
	// Message is the cause of any state that needs one, in words an operator can act on.
	Message     string    `json:",omitempty"`
	ContainerID string    `json:",omitempty"`
	StartedAt   time.Time `json:",omitzero"` // of the command's current run
	Restarts    int       `json:",omitempty"`
	LastExit    *Exit     `json:",omitempty"`
	// Outcome is a task's. Once it is there it stays in every state, InstanceStopped included, for as long as the assignment does.
	Outcome *Outcome `json:",omitempty"`
	// Registered is the Run of a worker that has registered, for as long as that run lasts.
	Registered int `json:",omitempty"`
	// ResumeFailed means that Snapshot.Resume has failed since its last pause, and has yet to succeed. Message says how.
	ResumeFailed bool `json:",omitempty"`
	// IP is where its own host reaches it, while it has a running container or process.
	IP string `json:",omitempty"`
	// Offers are its exports, from when it has an IP.
	Offers []Offer `json:",omitempty"`
}

// CrashLoopPrefix opens what an InstanceReport's Message says of a command that keeps exiting quickly.
const CrashLoopPrefix = "crash loop: "

// Health is the verdict on a running instance. It is empty until there is one.
type Health string

// The verdicts.
const (
	// Healthy means that every check passes or, if there are none, that it has stayed up for a few seconds.
	Healthy Health = "healthy"
	// Unhealthy means that a check fails. The instance's Message says which, and why.
	Unhealthy Health = "unhealthy"
)

// CheckStatus is the result of a health check.
type CheckStatus string

// The results.
const (
	CheckPassed  CheckStatus = "passed"
	CheckFailed  CheckStatus = "failed"
	CheckTimeout CheckStatus = "timeout"
	CheckUnknown CheckStatus = "unknown"
)

// Exit is how an instance's command last ended.
type Exit struct {
	Code        int // 128 plus the signal's number, if one ended it
	At          time.Time
	OutOfMemory bool `json:",omitempty"`
}

// InstanceState is where an instance stands.
type InstanceState string

// The states that agents report.
const (
	InstancePulling    InstanceState = "pulling"
	InstanceReady      InstanceState = "ready"    // it is on hold, and could start at once
	InstanceStarting   InstanceState = "starting" // its Message names a prereq that it waits for
	InstancePausing    InstanceState = "pausing"
	InstancePaused     InstanceState = "paused"
	InstanceResuming   InstanceState = "resuming"
	InstanceStarted    InstanceState = "started"
	InstanceRestarting InstanceState = "restarting" // it exited, and waits out its back-off
	InstanceFailed     InstanceState = "failed"     // it could not be started; the agent keeps trying
	InstanceFenced     InstanceState = "fenced"     // its lease lapsed; it starts again if that is extended
	InstanceRefused    InstanceState = "refused"    // this host will not run it, and nothing of it runs
	InstanceFinished   InstanceState = "finished"   // it is a task, and has an Outcome
	InstanceStopping   InstanceState = "stopping"
	InstanceStopped    InstanceState = "stopped"
)

// The states that masters add.
const (
	InstanceWaiting  InstanceState = "waiting"  // no host has it
	InstanceAssigned InstanceState = "assigned" // its host has not reported on it yet
	InstanceUnknown  InstanceState = "unknown"  // its host is silent
)

// SpecRequest asks a master for the spec of an assignment. It names the very run, since
// a master that is behind would otherwise answer for an earlier one, with its volumes and secrets.
type SpecRequest struct {
	App      string
	Revision string
	Service  string
	Index    int
	Serial   int64
	Data     string `json:",omitempty"`
}

// SpecRequest asks for its spec.
func (a *Assignment) SpecRequest() SpecRequest {
	return SpecRequest{App: a.App, Revision: a.Revision, Service: a.Service, Index: a.Index, Serial: a.Serial, Data: a.Data}
}

// LogOptions choose which of an instance's output to read.
type LogOptions struct {
	Follow     bool
	Tail       int // the number of last lines; negative means all
	Timestamps bool
}

// LogChunk is one JSON line of a stream of output. A stream that stops without End or Error was cut off.
type LogChunk struct {
	Stderr bool   `json:",omitempty"`
	Data   []byte `json:",omitempty"`
	Error  string `json:",omitempty"`
	End    bool   `json:",omitempty"`
}
