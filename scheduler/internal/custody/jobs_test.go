package custody_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
)

func batchOn(volumes ...string) (domain.JobSpec, dao.Brief) {
	own := shop()[2]
	own.Name, own.JobKind, own.Instances, own.Volumes = "batch", domain.JobTasks, 2, nil
	for _, name := range volumes {
		own.Volumes = append(own.Volumes, domain.Volume{ResourcePath: name, ContainerPath: "/" + name})
	}
	return domain.JobSpec{Name: "batch", Kind: domain.JobTasks, Count: 2, Parallelism: 1}, dao.Brief{Service: &own}
}

// startBatch runs the second of two tasks.
func (c *cluster) startBatch(volumes ...string) (id string) {
	spec, brief := batchOn(volumes...)
	c.update(func(tx *dao.Tx) error {
		job, err := tx.AddJob(domain.Job{PoolID: domain.DefaultPool, JobSpec: spec, Tasks: domain.Tasks{Next: 1}}, c.app(), brief)
		require.NoError(c.t, err)
		id = job.ID
		return nil
	})
	c.await("its volumes", func() bool { return c.data().Volumes[volumes[len(volumes)-1]].Filled })
	return id
}

func TestAMoveKeepsAJobsVolumesTogetherAndAllThatItWrote(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.startBatch("db", "out")
		c.scribble("before")
		written := c.content("out")
		c.do(domain.Operation{Kind: domain.OperationMove, Volumes: []string{"db"}, ToHost: "c"})
		require.Equal(c.t, []string{"c", "c"}, []string{c.home("db"), c.home("out")})
		require.True(c.t, strings.HasPrefix(c.content("out"), written))
	})
}

func TestAMovePrefersAHostWhereAScheduleCanRun(t *testing.T) {
	for name, tc := range map[string]struct{ wanted, home string }{"the busier": {"b", "b"}, "none": {"nowhere", "c"}} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				spec, brief := batchOn("db")
				brief.Service.Constraints = []domain.Constraint{domain.Constraint("site=" + tc.wanted)}
				c.editHost("b", func(h *dao.Host) domain.Host {
					record := h.Host
					record.Labels = map[string]string{"site": "b"}
					return record
				})
				c.update(func(tx *dao.Tx) error {
					timetable := domain.Timetable{Schedule: "@yearly", Keep: 1}
					return tx.SetSchedule(domain.Schedule{ID: "s", PoolID: domain.DefaultPool, AppID: appID, Timetable: timetable, Job: spec, Through: time.Now()}, brief)
				})
				c.do(domain.Operation{Kind: domain.OperationMove, Volumes: []string{"db"}})
				require.Equal(c.t, tc.home, c.home("db"))
			})
		})
	}
}

func TestARollbackWarnsOfTheTasksThatItUndoes(t *testing.T) {
	inCluster(t, func(c *cluster) {
		snapshot := c.snapshot()
		id := c.startBatch("db")
		ended := c.do(domain.Operation{Kind: domain.OperationRollback, Snapshot: snapshot})
		require.Contains(c.t, strings.Join(ended.Warnings, "\n"), id+") goes on, but what its completed tasks wrote")
		require.Equal(c.t, []domain.OpenTask{{Index: 1}}, c.store.Job(id).Tasks.Open)
	})
}
