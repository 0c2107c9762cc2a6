package facade

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler/rollout"
)

// survey joins what is wanted, what is assigned and what is reported, as the cache has them at one time.
type survey struct {
	apps     []*dao.App
	jobs     []*dao.Job // those that are active
	hosts    []*dao.Host
	poolList []*dao.Pool
	masters  []*dao.Master
	poolByID map[string]*dao.Pool
	placed   map[string][]placement  // by service ID
	waits    map[string]*domain.Wait // by subject
	used     latestUse
	listed   map[*domain.Service][]instance // what instances has given
}

// placement is an assignment on its host. It is described only if asked for, since most reads concern few services.
type placement struct {
	host *dao.Host
	*domain.Assignment
}

// instance is an assignment, or a slot that lacks one.
type instance struct {
	api.Instance
	host       *dao.Host
	assignment *domain.Assignment
	// vacant is set if it stands for a slot that nothing serves, and stuck if the leader says that it waits for an operator.
	vacant, stuck bool
	// follows is set for a hold whose predecessor still runs, or is stopping.
	follows bool
	// waitsFor is what keeps one that runs from being replaced or moved.
	waitsFor string
}

func (i *instance) has(order domain.Order) bool {
	return i.assignment != nil && i.assignment.Order == order
}

func takeSurvey(store *dao.Store) *survey {
	s := &survey{
		apps: store.Apps(), jobs: store.ActiveJobs(), hosts: store.Hosts(), poolList: store.Pools(), masters: store.Masters(),
		poolByID: map[string]*dao.Pool{}, placed: map[string][]placement{}, used: useNow(store), listed: map[*domain.Service][]instance{},
	}
	for _, pool := range s.poolList {
		s.poolByID[pool.ID] = pool
	}
	s.waits = rollout.Waits(s.poolList)
	for _, host := range s.hosts {
		assigned := assignments(host)
		for i := range assigned {
			s.placed[assigned[i].Service] = append(s.placed[assigned[i].Service], placement{host, &assigned[i]})
		}
	}
	for _, placed := range s.placed {
		// These are far cheaper to move than the instances that are made of them.
		slices.SortStableFunc(placed, func(a, b placement) int { return cmp.Compare(a.Index, b.Index) })
	}
	return s
}

// services yields those in the pools that some rights reach, in the order of the list of services.
func (s *survey) services(rights domain.Rights) iter.Seq2[*dao.App, *domain.Service] {
	return func(yield func(*dao.App, *domain.Service) bool) {
		for _, app := range s.apps {
			for _, service := range app.Services {
				if rights.Reaches(service.PoolID) && !yield(app, service) {
					return
				}
			}
		}
	}
}

// jobServices yields the active jobs' own services, each with its application as the job sees that.
func (s *survey) jobServices() iter.Seq2[*dao.App, *domain.Service] {
	return func(yield func(*dao.App, *domain.Service) bool) {
		for _, job := range s.jobs {
			if job.Revision == nil {
				continue
			}
			i := slices.IndexFunc(s.apps, func(app *dao.App) bool { return app.ID == job.AppID })
			if i >= 0 && !yield(job.Within(s.apps[i]), job.Service()) {
				return
			}
		}
	}
}

// tenants yields all that may take room on hosts in the pools that some rights reach: the services, and then the jobs'.
func (s *survey) tenants(rights domain.Rights) iter.Seq2[*dao.App, *domain.Service] {
	return func(yield func(*dao.App, *domain.Service) bool) {
		for app, service := range s.services(rights) {
			if !yield(app, service) {
				return
			}
		}
		for app, service := range s.jobServices() {
			if rights.Reaches(service.PoolID) && !yield(app, service) {
				return
			}
		}
	}
}

// assignments is empty for work that cannot be read, which the cluster's status reports.
func assignments(host *dao.Host) []domain.Assignment {
	work, _, _ := host.Work.Read()
	return work.Assignments
}

func (s *survey) describeAssignment(host *dao.Host, a *domain.Assignment) instance {
	key := a.Key()
	report, reported := host.Report.Instances[key]
	switch {
	case a.Order == domain.OrderHold && (!host.Alive || (report.State != domain.InstancePulling && report.State != domain.InstanceFailed)):
		held := instance{host: host, assignment: a, Instance: api.Instance{Index: a.Index}}
		held.State = domain.InstanceWaiting
		return held
	case !host.Alive:
		report.State, report.Message, report.Health, report.Checks = domain.InstanceUnknown, s.silence(host, a), "", nil
	case a.Order == domain.OrderStop && report.State != domain.InstanceStopped:
		report.State, report.Health = domain.InstanceStopping, ""
	case !reported:
		report.State = domain.InstanceAssigned
	}
	return instance{host: host, assignment: a, Instance: api.Instance{
		Index: a.Index, HostID: host.ID, HostName: host.Report.Name, Serial: a.Serial, Cards: a.Cards, InstanceReport: report,
		Used: s.used.instance(host.ID, key), Recent: s.used.book.InstanceMemory(host.ID, key, s.used.at),
	}}
}

// silence says what will become of an assignment on a silent host.
func (s *survey) silence(host *dao.Host, a *domain.Assignment) string {
	name, pool := host.Report.Name, s.poolByID[host.PoolID]
	switch {
	case a.Order == domain.OrderStop:
		return fmt.Sprintf("host %s is silent, so it is not known to have stopped", name)
	case a.OnDisconnect == domain.DisconnectFence:
		return fmt.Sprintf("host %s is silent; unless it returns, this stops when its lease of %s lapses, and is replaced only then", name, a.Lease())
	case a.Order == domain.OrderRevoked:
		return fmt.Sprintf("host %s is silent, so this copy is being replaced", name)
	case a.OnDisconnect == domain.DisconnectWait:
		return fmt.Sprintf("host %s is silent, and this service waits for it; if it is off, run `serviced host declare-gone %s`", name, host.ID)
	case host.Report.Leaving == domain.LeavingRestart:
		return fmt.Sprintf("the agent on host %s is restarting", name)
	case pool != nil && slices.ContainsFunc(pool.Backlog.Notes, func(note string) bool { return !strings.Contains(note, addressTopic) }):
		return fmt.Sprintf("host %s is silent, and the leader holds back: see `serviced status`", name)
	case pool != nil && pool.ConnectionTimeout > 0:
		return fmt.Sprintf("host %s is silent; it has the pool's connection timeout of %s to return", name, pool.Patience())
	default:
		return fmt.Sprintf("host %s is silent; unless it returns within seconds, this is replaced", name)
	}
}

// instances lists a service's assignments and vacant slots, by index. Within one, a successor follows what it replaces.
// Those who share a survey share the list, and must not change it.
func (s *survey) instances(app *dao.App, service *domain.Service) []instance {
	instances, known := s.listed[service]
	if !known {
		instances = s.list(app, service)
		s.listed[service] = instances
	}
	return instances
}

func (s *survey) list(app *dao.App, service *domain.Service) []instance {
	control, placed := app.Controls[service.ID], s.placed[service.ID]
	instances := make([]instance, 0, len(placed))
	slots, last := make(map[int]slotOrders, len(placed)), -1
	for _, p := range placed {
		instances = append(instances, s.describeAssignment(p.host, p.Assignment))
		slots[p.Index], last = slots[p.Index].with(p.Order), max(last, p.Index)
	}
	general := s.waits[service.ID]
	unclaimed := general != nil
	for n := range instances {
		i := &instances[n]
		slot := slots[i.Index]
		var wait *domain.Wait
		if len(s.waits) > 0 {
			wait = s.waits[domain.Slot(service.ID, i.Index)]
		}
		switch {
		case i.has(domain.OrderHold):
			i.vacant, i.follows, unclaimed = !slot.run, slot.run || slot.stop, unclaimed && wait != nil
			if i.State == domain.InstanceWaiting {
				s.explain(i, service, cmp.Or(wait, general), "it is placed, and waits for its turn")
			}
		case i.has(domain.OrderRun) && i.host.Alive && wait != nil && !slot.hold:
			i.Message, i.waitsFor, i.stuck = strings.TrimPrefix(i.Message+"; "+wait.Reason, "; "), wait.Reason, !wait.Routine
		}
	}
	for index := range control.Indexes(service) {
		if slot := slots[index]; !slot.run && !slot.hold {
			instances = append(instances, s.vacancy(service, index))
		}
	}
	// For a service on every host, one vacancy stands for all the hosts that lack an instance.
	if service.EveryHost && control.Wants(service) &&
		(unclaimed || !slices.ContainsFunc(instances, func(i instance) bool { return !i.has(domain.OrderStop) })) {
		instances = append(instances, s.vacancy(service, last+1))
	}
	slices.SortStableFunc(instances, func(a, b instance) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.generation(), b.generation()))
	})
	for n := range instances {
		instances[n].Condition = instances[n].condition()
	}
	return instances
}

// slotOrders says which orders a slot's assignments have.
type slotOrders struct{ run, hold, stop bool }

func (o slotOrders) with(order domain.Order) slotOrders {
	return slotOrders{run: o.run || order == domain.OrderRun, hold: o.hold || order == domain.OrderHold, stop: o.stop || order == domain.OrderStop}
}

// generation orders the instances of a slot from old to new.
func (i *instance) generation() int64 {
	if i.assignment == nil || i.has(domain.OrderHold) {
		return math.MaxInt64
	}
	return i.assignment.Generation
}

func (s *survey) vacancy(service *domain.Service, index int) instance {
	vacant := instance{vacant: true, Instance: api.Instance{Index: index}}
	vacant.State = domain.InstanceWaiting
	s.explain(&vacant, service, cmp.Or(s.waits[domain.Slot(service.ID, index)], s.waits[service.ID]), "the pool's leader has not placed it yet")
	return vacant
}

func (s *survey) explain(i *instance, service *domain.Service, wait *domain.Wait, otherwise string) {
	i.Message = otherwise
	if wait != nil {
		i.Message, i.stuck = wait.Reason, !wait.Routine
	}
	if pool := s.poolByID[service.PoolID]; pool == nil || pool.Leader == "" {
		i.Message = fmt.Sprintf("pool %s has no leader at the moment", service.PoolID)
	}
}
