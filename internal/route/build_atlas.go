package route

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"serviced/domain"
	"serviced/domain/template"
)

type set = map[string]struct{}

// Atlas is the routes of a whole cluster, from which each host's table is cut. It is told what changed, and Build
// then costs what the change costs. Tables share its services. It is not safe for concurrent use.
type Atlas struct {
	hosts        map[string]Presence
	apps         map[string]*atlasApp
	services     map[string]*atlasService
	certificates []Covering
	apiPools     []string
	doubts       doubts
	change       Change

	// These follow from the rest, and Build drops them when anything that concerns every host has changed.
	members []string
	chosen  bool
	public  map[string][]string // the IDs of what is served, by pool
	fronts  map[string]front    // by the pools that a host serves
}

type atlasApp struct {
	tree     *template.Tree // nil unless the application is stored
	services set
}

type atlasService struct {
	description Service
	// removed is set if no current revision has it. It is then listed only for as long as it has backends.
	removed bool
	// servedIn is its pool, if it has something enabled or had when it was removed.
	servedIn string
	shares   map[string][]Backend // by host
	built    *Service
}

// Change says whose tables a Build may have altered.
type Change struct {
	services set // with other contents
	apps     set // with other services
	hosts    set // with other applications
	everyone bool
}

func noChange() Change { return Change{services: set{}, apps: set{}, hosts: set{}} }

// NewAtlas makes an empty atlas.
func NewAtlas() *Atlas {
	a := &Atlas{
		hosts: map[string]Presence{}, apps: map[string]*atlasApp{}, services: map[string]*atlasService{},
		doubts: doubts{hosts: map[string]hostDoubt{}, apps: map[string]string{}}, change: noChange(),
	}
	a.change.everyone = true
	return a
}

// Presence is what was last set for a host.
func (a *Atlas) Presence(hostID string) Presence { return a.hosts[hostID] }

// SetHost records a member of the cluster.
func (a *Atlas) SetHost(p Presence) {
	old := a.hosts[p.host.ID]
	a.hosts[p.host.ID] = p
	if old.host == nil || old.host.PoolID != p.host.PoolID || old.host.Revoked != p.host.Revoked ||
		old.host.Labels[domain.IngressLabel] != p.host.Labels[domain.IngressLabel] {
		a.change.everyone = true
	}
	if !slices.Equal(old.apps, p.apps) {
		a.change.hosts[p.host.ID] = struct{}{}
	}
	a.setShares(p.host.ID, old.services, p.services)
	forget(a, a.doubts.hosts, p.host.ID)
}

// RemoveHost forgets a host.
func (a *Atlas) RemoveHost(hostID string) {
	a.setShares(hostID, a.hosts[hostID].services, nil)
	forget(a, a.hosts, hostID)
	forget(a, a.doubts.hosts, hostID)
}

// forget deletes something that concerns every host.
func forget[V any](a *Atlas, from map[string]V, id string) {
	if _, there := from[id]; there {
		delete(from, id)
		a.change.everyone = true
	}
}

func (a *Atlas) setShares(hostID string, old, next map[string]share) {
	for id := range old {
		if _, stays := next[id]; !stays {
			delete(a.services[id].shares, hostID)
			a.change.services[id] = struct{}{}
		}
	}
	for id, share := range next {
		if !slices.EqualFunc(old[id].backends, share.backends, sameBackend) {
			a.touch(share.app, id).shares[hostID] = share.backends
		}
	}
}

func sameBackend(a, b Backend) bool {
	return a.Key == b.Key && a.Standing == b.Standing && a.IP == b.IP && a.Mesh == b.Mesh && slices.Equal(a.Offers, b.Offers)
}

// touch marks a service as changed. One that is not known yet counts as removed until a revision describes it.
func (a *Atlas) touch(appID, id string) *atlasService {
	if a.services[id] == nil {
		a.services[id] = &atlasService{
			description: Service{ID: id, App: appID, Path: id, DrainSeconds: domain.DefaultDrainSeconds}, removed: true, shares: map[string][]Backend{},
		}
		a.app(appID).services[id] = struct{}{}
		a.change.apps[appID] = struct{}{}
	}
	a.change.services[id] = struct{}{}
	return a.services[id]
}

func (a *Atlas) app(id string) *atlasApp {
	if a.apps[id] == nil {
		a.apps[id] = &atlasApp{services: set{}}
	}
	return a.apps[id]
}

// SetApp records an application's current revision. With no tree and no services, it is removed.
func (a *Atlas) SetApp(appID string, tree *template.Tree, services []*domain.Service) {
	forget(a, a.doubts.apps, appID)
	app := a.app(appID)
	defer a.prune(appID)
	if app.tree == tree {
		return
	}
	app.tree = tree
	left := maps.Clone(app.services)
	for _, s := range services {
		if s.Runtime() == "" {
			continue
		}
		delete(left, s.ID)
		description, servedIn := describe(appID, tree, s), ""
		if len(description.Public) > 0 {
			servedIn = s.PoolID
		}
		a.redescribe(description, servedIn, false)
	}
	for id := range left {
		if !a.services[id].description.Job {
			a.retire(id)
		}
	}
}

// SetJob records an active job's own service.
func (a *Atlas) SetJob(appID string, tree *template.Tree, s *domain.Service) {
	a.redescribe(describe(appID, tree, s), "", false)
}

// RemoveJob records that a job has no service, or no longer.
func (a *Atlas) RemoveJob(id string) {
	if a.services[id] != nil {
		a.retire(id)
	}
}

// retire marks a service as removed. Its names and what it published are free for others at once.
func (a *Atlas) retire(id string) {
	description := a.services[id].description
	description.Names, description.Public = nil, nil
	a.redescribe(description, a.services[id].servedIn, true)
}

func (a *Atlas) redescribe(description Service, servedIn string, removed bool) {
	if s := a.services[description.ID]; s != nil && s.removed == removed && s.servedIn == servedIn && reflect.DeepEqual(s.description, description) {
		return
	}
	s := a.touch(description.App, description.ID)
	if s.servedIn != servedIn || !reflect.DeepEqual(s.description.Public, description.Public) {
		a.change.everyone = true
	}
	s.description, s.servedIn, s.removed = description, servedIn, removed
}

func (a *Atlas) prune(appID string) {
	if app := a.apps[appID]; app.tree == nil && len(app.services) == 0 {
		delete(a.apps, appID)
	}
}

// SetCertificates records all of the operator's certificates, in order of name.
func (a *Atlas) SetCertificates(certificates []Covering) {
	a.certificates, a.change.everyone = certificates, true
}

// SetAPIPools records the pools whose containers may use the API.
func (a *Atlas) SetAPIPools(ids []string) {
	if !slices.Equal(a.apiPools, ids) {
		a.apiPools, a.change.everyone = ids, true
	}
}

// Build makes new services of those that were touched. Every Follower must then be advanced by the result.
func (a *Atlas) Build() Change {
	for id := range a.change.services {
		s := a.services[id]
		if !s.removed || len(s.shares) > 0 {
			s.build()
			continue
		}
		appID := s.description.App
		delete(a.services, id)
		delete(a.apps[appID].services, id)
		a.prune(appID)
		a.change.apps[appID] = struct{}{}
		a.change.everyone = a.change.everyone || s.servedIn != ""
	}
	if a.change.everyone {
		a.survey()
	}
	change := a.change
	a.change = noChange()
	return change
}

func (s *atlasService) build() {
	built, count := s.description, 0
	for _, backends := range s.shares {
		count += len(backends)
	}
	built.Backends = slices.Grow(built.Backends, count)
	for _, backends := range s.shares {
		built.Backends = append(built.Backends, backends...)
	}
	if built.Job { // or every task's start and end would go to each host of its application
		built.Backends = only(built.Backends, func(b Backend) bool { return len(b.Offers) > 0 })
	}
	if s.removed {
		for i := range built.Backends {
			built.Backends[i].Standing = Leaving
		}
	}
	slices.SortFunc(built.Backends, func(a, b Backend) int {
		if a.Index != b.Index {
			return cmp.Compare(a.Index, b.Index)
		}
		return cmp.Compare(a.ID(), b.ID())
	})
	s.built = &built
}

func (a *Atlas) survey() {
	a.members, a.chosen = slices.DeleteFunc(slices.Sorted(maps.Keys(a.hosts)), func(id string) bool { return a.hosts[id].host.Revoked }), false
	for _, p := range a.hosts {
		a.chosen = a.chosen || p.host.Chosen()
	}
	a.public, a.fronts = map[string][]string{}, map[string]front{}
	for id, s := range a.services {
		if s.servedIn != "" {
			a.public[s.servedIn] = append(a.public[s.servedIn], id)
		}
	}
}
