package domain

import "encoding/json"

// Template is a tree of service definitions. Each top-level one deploys as an application of its own.
type Template struct {
	ID          string `json:",omitempty"`
	Name        string
	Version     string `json:",omitempty"`
	Description string `json:",omitempty"`
	Services    []Definition
	ConfigFiles map[string]ConfigFile `json:",omitempty"`
}

// Definition is a service as a template spells it.
type Definition struct {
	Settings
	Command    string `json:",omitempty"`
	Instances  InstanceLimits
	LogFilters map[string]string `json:",omitempty"`
	Services   []Definition      `json:",omitempty"`
}

// Settings are the keys that a definition and a deployed service spell alike.
type Settings struct {
	Name        string
	Title       string   `json:",omitempty"`
	Version     string   `json:",omitempty"`
	Description string   `json:",omitempty"`
	Tags        []string `json:",omitempty"`

	ImageID     string                `json:",omitempty"`
	RunAs       string                `json:",omitempty"`
	Hostname    string                `json:",omitempty"`
	PIDFile     string                `json:",omitempty"`
	Environment []string              `json:",omitempty"`
	Context     map[string]any        `json:",omitempty"`
	ConfigFiles map[string]ConfigFile `json:",omitempty"`
	Secrets     []SecretUse           `json:",omitempty"`

	// Entrypoint and Args replace the image's entrypoint and command, word for word. They exclude a shell command.
	Entrypoint  []string `json:",omitempty"`
	Args        []string `json:",omitempty"`
	WorkingDir  string   `json:",omitempty"`
	StopSeconds int      `json:",omitempty"` // between SIGTERM and SIGKILL; 30 by default

	// Aliases are further names by which the application's containers reach the service.
	Aliases []string `json:",omitempty"`
	// DrainSeconds bounds how long a stop waits for public traffic to leave an instance.
	DrainSeconds int `json:",omitempty"`

	// DependsOn names services of the same application that must be healthy before this one starts.
	DependsOn   []string     `json:",omitempty"`
	Update      UpdatePolicy `json:",omitzero"`
	Constraints []Constraint `json:",omitempty"`
	// Spread is a label over whose values the instances are spread evenly.
	Spread string `json:",omitempty"`
	// EveryHost runs one instance on each host that meets the constraints, whatever the instance count.
	EveryHost   bool         `json:",omitempty"`
	Tolerations []Toleration `json:",omitempty"`
	// CPUClass is the least class of a host that will do.
	CPUClass int        `json:",omitempty"`
	GPU      GPURequest `json:",omitzero"`

	// Workers makes the service a worker group, whatever the instance count.
	Workers WorkerGroup `json:",omitzero"`

	Gang *Gang `json:",omitempty"`
	// Colocate names a group of the application's services, whose instances of the same number share a host.
	Colocate string `json:",omitempty"`
	// Apart names a group of the application's services, of which no two instances share a host.
	Apart string `json:",omitempty"`

	// Priority orders what waits, highest first. In a pool that allows it, a service may evict those with a lower one.
	Priority int `json:",omitempty"`
	// MinAvailable is how many instances eviction must leave.
	MinAvailable int `json:",omitempty"`
	// BestEffort runs on what is measured to be idle, commits nothing, and is the first to be stopped under pressure.
	BestEffort bool `json:",omitempty"`

	Launch        Launch       `json:",omitempty"`
	HostPolicy    string       `json:",omitempty"`
	RAMCommitment Size         `json:",omitempty"`
	CPUCommitment float64      `json:",omitempty"` // cores
	OnDisconnect  OnDisconnect `json:",omitempty"`
	FenceSeconds  int          `json:",omitempty"` // the lease of a fenced instance

	MemoryLimit    Bytes `json:",omitempty"`
	CPUShares      int64 `json:",omitempty"`
	OomKillDisable bool  `json:",omitempty"`
	OomScoreAdj    int   `json:",omitempty"`
	Privileged     bool  `json:",omitempty"`

	ChangeOptions          []string               `json:",omitempty"`
	StartLevel             uint                   `json:",omitempty"`
	EmergencyShutdownLevel uint                   `json:",omitempty"`
	RAMThreshold           uint                   `json:",omitempty"`
	DisableShell           bool                   `json:",omitempty"`
	Endpoints              []Endpoint             `json:",omitempty"`
	Volumes                []Volume               `json:",omitempty"`
	HealthChecks           map[string]HealthCheck `json:",omitempty"`
	Prereqs                []Prereq               `json:",omitempty"`
	Commands               map[string]Command     `json:",omitempty"`
	Actions                map[string]string      `json:",omitempty"`
	LogConfigs             []LogConfig            `json:",omitempty"`
	Snapshot               SnapshotHooks          `json:",omitzero"`
	SnapshotPolicy         SnapshotPolicy         `json:",omitzero"`
	MonitoringProfile      json.RawMessage        `json:",omitempty"`
}

// InstanceLimits bound a service's instance count. A Max of 0 means no limit.
type InstanceLimits struct {
	Min     int
	Max     int
	Default int
}

// First is the count that a service is deployed with.
func (l InstanceLimits) First() int {
	if l.Default != 0 {
		return l.Default
	}
	return l.Min
}

// Launch says whether starting a service's parent starts it too.
type Launch string

// The launch modes.
const (
	LaunchAuto   Launch = "auto"
	LaunchManual Launch = "manual"
)

// OnDisconnect says what becomes of an instance whose host goes silent.
type OnDisconnect string

// The answers to a silent host.
const (
	DisconnectReplace OnDisconnect = "replace" // start another copy; the old one may run on meanwhile
	DisconnectWait    OnDisconnect = "wait"    // wait for the host, or for an operator
	DisconnectFence   OnDisconnect = "fence"   // start another copy once the old one must have stopped
)

// The names of the built-in placement strategies.
const (
	StrategyBalance         = "balance"
	StrategyPack            = "pack"
	StrategyDefrag          = "defrag"
	StrategyNone            = "none"
	StrategyPreferSeparate  = "PREFER_SEPARATE"
	StrategyRequireSeparate = "REQUIRE_SEPARATE"
	StrategyLeastCommitted  = "LEAST_COMMITTED" // another name for balance
)
