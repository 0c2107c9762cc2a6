package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/jobs"
	"serviced/scheduler/rollout"
)

// group is a worker group as the cache has it. Its jobs are copies.
type group struct {
	jobs.Group
	app     *dao.App
	service *domain.Service
	copies  []*dao.Job
}

// crews are the worker groups of some pools, by their services' IDs, and the runs that their jobs concern.
type crews struct {
	groups map[string]*group
	world  *rollout.World
}

// observeCrews gathers the groups of the pools that pass a test, given copies of the active jobs.
func observeCrews(store *dao.Store, active []*dao.Job, inPool func(poolID string) bool) crews {
	c := crews{groups: map[string]*group{}}
	var appIDs []string
	add := func(app *dao.App, s *domain.Service) {
		if s.IsGroup() && inPool(s.PoolID) {
			c.groups[s.ID], appIDs = &group{app: app, service: s}, append(appIDs, app.ID)
		}
	}
	for _, app := range store.AppsWithGroups() {
		for _, s := range app.Services {
			add(app, s)
		}
	}
	for _, job := range active {
		if app := store.App(job.AppID); app != nil && job.Kind == domain.JobLoad {
			add(job.Within(app), job.Service())
		}
		if g := c.groups[job.Group]; g != nil && g.service.PoolID == job.PoolID {
			g.copies, g.Jobs = append(g.copies, job), append(g.Jobs, &job.Job)
		}
	}
	if len(c.groups) > 0 {
		c.world = rollout.Observe(store, appIDs...)
	}
	for id, g := range c.groups {
		g.WorkerGroup, g.Path, g.Slots, g.Runs = g.service.Workers, g.app.Tree.Path(id), g.app.Controls[id].Slots, c.runs(id)
		g.Barred = barred(g.app, id)
		g.Waits = func(index int) string {
			return cmp.Or(c.world.Waits[domain.Slot(id, index)], c.world.Waits[id], &domain.Wait{}).Reason
		}
	}
	return c
}

func (c crews) runs(serviceID string) (runs []jobs.Run) {
	if c.world == nil {
		return nil
	}
	for _, r := range c.world.Runs[serviceID] {
		runs = append(runs, runOn(r.Host, r.Assignment))
	}
	return runs
}

func barred(app *dao.App, serviceID string) string {
	switch control, path := app.Controls[serviceID], app.Tree.Path(serviceID); {
	case control.Emergency != "":
		return fmt.Sprintf("%s was stopped in an emergency: %s", path, control.Emergency)
	case !control.Run || control.Paused:
		return fmt.Sprintf("%s is not running; run `serviced service start %s`", path, serviceID)
	default:
		return ""
	}
}

// GroupLoad is how a worker group's capacity is used.
type GroupLoad struct {
	jobs.Load
	Service *domain.Service
	Path    string
	Stopped bool
}

// Groups lists, by path, the worker groups of the pools that pass a test.
func Groups(store *dao.Store, inPool func(poolID string) bool) (loads []GroupLoad) {
	for _, g := range observeCrews(store, store.ActiveJobs(), inPool).groups {
		loads = append(loads, GroupLoad{Load: g.Load(), Service: g.service, Path: g.Path, Stopped: g.Barred != ""})
	}
	slices.SortFunc(loads, func(a, b GroupLoad) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Service.ID, b.Service.ID))
	})
	return loads
}
