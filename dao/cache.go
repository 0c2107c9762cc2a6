package dao

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"serviced/domain"
)

// cache is the tree as last seen. One commit's nodes arrive one by one, so only a Sync makes it whole.
type cache struct {
	mu       sync.RWMutex
	position Position

	pools        table[domain.Pool]
	backlogs     table[domain.Backlog]
	seats        table[seatRecord]
	masters      table[Master]
	templates    table[Template]
	hosts        table[domain.Host]
	reports      table[domain.Report]
	secrets      table[secretRecord]
	certificates table[certificateRecord]
	remains      table[remainsRecord]
	catalogs     table[Catalog]
	agendas      table[Agenda]
	stocks       table[domain.Stock]
	stores       table[storeRecord]
	users        table[User]
	tickets      table[Ticket]
	schedules    table[scheduleRecord]
	credentials  versioned[credentialsRecord]

	liveMasters map[string]struct{} // a master's ID, a dot and a nonce
	renewals    map[string]time.Time
	work        map[string]*Work
	presences   map[string][]string
	lastWords   table[domain.Report] // of hosts that fell silent, for as long as reports lags behind them
	apps        map[string]*App
	appOf       map[string]string   // by service ID
	deployed    map[string][]string // applications' IDs, by deploymentKey
	unsettled   map[string]struct{} // applications whose rollout is under way or has failed
	withGroups  map[string]struct{} // applications that have a worker group
	jobs        map[string]*Job
	activeJobs  map[string]struct{}
	imageHosts  map[string]struct{} // those whose stocks have any
	faults      map[string]string   // why a node cannot be read, by path
}

type table[T any] map[string]versioned[T]

type versioned[T any] struct {
	record  *T
	version int32
}

func newCache(position Position) *cache {
	return &cache{
		position: position,
		pools:    table[domain.Pool]{}, backlogs: table[domain.Backlog]{}, seats: table[seatRecord]{}, masters: table[Master]{},
		templates: table[Template]{}, hosts: table[domain.Host]{}, reports: table[domain.Report]{}, secrets: table[secretRecord]{},
		certificates: table[certificateRecord]{}, liveMasters: map[string]struct{}{}, work: map[string]*Work{}, presences: map[string][]string{},
		remains: table[remainsRecord]{}, catalogs: table[Catalog]{}, agendas: table[Agenda]{}, stocks: table[domain.Stock]{}, stores: table[storeRecord]{},
		renewals: map[string]time.Time{}, users: table[User]{}, tickets: table[Ticket]{}, apps: map[string]*App{}, appOf: map[string]string{}, faults: map[string]string{},
		schedules: table[scheduleRecord]{}, jobs: map[string]*Job{}, activeJobs: map[string]struct{}{}, deployed: map[string][]string{}, imageHosts: map[string]struct{}{},
		lastWords: table[domain.Report]{}, unsettled: map[string]struct{}{}, withGroups: map[string]struct{}{},
	}
}

// one reads a record under the cache's lock.
func one[T any](c *cache, read func(string) *T, id string) *T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return read(id)
}

// all reads the record of every key, in an order.
func all[T, V any](c *cache, keys map[string]V, read func(string) *T, order func(a, b *T) int) []*T {
	c.mu.RLock()
	records := make([]*T, 0, len(keys))
	for id := range keys {
		if record := read(id); record != nil {
			records = append(records, record)
		}
	}
	c.mu.RUnlock()
	slices.SortFunc(records, order)
	return records
}

// Pool is the pool with that ID, or nil.
func (s *Store) Pool(id string) *Pool { return one(s.cache, s.cache.pool, id) }

// Pools lists the pools by ID.
func (s *Store) Pools() []*Pool {
	return all(s.cache, s.cache.pools, s.cache.pool, func(a, b *Pool) int { return cmp.Compare(a.ID, b.ID) })
}

func (c *cache) pool(id string) *Pool {
	stored, ok := c.pools[id]
	if !ok {
		return nil
	}
	pool := &Pool{Pool: *stored.record, version: stored.version, Backlog: cmp.Or(c.backlogs[id].record, &domain.Backlog{})}
	if seat, held := c.seats[id]; held {
		pool.Leader = seat.record.Master
	}
	return pool
}

// Masters lists the masters by name.
func (s *Store) Masters() []*Master {
	return all(s.cache, s.cache.masters, s.cache.master, func(a, b *Master) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

func (c *cache) master(id string) *Master {
	master := *c.masters[id].record
	master.Up, master.RenewedAt = c.live(id), c.renewals[id]
	return &master
}

// Host is the host with that ID, or nil.
func (s *Store) Host(id string) *Host { return one(s.cache, s.cache.host, id) }

// Hosts lists the hosts by name.
func (s *Store) Hosts() []*Host {
	return all(s.cache, s.cache.hosts, s.cache.host, func(a, b *Host) int {
		if order := strings.Compare(a.Report.Name, b.Report.Name); order != 0 {
			return order
		}
		return strings.Compare(a.ID, b.ID)
	})
}

// HostsIn yields a pool's hosts in no order, and reads only as many as are asked for. The caller must not use the store meanwhile.
func (s *Store) HostsIn(poolID string) iter.Seq[*Host] {
	return func(yield func(*Host) bool) {
		s.cache.mu.RLock()
		defer s.cache.mu.RUnlock()
		for id, stored := range s.cache.hosts {
			if stored.record == nil || stored.record.PoolID != poolID {
				continue
			}
			if host := s.cache.hostWith(id, stored); host != nil && !yield(host) {
				return
			}
		}
	}
}

func (c *cache) host(id string) *Host {
	return c.hostWith(id, c.hosts[id])
}

func (c *cache) hostWith(id string, stored versioned[domain.Host]) *Host {
	report, work := c.reports[id], c.work[id]
	if stored.record == nil || work == nil {
		return nil
	}
	if report.record = cmp.Or(c.lastWords[id].record, report.record); report.record == nil {
		report.record = &domain.Report{Name: id}
	}
	host := &Host{
		Host: *stored.record, Work: work, Alive: len(c.presences[id]) > 0, Report: report.record,
		version: stored.version, reportVersion: report.version, presences: c.presences[id],
	}
	host.overrule()
	return host
}

// App is the application with that ID, or nil.
func (s *Store) App(id string) *App { return one(s.cache, s.cache.app, id) }

// AppOf is the application that holds a service, or nil.
func (s *Store) AppOf(serviceID string) *App {
	return one(s.cache, func(id string) *App { return s.cache.apps[s.cache.appOf[id]] }, serviceID)
}

// Apps lists the applications by deployment and name.
func (s *Store) Apps() []*App {
	return all(s.cache, s.cache.apps, s.cache.app, compareApps)
}

// UnsettledApps is Apps for those whose current entry is Unsettled.
func (s *Store) UnsettledApps() []*App {
	return all(s.cache, s.cache.unsettled, s.cache.app, compareApps)
}

// AppsWithGroups is Apps for those that have a worker group.
func (s *Store) AppsWithGroups() []*App {
	return all(s.cache, s.cache.withGroups, s.cache.app, compareApps)
}

func compareApps(a, b *App) int {
	return cmp.Or(cmp.Compare(a.Root().DeploymentID, b.Root().DeploymentID), cmp.Compare(a.Root().Name, b.Root().Name), cmp.Compare(a.ID, b.ID))
}

func (c *cache) app(id string) *App { return c.apps[id] }

// HasDeployment reports whether any application belongs to the deployment, but for the one named.
func (s *Store) HasDeployment(deploymentID, exceptApp string) bool {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	return slices.ContainsFunc(s.cache.deployed[deploymentKey(deploymentID)], func(id string) bool { return id != exceptApp })
}

// setApp replaces an application, or with nil removes it.
func (c *cache) setApp(id string, app *App) {
	if old := c.apps[id]; old != nil {
		for _, service := range old.Services {
			delete(c.appOf, service.ID)
		}
		key := deploymentKey(old.Root().DeploymentID)
		others := slices.DeleteFunc(c.deployed[key], func(other string) bool { return other == id })
		put(c.deployed, key, others, len(others) > 0)
	}
	put(c.unsettled, id, struct{}{}, app != nil && app.Current().Unsettled())
	put(c.withGroups, id, struct{}{}, app != nil && slices.ContainsFunc(app.Services, (*domain.Service).IsGroup))
	if put(c.apps, id, app, app != nil); app == nil {
		return
	}
	for _, service := range app.Services {
		c.appOf[service.ID] = id
	}
	key := deploymentKey(app.Root().DeploymentID)
	c.deployed[key] = append(c.deployed[key], id)
}

// Templates lists the templates by name.
func (s *Store) Templates() []*Template {
	return all(s.cache, s.cache.templates, func(id string) *Template { return s.cache.templates[id].record }, func(a, b *Template) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version), cmp.Compare(a.ID, b.ID))
	})
}

// Stamp is what work is written with now.
func (s *Store) Stamp() Stamp {
	return Stamp{Epoch: s.position().Epoch, Masters: strings.Join(s.MasterAddresses(), ",")}
}

// MasterAddresses lists the address of every master, in order.
func (s *Store) MasterAddresses() []string {
	addresses := []string{s.self.Address}
	for _, master := range s.Masters() {
		if master.ID != s.self.ID {
			addresses = append(addresses, master.Address)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func (s *Store) position() Position {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	return s.cache.position
}

// Faults says, by path, why a stored record cannot be read.
func (s *Store) Faults() map[string]string {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	return maps.Clone(s.cache.faults)
}

// UnreadableApps lists the applications that are stored but cannot be read. Their absence is not a removal.
func (s *Store) UnreadableApps() []string { return s.unreadable(appsDir) }

// UnreadableHosts lists the hosts that are stored but cannot be read, in any pool.
func (s *Store) UnreadableHosts() []string { return s.unreadable(hostsDir) }

func (s *Store) unreadable(dir string) (ids []string) {
	for path := range s.Faults() {
		if id, ok := strings.CutPrefix(path, dir+"/"); ok {
			ids = append(ids, id)
		}
	}
	return ids
}
