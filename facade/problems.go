package facade

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler/rollout"
)

const (
	maxProblems = 200
	// crashLoop is how many restarts make an instance suspect until it is healthy.
	crashLoop = 3
)

// problems are gathered with causes before their effects.
type problems []api.Problem

// fail adds something that does not work now.
func (p *problems) fail(problem api.Problem, format string, args ...any) {
	p.add(domain.LevelError, problem, format, args...)
}

// warn adds a risk, or something that waits for a decision.
func (p *problems) warn(problem api.Problem, format string, args ...any) {
	p.add(domain.LevelWarning, problem, format, args...)
}

func (p *problems) add(level domain.Level, problem api.Problem, format string, args ...any) {
	problem.Level, problem.Message = level, fmt.Sprintf(format, args...)
	*p = append(*p, problem)
}

// capped puts the worst first, and leaves out the least of too many.
func (p *problems) capped() []api.Problem {
	list := problems(ahead(*p, func(problem *api.Problem) bool { return problem.Level == domain.LevelError }))
	if more := len(list) - maxProblems; more > 0 {
		worst := list[maxProblems].Level
		list = list[:maxProblems]
		list.add(worst, about("cluster"), "%d more problems are not listed; see `serviced host list` and `serviced service status`", more)
	}
	return list
}

// blame says under which subject the instances of a silent host are reported.
type blame int

const (
	bySubject blame = iota // under each of their services too
	byCause                // under the host alone
)

// problems finds all that is unwell in the pools that the caller reaches.
func (c Cluster) problems(ctx context.Context, s *survey, stale string, how blame) *problems {
	found := &problems{}
	found.addControl(s, stale, c.store.Faults())
	found.addMachines(c.store, s)
	if how == byCause {
		for _, pool := range s.poolList {
			found.addSilence(pool.ID, s.hosts)
		}
	}
	for i, described := range c.withVolumes(describeHosts(s.hosts)...) {
		found.addHost(s.hosts[i], &described, s.poolByID[described.PoolID], how)
	}
	found.addStrays(s.hosts, c.strays.calling(now()))
	found.addData(c.state)
	found.addCertificates(c.store, now())
	found.addStores(c.store)
	*found = append(*found, c.history.problems()...)
	found.addNetwork(s)
	found.addStrategies(s)
	for _, app := range s.apps {
		found.addApp(app, s, how)
	}
	found.addJobs(c.store, s)
	*found = within(ctx, *found, func(problem api.Problem) string { return problem.PoolID })
	return found
}

// addControl reports what keeps the masters from knowing or steering the cluster.
func (p *problems) addControl(s *survey, stale string, faults map[string]string) {
	if stale != "" {
		p.fail(about("coordinator"), "%s", stale)
	}
	for _, path := range slices.Sorted(maps.Keys(faults)) {
		p.fail(about("record "+path), "cannot be read, and what it concerns is left as it is: %s", faults[path])
	}
	for _, master := range s.masters {
		if !master.Up {
			p.fail(about("master "+master.Name), "is down; start it, or forget it with `serviced master remove %s`", master.ID)
		}
	}
	for _, pool := range s.poolList {
		if pool.Leader == "" {
			p.fail(aboutPool(pool.ID), "has no leader, so nothing in it is placed or moved; an election takes a few seconds")
		}
		for _, note := range pool.Backlog.Notes {
			p.fail(aboutPool(pool.ID), "%s", note)
		}
	}
}

func (p *problems) addHost(host *dao.Host, described *api.Host, pool *dao.Pool, how blame) {
	subject := aboutHost(host)
	if _, _, err := host.Work.Read(); err != nil {
		p.fail(subject, "its pool's leader places nothing, as it %v", err)
	}
	switch {
	case described.State == api.HostSilent && how == bySubject:
		p.fail(subject, "is silent; check the machine, its agent and its way to ZooKeeper")
	case described.State == api.HostUnregistered:
		p.warn(subject, "was added, and has not registered; run `serviced host register FILE` there. `serviced key reset %s` makes another key file", host.ID)
	case described.State == api.HostRestarting:
		p.warn(subject, "its agent stopped for a restart and is not back; after a minute the host counts as silent")
	case host.Revoked:
		p.warn(subject, "is revoked, and stays listed until its %d instances are known to have stopped", described.Instances)
	case described.State == api.HostRemoving:
		p.warn(subject, "is being removed, and keeps its credentials while it waits for %d instances to stop and %d volumes to move", described.Instances, described.Volumes)
	}
	for _, problem := range described.Problems {
		p.fail(subject, "%s", problem)
	}
	var running domain.Bytes // a hold may be waiting for the room of one that stops
	for _, a := range assignments(host) {
		if a.Order == domain.OrderRun {
			running += a.Memory
		}
	}
	if pool != nil && float64(running) > float64(described.Capacity.Memory)*pool.MemoryRatio {
		p.warn(subject, "its instances request %s of memory, more than the pool now allows it; move some with `serviced service restart SVC/N`", running)
	}
}

func (p *problems) addApp(app *dao.App, s *survey, how blame) {
	var ofServices problems
	for _, service := range app.Services {
		ofServices.addService(app, service, s.instances(app, service), how)
	}
	// With nothing to go back to, a failed revision asks for no decision, and only repeats what its services say.
	if how == bySubject || len(ofServices) == 0 || app.Current().State != api.RolloutFailed || rollout.Fallback(app) != nil {
		p.addUpdate(app)
	}
	*p = append(*p, ofServices...)
}

// addUpdate reports a rollout that needs an operator, or that is being undone.
func (p *problems) addUpdate(app *dao.App) {
	if !slices.ContainsFunc(app.Services, func(s *domain.Service) bool { return app.Controls[s.ID].Enabled(s) }) {
		return
	}
	subject, entry := aboutApp(app), app.Current()
	switch undone := app.Entry(entry.Number - 1); {
	case entry.State == api.RolloutFailed:
		p.fail(subject, "revision %d failed: %s; %s", entry.Number, entry.Message, rollout.Remedy(app))
	case entry.State == api.RolloutCanary:
		p.warn(subject, "revision %d waits at its canaries; go on with `serviced promote`, or back with `serviced revert`", entry.Number)
	case entry.Rolling() && undone != nil && undone.RevertedBy == entry.Number:
		p.fail(subject, "revision %d failed, and is being reverted: %s", undone.Number, undone.Message)
	}
}

// addService reports the first unwell instance of a service, and how many there are.
func (p *problems) addService(app *dao.App, service *domain.Service, instances []instance, how blame) {
	if app.Controls[service.ID].Halted && slices.ContainsFunc(instances, func(i instance) bool { return i.has(domain.OrderRun) && !inSync(app, i.assignment) }) {
		p.fail(aboutService(app, service), "its update failed and was halted, so some instances keep older settings; apply again, or use `serviced revert`")
	}
	var first *instance
	count, level := 0, domain.LevelWarning
	for n := range instances {
		i := &instances[n]
		if !i.unwell() || (how == byCause && i.State == domain.InstanceUnknown && silent(i.host)) {
			continue
		}
		// One that is down outranks one that runs on while its move or its update is stuck.
		if down := i.failing() || i.vacant; down && level != domain.LevelError {
			first, level = i, domain.LevelError
		}
		first, count = cmp.Or(first, i), count+1
	}
	if first == nil {
		return
	}
	state, cause := string(first.State), first.Message
	switch {
	case first.ResumeFailed:
		state = "not resumed after a snapshot"
	case first.Health == domain.Unhealthy:
		state = "unhealthy"
	case first.crashing():
		state = fmt.Sprintf("in a crash loop, with %d restarts", first.Restarts)
		if first.LastExit != nil && strings.HasPrefix(cause, domain.CrashLoopPrefix) {
			_, cause, _ = strings.Cut(cause, "; ") // up to there, the agent says the same in other words
		}
	}
	if exit := first.LastExit; exit != nil && (cause == "" || first.crashing()) {
		cause = strings.TrimPrefix(cause+"; "+rollout.LastExit(exit)+"; see `serviced service logs`", "; ")
	}
	others := ""
	if count > 1 {
		others = fmt.Sprintf(" (and %d more unwell)", count-1)
	}
	p.add(level, aboutInstance(app, service, first), "instance %d is %s%s: %s", first.Index, state, others, cause)
}

// crashing holds in the moments between two crashes too.
func (i *instance) crashing() bool {
	return i.Restarts >= crashLoop && i.Health == "" &&
		(i.State == domain.InstanceRestarting || i.State == domain.InstanceStarting || i.State == domain.InstanceStarted)
}

func (i *instance) unwell() bool { return i.stuck || i.failing() }

func (i *instance) failing() bool {
	return i.ResumeFailed || i.Health == domain.Unhealthy || i.crashing() || slices.Contains([]domain.InstanceState{
		domain.InstanceUnknown, domain.InstanceFailed, domain.InstanceRestarting, domain.InstanceFenced, domain.InstanceRefused,
	}, i.State)
}
