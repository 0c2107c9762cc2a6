package api

import (
	"time"

	"serviced/domain"
)

// Apply creates or updates the applications of a template, all or none, and starts what is new.
type Apply struct {
	Template Document
	// PoolID is "default" for new applications, and left as it is for others.
	PoolID string `json:",omitempty"`
	// DeploymentID is the template's name by default.
	DeploymentID string `json:",omitempty"`
	DryRun       bool   `json:",omitempty"`
	// IfRevision refuses the change unless the application's current revision has this number.
	IfRevision int `json:",omitempty"`
	// ManualAssignIPs leaves the services that lack an address without one.
	ManualAssignIPs bool `json:",omitempty"`
	// Pull has one host of the pool pull each image first, even for a DryRun. The answer may then take minutes.
	Pull bool `json:",omitempty"`
}

// Revert makes an earlier revision current again, as a new one.
type Revert struct {
	// Revision is by default the newest before the current one that did not fail.
	Revision int  `json:",omitempty"`
	DryRun   bool `json:",omitempty"`
}

// Outcome is what an apply, a revert, a drain or a rebalance does, or would do.
type Outcome struct {
	Apps     []AppChange `json:",omitempty"`
	Steps    []Step
	Volumes  []VolumeStep `json:",omitempty"`
	Warnings []string     `json:",omitempty"`
}

// AppChange is what becomes of one application.
type AppChange struct {
	ID      string `json:",omitempty"` // empty in the dry run of a new one
	Path    string
	Created bool `json:",omitempty"`
	Changed bool
	// Revision is the number of the revision that is current afterwards.
	Revision    int
	Differences []domain.Difference
	// Public is how it is reached from outside afterwards.
	Public []PublicEndpoint `json:",omitempty"`
}

// Step is what the planner does about one instance.
type Step struct {
	Action    Action
	ServiceID string `json:",omitempty"`
	Path      string
	Index     int
	// From and To are hosts' names.
	From string `json:",omitempty"`
	To   string `json:",omitempty"`
	// Cards are the GPUs that it gets.
	Cards domain.CardIDs `json:",omitempty"`
	// Reason says why an instance waits, or for whom it is evicted.
	Reason string `json:",omitempty"`
}

// Action is a kind of step.
type Action string

// The kinds of step.
const (
	ActionStart   Action = "start"
	ActionStop    Action = "stop"
	ActionReplace Action = "replace" // on the same host
	ActionMove    Action = "move"
	ActionEvict   Action = "evict"
	ActionWait    Action = "wait" // no host can take it; one that runs already runs on
)

// Revision is one entry in an application's history.
type Revision struct {
	Number  int
	At      time.Time
	Cause   string // such as "apply", "edit of web" or "automatic revert to 3"
	Current bool
	State   RolloutState
	// Message says why it failed, or what it waits for.
	Message string `json:",omitempty"`
}

// RolloutState is how far a revision has come.
type RolloutState string

// The states of a revision.
const (
	RolloutStored     RolloutState = "stored" // an edit, which waits for a restart
	RolloutRolling    RolloutState = "rolling"
	RolloutCanary     RolloutState = "canary" // its canaries are healthy, and it waits for a promotion
	RolloutHealthy    RolloutState = "healthy"
	RolloutFailed     RolloutState = "failed"   // and was left as it stood
	RolloutReverted   RolloutState = "reverted" // it failed, and a later revision undid it
	RolloutSuperseded RolloutState = "superseded"
)

// Rollout is a revision in full.
type Rollout struct {
	Revision
	// Differences are those from the revision before it.
	Differences []domain.Difference
	// Services is the progress of those that run, while the revision is current.
	Services []Progress `json:",omitempty"`
	// FailedInstance is a service's path, a slash and an index; Output is the last that it wrote.
	FailedInstance string `json:",omitempty"`
	Output         string `json:",omitempty"`
	// RevertedBy is the number of the revision that undid it.
	RevertedBy int `json:",omitempty"`
}

// Progress counts a service's instances.
type Progress struct {
	ServiceID string
	Path      string
	Wanted    int
	Updated   int // running as the revision says
	Healthy   int // of those
	// Message says what it waits for.
	Message string `json:",omitempty"`
	// Idle is set for a worker group that no job calls for.
	Idle bool `json:",omitempty"`
}

// DryRun is the body of a drain or a rebalance.
type DryRun struct {
	DryRun bool `json:",omitempty"`
}

// Why explains where a service's instances are.
type Why struct {
	ServiceID string
	Path      string
	PoolID    string
	// Rules lists in words what places it: its requests, strategy, constraints and spread.
	Rules     []string
	Instances []WhyInstance
	// Hosts says how each host of the pool would do for one more instance, best first.
	Hosts []WhyHost
	// Remedies are the smallest changes that would each let a waiting instance fit, smallest first.
	Remedies []string `json:",omitempty"`
}

// WhyInstance says why an instance is where it is, or why it waits.
type WhyInstance struct {
	Index    int
	HostName string `json:",omitempty"`
	Reason   string
}

// WhyHost says whether a host could take an instance, and how it ranks or what excludes it.
type WhyHost struct {
	HostName string
	Fits     bool
	Reason   string
}

// Secret is a secret, less its value, which no reply ever holds.
type Secret struct {
	Name      string
	UpdatedAt time.Time
	UsedBy    []string // services' paths
}

// SecretValue sets a secret.
type SecretValue struct {
	Value []byte
}

// Clone copies a service, stopped and without its children, beside the original.
type Clone struct {
	// Suffix is added to its name, exports and volume paths. By default it is a dash and 12 characters of the new ID.
	Suffix string `json:",omitempty"`
}
