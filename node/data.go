package node

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
	"serviced/node/internal/custodian"
	"serviced/node/internal/images"
	"serviced/node/internal/runner"
	"serviced/node/internal/volume"
)

const (
	// figuresEvery is the least time between two stocks that differ only in sizes.
	figuresEvery = 5 * time.Second
	// imagesPatience is how long the first stock waits for the engine, since one without images says that there are none.
	imagesPatience = 3 * time.Second
	imagesRetry    = 10 * time.Second
	// imagesSettle lets a burst of the engine's events pass.
	imagesSettle = 100 * time.Millisecond
)

// data ties the host's volumes and images to its uplink, and to the orders of leaders.
type data struct {
	volumes   *volume.Store
	engine    *images.Engine // nil without Docker
	custodian *custodian.Custodian
	uplink    *uplink
	log       *slog.Logger
}

func openData(cfg Config, u *uplink) (*data, error) {
	owner := volume.Owner{ClusterID: u.member.ClusterID, HostID: u.member.HostID, Memo: filepath.Join(cfg.DataDir, "volumes.json")}
	volumes, err := volume.Open(cmp.Or(cfg.VolumesDir, filepath.Join(cfg.DataDir, "volumes")), owner, cfg.MinFree, cfg.Log)
	if err != nil {
		return nil, err
	}
	d := &data{volumes: volumes, uplink: u, log: cfg.Log}
	if cfg.Docker {
		d.engine = &images.Engine{}
	}
	return d, nil
}

// takeOrders completes it, once there is a runner, which in turn needs the volumes.
func (d *data) takeOrders(r *runner.Runner) {
	cfg := custodian.Config{Volumes: d.volumes, Runner: r, Shelf: d.uplink.member.masters.Shelf, Log: d.log}
	if d.engine != nil {
		cfg.Images = d.engine
	}
	d.custodian = custodian.New(cfg)
}

// Custodian is what the host does with data for leaders.
func (d *data) Custodian() rpc.Custodian { return waryCustodian{d.custodian, d.uplink} }

// waryCustodian deletes nothing on the word of a leader whose records may be older than the host's data.
type waryCustodian struct {
	rpc.Custodian
	uplink *uplink
}

func (c waryCustodian) Delete(ctx context.Context, appID string, doomed domain.Copy) error {
	if work, _, _ := c.uplink.Work(); work == nil {
		return domain.Errorf(domain.Unavailable, "the host deletes no data while it cannot tell that the coordinator's is current")
	}
	return c.Custodian.Delete(ctx, appID, doomed)
}

// takeStock publishes what the host has on its disks, until ctx ends.
func (d *data) takeStock(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { d.volumes.Run(ctx) })
	var now domain.Stock
	listed := make(chan []domain.Image)
	if d.engine != nil {
		changed := await.NewSignal()
		parts.Go(func() { d.engine.Watch(ctx, changed.Wake) })
		parts.Go(func() { d.listImages(ctx, changed, listed) })
		select {
		case now.Images = <-listed:
		case <-time.After(imagesPatience):
		case <-ctx.Done():
		}
	}
	var last domain.Stock
	var settling <-chan time.Time
	for {
		now.Disks, now.Copies = d.volumes.Stock()
		if news := volume.Compare(last, now); len(now.Disks) > 0 && (news == volume.Urgent || news == volume.Figures && settling == nil) {
			d.uplink.setStock(now)
			last, settling = now, time.After(figuresEvery)
		}
		select {
		case now.Images = <-listed:
		case <-d.volumes.Changed():
		case <-settling:
			settling = nil
		case <-ctx.Done():
			return
		}
	}
}

// listImages gives the last list again while the engine does not answer, which the runner reports.
func (d *data) listImages(ctx context.Context, changed await.Signal, listed chan<- []domain.Image) {
	var list []domain.Image
	for {
		var retry <-chan time.Time
		if fresh, err := d.engine.List(ctx); err != nil {
			retry = time.After(imagesRetry)
		} else {
			list = fresh
		}
		select {
		case listed <- list:
		case <-ctx.Done():
			return
		}
		select {
		case <-changed:
			await.Pause(ctx, imagesSettle)
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}
