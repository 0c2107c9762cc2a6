package facade

import (
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

const maxProblems = 200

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
		p.add(subject, "is being removed, and waits for %d instances to stop", described.Instances)
	case api.HostUp, api.HostGone, api.HostShutDown:
	}
	for _, problem := range described.Problems {
		p.add(subject, "%s", problem)
	}
	if pool != nil && float64(described.Committed.Memory) > float64(described.Capacity.Memory)*pool.MemoryRatio {
		p.add(subject, "its instances request %s of memory, more than the pool now allows it; move some with `serviced service restart SVC/N`", described.Committed.Memory)
	}
}

// addService reports the first unwell instance of a service, and how many there are.
func (p *problems) addService(app *dao.App, service *domain.Service, instances []instance) {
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
	cause := first.Message
	if exit := first.LastExit; cause == "" && exit != nil {
		cause = fmt.Sprintf("it exited with code %d; see `serviced service logs`", exit.Code)
	}
	others := ""
	if count > 1 {
		others = fmt.Sprintf(" (and %d more are unwell)", count-1)
	}
	p.add("service "+app.Tree.Path(service.ID), "instance %d is %s%s: %s", first.Index, first.State, others, cause)
}

func (i *instance) unwell() bool {
	return i.explained || slices.Contains([]domain.InstanceState{
		domain.InstanceUnknown, domain.InstanceFailed, domain.InstanceRestarting, domain.InstanceFenced, domain.InstanceRefused,
	}, i.State)
}
