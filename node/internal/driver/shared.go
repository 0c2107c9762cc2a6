package driver

import "context"

// Shared is a runtime that may also hold the units of the cluster's other hosts.
type Shared interface {
	// Neighbours returns the IDs of those hosts, in order.
	Neighbours(ctx context.Context) ([]string, error)
}
