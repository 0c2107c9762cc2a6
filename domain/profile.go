package domain

// QueueOrder says which of the services that wait with the same priority goes first.
type QueueOrder string

// The orders.
const (
	QueueLargest QueueOrder = "largest" // the default, which wastes least room
	QueueOldest  QueueOrder = "oldest"  // that which has waited longest
)

// Quota bounds what one application may request in a pool. A field that is 0 is no bound.
type Quota struct {
	Resources
	MilliGPUs int64 `json:",omitempty"`
	Instances int   `json:",omitempty"`
}

// Taint keeps off a host all services that do not tolerate it: "KEY" or "KEY=VALUE".
type Taint string

// Toleration lets a service onto hosts with a taint: "KEY" for any value, "KEY=VALUE", or "*" for all taints.
type Toleration string
