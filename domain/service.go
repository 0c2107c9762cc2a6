package domain

import (
	"math"
	"slices"
	"time"
)

// Service is a deployed service. An application is a service with no parent, and all below it.
type Service struct {
	ID              string
	ParentServiceID string
	PoolID          string
	DeploymentID    string
	Settings
	// ImagePin is the image that ImageID stood for when it was deployed. It is empty if no host had one: see Data.Pulled.
	ImagePin       ImagePin `json:",omitzero"`
	Startup        string
	Instances      int
	InstanceLimits InstanceLimits
	// JobKind is set on a job's own service, which is in no application's revision. A user cannot set it.
	JobKind JobKind `json:",omitempty"`
	// DesiredState and CurrentState are filled in for readers; an edit changes neither.
	DesiredState DesiredState
	CurrentState string `json:",omitempty"`
	CreatedAt    time.Time
	// UpdatedAt doubles as a version: an edit that names an older one is refused.
	UpdatedAt time.Time
}

// DesiredState is what the operator last asked of a service.
type DesiredState int

// The desired states.
const (
	DesiredStop  DesiredState = 0
	DesiredRun   DesiredState = 1
	DesiredPause DesiredState = 2
)

// The bounds and default of FenceSeconds.
const (
	MinFenceSeconds     = 5
	MaxFenceSeconds     = 3600
	DefaultFenceSeconds = 30
)

// MaxInstances is the most instances that one service may have.
const MaxInstances = 100_000

// The most that an application, or all those of one template, may have.
const (
	MaxServices     = 10_000
	MaxAppInstances = 200_000
)

// Runtime is a way to run an instance.
type Runtime string

// The runtimes.
const (
	RuntimeDocker  Runtime = "docker"
	RuntimeProcess Runtime = "process"
)

// Runtime is what the service runs on. It is empty for a service that only groups others.
func (s *Service) Runtime() Runtime {
	switch {
	case s.ImageID != "":
		return RuntimeDocker
	case s.Startup != "":
		return RuntimeProcess
	default:
		return ""
	}
}

// IsGroup reports whether the service's instances are workers.
func (s *Settings) IsGroup() bool { return s.Workers.Capacity > 0 }

// Elastic reports whether its leader says which of the service's indexes should run, in Control.Slots.
func (s *Service) Elastic() bool { return s.JobKind != "" || s.IsGroup() }

// MostInstances is Instances, or for a worker group its Max.
func (s *Service) MostInstances() int {
	if s.IsGroup() {
		return s.Workers.Max
	}
	return s.Instances
}

// Request is what each instance asks of its host.
func (s *Settings) Request() Resources {
	return Resources{Millicores: int64(math.Round(s.CPUCommitment * 1000)), Memory: s.RAMCommitment.Bytes()}
}

// HasData reports whether the service keeps data in a volume.
func (s *Settings) HasData() bool { return slices.ContainsFunc(s.Volumes, Volume.Persistent) }

// Disconnect is OnDisconnect with its default filled in.
func (s *Settings) Disconnect() OnDisconnect {
	switch {
	case s.OnDisconnect != "":
		return s.OnDisconnect
	case s.HasData():
		return DisconnectWait
	default:
		return DisconnectReplace
	}
}

// Resources is an amount of processor time and memory.
type Resources struct {
	Millicores int64 `json:",omitempty"`
	Memory     Bytes `json:",omitempty"`
}

// Plus is the sum of two amounts.
func (r Resources) Plus(o Resources) Resources {
	return Resources{Millicores: r.Millicores + o.Millicores, Memory: r.Memory + o.Memory}
}

// Minus is what is left of r without o.
func (r Resources) Minus(o Resources) Resources {
	return Resources{Millicores: r.Millicores - o.Millicores, Memory: r.Memory - o.Memory}
}

// Secret is a use of a secret, with its defaults filled in. A master adds the value only for the host that needs it.
type Secret struct {
	SecretUse
	Value []byte `json:",omitempty"`
}

// MaxSecretBytes is the longest value of a secret.
const MaxSecretBytes = 256 << 10

// InstanceSpec is everything a host needs to run one instance, with every template evaluated.
type InstanceSpec struct {
	AppID     string
	ServiceID string
	// Path names the service for people: deployment, ancestors and name, joined by slashes.
	Path  string
	Index int

	Image       string `json:",omitempty"` // empty for a process
	Command     string `json:",omitempty"` // shell text; empty runs the image's own command
	RunAs       string `json:",omitempty"`
	Hostname    string `json:",omitempty"`
	PIDFile     string `json:",omitempty"`
	Environment []string
	Files       []ConfigFile // in order of Filename
	Secrets     []Secret     `json:",omitempty"`

	ImagePin ImagePin `json:",omitzero"`
	Mounts   []Mount  `json:",omitempty"`
	// Shell is added by a master for a shell's container.
	Shell *Shell `json:",omitempty"`
	// Volumes say where the Mounts' data is, by name. A master adds them.
	Volumes map[string]LiveVolume `json:",omitempty"`

	Exports []Export `json:",omitempty"`
	Imports []Import `json:",omitempty"`
	// Pass is added by a master, like the secrets' values.
	Pass *Pass `json:",omitempty"`

	Logs []LogFiles `json:",omitempty"`
	// LogTicket is added by a master.
	LogTicket LogTicket `json:",omitzero"`

	Entrypoint  []string `json:",omitempty"`
	Args        []string `json:",omitempty"`
	WorkingDir  string   `json:",omitempty"`
	StopSeconds int      `json:",omitempty"`

	// Once makes it a task, whose command is not started again once it has an Outcome.
	Once bool `json:",omitempty"`
	// Capacity makes it a worker. With LoadWorker it is the built-in one, whatever the command.
	Capacity   int  `json:",omitempty"`
	LoadWorker bool `json:",omitempty"`

	HealthChecks map[string]HealthCheck `json:",omitempty"`
	Prereqs      []Prereq               `json:",omitempty"`
	Snapshot     SnapshotHooks          `json:",omitzero"`
	// MemoryThreshold is RAMThreshold's share of RAMCommitment: an instance that uses this much is restarted.
	MemoryThreshold Bytes `json:",omitempty"`

	MemoryLimit    Bytes `json:",omitempty"`
	CPUShares      int64 `json:",omitempty"`
	OomKillDisable bool  `json:",omitempty"`
	OomScoreAdj    int   `json:",omitempty"`
	Privileged     bool  `json:",omitempty"`
}
