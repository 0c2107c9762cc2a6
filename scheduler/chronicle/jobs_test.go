package chronicle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

func TestAJobTellsItsOwnStory(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	own := domain.Service{ID: "j", DeploymentID: "prod", JobKind: domain.JobTasks, Settings: domain.Settings{Name: "batch"}}
	record := func(numbers ...int) []domain.Record {
		job := &dao.Job{
			Job:      domain.Job{ID: "j", AppID: "w", PoolID: "default", Path: "prod/batch", State: domain.JobRunning},
			Revision: &dao.Revision{Tree: template.NewTree([]domain.Service{own})},
		}
		for _, n := range numbers {
			job.Events = append(job.Events, domain.JobEvent{Number: n, At: time.Unix(int64(n), 0), Level: domain.LevelInfo, Type: "job.started", Message: "started"})
		}
		return s.apply(change{pools: s.pools, jobs: map[string]*dao.Job{"j": job}})
	}
	assert.Len(t, record(1, 2), 2)
	assert.Equal(t, []domain.Record{{
		ID: "j-000000003", At: time.Unix(3, 0), Kind: domain.RecordEvent, Level: domain.LevelInfo, Type: "job.started", Message: "job prod/batch (j): started",
		PoolID: "default", AppID: "w", ServiceID: "j", Path: "prod/batch",
	}}, record(2, 3))

	task := func(order domain.Order, report domain.InstanceReport) []domain.Record {
		return s.changeHosts(liveHost("a", &run{Assignment: &domain.Assignment{App: "w", Service: "j", Index: 7, Once: true, Order: order}, InstanceReport: report}))
	}
	s.tells(task(domain.OrderRun, domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy}))
	s.tells(task(domain.OrderRevoked, domain.InstanceReport{State: domain.InstanceStarted}), "error instance.lost: prod/batch/7 was lost with host a")
	s.tells(task(domain.OrderRun, domain.InstanceReport{State: domain.InstanceFinished, LastExit: &domain.Exit{Code: 1, At: time.Unix(9, 0)}}))
	s.tells(s.changeBacklog(domain.Backlog{Waits: []domain.Wait{{Reason: "no host fits", Subjects: []string{"j"}}}}))
	s.tells(s.apply(change{pools: s.pools, jobs: map[string]*dao.Job{"j": nil}}))
	s.tells(s.changeHosts(liveHost("a")))
	assert.Empty(t, s.jobs)
	assert.Len(t, s.appOf, 1)
}

func TestASkippedTickIsToldOnce(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	note := func(text string) []domain.Record {
		return s.apply(change{pools: s.pools, schedules: []*dao.Schedule{{Schedule: domain.Schedule{ID: "s", Path: "prod/nightly", Note: text}}}})
	}
	s.tells(note(""))
	s.tells(note("it overlaps"), "warning schedule.skipped: schedule prod/nightly: it overlaps")
	s.tells(note("it overlaps"))
}

func TestAWorkerThatIsNoLongerNeededSaysSo(t *testing.T) {
	t.Parallel()
	s := newStory(t, 0)
	s.apps["w"].Tree.Service("w").Workers = domain.WorkerGroup{Capacity: 1, Max: 3}
	s.changeApp(func(a *app) { a.Controls["w"] = domain.Control{Run: true, Slots: []int{2}} })
	s.changeHosts(liveHost("a", webRun(2, domain.OrderRun, domain.InstanceReport{})))
	s.changeApp(func(a *app) { a.Controls["w"] = domain.Control{Run: true} })
	s.tells(s.changeHosts(liveHost("a")), "info instance.stopped: prod/web/2 has stopped on host a: its worker group no longer needs it")
	assert.Empty(t, s.lastHosts)
}
