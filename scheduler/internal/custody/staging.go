package custody

import (
	"context"
	"fmt"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/vault"
)

// stage enters new copies as spares, before any host makes them, and gives them their generation.
func (a *attempt) stage(ctx context.Context, targets []target) error {
	for _, t := range targets {
		a.hosts = union(a.hosts, []string{t.keeper})
	}
	return a.write(ctx, func(e *edit, task *dao.Task) error {
		if task.Hosts = a.hosts; len(task.Staged) == 0 && len(targets) > 0 {
			generation := e.data.Reserve()
			for _, t := range targets {
				t.Generation = generation
				task.Staged = append(task.Staged, t.Copy)
				e.data.Spares = append(e.data.Spares, domain.SpareCopy{Copy: t.Copy, Why: fmt.Sprintf("being filled by a %s (operation %s)", task.Kind, task.ID)})
			}
		}
		for i := range targets {
			targets[i].Copy = task.Staged[i]
		}
		return nil
	})
}

// filling is what a staged copy is to hold, and what it holds so far.
type filling struct {
	tree, base vault.Ref
	size       domain.Bytes
}

// fill restores trees, by volume name, into staged copies. Each host does one at a time.
func (a *attempt) fill(ctx context.Context, step string, from *shelf, targets []target, fillings map[string]filling) error {
	a.step(step)
	byHost, progress := map[string][]target{}, map[string]rpc.Progress{}
	for _, t := range targets {
		if f := fillings[t.Name]; f.tree != f.base {
			byHost[t.keeper], progress[t.Name] = append(byHost[t.keeper], t), a.meter.part(f.size)
		}
	}
	return a.callAll(ctx, sortedKeys(byHost), "restore a volume", func(ctx context.Context, hostID string, host rpc.Custodian) error {
		for _, t := range byHost[hostID] {
			order := rpc.RestoreOrder{Order: a.order, Shelf: from.forHosts(), Copy: t.Copy, Tree: fillings[t.Name].tree, Base: fillings[t.Name].base}
			if err := host.Restore(ctx, order, progress[t.Name]); err != nil {
				return fmt.Errorf("%s: %w", t.Name, err)
			}
		}
		return nil
	})
}

// promote makes a staged copy the live one, in place of one that must have been retired.
func promote(w world, data *domain.Data, t target, filled bool, createdAt time.Time) error {
	i := slices.IndexFunc(data.Spares, func(s domain.SpareCopy) bool { return s.Copy == t.Copy && !s.Doomed })
	if i < 0 {
		return fmt.Errorf("the new copy of volume %s was removed meanwhile", t.Name)
	}
	if state := standingOf(w, t.HostID); t.HostID != "" && state != alive {
		return fmt.Errorf("host %s, which has the new copy of volume %s, has gone silent", hostName(w, t.HostID), t.Name)
	}
	data.Spares = slices.Delete(data.Spares, i, i+1)
	data.Volumes[t.Name] = domain.LiveVolume{Copy: t.Copy, Filled: filled, CreatedAt: createdAt}
	return nil
}
