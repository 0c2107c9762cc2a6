package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/internal/route"
)

// routeReader tells an atlas what changes in the cache.
type routeReader struct {
	store *dao.Store
	feed  *dao.Feed
	atlas *route.Atlas
	// due is what must be read whatever the feed says.
	due dao.Changes
}

func newRouteReader(store *dao.Store, feed *dao.Feed) *routeReader {
	due := dao.Changes{Topics: dao.TopicPools | dao.TopicCertificates, Hosts: map[string]struct{}{}, Apps: map[string]struct{}{}, Jobs: map[string]struct{}{}}
	hosts, apps := store.UnreadableHosts(), store.UnreadableApps()
	for _, host := range store.Hosts() {
		hosts = append(hosts, host.ID)
	}
	for _, app := range store.Apps() {
		apps = append(apps, app.ID)
	}
	for _, id := range hosts {
		due.Hosts[id] = struct{}{}
	}
	for _, id := range apps {
		due.Apps[id] = struct{}{}
	}
	for _, job := range store.ActiveJobs() {
		due.Jobs[job.ID] = struct{}{}
	}
	return &routeReader{store: store, feed: feed, atlas: route.NewAtlas(), due: due}
}

// read brings the atlas up to date, and reports whether it held something back for the next call.
//
// Nodes reach the cache in any order, so it may show that an instance was told to stop before it shows that its successor is healthy.
// A change may therefore take a backend away only if the cache has settled since it was read. What came meanwhile may only add.
func (r *routeReader) read(ctx context.Context) (more bool, err error) {
	first := r.feed.Take()
	maps.Copy(first.Hosts, r.due.Hosts)
	for id := range first.Hosts {
		r.readHost(id, true)
	}
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	if err := r.store.Settle(ctx); err != nil {
		return false, err
	}
	late := r.feed.Take()
	for id := range late.Hosts {
		r.readHost(id, false)
	}
	for _, changes := range []dao.Changes{r.due, first, late} {
		for id := range changes.Apps {
			r.readApp(id)
		}
		for id := range changes.Jobs {
			r.readJob(id)
		}
		if changes.Topics&dao.TopicCertificates != 0 {
			r.readCertificates()
		}
		if changes.Topics&dao.TopicPools != 0 {
			r.atlas.SetAPIPools(state{store: r.store}.apiRights().Pools)
		}
	}
	r.due = dao.Changes{Hosts: late.Hosts}
	return len(late.Hosts) > 0, nil
}

func (r *routeReader) readHost(id string, mayTake bool) {
	host, fault := r.store.HostAsKnown(id)
	if host == nil {
		if mayTake {
			r.atlas.RemoveHost(id)
		}
		return
	}
	work, _, err := host.Work.Read()
	switch {
	case err != nil:
		fault = err
	case host.Alive && host.Report.Ahead:
		fault = fmt.Errorf("the coordinator holds older work than host %s has seen", host.Report.Name)
	}
	sighting := route.Sighting{Host: &host.Host, Work: work, Report: host.Report, Alive: host.Alive, Gone: host.Gone()}
	switch {
	case fault != nil && !sighting.Gone:
		r.atlas.DoubtHost(sighting, fault.Error())
	case mayTake:
		r.atlas.SetHost(sighting.Presence())
	default:
		r.atlas.SetHost(sighting.Presence().Keeping(r.atlas.Presence(id)))
	}
}

func (r *routeReader) readApp(id string) {
	app := r.store.App(id)
	if app == nil && slices.Contains(r.store.UnreadableApps(), id) {
		r.atlas.DoubtApp(id, "cannot read the record of application "+id)
		return
	}
	if app == nil {
		app = r.store.App(id) // it may have been mended between the two looks
	}
	if app == nil {
		r.atlas.SetApp(id, nil, nil)
		return
	}
	r.atlas.SetApp(id, app.Tree, app.Services)
}

func (r *routeReader) readJob(id string) {
	if job := r.store.Job(id); job != nil && job.Revision != nil {
		r.atlas.SetJob(job.AppID, job.Revision.Tree, job.Service())
	} else {
		r.atlas.RemoveJob(id)
	}
}

func (r *routeReader) readCertificates() {
	var list []route.Covering
	for _, stored := range r.store.Certificates() {
		// `serviced status` tells of one that cannot be opened.
		if certificate, err := r.store.OpenCertificate(stored); err == nil {
			list = append(list, route.Covering{Certificate: *certificate, Names: stored.Names})
		}
	}
	r.atlas.SetCertificates(list)
}
