package driver

import (
	"context"

	"serviced/node/internal/meter"
)

// Housed is a runtime that keeps files outside the agent's data directory.
type Housed interface {
	// Home is the directory of those files.
	Home(ctx context.Context) (string, error)
}

// Shared is a runtime that may also hold the units of the cluster's other hosts.
type Shared interface {
	// Neighbours returns the IDs of those hosts, in order.
	Neighbours(ctx context.Context) ([]string, error)
}

// Metered is a runtime that can measure its units.
type Metered interface {
	// Read reads the counters of running units, given as their ContainerIDs by key.
	// It leaves out those that it cannot read. Calls must not overlap.
	Read(ctx context.Context, units map[string]string) map[string]meter.Reading
}
