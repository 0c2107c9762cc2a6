// Package api holds the bodies of the requests and replies under /api/v3.
package api

import (
	"time"

	"serviced/domain"
)

// MasterName is the name that every master's certificate carries, whatever its address.
const MasterName = "master.serviced.internal"

// Status is the state of the cluster as one master sees it.
type Status struct {
	ClusterID string
	// Coordinator is "embedded", or ZooKeeper's addresses.
	Coordinator string
	// Stale says why the rest is only the last known state. It is empty when the rest is current.
	Stale   string `json:",omitempty"`
	Masters []Master
	Pools   []Pool
	Hosts   []Host
	// Instances counts the instances in each state.
	Instances map[domain.InstanceState]int
	// Problems lists everything unwell, worst first.
	Problems []Problem
}

// Problem is something unwell, with what to do about it.
type Problem struct {
	Subject string // such as "host web1" or "service prod/shop/db"
	Message string
	// Level is "error" for what does not work now, and "warning" for a risk.
	Level domain.Level
	// These say what it concerns, as far as they apply.
	PoolID    string `json:",omitempty"`
	HostID    string `json:",omitempty"`
	ServiceID string `json:",omitempty"`
	Index     *int   `json:",omitempty"`
}

// Master is one of the cluster's masters.
type Master struct {
	ID      string
	Name    string
	Address string
	Version string
	Up      bool
	Leads   []string // pool IDs
	// Queued counts the instances that wait in those pools.
	Queued int
	// RenewedAt is when it last proved to the coordinator that it is at work.
	RenewedAt time.Time `json:",omitzero"`
}

// Strategy is a way to place instances, which a pool or a service may choose.
type Strategy struct {
	Name    string
	Summary string
}

// Pool is a pool with its leader and its load.
type Pool struct {
	domain.Pool
	Leader        string // a master's ID; empty during an election
	LeaderName    string
	LeaderAddress string
	Hosts         int
	HostsUp       int
	Capacity      domain.Resources // of the hosts that are up
	Committed     domain.Resources
	// Used is measured on the hosts, and absent until they have told this master.
	Used    *domain.Usage `json:",omitempty"`
	Placed  int           // instances assigned to a host
	Waiting int
	// Cards counts the GPUs of the hosts that are up, and MilliGPUs the thousandths of them that are committed.
	Cards     int   `json:",omitempty"`
	MilliGPUs int64 `json:",omitempty"`
}

// PoolChange changes the settings that it names.
type PoolChange struct {
	Description       *string            `json:",omitempty"`
	Strategy          *string            `json:",omitempty"`
	ConnectionTimeout *int64             `json:",omitempty"` // milliseconds
	MemoryRatio       *float64           `json:",omitempty"`
	CPURatio          *float64           `json:",omitempty"`
	Preemption        *bool              `json:",omitempty"`
	QueueOrder        *domain.QueueOrder `json:",omitempty"`
	AppQuota          *domain.Quota      `json:",omitempty"`
	// SharedVolumes is a directory that all its hosts have mounted, where new volumes go. If it is empty they go on the hosts' own disks.
	SharedVolumes *string          `json:",omitempty"`
	Permissions   PermissionChange `json:",omitzero"`
}

// PermissionChange grants or withdraws those of a pool's permissions that it names.
type PermissionChange struct {
	Admin      *bool `json:",omitempty"`
	DFS        *bool `json:",omitempty"`
	Privileged *bool `json:",omitempty"`
	Processes  *bool `json:",omitempty"`
}

// NewPool makes a pool.
type NewPool struct {
	ID string
	PoolChange
}

// HostState is where a host stands.
type HostState string

// The states of a host.
const (
	HostUp         HostState = "up"
	HostSilent     HostState = "silent"
	HostRestarting HostState = "restarting" // silent, after its agent announced a restart
	HostShutDown   HostState = "shut down"
	HostGone       HostState = "gone" // silent, and declared gone
	HostRemoving   HostState = "removing"
	// HostUnregistered was added, and no machine has used its key file.
	HostUnregistered HostState = "unregistered"
)

// Host is a host with its load.
type Host struct {
	ID      string
	PoolID  string
	Name    string
	Address string
	// NATAddress is the Address that an admin has given it, if any. Network is the subnet of its Address, if it has that itself.
	NATAddress string `json:",omitempty"`
	Network    string `json:",omitempty"`
	Version    string
	Kernel     string
	State      HostState
	Cores      int
	Memory     domain.Bytes
	RAMLimit   string
	Labels     map[string]string `json:",omitempty"`
	Taints     []domain.Taint    `json:",omitempty"`
	CPUClass   int               `json:",omitempty"`
	Cards      []Card            `json:",omitempty"`
	Cordoned   bool              `json:",omitempty"`
	Draining   bool              `json:",omitempty"`
	Capacity   domain.Resources
	Committed  domain.Resources
	// Used is measured on the whole machine, and absent unless it has told this master lately.
	Used      *domain.Usage `json:",omitempty"`
	Recent    *RecentMemory `json:",omitempty"`
	Instances int
	Volumes   int // on its own disk
	Runtimes  []domain.Runtime
	Problems  []string `json:",omitempty"`
	CreatedAt time.Time
	UpdatedAt time.Time
}

// HostChange changes the settings that it names.
type HostChange struct {
	Name     *string `json:",omitempty"`
	RAMLimit *string `json:",omitempty"`
	// Labels sets those that it names, and removes those that it gives null.
	Labels map[string]*string `json:",omitempty"`
	// Taints replaces them all.
	Taints *[]domain.Taint `json:",omitempty"`
	// AddTaints takes the place of any with the same keys, and RemoveTaints names keys. Both leave the others as they are.
	AddTaints    []domain.Taint `json:",omitempty"`
	RemoveTaints []string       `json:",omitempty"`
}

// Card is a GPU with its load.
type Card struct {
	domain.Card
	State     domain.CardState `json:",omitempty"`
	Committed domain.CardUse
	Instances int
	Users     []CardUser `json:",omitempty"`
	// Missing means that its host no longer reports it, so only its ID is known.
	Missing bool `json:",omitempty"`
}

// TokenRequest asks for a join token.
type TokenRequest struct {
	PoolID     string
	Master     bool  `json:",omitempty"`
	TTLSeconds int64 `json:",omitempty"` // an hour by default
}

// JoinTokenIDLength is that of a JoinToken's ID.
const JoinTokenIDLength = 12

// JoinToken lets machines join until it expires or is revoked.
type JoinToken struct {
	ID string
	// Token is empty in a list.
	Token  string
	PoolID string
	Master bool `json:",omitempty"`
	// HostID is set in that of a key file, which admits one machine as that host.
	HostID    string `json:",omitempty"`
	By        string
	CreatedAt time.Time
	Expires   time.Time
}

// Result is the reply to a change.
type Result struct {
	// IDs names what was made or changed. It is empty if all was as asked already.
	IDs      []string
	Warnings []string `json:",omitempty"`
}
