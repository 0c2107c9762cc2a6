package monitor

import (
	"serviced/domain"
	"serviced/domain/api"
)

// JobCounts holds how many of a pool's stored jobs are in each state.
type JobCounts map[domain.JobState]int

func (s sheet) jobs(c *Cluster) {
	count := s.gauge("serviced_jobs", "Jobs in each state. Those that have ended count for as long as they are kept.", "pool", "state")
	for _, pool := range c.Pools {
		for _, state := range []domain.JobState{domain.JobQueued, domain.JobRunning, domain.JobStopping, domain.JobSucceeded, domain.JobFailed, domain.JobStopped} {
			count(float64(c.Jobs[pool.ID][state]), pool.ID, string(state))
		}
	}
}

// groups sums those that share a path, as two load tests may.
func (s sheet) groups(groups []api.WorkerGroup) {
	type labels struct{ pool, path string }
	sums := map[labels]api.WorkerGroup{}
	for _, g := range groups {
		sum := sums[labels{g.PoolID, g.Path}]
		sum.Total, sum.Free, sum.Queued = sum.Total+g.Total, sum.Free+g.Free, sum.Queued+g.Queued
		sum.Workers, sum.Starting = sum.Workers+g.Workers, sum.Starting+g.Starting
		sums[labels{g.PoolID, g.Path}] = sum
	}
	capacity := s.gauge("serviced_worker_group_capacity", "The capacity of a group's registered workers.", "pool", "group")
	free := s.gauge("serviced_worker_group_free_capacity", "What no job has of that.", "pool", "group")
	workers := s.gauge("serviced_worker_group_workers", "A group's workers that have registered.", "pool", "group")
	starting := s.gauge("serviced_worker_group_starting_workers", "Those that should run, and have yet to register.", "pool", "group")
	queued := s.gauge("serviced_worker_group_queued_jobs", "Jobs that wait for a group's capacity.", "pool", "group")
	for of, sum := range sums {
		capacity(float64(sum.Total), of.pool, of.path)
		free(float64(sum.Free), of.pool, of.path)
		workers(float64(sum.Workers), of.pool, of.path)
		starting(float64(sum.Starting), of.pool, of.path)
		queued(float64(sum.Queued), of.pool, of.path)
	}
}
