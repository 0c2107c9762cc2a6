package facade

import (
	"net/netip"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func describeHosts(hosts []*dao.Host) []api.Host {
	list, successors := make([]api.Host, len(hosts)), findSuccessors(hosts)
	for i, host := range hosts {
		list[i] = describeHost(host, successors)
	}
	return list
}

type slot struct {
	serviceID string
	index     int
}

// findSuccessors gives the slots that have both a hold and a run. Such a hold adds nothing to the load yet.
func findSuccessors(hosts []*dao.Host) map[slot]bool {
	successors := map[slot]bool{}
	for _, host := range hosts {
		assigned := assignments(host)
		for i := range assigned {
			if a := &assigned[i]; a.Order == domain.OrderHold {
				successors[slot{a.Service, a.Index}] = false
			}
		}
	}
	for i := 0; i < len(hosts) && len(successors) > 0; i++ {
		for _, a := range assignments(hosts[i]) {
			if _, held := successors[slot{a.Service, a.Index}]; held && (a.Order == domain.OrderRun || a.Order == domain.OrderStop) {
				successors[slot{a.Service, a.Index}] = true
			}
		}
	}
	return successors
}

// hostProblems gives what a host says is wrong with it. A silent one's report is out of date.
func hostProblems(host *dao.Host) []string {
	if !host.Alive {
		return nil
	}
	return host.Report.Problems
}

func describeHost(host *dao.Host, successors map[slot]bool) api.Host {
	report, assigned := host.Report, assignments(host)
	described := api.Host{
		ID: host.ID, PoolID: host.PoolID, Name: report.Name, Address: report.Address, Version: report.Version, Kernel: report.Kernel,
		State: hostState(host), Cores: report.Cores, Memory: report.Memory, RAMLimit: host.RAMLimit, Capacity: host.Capacity(report),
		Labels: host.Labels, Taints: host.Taints, CPUClass: report.CPUClass, Cordoned: host.Cordoned, Draining: host.Draining,
		NATAddress: host.NATAddress, Network: subnetOf(report),
		Runtimes: report.Runtimes, CreatedAt: host.CreatedAt, UpdatedAt: host.UpdatedAt,
	}
	described.Cards, described.Problems = describeCards(host, successors), hostProblems(host)
	for i := range assigned {
		if a := &assigned[i]; a.Order != domain.OrderHold || !successors[slot{a.Service, a.Index}] {
			described.Instances, described.Committed = described.Instances+1, described.Committed.Plus(a.Resources)
		}
	}
	return described
}

// subnetOf is the subnet of the address at which a host is reached. It is empty if no interface has that.
func subnetOf(report *domain.Report) string {
	own, err := netip.ParseAddrPort(report.Address)
	if err != nil {
		return ""
	}
	for _, link := range report.Network.Interfaces {
		for _, address := range link.Addresses {
			if prefix, err := netip.ParsePrefix(address); err == nil && prefix.Addr() == own.Addr() {
				return prefix.Masked().String()
			}
		}
	}
	return ""
}

func hostState(host *dao.Host) api.HostState {
	switch {
	case host.Removing:
		return api.HostRemoving
	case host.Unregistered:
		return api.HostUnregistered
	case host.Gone():
		return api.HostGone
	case host.Report.Leaving == domain.LeavingShutdown:
		return api.HostShutDown
	case host.Report.Leaving == domain.LeavingRestart:
		return api.HostRestarting
	case !host.Alive:
		return api.HostSilent
	default:
		return api.HostUp
	}
}

func (s *survey) pools() []api.Pool {
	list := make([]api.Pool, len(s.poolList))
	byID := map[string]*api.Pool{}
	for i, pool := range s.poolList {
		list[i], byID[pool.ID] = api.Pool{Pool: pool.Pool, Leader: pool.Leader}, &list[i]
		for _, master := range s.masters {
			if master.ID == pool.Leader {
				list[i].LeaderName, list[i].LeaderAddress = master.Name, master.Address
			}
		}
	}
	successors := findSuccessors(s.hosts)
	for _, stored := range s.hosts {
		pool := byID[stored.PoolID]
		if pool == nil {
			continue
		}
		host := describeHost(stored, successors)
		pool.Hosts++
		countCards(pool, &host)
		pool.Placed += host.Instances
		pool.Committed = pool.Committed.Plus(host.Committed)
		if host.State == api.HostUp {
			pool.HostsUp++
			pool.Used = domain.AddUsage(pool.Used, s.used.host(host.ID))
			pool.Capacity = pool.Capacity.Plus(host.Capacity)
		}
	}
	for app, service := range s.tenants(domain.Rights{}) {
		if pool := byID[service.PoolID]; pool != nil {
			pool.Waiting += s.vacancies(app, service)
		}
	}
	return list
}

// vacancies counts the slots that nothing serves.
func (s *survey) vacancies(app *dao.App, service *domain.Service) (count int) {
	control, placed := app.Controls[service.ID], s.placed[service.ID]
	if service.EveryHost || slices.ContainsFunc(placed, func(p placement) bool { return p.Order != domain.OrderRun }) {
		for _, i := range s.instances(app, service) {
			if i.vacant {
				count++
			}
		}
		return count
	}
	// Most services are at rest, and need not have every instance described.
	count = control.Count(service)
	for n, p := range placed {
		if (n == 0 || placed[n-1].Index != p.Index) && control.Has(service, p.Index) {
			count--
		}
	}
	return count
}
