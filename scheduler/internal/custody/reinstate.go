package custody

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
)

// reinstate makes a spare copy the live one, where it lies, and keeps the one that was live as a spare.
func (a *attempt) reinstate(ctx context.Context, r *records) error {
	if len(a.op.Volumes) != 1 {
		return errors.New("one volume must be named")
	}
	name := a.op.Volumes[0]
	if _, err := usableSpare(a.Store, r, name, *a.op.Spare); err != nil {
		return err
	}
	instances, err := a.instances(ctx, r)
	if err != nil {
		return err
	}
	if err := unheard(instances, func(i instance) bool { return i.uses(scope{name}) }); err != nil {
		return err
	}
	if err := a.halt(ctx, scope{name}); err != nil {
		return err
	}
	a.step(stepSwitching)
	return a.conclude(ctx, func(e *edit, task *dao.Task) error {
		spare, err := usableSpare(a.Store, &e.records, name, *a.op.Spare)
		if err != nil {
			return err
		}
		old, entered := e.data.Volumes[name]
		if entered {
			if old.Locked == "" {
				return void("volume %s came into use meanwhile", name)
			}
			e.data.Retire(name, fmt.Sprintf("replaced by the spare copy %s@%d", name, spare.Generation), false)
			addWarnings(task, []string{fmt.Sprintf("the copy that was live is kept as the spare %s@%d", name, old.Generation)})
		}
		addWarnings(task, a.partedFrom(e, spare))
		return promote(a.Store, &e.data, target{Copy: spare}, true, cmp.Or(old.CreatedAt, time.Now().UTC()))
	})
}

// usableSpare finds a spare copy, or says why it cannot be made live.
func usableSpare(w world, r *records, name string, generation int64) (domain.Copy, error) {
	i := slices.IndexFunc(r.data.Spares, func(s domain.SpareCopy) bool { return s.Name == name && s.Generation == generation && !s.Doomed })
	if i < 0 {
		return domain.Copy{}, fmt.Errorf("the spare copy %s@%d has been removed, or is live already", name, generation)
	}
	spare := r.data.Spares[i].Copy
	switch _, state := keeper(w, spare); {
	case state != alive && spare.HostID == "":
		return spare, fmt.Errorf("the spare copy %s@%d is on the shared mount of pool %s, which has no live host", name, generation, spare.PoolID)
	case state != alive:
		return spare, fmt.Errorf("the spare copy %s@%d is on host %s, which is away; bring that back first", name, generation, hostName(w, spare.HostID))
	case spare.HostID != "" && !stocked(w, r.holdings.ID, spare): // of a shared mount, hosts list only what they use
		return spare, fmt.Errorf("host %s does not list the spare copy %s@%d among what it has on its disk", hostName(w, spare.HostID), name, generation)
	}
	return spare, nil
}

// partedFrom warns of each companion that is on another host than a copy.
func (a *attempt) partedFrom(e *edit, c domain.Copy) (warnings []string) {
	for _, name := range a.Placer.Companions(e.app, []string{c.Name}) {
		if hostID := e.data.Volumes[name].HostID; name != c.Name && c.HostID != "" && hostID != "" && hostID != c.HostID {
			warnings = append(warnings, fmt.Sprintf("volume %s is needed too, and is on host %s; their users wait until you restore a spare copy of it on host %s, or use `serviced volume move`",
				name, hostName(a.Store, hostID), hostName(a.Store, c.HostID)))
		}
	}
	return warnings
}
