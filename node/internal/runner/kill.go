package runner

import (
	"context"
	"fmt"

	"serviced/domain"
)

// Kill ends an instance as a crash would, and the loop then brings it back. The error is domain.NotFound if it does not run here.
func (r *Runner) Kill(ctx context.Context, key string) error {
	last := r.published.Load()
	if last == nil {
		return r.stillStarting()
	}
	d := r.drivers[last.runtimes[key]]
	if d == nil || !validKey(key) {
		return domain.Errorf(domain.NotFound, "host %s has no instance %q", r.cfg.Name, key)
	}
	if err := d.Kill(ctx, key); err != nil {
		return fmt.Errorf("kill %s on host %s: %w", key, r.cfg.Name, err)
	}
	r.log.Info("killed an instance, as a master asked", "instance", key)
	return nil
}
