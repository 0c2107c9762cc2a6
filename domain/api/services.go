package api

import "serviced/domain"

// Document is a file as its author saved it, so that faults can name its lines.
type Document struct {
	Name    string
	Content []byte
}

// TemplateSummary is one row of the list of templates.
type TemplateSummary struct {
	ID          string
	Name        string
	Version     string
	Description string
}

// Deployment deploys a template. Its Result holds the ID of each new application.
type Deployment struct {
	// TemplateID is a stored template's ID, or its name if no other has it.
	TemplateID string `json:",omitempty"`
	// Template is deployed without being stored, in place of TemplateID.
	Template     *Document `json:",omitempty"`
	PoolID       string
	DeploymentID string
	Start        bool `json:",omitempty"`
	// ManualAssignIPs leaves the services that have an AddressConfig without an address.
	ManualAssignIPs bool `json:",omitempty"`
}

// ServiceSummary is one row of the list of services. Lists come in tree order: each service, then its children by name.
type ServiceSummary struct {
	ID              string
	ParentServiceID string
	DeploymentID    string
	PoolID          string
	Name            string
	Path            string // deployment, ancestors and name, joined by slashes
	ImageID         string
	Launch          domain.Launch
	Instances       int
	EveryHost       bool `json:",omitempty"`
	// Workers is set for a worker group, whose Instances is how many workers are called for now.
	Workers      domain.WorkerGroup `json:",omitzero"`
	Request      domain.Resources
	DesiredState domain.DesiredState
	CurrentState string
	// Tally counts its own instances, and not those of its descendants.
	Tally Tally
	// Used is the sum of its instances' measured use.
	Used *domain.Usage `json:",omitempty"`
	// Address is the IP that it was assigned, if it has an AddressConfig.
	Address string `json:",omitempty"`
	// HeldBack says why it does not run whatever is asked of it: an emergency stop, a rollback or a locked volume.
	HeldBack string `json:",omitempty"`
}

// The values of CurrentState.
const (
	ServiceStopped      = "stopped"
	ServicePendingStart = "pending_start" // some instance has no host
	ServiceStarting     = "starting"
	ServiceStarted      = "started"
	ServiceIdle         = "idle" // it is a worker group that is started, and that no job calls for
	ServiceRestarting   = "restarting"
	ServiceStopping     = "stopping"
	ServiceUpdating     = "updating"
	ServicePausing      = "pausing"
	ServicePaused       = "paused"
	ServiceUnknown      = "unknown" // some instance's host is silent

	ServiceEmergencyStopping = "emergency_stopping"
	ServiceEmergencyStopped  = "emergency_stopped"
)

// ServiceStatus is a service with its instances, in order of Index. While one is being replaced, its index appears twice.
type ServiceStatus struct {
	ServiceSummary
	Status []Instance
}

// Instance is one instance. One that waits has no host, and its Message says why.
type Instance struct {
	Index    int
	HostID   string `json:",omitempty"`
	HostName string `json:",omitempty"`
	// InSync is false if the service was edited in a way that waits for a restart.
	InSync bool
	// Serial tells apart the runs of an instance on one host.
	Serial    int64 `json:",omitempty"`
	Condition Condition
	Cards     domain.CardGrant `json:",omitzero"`
	// Used is absent unless its host has told this master lately.
	Used   *domain.Usage `json:",omitempty"`
	Recent *RecentMemory `json:",omitempty"`
	domain.InstanceReport
}

// Match is a service that a name stands for.
type Match struct {
	ID   string
	Name string
	Path string
	// Index is the instance that a final /N picked, if there was one.
	Index *int `json:",omitempty"`
}

// NewService adds a service below another. It starts out stopped, with one instance.
type NewService struct {
	ParentID  string
	Name      string
	ImageID   string
	Command   string
	Endpoints []domain.Endpoint `json:",omitempty"`
}

// Tuning changes the settings that it names.
type Tuning struct {
	Instances     *int           `json:",omitempty"`
	RAMCommitment *domain.Size   `json:",omitempty"`
	CPUCommitment *float64       `json:",omitempty"`
	RAMThreshold  *uint          `json:",omitempty"`
	Launch        *domain.Launch `json:",omitempty"`
}

// Control starts, stops, pauses or restarts services. Its Result holds those that it changed.
type Control struct {
	Targets []Target
	// Alone leaves the targets' descendants as they are.
	Alone bool `json:",omitempty"`
	// Rebalance makes a restart place every instance afresh.
	Rebalance bool `json:",omitempty"`
	// Sync waits until the leaders have acted, and warns of what must wait longer.
	Sync bool `json:",omitempty"`
}

// Target is a service, or for a restart one of its instances.
type Target struct {
	ID    string
	Index *int `json:",omitempty"`
}
