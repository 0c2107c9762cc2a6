package custody

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/await"
	"serviced/internal/rpc"
)

const (
	// stopPatience is added to the time that an application's services are given to stop.
	stopPatience = 5 * time.Minute
	// Looks at a stop grow rarer as it lasts.
	firstStopPoll, lastStopPoll = 50 * time.Millisecond, time.Second
)

// instance is an assignment of which something may run.
type instance struct {
	*domain.Assignment
	host *dao.Host
	// tree is that of the revision that it runs.
	tree   *template.Tree
	mounts []domain.Mount
	hook   bool
	// unknown is set if its spec cannot be had, and so it may write to any volume.
	unknown bool
}

func (i instance) String() string {
	return fmt.Sprintf("%s/%d on host %s", cmp.Or(i.tree.Path(i.Service), i.Service), i.Index, i.host.Report.Name)
}

func (i instance) uses(s scope) bool {
	return i.unknown || slices.ContainsFunc(i.mounts, func(m domain.Mount) bool { return m.Name != "" && s.has(m.Name) })
}

func (i instance) writes(s scope) bool {
	return i.unknown || slices.ContainsFunc(i.mounts, func(m domain.Mount) bool { return m.Name != "" && !m.ReadOnly && s.has(m.Name) })
}

// instances lists an application's, from the cache. Those of a host that was declared gone are known not to run.
func (l *loop) instances(ctx context.Context, r *records) (found []instance, err error) {
	for _, host := range l.Store.Hosts() {
		work, _, err := host.Work.Read()
		if err != nil && (r.app == nil || slices.ContainsFunc(r.app.Services, func(s *domain.Service) bool { return s.PoolID == host.PoolID })) {
			return nil, fmt.Errorf("what host %s runs is not known: %w", host.Report.Name, err)
		}
		for n := range work.Assignments {
			a := &work.Assignments[n]
			if a.App != r.holdings.ID || a.Order == domain.OrderHold || host.Gone() {
				continue
			}
			switch host.Report.Instances[a.Key()].State {
			case domain.InstanceStopped, domain.InstanceRefused, domain.InstanceFinished:
				continue
			}
			revision, err := l.Store.Revision(ctx, a.App, a.Revision)
			if err != nil {
				return nil, err
			}
			found = append(found, describe(a, host, revision))
		}
	}
	return found, nil
}

func describe(a *domain.Assignment, host *dao.Host, revision *dao.Revision) instance {
	if revision == nil {
		return instance{Assignment: a, host: host, tree: template.NewTree(nil), unknown: true}
	}
	i := instance{Assignment: a, host: host, tree: revision.Tree}
	if s := i.tree.Service(a.Service); s == nil || s.HasData() || s.Snapshot.Pause != "" {
		spec, err := i.tree.Spec(a.Service, a.Index)
		if i.unknown = err != nil; err == nil {
			i.mounts, i.hook = spec.Mounts, spec.Snapshot.Pause != ""
		}
	}
	return i
}

// unheard fails on the first instance that passes a test and is on a silent host.
func unheard(instances []instance, test func(instance) bool) error {
	for _, i := range instances {
		if !i.host.Alive && test(i) {
			return fmt.Errorf("%s may be using its volumes, and that host is silent; %s", i, silenceAdvice(i.host.Report.Name))
		}
	}
	return nil
}

// writers names the runs that may write to some volumes.
func writers(instances []instance, s scope) (keys []string) {
	for _, i := range instances {
		if i.writes(s) {
			keys = append(keys, i.host.ID+"/"+i.Key())
		}
	}
	return union(keys)
}

// stage is one round of a pause: the services that each host is to quiet.
type stage struct {
	hooks    bool
	services map[string][]string
}

// stages orders a pause: hooks in the order of stopping, if they are wanted, and then a freeze of the other writers.
//
// Each host that could have the volumes mounted gets an order, which pauses its shells too. It vouches for a pause only if
// that holds all of the application's writers there, whichever volumes they have.
func stages(instances []instance, mounters []string, hooks bool) []stage {
	type rank struct{ level, height uint }
	hooked, frozen, heights := map[rank]map[string][]string{}, map[string][]string{}, map[string]uint{}
	var ranks []rank
	for _, i := range instances {
		services := frozen
		switch {
		case !i.host.Alive:
			continue
		case i.hook && hooks:
			r := rank{cmp.Or(i.tree.Service(i.Service).StartLevel, math.MaxUint), height(i.tree, i.Service, heights)}
			if hooked[r] == nil {
				hooked[r], ranks = map[string][]string{}, append(ranks, r)
			}
			services = hooked[r]
		case !i.writes(nil), !slices.Contains(mounters, i.host.ID):
			continue
		}
		services[i.host.ID] = union(services[i.host.ID], []string{i.Service})
	}
	for _, hostID := range mounters {
		if frozen[hostID] == nil && !slices.ContainsFunc(ranks, func(r rank) bool { return hooked[r][hostID] != nil }) {
			frozen[hostID] = nil
		}
	}
	slices.SortFunc(ranks, func(a, b rank) int { return cmp.Or(cmp.Compare(b.level, a.level), cmp.Compare(b.height, a.height)) })
	var all []stage
	for _, r := range ranks {
		all = append(all, stage{hooks: true, services: hooked[r]})
	}
	if len(frozen) > 0 {
		all = append(all, stage{services: frozen})
	}
	return all
}

// height is the length of the longest chain of services that one depends on.
func height(tree *template.Tree, id string, known map[string]uint) uint {
	if _, ok := known[id]; !ok {
		known[id] = 0
		for _, needed := range tree.Dependencies(id) {
			known[id] = max(known[id], height(tree, needed, known)+1)
		}
	}
	return known[id]
}

// stopWait says what the stop of some volumes' users, or of the whole application, still waits for.
// An instance with no volume is not waited for on a silent host, once its leader has given it up.
func stopWait(instances []instance, s scope) string {
	left := slices.DeleteFunc(slices.Clone(instances), func(i instance) bool {
		return !i.uses(s) && (s != nil || (!i.host.Alive && i.Order != domain.OrderRun))
	})
	if told := slices.IndexFunc(left, func(i instance) bool { return i.Order == domain.OrderStop }); told > 0 {
		left[0], left[told] = left[told], left[0] // the others may only be waiting for it
	}
	switch i := slices.IndexFunc(left, func(i instance) bool { return !i.host.Alive }); {
	case i >= 0:
		return fmt.Sprintf("%s has yet to stop, and that host is silent; %s", left[i], silenceAdvice(left[i].host.Report.Name))
	case len(left) > 1:
		return fmt.Sprintf("%s and %d more have yet to stop", left[0], len(left)-1)
	case len(left) == 1:
		return fmt.Sprintf("%s has yet to stop", left[0])
	default:
		return ""
	}
}

// halt stops the users of some volumes, or the whole application, until the task ends.
func (a *attempt) halt(ctx context.Context, s scope) error {
	a.step(stepStopping)
	why := fmt.Sprintf("a %s is under way (operation %s)", a.op.Kind, a.op.ID)
	err := a.write(ctx, func(e *edit, _ *dao.Task) error {
		if s == nil {
			e.data.Halted = why
			return nil
		}
		for name, v := range s.of(e.data) {
			v.Locked = why
			e.data.Volumes[name] = v
		}
		return nil
	})
	if err != nil {
		return err
	}
	for began := time.Now(); ; {
		r, err := a.current(ctx, a.order.App)
		if err != nil {
			return err
		}
		instances, err := a.instances(ctx, r)
		if err != nil {
			return err
		}
		reason := stopWait(instances, s)
		if reason == "" {
			if reason, err = a.shellWait(ctx, s.of(r.data)); reason == "" {
				return err
			}
		}
		if patience := stopTime(r.app, instances); time.Since(began) > patience {
			return fmt.Errorf("after %s, %s", patience, reason)
		}
		if a.meter.wait(reason); !await.Pause(ctx, min(firstStopPoll+time.Since(began)/20, lastStopPoll)) {
			return context.Cause(ctx)
		}
	}
}

// shellWait says which host still has a volume mounted, though no instance does. What a shell wrote after the last capture would be lost.
func (a *attempt) shellWait(ctx context.Context, volumes map[string]domain.LiveVolume) (reason string, err error) {
	byHost := mounters(a.Store, volumes)
	err = a.callAll(ctx, sortedKeys(byHost), "let go of its volumes", func(ctx context.Context, hostID string, host rpc.Custodian) error {
		return host.Unused(ctx, a.order.App, byHost[hostID])
	})
	if domain.KindOf(err) == domain.Conflict {
		return err.Error() + "; end any `service shell` or `service run` of the application", nil
	}
	return "", err
}

// stopTime allows for all of an application's services in turn, and for the slowest task that is left.
func stopTime(app *dao.App, left []instance) time.Duration {
	patience := stopPatience
	for _, i := range left {
		if s := i.tree.Service(i.Service); s != nil && i.Once {
			patience = max(patience, stopPatience+time.Duration(s.StopSeconds)*time.Second)
		}
	}
	for i := 0; app != nil && i < len(app.Services); i++ {
		patience += time.Duration(app.Services[i].StopSeconds+app.Services[i].DrainSeconds) * time.Second
	}
	return patience
}
