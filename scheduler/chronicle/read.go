package chronicle

import (
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
)

// everything names all that the cache holds as changed.
func everything(store *dao.Store) dao.Changes {
	all := dao.Changes{Hosts: map[string]struct{}{}, Apps: map[string]struct{}{}, Jobs: map[string]struct{}{}}
	for _, h := range store.Hosts() {
		all.Hosts[h.ID] = struct{}{}
	}
	for _, a := range store.Apps() {
		all.Apps[a.ID] = struct{}{}
	}
	for _, job := range store.Jobs() {
		all.Jobs[job.ID] = struct{}{}
	}
	return all
}

// read fetches what has changed from the cache. What cannot be read is left out, and so stays as it was last seen.
func read(store *dao.Store, changed dao.Changes) change {
	c := change{masters: map[string]*dao.Master{}, pools: map[string]*dao.Pool{}, hosts: map[string]*host{}, apps: map[string]*app{}}
	for _, master := range store.Masters() {
		c.masters[master.ID] = master
	}
	for _, pool := range store.Pools() {
		c.pools[pool.ID] = pool
	}
	for id := range changed.Hosts {
		if stored := store.Host(id); stored == nil {
			c.hosts[id] = nil
		} else if work, _, err := stored.Work.Read(); err == nil {
			c.hosts[id] = newHost(stored, work)
		}
	}
	maps.Copy(changed.Apps, changed.Data)
	for id := range changed.Apps {
		if stored := store.App(id); stored != nil {
			c.apps[id] = &app{App: stored, agenda: store.Agenda(id)}
		} else if !slices.Contains(store.UnreadableApps(), id) {
			c.apps[id] = nil
		}
	}
	c.jobs, c.schedules = make(map[string]*dao.Job, len(changed.Jobs)), store.Schedules()
	for id := range changed.Jobs {
		c.jobs[id] = store.Job(id)
	}
	return c
}

func newHost(stored *dao.Host, work *domain.Work) *host {
	h := &host{Host: stored.Host, report: stored.Report, alive: stored.Alive, gone: stored.Gone(), runs: make(map[runKey]*run, len(work.Assignments))}
	h.evicted = work.Evicted
	runs := make([]run, len(work.Assignments))
	for i := range runs {
		r := &runs[i]
		if r.Assignment = &work.Assignments[i]; len(stored.Report.Instances) > 0 {
			r.InstanceReport = stored.Report.Instances[r.Key()]
		}
		h.runs[r.key()] = r
	}
	return h
}
