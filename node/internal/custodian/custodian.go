// Package custodian does what leaders order a host to do with data: save it, restore it and delete it.
package custodian

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/vault"
	"serviced/node/internal/volume"
)

// maxTransfers is how many calls move data at once, each with its own buffers. As many again may finish a snapshot.
const maxTransfers = 2

// Runner is the host's instances.
type Runner interface {
	Pause(ctx context.Context, order rpc.PauseOrder) error
	Resume(ctx context.Context, order rpc.Order) error
	Uses(appID string, c domain.Copy) bool
}

// Images is the host's engine.
type Images interface {
	Has(ctx context.Context, id string) bool
	Save(ctx context.Context, id string) (archive io.ReadCloser, size int64, err error)
	Load(ctx context.Context, id string, archive io.Reader) error
}

// Config is what a Custodian works with.
type Config struct {
	Volumes *volume.Store
	Runner  Runner
	// Images is nil on a host that runs no containers.
	Images Images
	Shelf  func(rpc.Order, rpc.Shelf) vault.Backend
	Log    *slog.Logger
}

// Custodian implements rpc.Custodian.
type Custodian struct {
	cfg                 Config
	expireAfter         time.Duration
	transfers, finishes chan struct{}

	mu      sync.Mutex // also guards what changes in an app or a job
	apps    map[string]*app
	stopped bool
}

// New makes a Custodian, which must be run.
func New(cfg Config) *Custodian {
	return &Custodian{
		cfg: cfg, expireAfter: expireAfter, apps: map[string]*app{},
		transfers: make(chan struct{}, maxTransfers), finishes: make(chan struct{}, maxTransfers),
	}
}

func inTurn(ctx context.Context, turns chan struct{}, do func() error) error {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
		return do()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// transfer runs a call that needs the store, and leaves nothing for later ones.
func (c *Custodian) transfer(ctx context.Context, order rpc.Order, shelf rpc.Shelf, do func(context.Context, *vault.Repo) error) error {
	return c.call(ctx, order, opening, func(ctx context.Context, _ *job) error {
		return inTurn(ctx, c.transfers, func() error {
			repo, err := openRepo(ctx, c.cfg.Shelf(order, shelf), shelf)
			if err != nil {
				return err
			}
			return do(ctx, repo)
		})
	})
}

// Pause implements rpc.Custodian.
func (c *Custodian) Pause(ctx context.Context, order rpc.PauseOrder) error {
	return c.call(ctx, order.Order, opening, func(ctx context.Context, j *job) error {
		j.paused.Store(true)
		return c.cfg.Runner.Pause(ctx, order)
	})
}

// Resume implements rpc.Custodian.
func (c *Custodian) Resume(ctx context.Context, order rpc.Order) error {
	return c.call(ctx, order, following, func(ctx context.Context, j *job) error {
		err := c.cfg.Runner.Resume(ctx, order)
		if err == nil {
			j.paused.Store(false)
		}
		return err
	})
}

// Unused implements rpc.Custodian.
func (c *Custodian) Unused(ctx context.Context, appID string, copies []domain.Copy) error {
	for _, one := range copies {
		if err := c.unused(ctx, appID, one); err != nil {
			return err
		}
	}
	return nil
}

// Delete implements rpc.Custodian.
func (c *Custodian) Delete(ctx context.Context, appID string, doomed domain.Copy) error {
	if err := c.unused(ctx, appID, doomed); err != nil {
		return err
	}
	return c.cfg.Volumes.Delete(ctx, appID, doomed)
}

// CheckShared implements rpc.Custodian.
func (c *Custodian) CheckShared(ctx context.Context, mount domain.SharedMount, mark bool) error {
	return c.cfg.Volumes.CheckShared(ctx, mount, mark)
}
