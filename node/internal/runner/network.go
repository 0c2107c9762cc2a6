package runner

import (
	"context"

	"serviced/domain"
	"serviced/internal/route"
)

// Network is the runner's link to the host's routes and its gateway.
type Network interface {
	// Routes is the newest table, which is nil until one is known, and a channel that closes when it changes.
	Routes() (table *route.Table, changed <-chan struct{})
	// SetLocal never blocks. It is first called once the runner has adopted what runs, so a restart of
	// the agent unlists nothing. The list is in order of Key, and the runner does not modify it afterwards.
	SetLocal([]route.Local)
	// Drain returns once the gateway has seen the instance as Leaving and has no public connection
	// to it, or its DrainSeconds are up, or there is no gateway, or ctx has ended.
	Drain(ctx context.Context, key string)
}

// Probe tries the endpoints of the assignment with that key.
func (r *Runner) Probe(_ context.Context, key string) ([]domain.Finding, error) {
	return nil, domain.Errorf(domain.NotFound, "host %s has no running instance %q", r.cfg.Name, key)
}
