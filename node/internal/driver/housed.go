package driver

import "context"

// Housed is a runtime that keeps files outside the agent's data directory.
type Housed interface {
	// Home is the directory of those files.
	Home(ctx context.Context) (string, error)
}
