package facade

import (
	"cmp"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// survey joins what is wanted, what is assigned and what is reported, as the cache has them at one time.
type survey struct {
	apps     []*dao.App
	hosts    []*dao.Host
	poolList []*dao.Pool
	masters  []*dao.Master
	poolByID map[string]*dao.Pool
	placed   map[string][]instance // by service ID
	reasons  map[string]string     // by the subject of a domain.Wait
}

// instance is an assignment, or a slot that lacks one.
type instance struct {
	api.Instance
	host       *dao.Host
	assignment *domain.Assignment
	// explained is set if the leader has said why it waits.
	explained bool
}

func takeSurvey(store *dao.Store) *survey {
	s := &survey{
		apps: store.Apps(), hosts: store.Hosts(), poolList: store.Pools(), masters: store.Masters(),
		poolByID: map[string]*dao.Pool{}, placed: map[string][]instance{}, reasons: map[string]string{},
	}
	for _, pool := range s.poolList {
		s.poolByID[pool.ID] = pool
		for _, wait := range pool.Backlog.Waits {
			for _, subject := range wait.Subjects {
				s.reasons[subject] = wait.Reason
			}
		}
	}
	for _, host := range s.hosts {
		assigned := assignments(host)
		for i := range assigned {
			s.placed[assigned[i].Service] = append(s.placed[assigned[i].Service], s.describeAssignment(host, &assigned[i]))
		}
	}
	return s
}

// assignments is empty for work that cannot be read, which the cluster's status reports.
func assignments(host *dao.Host) []domain.Assignment {
	work, _, _ := host.Work.Read()
	return work.Assignments
}

func (s *survey) describeAssignment(host *dao.Host, a *domain.Assignment) instance {
	report, reported := host.Report.Instances[a.Key()]
	switch {
	case !host.Alive:
		report.State, report.Message = domain.InstanceUnknown, s.silence(host, a)
	case a.Order == domain.OrderStop && report.State != domain.InstanceStopped:
		report.State = domain.InstanceStopping
	case !reported:
		report.State = domain.InstanceAssigned
	}
	return instance{host: host, assignment: a, Instance: api.Instance{Index: a.Index, HostID: host.ID, HostName: host.Report.Name, InstanceReport: report}}
}

// silence says what will become of an assignment on a silent host.
func (s *survey) silence(host *dao.Host, a *domain.Assignment) string {
	name, pool := host.Report.Name, s.poolByID[host.PoolID]
	switch {
	case a.Order == domain.OrderStop:
		return fmt.Sprintf("host %s is silent, so it is not known to have stopped", name)
	case a.Order == domain.OrderRevoked:
		return fmt.Sprintf("host %s is silent, so this copy is being replaced", name)
	case a.OnDisconnect == domain.DisconnectWait:
		return fmt.Sprintf("host %s is silent, and this service waits for it; if it is off, run `serviced host declare-gone %s`", name, host.ID)
	case host.Report.Leaving == domain.LeavingRestart:
		return fmt.Sprintf("the agent on host %s is restarting", name)
	case pool != nil && len(pool.Backlog.Notes) > 0:
		return fmt.Sprintf("host %s is silent, and the leader holds back: see `serviced status`", name)
	case pool != nil && pool.ConnectionTimeout > 0:
		return fmt.Sprintf("host %s is silent; it has the pool's connection timeout of %s to return", name, pool.Patience())
	default:
		return fmt.Sprintf("host %s is silent; unless it returns within seconds, this is replaced", name)
	}
}

// instances lists a service's assignments and vacant slots, by index.
func (s *survey) instances(app *dao.App, service *domain.Service) []instance {
	instances := slices.Clone(s.placed[service.ID])
	filled := make([]bool, app.Controls[service.ID].Count(service))
	for i := range instances {
		if a := instances[i].assignment; a.Order == domain.OrderRun && a.Index < len(filled) {
			filled[a.Index] = true
			if len(s.reasons) > 0 && app.Controls[service.ID].Restarts(a) {
				if reason := s.reasons[domain.Slot(service.ID, a.Index)]; reason != "" {
					instances[i].Message, instances[i].explained = reason, true
				}
			}
		}
	}
	for index := range filled {
		if !filled[index] {
			instances = append(instances, s.vacancy(service, index))
		}
	}
	slices.SortStableFunc(instances, func(a, b instance) int { return cmp.Compare(a.Index, b.Index) })
	return instances
}

func (s *survey) vacancy(service *domain.Service, index int) instance {
	reason := cmp.Or(s.reasons[domain.Slot(service.ID, index)], s.reasons[service.ID])
	vacant := instance{explained: reason != "", Instance: api.Instance{Index: index}}
	vacant.State, vacant.Message = domain.InstanceWaiting, cmp.Or(reason, "the pool's leader has not placed it yet")
	if pool := s.poolByID[service.PoolID]; pool == nil || pool.Leader == "" {
		vacant.Message = fmt.Sprintf("pool %s has no leader at the moment", service.PoolID)
	}
	return vacant
}

func desired(control domain.Control) domain.DesiredState {
	if control.Run {
		return domain.DesiredRun
	}
	return domain.DesiredStop
}

func summarize(app *dao.App, s *domain.Service, instances []instance) api.ServiceSummary {
	control := app.Controls[s.ID]
	return api.ServiceSummary{
		ID: s.ID, ParentServiceID: s.ParentServiceID, DeploymentID: s.DeploymentID, PoolID: s.PoolID, Name: s.Name, Path: app.Tree.Path(s.ID),
		ImageID: s.ImageID, Launch: s.Launch, Instances: s.Instances, Request: s.Request(),
		DesiredState: desired(control), CurrentState: currentState(control, control.Count(s), instances),
	}
}

// currentState is the least settled state of the instances that are wanted.
func currentState(control domain.Control, count int, instances []instance) string {
	some := func(test func(instance) bool) bool {
		return slices.ContainsFunc(instances, func(i instance) bool {
			return i.Index < count && (i.assignment == nil || i.assignment.Order == domain.OrderRun) && test(i)
		})
	}
	switch {
	case count == 0 && len(instances) > 0:
		return api.ServiceStopping
	case !control.Run:
		return api.ServiceStopped
	case some(func(i instance) bool { return i.assignment == nil }):
		return api.ServicePendingStart
	case some(func(i instance) bool { return i.State == domain.InstanceUnknown }):
		return api.ServiceUnknown
	case some(func(i instance) bool {
		return i.State == domain.InstanceRestarting || control.Restarts(i.assignment) || control.Replaces(i.assignment)
	}):
		return api.ServiceRestarting
	case some(func(i instance) bool { return i.State != domain.InstanceStarted }):
		return api.ServiceStarting
	default:
		return api.ServiceStarted
	}
}
