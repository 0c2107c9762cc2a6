package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/internal/plan"
)

// poolView is what the planner has been told, and the versions that its plans must be written against.
type poolView struct {
	store   *dao.Store
	planner *plan.Planner
	pool    domain.Pool
	hosts   map[string]*knownHost
	apps    map[string]*dao.App
	// jobs holds those that have a service in the pool, and unreadableJobs the applications that are left alone for theirs.
	jobs           map[string]*dao.Job
	unreadableJobs map[string]string
	// spanning holds those that must keep an order with their services in other pools.
	spanning map[string]*dao.App
	// ingress holds the hosts of any pool that are chosen to serve public traffic.
	ingress map[string]bool
	// stamp is one that every host's work is known to bear.
	stamp dao.Stamp
	// proposed names the hosts whose work was planned, and is not known to be written.
	proposed []string
}

type knownHost struct {
	*dao.Host
	// The leader is ahead of the cache in what it wrote itself.
	work    *domain.Work
	version int32
	stamp   dao.Stamp
	stock   *domain.Stock
}

func loadPool(store *dao.Store, pool domain.Pool, planner *plan.Planner, now time.Time) (*poolView, error) {
	v := &poolView{
		store: store, planner: planner, pool: pool,
		hosts: map[string]*knownHost{}, apps: map[string]*dao.App{}, spanning: map[string]*dao.App{}, ingress: map[string]bool{},
		jobs: map[string]*dao.Job{}, unreadableJobs: map[string]string{},
	}
	for _, id := range store.UnreadableHosts() {
		if store.Host(id) == nil {
			return nil, fmt.Errorf("the record of host %s cannot be read, so what runs there is unknown", id)
		}
	}
	for _, host := range store.Hosts() {
		if err := v.updateHost(host.ID, false, now); err != nil {
			return nil, err
		}
	}
	jobIDs := map[string]struct{}{}
	for _, job := range store.ActiveJobs() {
		jobIDs[job.ID] = struct{}{}
	}
	for _, id := range store.UnreadableJobs() {
		jobIDs[id] = struct{}{}
	}
	v.updateJobs(jobIDs)
	// The unreadable are listed on both sides, so that an application that turns either way meanwhile is not taken for removed.
	ids := store.UnreadableApps()
	for _, app := range store.Apps() {
		ids = append(ids, app.ID)
	}
	for _, id := range append(ids, store.UnreadableApps()...) {
		v.updateApp(id)
	}
	v.updatePeers(now)
	if stored := store.Pool(pool.ID); stored != nil {
		planner.Recall(stored.Backlog)
	}
	return v, nil
}

// update passes on changes. If work was proposed and not written, the cache must have been caught up since.
func (v *poolView) update(pool domain.Pool, changes dao.Changes, now time.Time) error {
	if !reflect.DeepEqual(pool, v.pool) {
		v.pool = pool
		v.planner.SetPool(pool)
	}
	for _, id := range v.proposed {
		if err := v.updateHost(id, true, now); err != nil {
			return err
		}
	}
	v.proposed = nil
	elsewhere := false
	for id := range changes.Hosts {
		elsewhere = elsewhere || v.hosts[id] == nil
		if err := v.updateHost(id, false, now); err != nil {
			return err
		}
		elsewhere = elsewhere || v.hosts[id] == nil
	}
	for id := range changes.Stocks {
		if v.hosts[id] != nil {
			if err := v.updateHost(id, false, now); err != nil {
				return err
			}
		}
	}
	if len(changes.Jobs) > 0 {
		maps.Copy(changes.Apps, v.updateJobs(changes.Jobs))
	}
	for id := range changes.Apps {
		v.updateApp(id)
	}
	if elsewhere || len(changes.Apps) > 0 {
		v.updatePeers(now)
	}
	return nil
}

func (v *poolView) updateHost(id string, reread bool, now time.Time) error {
	host, known := v.store.Host(id), v.hosts[id]
	if delete(v.ingress, id); host != nil && host.Chosen() {
		v.ingress[id] = true
	}
	v.planner.SetIngress(len(v.ingress) > 0)
	member := host != nil && host.PoolID == v.pool.ID
	if known != nil && (!member || !host.Work.SameNode(known.Work)) {
		v.planner.RemoveHost(id)
		delete(v.hosts, id)
		known = nil
	}
	if !member {
		return nil
	}
	facts := describeHost(host)
	facts.Stock = v.store.Stock(id)
	if known != nil {
		if host.Report != known.Report || facts.Stock != known.stock || facts.Standing != describeHost(known.Host).Standing || !maps.Equal(host.Labels, known.Labels) ||
			!maps.Equal(host.CardStates, known.CardStates) || !slices.Equal(host.Taints, known.Taints) {
			v.planner.SetHost(facts, now)
		}
		known.Host, known.stock = host, facts.Stock
		if !reread && host.Work.Version-known.version <= 0 {
			return nil
		}
	}
	work, stamp, err := host.Work.Read()
	if err != nil {
		return err
	}
	if known == nil {
		v.planner.AddHost(facts, work, now)
	} else {
		v.planner.SetWork(id, work, now)
	}
	v.hosts[id] = &knownHost{Host: host, work: work, version: host.Work.Version, stamp: stamp, stock: facts.Stock}
	if stamp != v.stamp {
		v.stamp = dao.Stamp{}
	}
	return nil
}

// plan makes the next plan, with hosts' measurements if the planner has use for them.
func (v *poolView) plan(now time.Time) plan.Plan {
	v.planner.Measure(now, func(hostID string) *plan.Measure {
		reading, report := v.store.Usage().Reading(hostID, now), v.hosts[hostID].Report
		if reading == nil {
			return nil
		}
		return &plan.Measure{Reading: *reading, Machine: domain.Resources{Millicores: 1000 * int64(report.Cores), Memory: report.Memory}}
	})
	return v.planner.Plan(now)
}

func describeHost(host *dao.Host) plan.Host {
	return plan.Host{
		Standing: plan.Standing{
			Capacity: host.Capacity(host.Report), CPUClass: host.Report.CPUClass, Alive: host.Alive, Leaving: host.Report.Leaving,
			Gone: host.Gone(), Removing: host.Removing, Cordoned: host.Cordoned, Draining: host.Draining,
		},
		ID: host.ID, Name: host.Report.Name, Labels: host.Labels, Runtimes: host.Report.Runtimes, Instances: host.Report.Instances,
		Cards: host.Report.Cards, CardStates: host.CardStates,
		Network: host.Report.Network, Taints: host.Taints, Memory: host.Report.Memory,
	}
}

func (v *poolView) updateApp(id string) {
	app := v.store.App(id)
	delete(v.apps, id)
	delete(v.spanning, id)
	if app == nil {
		if slices.Contains(v.store.UnreadableApps(), id) {
			v.planner.FreezeApp(id)
			return
		}
		app = v.store.App(id) // it may have become readable between the two looks
	}
	if slices.Contains(slices.Collect(maps.Values(v.unreadableJobs)), id) {
		v.planner.FreezeApp(id)
		return
	}
	services := v.describeApp(app)
	if len(services) > 0 {
		v.apps[id] = app
		if waitsAcrossPools(app, services, v.pool.ID) {
			v.spanning[id] = app
		}
	}
	v.planner.SetApp(id, services)
	v.planner.SetPeers(id, nil)
}

// describeApp says what is wanted of an application, which may be nil, and of its jobs.
func (v *poolView) describeApp(app *dao.App) []plan.Service {
	services := describeApp(app, v.pool.ID)
	own := len(services)
	for _, job := range v.jobs {
		if app != nil && job.AppID == app.ID {
			services = append(services, describeService(job.Within(app), job.Service()))
		}
	}
	slices.SortFunc(services[own:], func(a, b plan.Service) int { return cmp.Compare(a.ID, b.ID) })
	return services
}

// describeApp leaves out the jobs.
func describeApp(app *dao.App, poolID string) (services []plan.Service) {
	if app == nil {
		return nil
	}
	for _, s := range app.Services {
		if s.PoolID == poolID {
			services = append(services, describeService(app, s))
		}
	}
	return services
}

func describeService(app *dao.App, s *domain.Service) plan.Service {
	want := plan.Describe(app.ID, app.Name, app.Tree, s, app.Controls[s.ID])
	want.Data, want.Halted = app.Data, app.Data.Halted
	return want
}

// propose turns planned work into changes. A new stamp has all work rewritten.
func (v *poolView) propose(work map[string]*domain.Work, stamp dao.Stamp) []dao.WorkChange {
	if v.stamp != stamp {
		for id, known := range v.hosts {
			if known.stamp != stamp && work[id] == nil {
				work[id] = known.work
			}
		}
		if len(work) == 0 {
			v.stamp = stamp
		}
	}
	changes := make([]dao.WorkChange, 0, len(work))
	for id, next := range work {
		changes = append(changes, dao.WorkChange{HostID: id, Version: v.hosts[id].version, Work: next})
		v.proposed = append(v.proposed, id)
	}
	return changes
}

func (v *poolView) written(changes []dao.WorkChange, stamp dao.Stamp) {
	for _, change := range changes {
		known := v.hosts[change.HostID]
		known.work, known.version, known.stamp = change.Work, change.Version+1, stamp
	}
	v.proposed, v.stamp = nil, stamp
}

func (v *poolView) premises(next plan.Plan) dao.Premises {
	var premises dao.Premises
	for _, id := range next.Apps {
		premises.Apps = append(premises.Apps, v.apps[id])
	}
	for _, id := range next.Starts {
		if len(v.store.Agenda(id).Queue) > 0 { // only an operation halts an application
			premises.Apps = append(premises.Apps, v.apps[id])
		}
	}
	for _, id := range next.Reports {
		premises.Reports = append(premises.Reports, v.hosts[id].Host)
	}
	return premises
}
