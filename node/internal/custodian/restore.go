package custodian

import (
	"context"
	"errors"

	"serviced/domain"
	"serviced/internal/filetree"
	"serviced/internal/rpc"
	"serviced/internal/vault"
	"serviced/node/internal/volume"
)

// Restore implements rpc.Custodian. If what Base names is gone, as after a failure, it restores the whole tree.
func (c *Custodian) Restore(ctx context.Context, order rpc.RestoreOrder, progress rpc.Progress) error {
	if order.Tree == "" {
		return c.call(ctx, order.Order, opening, func(context.Context, *job) error { return nil })
	}
	return c.transfer(ctx, order.Order, order.Shelf, func(ctx context.Context, repo *vault.Repo) error {
		if err := c.unused(ctx, order.App, order.Copy); err != nil {
			return err
		}
		content := volume.Content{Operation: order.Operation, Attempt: order.Attempt, Tree: string(order.Tree)}
		return c.cfg.Volumes.Restore(ctx, order.App, order.Copy, content, string(order.Base), func(dir string, patch bool) error {
			return c.cfg.Volumes.Guard(ctx, order.Copy, func(ctx context.Context, need func(int64)) error {
				base := order.Base
				if !patch {
					base = ""
				}
				return filetree.Restore(ctx, repo, order.Tree, dir, base, func(done, total int64) {
					if !patch { // where files mostly replace others
						need(total)
					}
					if progress != nil {
						progress(done, total)
					}
				})
			})
		})
	})
}

// unused asks the runner, which also knows of the instances that an earlier agent started.
func (c *Custodian) unused(ctx context.Context, appID string, one domain.Copy) error {
	if !c.cfg.Runner.Uses(appID, one) {
		return nil
	}
	dir, release, err := c.cfg.Volumes.Hold(ctx, appID, one)
	if errors.Is(err, volume.ErrMissing) {
		return nil
	} else if err != nil {
		return err
	}
	release()
	return domain.Errorf(domain.Conflict, "volume %s at %s: it is in use, or the agent cannot yet tell that it is not", one.Name, dir)
}
