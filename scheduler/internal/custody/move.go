package custody

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/vault"
)

// planMove places some volumes and their companions. It leaves out those that are there already.
func planMove(p *placing, names []string) ([]target, error) {
	data := p.holdings.Data
	if len(names) == 0 {
		return nil, errors.New("no volume was named")
	}
	for _, name := range names {
		if _, ok := data.Volumes[name]; !ok {
			return nil, fmt.Errorf("the application has no volume %s", name)
		}
	}
	var volumes []domain.Copy
	var avoid []string
	for _, name := range p.group(names...) {
		if live, ok := data.Volumes[name]; ok && (live.HostID != "" || slices.Contains(names, name)) {
			volumes, avoid = append(volumes, live.Copy), append(avoid, live.HostID)
		}
	}
	targets, err := p.send(volumes, union(avoid)...)
	return slices.DeleteFunc(targets, func(t target) bool {
		live := data.Volumes[t.Name]
		return live.HostID == t.HostID && live.Shared == t.Shared
	}), err
}

// move copies volumes through the current store, first while they are in use, and then what has changed once they are not.
func (a *attempt) move(ctx context.Context, r *records) error {
	var revision *dao.Revision
	if r.app != nil {
		revision = r.app.Revision
	}
	p := newPlacing(a.Store, a.Placer, r.holdings, revision, a.op.ToHost)
	p.withJobs = a.Store.WithJobs(r.app)
	targets, err := planMove(p, a.op.Volumes)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		a.warn("nothing was moved, as the volumes are there already")
		return a.conclude(ctx, func(*edit, *dao.Task) error { return nil })
	}
	var moving scope
	for _, t := range targets {
		moving = append(moving, t.Name)
	}
	first, err := planCapture(a.Store, r.data, moving, false)
	if err != nil {
		return err
	}
	transit, err := a.openCurrent(ctx, r.catalog)
	if err != nil {
		return err
	}
	first.attempt, first.shelf = a, transit
	if err := a.stage(ctx, targets); err != nil {
		return err
	}
	if err := first.whileRunning(ctx, transit.inherit(ctx, r.catalog.Snapshots, moving, nil).trees, false); err != nil {
		return err
	}
	fillings, parents := map[string]filling{}, map[string]vault.Ref{}
	for name, saved := range first.saved {
		v := first.volumes[name]
		v.Filled = true
		fillings[name], parents[name], first.volumes[name] = filling{tree: saved.Tree, size: saved.Size}, saved.Tree, v
	}
	if err := a.fill(ctx, stepRestoring, transit, targets, fillings); err != nil {
		return err
	}
	last := &capture{attempt: a, shelf: transit, scope: moving, volumes: first.volumes, byHost: first.byHost, saved: map[string]rpc.SavedCopy{}}
	if err := last.whileStopped(ctx, parents, func(ctx context.Context) error { return a.halt(ctx, moving) }); err != nil {
		return err
	}
	for _, name := range moving {
		if fillings[name] = (filling{tree: last.saved[name].Tree, base: parents[name]}); fillings[name].tree == "" && parents[name] != "" {
			return fmt.Errorf("the directory of volume %s has gone missing", name)
		}
	}
	if err := a.fill(ctx, stepCatchingUp, transit, targets, fillings); err != nil {
		return err
	}
	a.step(stepSwitching)
	return a.conclude(ctx, func(e *edit, task *dao.Task) error {
		if err := last.stillLive(e.data); err != nil {
			return err
		}
		for _, t := range targets {
			old, copied := e.data.Volumes[t.Name], fillings[t.Name].tree != ""
			if old.Locked == "" || (old.Filled && !copied) {
				return void("volume %s came into use meanwhile", t.Name)
			}
			e.data.Retire(t.Name, "moved", true)
			if err := promote(a.Store, &e.data, t, copied, old.CreatedAt); err != nil {
				return err
			}
		}
		task.Staged = nil
		return nil
	})
}
