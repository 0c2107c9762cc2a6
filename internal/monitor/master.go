package monitor

import (
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// Master is what a master knows at one time.
type Master struct {
	ID        string
	Connected bool
	// History is nil if it keeps none.
	History *api.HistoryStore
	// Cluster is nil unless it is current, so that a master that is cut off never contradicts the others.
	Cluster *Cluster
}

// Cluster is what all masters agree on.
type Cluster struct {
	api.Status
	Services     []api.ServiceSummary
	Apps         []App
	Certificates []api.Certificate
	Groups       []api.WorkerGroup
	// Jobs is keyed by pool.
	Jobs map[string]JobCounts
}

// App is how well an application's data is kept.
type App struct {
	Path         string
	Scheduled    bool
	LastSnapshot time.Time // zero if it has none
}

// AddMaster exports what read gives at each scrape.
func (r *Registry) AddMaster(read func() Master) {
	r.collect(func(out sheet) {
		m := read()
		out.gauge("serviced_coordinator_connected", "Whether this master has a verified connection to the coordinator.")(oneIf(m.Connected))
		if m.History != nil {
			out.history(m.History)
		}
		if c := m.Cluster; c != nil {
			out.masters(c.Masters)
			out.pools(c.Pools, m.ID)
			out.hosts(c.Pools, c.Hosts)
			out.instances(c)
			out.jobs(c)
			out.groups(c.Groups)
			out.problems(c.Problems)
			out.keeping(c)
		}
	})
}

func (s sheet) history(h *api.HistoryStore) {
	s.gauge("serviced_history_healthy", "Whether this master's history works.")(oneIf(h.Problem == ""))
	s.gauge("serviced_history_size_bytes", "Size of the history.")(float64(h.Size))
	s.gauge("serviced_history_buffered_bytes", "Records that wait on this master's disk for Elasticsearch.")(float64(h.Buffered))
	s.gauge("serviced_history_buffer_limit_bytes", "The most that may wait there.")(float64(h.MaxBuffered))
	s.counter("serviced_history_dropped_records_total", "Records that were lost for want of room.")(float64(h.Dropped))
}

func (s sheet) masters(masters []api.Master) {
	up := s.gauge("serviced_master_up", "Whether a master has a session with the coordinator.", "master", "master_id")
	for _, master := range masters {
		up(oneIf(master.Up), master.Name, master.ID)
	}
}

func (s sheet) pools(pools []api.Pool, self string) {
	led := s.gauge("serviced_pool_has_leader", "Whether any master leads a pool.", "pool")
	leading := s.gauge("serviced_pool_leading", "Whether this master leads a pool.", "pool")
	placed := s.gauge("serviced_pool_placed_instances", "Instances that have a host.", "pool")
	waiting := s.gauge("serviced_pool_waiting_instances", "Instances that are wanted and have no host.", "pool")
	capacity := s.amounts("serviced_pool_capacity", "of a pool's hosts that are up.", "pool")
	committed := s.amounts("serviced_pool_committed", "requested by a pool's instances.", "pool")
	used := s.amounts("serviced_pool_used", "in use on a pool's hosts that are up.", "pool")
	for _, pool := range pools {
		led(oneIf(pool.Leader != ""), pool.ID)
		leading(oneIf(pool.Leader == self), pool.ID)
		placed(float64(pool.Placed), pool.ID)
		waiting(float64(pool.Waiting), pool.ID)
		capacity(pool.Capacity.Millicores, pool.Capacity.Memory, pool.ID)
		committed(pool.Committed.Millicores, pool.Committed.Memory, pool.ID)
		if pool.Used != nil {
			used(pool.Used.Millicores, pool.Used.Memory, pool.ID)
		}
	}
}

func (s sheet) hosts(pools []api.Pool, hosts []api.Host) {
	type group struct {
		pool  string
		state api.HostState
	}
	counts := map[group]int{}
	for _, pool := range pools { // a count of 0 is a figure too
		for _, state := range []api.HostState{api.HostUp, api.HostSilent, api.HostRestarting, api.HostShutDown, api.HostGone, api.HostRemoving, api.HostUnregistered} {
			counts[group{pool.ID, state}] = 0
		}
	}
	for _, host := range hosts {
		counts[group{host.PoolID, host.State}]++
	}
	count := s.gauge("serviced_hosts", "Hosts in each state.", "pool", "state")
	for g, n := range counts {
		count(float64(n), g.pool, string(g.state))
	}
}

func (s sheet) instances(c *Cluster) {
	byState := s.gauge("serviced_instances", "Instances in each state that any is in.", "state")
	for state, n := range c.Instances {
		byState(float64(n), string(state))
	}
	byService := s.gauge("serviced_service_instances", "A service's instances in each condition.", "pool", "service", "condition")
	for _, service := range c.Services {
		tally := service.Tally
		if tally == (api.Tally{}) {
			continue
		}
		for condition, n := range map[api.Condition]int{
			api.ConditionHealthy: tally.Healthy, api.ConditionChanging: tally.Changing, api.ConditionFailing: tally.Failing, api.ConditionWaiting: tally.Waiting,
		} {
			byService(float64(n), service.PoolID, service.Path, string(condition))
		}
	}
}

func (s sheet) problems(problems []api.Problem) {
	counts := map[domain.Level]int{domain.LevelError: 0, domain.LevelWarning: 0}
	for _, problem := range problems {
		counts[problem.Level]++
	}
	count := s.gauge("serviced_problems", "Problems that `serviced status` lists.", "level")
	for level, n := range counts {
		count(float64(n), string(level))
	}
}

func (s sheet) keeping(c *Cluster) {
	scheduled := s.gauge("serviced_app_snapshots_scheduled", "Whether an application has a schedule of snapshots.", "app")
	last := s.gauge("serviced_app_last_snapshot_timestamp_seconds", "When an application's newest snapshot was taken.", "app")
	for _, app := range c.Apps {
		scheduled(oneIf(app.Scheduled), app.Path)
		if !app.LastSnapshot.IsZero() {
			last(float64(app.LastSnapshot.Unix()), app.Path)
		}
	}
	expiry := s.gauge("serviced_certificate_expiry_timestamp_seconds", "When a certificate from `serviced cert add` expires.", "certificate")
	for _, certificate := range c.Certificates {
		expiry(float64(certificate.Expires.Unix()), certificate.Name)
	}
}
