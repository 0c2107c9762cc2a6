package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/jobs"
	"serviced/internal/tally"
)

func tasks(count, parallelism int) (domain.JobSpec, dao.Brief) {
	own := service("batch", count, "")
	own.JobKind = domain.JobTasks
	return domain.JobSpec{Name: "batch", Kind: domain.JobTasks, Count: count, Parallelism: parallelism, BackoffSeconds: 2}, dao.Brief{Service: &own}
}

// submit adds a job to the application named app, which it makes if need be.
func (c *cluster) submit(spec domain.JobSpec, brief dao.Brief) (id string) {
	if c.store.App("app") == nil {
		c.deploy(service("app", 0, ""))
	}
	c.update(func(tx *dao.Tx) error {
		record := domain.Job{PoolID: domain.DefaultPool, JobSpec: spec}
		jobs.Submit(&record, time.Now().UTC())
		job, err := tx.AddJob(record, c.store.App("app"), brief)
		require.NoError(c.t, err)
		id = job.ID
		return nil
	})
	return id
}

// say reports the same of all the host's assignments.
func (a *agent) say(report domain.InstanceReport) {
	work, _, _ := a.read()
	a.report.Instances = map[string]domain.InstanceReport{}
	for _, assignment := range work.Assignments {
		a.report.Instances[assignment.Key()] = report
	}
	require.NoError(a.t, a.Report(a.t.Context(), &a.report))
}

func TestATaskThatEndedWithNoLeaderOnAHostThatThenDiedIsNotRunAgain(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		id := c.submit(tasks(3, 2))
		require.Equal(c.t, id+"/0 "+id+"/1", a.slots())
		b := c.join("b", domain.DefaultPool)

		first.stop()
		a.say(domain.InstanceReport{State: domain.InstanceFinished, Outcome: &domain.Outcome{}})
		a.Close()
		c.start("m2", true)
		pass(time.Minute)
		assert.Equal(c.t, id+"/2", b.slots())
		b.say(domain.InstanceReport{State: domain.InstanceFinished, Outcome: &domain.Outcome{}})
		pass(time.Second)
		assert.Equal(c.t, domain.JobSucceeded, c.store.Job(id).State)
		b.follow()
		assert.Empty(c.t, b.slots())
	})
}

func TestADrainRunsATaskAgainOnlyIfItCutItShort(t *testing.T) {
	for name, outcome := range map[string]*domain.Outcome{"cut short": nil, "just in time": {}} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				c.start("m1", true)
				a := c.join("a", domain.DefaultPool)
				id := c.submit(tasks(1, 1))
				a.follow()
				b := c.join("b", domain.DefaultPool)
				c.update(func(tx *dao.Tx) error {
					old := c.store.Host("a")
					host := old.Host
					host.Cordoned, host.Draining = true, true
					tx.SetHost(old, host)
					return nil
				})
				b.follow()
				require.Equal(c.t, []string{id + "/0(stop)", id + "/0(hold)"}, []string{a.slots(), b.slots()})

				a.say(domain.InstanceReport{State: domain.InstanceStopped, Outcome: outcome})
				pass(time.Second)
				if outcome != nil {
					assert.Empty(c.t, b.slots(), "a hold is dropped, and a task that was started would be stopping")
					assert.Equal(c.t, domain.JobSucceeded, c.store.Job(id).State)
				} else {
					assert.Equal(c.t, id+"/0", b.slots())
					assert.Equal(c.t, []domain.OpenTask{{Index: 0}}, c.store.Job(id).Tasks.Open, "it cost no retry")
				}
			})
		})
	}
}

func TestAJobThatCannotBeReadKeepsItsTasksAndHoldsUpNoOtherApplication(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		id := c.submit(tasks(1, 1))
		path := "/serviced/jobs/" + id
		good, err := c.raw.Get(c.t.Context(), path, nil)
		require.NoError(c.t, err)
		require.NoError(c.t, c.raw.Commit(c.t.Context(), coordinator.Set(path, []byte("damaged"), coordinator.AnyVersion)))
		a.say(domain.InstanceReport{State: domain.InstanceFinished, Outcome: &domain.Outcome{}})
		c.deploy(service("web", 1, ""))
		assert.Equal(c.t, id+"/0 web/0", a.slots())

		require.NoError(c.t, c.raw.Commit(c.t.Context(), coordinator.Set(path, good.Data, coordinator.AnyVersion)))
		pass(time.Second)
		assert.Equal(c.t, domain.JobSucceeded, c.store.Job(id).State)
	})
}

func TestAJobFailsWhenItsApplicationGoes(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		id := c.submit(tasks(1, 1))
		c.update(func(tx *dao.Tx) error { tx.RemoveApp(c.store.App("app")); return nil })
		assert.Equal(c.t, domain.JobStopping, c.store.Job(id).State)
		a.follow()
		assert.Equal(c.t, domain.JobFailed, c.store.Job(id).State)
	})
}

func TestEachTickFiresOnceAcrossLeaders(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader := c.start("m0", true)
		c.deploy(service("app", 0, ""))
		spec, brief := tasks(1, 1)
		spec.DeadlineSeconds = 1 // with no host, that is what ends each
		began := time.Now().UTC()
		c.update(func(tx *dao.Tx) error {
			timetable := domain.Timetable{Schedule: "* * * * *", TimeZone: "UTC", Overlap: domain.OverlapSkip, Missed: domain.MissedRun, Keep: 5}
			return tx.SetSchedule(domain.Schedule{ID: "s", PoolID: domain.DefaultPool, AppID: "app", Timetable: timetable, Job: spec, Through: began}, brief)
		})
		seen := map[string]time.Time{}
		// Leaders change just before a tick, at it, and just after it.
		for minute, offset := range []time.Duration{-time.Millisecond, 0, time.Millisecond, -time.Second, time.Second, 0, 0} {
			time.Sleep(time.Until(began.Truncate(time.Minute).Add(time.Duration(minute+1)*time.Minute + offset)))
			leader.stop()
			leader = c.start(fmt.Sprint("m", minute+1), true)
			pass(20 * time.Second)
			for _, job := range c.store.Jobs() {
				seen[job.ID] = job.Tick
			}
			require.Len(c.t, seen, minute+1)
		}
		assert.Len(c.t, slices.Compact(slices.SortedFunc(maps.Values(seen), time.Time.Compare)), len(seen))
		assert.Len(c.t, c.store.Jobs(), 5)
	})
}

// hourly adds a schedule whose jobs have one task.
func (c *cluster) hourly(overlap domain.Overlap, brief dao.Brief) {
	spec, _ := tasks(1, 1)
	c.deploy(service("app", 0, ""))
	c.update(func(tx *dao.Tx) error {
		timetable := domain.Timetable{Schedule: "@every 1h", TimeZone: "UTC", Overlap: overlap, Missed: domain.MissedRun, Keep: 5}
		return tx.SetSchedule(domain.Schedule{ID: "s", PoolID: domain.DefaultPool, AppID: "app", Timetable: timetable, Job: spec, Through: time.Now().UTC()}, brief)
	})
}

func TestAMissedTickDoesNotOverlapAJobThatEndedWithNoLeader(t *testing.T) {
	for _, overlap := range []domain.Overlap{domain.OverlapSkip, domain.OverlapReplace} {
		t.Run(string(overlap), func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				first := c.start("m1", true)
				a := c.join("a", domain.DefaultPool)
				_, brief := tasks(1, 1)
				c.hourly(overlap, brief)
				pass(time.Hour + time.Second)
				a.follow()
				first.stop()
				pass(time.Hour)
				c.start("m2", true)
				pass(time.Second) // the host may have to reconnect too
				a.say(domain.InstanceReport{State: domain.InstanceFinished, Outcome: &domain.Outcome{}})
				pass(newsTime)
				made := c.store.Jobs()
				require.Len(c.t, made, 2, c.store.Schedule("s").Note)
				assert.Equal(c.t, domain.JobSucceeded, made[0].State)
			})
		})
	}
}

func TestAScheduleThatCannotMakeItsJobKeepsTheFaultUntilItCan(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		_, brief := tasks(1, 1)
		brief.Service.DependsOn = []string{"db"}
		c.hourly(domain.OverlapSkip, brief)
		pass(time.Hour + time.Second)
		assert.Contains(c.t, c.store.Schedule("s").Fault, "DependsOn")

		c.update(func(tx *dao.Tx) error {
			app, db := c.store.App("app"), service("db", 0, "")
			db.ParentServiceID = "app"
			revision, err := c.store.Draft(append(app.CopyServices(), db))
			require.NoError(c.t, err)
			tx.PutApp(app.Revised(revision, "apply", time.Now()))
			return nil
		})
		pass(2 * time.Hour)
		assert.Contains(c.t, c.store.Schedule("s").Note, "had not ended")
		assert.Empty(c.t, c.store.Schedule("s").Fault, "an overlap is none")
	})
}

func TestAGroupScalesUpForAJobAndDownAfterItAcrossLeaders(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		group := service("app", 0, "")
		group.Workers = domain.WorkerGroup{Capacity: 10, Max: 3, IdleSeconds: 60}
		c.deploy(group)
		require.Empty(c.t, a.slots())
		id := c.submit(domain.JobSpec{Name: "work", Kind: domain.JobWork, Group: "app", Amount: 15}, dao.Brief{})
		require.Equal(c.t, "app/0 app/1", a.slots())

		first.stop()
		c.start("m2", true)
		a.say(domain.InstanceReport{State: domain.InstanceStarted, Registered: 1})
		pass(5 * time.Second)
		require.Equal(c.t, 15, jobs.Amount(&c.store.Job(id).Job, domain.ShareRunning))
		require.NoError(c.t, c.store.UpdateTally(c.t.Context(), id, func(job *dao.Job, _ *tally.Sheet) bool {
			job.Shares[0].State, job.Shares[1].State = domain.ShareFinished, domain.ShareFinished
			return true
		}))
		pass(59 * time.Second)
		assert.Equal(c.t, domain.JobSucceeded, c.store.Job(id).State)
		assert.Equal(c.t, "app/0 app/1", a.slots())
		pass(2 * time.Second)
		assert.Equal(c.t, "app/0(stop) app/1(stop)", a.slots())
	})
}
