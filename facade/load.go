package facade

import (
	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func describeHosts(hosts []*dao.Host) []api.Host {
	list := make([]api.Host, len(hosts))
	for i, host := range hosts {
		list[i] = describeHost(host)
	}
	return list
}

func describeHost(host *dao.Host) api.Host {
	report, assigned := host.Report, assignments(host)
	described := api.Host{
		ID: host.ID, PoolID: host.PoolID, Name: report.Name, Address: report.Address, Version: report.Version, Kernel: report.Kernel,
		State: hostState(host), Cores: report.Cores, Memory: report.Memory, RAMLimit: host.RAMLimit, Capacity: host.Capacity(report),
		Instances: len(assigned), Runtimes: report.Runtimes, CreatedAt: host.CreatedAt, UpdatedAt: host.UpdatedAt,
	}
	if host.Alive {
		described.Problems = report.Problems
	}
	for i := range assigned {
		described.Committed = described.Committed.Plus(assigned[i].Resources)
	}
	return described
}

func hostState(host *dao.Host) api.HostState {
	switch {
	case host.Removing:
		return api.HostRemoving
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
	for _, host := range describeHosts(s.hosts) {
		pool := byID[host.PoolID]
		if pool == nil {
			continue
		}
		pool.Hosts++
		pool.Placed += host.Instances
		pool.Committed = pool.Committed.Plus(host.Committed)
		if host.State == api.HostUp {
			pool.HostsUp++
			pool.Capacity = pool.Capacity.Plus(host.Capacity)
		}
	}
	for _, app := range s.apps {
		for _, service := range app.Services {
			if pool := byID[service.PoolID]; pool != nil {
				pool.Waiting += s.vacancies(app, service)
			}
		}
	}
	return list
}

func (s *survey) vacancies(app *dao.App, service *domain.Service) int {
	count := app.Controls[service.ID].Count(service)
	vacant := count
	for _, placed := range s.placed[service.ID] {
		if placed.assignment.Order == domain.OrderRun && placed.Index < count {
			vacant--
		}
	}
	return max(vacant, 0)
}
