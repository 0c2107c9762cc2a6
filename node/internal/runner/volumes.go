package runner

import (
	"context"

	"serviced/domain"
	"serviced/internal/rpc"
)

// Volumes are the host's directories of data.
type Volumes interface {
	// Path is where a copy's data lies.
	Path(appID string, c domain.Copy) (string, error)
	// Acquire returns the directory to mount, and keeps it from deletion until it is released. It fills one that is new.
	Acquire(ctx context.Context, appID string, v domain.LiveVolume, fill func(ctx context.Context, dir string) error) (dir string, release func(), err error)
	// Critical reports whether a copy's disk is about to be full.
	Critical(appID string, c domain.Copy) bool
}

// Pause is as in rpc.Custodian.
func (r *Runner) Pause(context.Context, rpc.PauseOrder) error {
	return domain.Errorf(domain.Unavailable, "this agent cannot pause instances")
}

// Resume is as in rpc.Custodian.
func (r *Runner) Resume(context.Context, rpc.Order) error {
	return domain.Errorf(domain.Conflict, "nothing is paused")
}

// Uses reports whether anything on the host may have a copy mounted.
func (r *Runner) Uses(string, domain.Copy) bool { return true }
