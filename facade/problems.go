package facade

import (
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

// problems are gathered worst first.
type problems []api.Problem

func (p *problems) add(subject, format string, args ...any) {
	*p = append(*p, api.Problem{Subject: subject, Message: fmt.Sprintf(format, args...)})
}

func (p *problems) capped() []api.Problem {
	if more := len(*p) - maxProblems; more > 0 {
		*p = (*p)[:maxProblems]
		p.add("cluster", "%d more problems are not listed; see `serviced host list` and `serviced service status`", more)
	}
	return *p
}

func clusterProblems(status *api.Status, s *survey, faults map[string]string) *problems {
	found := &problems{}
	if status.Stale != "" {
		found.add("coordinator", "%s", status.Stale)
	}
	for _, path := range slices.Sorted(maps.Keys(faults)) {
		found.add("record "+path, "cannot be read, and what it concerns is left as it is: %s", faults[path])
	}
	for _, master := range s.masters {
		if !master.Up {
			found.add("master "+master.Name, "is down; start it, or forget it with `serviced master remove %s`", master.ID)
		}
	}
	for _, pool := range s.poolList {
		if pool.Leader == "" {
			found.add("pool "+pool.ID, "has no leader, so nothing in it is placed or moved; an election takes a few seconds")
		}
		for _, note := range pool.Backlog.Notes {
			found.add("pool "+pool.ID, "%s", note)
		}
	}
	for i, host := range s.hosts {
		found.addHost(host, &status.Hosts[i], s.poolByID[host.PoolID])
	}
	return found
}

func (p *problems) addHost(host *dao.Host, described *api.Host, pool *dao.Pool) {
	subject := "host " + described.Name
	if _, _, err := host.Work.Read(); err != nil {
		p.add(subject, "its pool's leader places nothing, as it %v", err)
	}
	switch described.State {
	case api.HostSilent:
		p.add(subject, "is silent; check the machine, its agent and its way to ZooKeeper")
	case api.HostRestarting:
		p.add(subject, "its agent stopped for a restart and is not back; after a minute the host counts as silent")
	case api.HostRemoving:
		p.add(subject, "is being removed, and waits for %d instances to stop and %d volumes to move", described.Instances, described.Volumes)
	case api.HostUp, api.HostGone, api.HostShutDown:
	}
	for _, problem := range described.Problems {
		p.add(subject, "%s", problem)
	}
	if pool != nil && float64(described.Committed.Memory) > float64(described.Capacity.Memory)*pool.MemoryRatio {
		p.add(subject, "its instances request %s of memory, more than the pool now allows it; move some with `serviced service restart SVC/N`", described.Committed.Memory)
	}
}

// addUpdate reports a rollout that needs an operator, or that is being undone.
func (p *problems) addUpdate(app *dao.App) {
	if !slices.ContainsFunc(app.Services, func(s *domain.Service) bool { return app.Controls[s.ID].Wants(s) }) {
		return
	}
	subject, entry := "application "+app.Tree.Path(app.ID), app.Current()
	switch undone := app.Entry(entry.Number - 1); {
	case entry.State == api.RolloutFailed:
		p.add(subject, "revision %d failed: %s; apply a correction, or use `serviced revert`", entry.Number, entry.Message)
	case entry.State == api.RolloutCanary:
		p.add(subject, "revision %d waits at its canaries; go on with `serviced promote`, or back with `serviced revert`", entry.Number)
	case entry.Rolling() && undone != nil && undone.RevertedBy == entry.Number:
		p.add(subject, "revision %d failed, and is being reverted: %s", undone.Number, undone.Message)
	}
}

// addService reports the first unwell instance of a service, and how many there are.
func (p *problems) addService(app *dao.App, service *domain.Service, instances []instance) {
	subject, control := "service "+app.Tree.Path(service.ID), app.Controls[service.ID]
	if control.Halted && slices.ContainsFunc(instances, func(i instance) bool { return i.has(domain.OrderRun) && !inSync(app, i.assignment) }) {
		p.add(subject, "its update failed and was halted, so some instances keep older settings; apply again, or use `serviced revert`")
	}
	var first *instance
	count := 0
	for i := range instances {
		if instances[i].unwell() {
			if count++; first == nil {
				first = &instances[i]
			}
		}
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
	}
	if exit := first.LastExit; exit != nil && (cause == "" || first.crashing()) {
		cause = strings.TrimPrefix(cause+"; "+rollout.LastExit(exit)+"; see `serviced service logs`", "; ")
	}
	others := ""
	if count > 1 {
		others = fmt.Sprintf(" (and %d more are unwell)", count-1)
	}
	p.add(subject, "instance %d is %s%s: %s", first.Index, state, others, cause)
}

// crashing holds in the moments between two crashes too.
func (i *instance) crashing() bool {
	return i.Restarts >= crashLoop && i.Health == "" &&
		(i.State == domain.InstanceRestarting || i.State == domain.InstanceStarting || i.State == domain.InstanceStarted)
}

func (i *instance) unwell() bool {
	return i.stuck || i.ResumeFailed || i.Health == domain.Unhealthy || i.crashing() || slices.Contains([]domain.InstanceState{
		domain.InstanceUnknown, domain.InstanceFailed, domain.InstanceRestarting, domain.InstanceFenced, domain.InstanceRefused,
	}, i.State)
}
