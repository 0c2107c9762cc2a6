package driver

import (
	"context"

	"serviced/node/internal/meter"
)

// Metered is a runtime that can measure its units.
type Metered interface {
	// Read reads the counters of running units, given as their ContainerIDs by key.
	// It leaves out those that it cannot read. Calls must not overlap.
	Read(ctx context.Context, units map[string]string) map[string]meter.Reading
}
