package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

var (
	healthy  = domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy}
	starting = domain.InstanceReport{State: domain.InstanceStarted}
)

// scene is the rollout of db and of web, which has two instances. Both have the default deadline of five minutes.
type scene struct {
	*testing.T
	app   *dao.App
	world *World
	clock Clock
	now   time.Time
}

func newScene(t *testing.T, edits ...func(db, web *domain.Service)) *scene {
	store, err := dao.NewStore(dao.Config{Cluster: dao.Cluster{Key: pki.NewKey()}})
	require.NoError(t, err)
	services := []domain.Service{
		{ID: "app", DeploymentID: "prod", Settings: domain.Settings{Name: "app"}},
		{ID: "db", ParentServiceID: "app", DeploymentID: "prod", Instances: 1, Settings: domain.Settings{Name: "db", ImageID: "db"}},
		{ID: "web", ParentServiceID: "app", DeploymentID: "prod", Instances: 2, Settings: domain.Settings{Name: "web", ImageID: "web"}},
	}
	for _, edit := range edits {
		edit(&services[1], &services[2])
	}
	revision, err := store.Draft(services)
	require.NoError(t, err)
	s := &scene{T: t, world: &World{Runs: map[string][]Run{}, Waits: map[string]*domain.Wait{}}, clock: Clock{}, now: time.Unix(1e9, 0)}
	s.app = Begin(nil, Change{Revision: revision}, s.world)
	for _, id := range []string{"db", "web"} {
		s.app.Controls[id] = s.app.Controls[id].Updating(0)
	}
	return s
}

// run gives a slot an instance of the new shape, on a host of its own.
func (s *scene) run(id string, index int, report domain.InstanceReport) Run {
	r := Run{
		Assignment: &domain.Assignment{Service: id, Index: index, Revision: s.app.Name, Shape: s.app.Tree.Shape(id, index), Generation: 1},
		Host:       &dao.Host{Host: domain.Host{ID: pki.RandomID(8)}, Alive: true, Report: &domain.Report{Name: "h"}},
	}
	s.world.Runs[id] = append(s.world.Runs[id], r)
	say(r, report)
	return r
}

func (s *scene) old(id string, index int, report domain.InstanceReport) Run {
	r := s.run(id, index, report)
	r.Revision, r.Shape, r.Generation = "old", "old", 0
	return r
}

func say(r Run, report domain.InstanceReport) {
	r.Host.Report.Instances = map[string]domain.InstanceReport{r.Key(): report}
}

// after lets time pass, and checks the verdict.
func (s *scene) after(d time.Duration, state api.RolloutState) Verdict {
	s.Helper()
	s.now = s.now.Add(d)
	verdict := Judge(s.app, s.world, s.clock, s.now)
	require.Equal(s, state, verdict.State, verdict.Message)
	s.app.Current().State = state
	return verdict
}

func TestOnlyAFurtherHealthyInstanceExtendsTheDeadline(t *testing.T) {
	s := newScene(t)
	s.run("db", 0, healthy)
	first := s.run("web", 0, starting)
	s.world.Waits["web"] = &domain.Wait{Reason: "no host fits"}
	assert.Equal(t, s.now.Add(5*time.Minute), s.after(0, api.RolloutRolling).Recheck)
	for _, report := range []domain.InstanceReport{healthy, starting, healthy} {
		say(first, report)
		s.after(2*time.Minute, api.RolloutRolling)
	}
	assert.Equal(t, "no further instance became healthy within the deadline of 5m0s; prod/app/web/1 waits: no host fits", s.after(time.Minute, api.RolloutFailed).Message)
}

func TestANewLeaderStartsTheClockAfresh(t *testing.T) {
	s := newScene(t)
	s.after(0, api.RolloutRolling)
	s.clock = Clock{}
	s.after(time.Hour, api.RolloutRolling)
	s.after(5*time.Minute, api.RolloutFailed)
}

func TestAServiceThatWaitsForAnotherIsNotLate(t *testing.T) {
	s := newScene(t)
	db := s.run("db", 0, starting)
	s.world.Waits["web"] = &domain.Wait{Reason: "it depends on db", Routine: true}
	s.after(0, api.RolloutRolling)
	say(db, healthy)
	s.after(4*time.Minute, api.RolloutRolling)
	s.after(4*time.Minute, api.RolloutRolling)
	assert.Equal(t, "web", s.after(time.Minute, api.RolloutFailed).Service.ID)
}

func TestOnlyANewInstancesCrashesAreEvidence(t *testing.T) {
	s := newScene(t)
	crashed := func(restarts int) domain.InstanceReport {
		return domain.InstanceReport{State: domain.InstanceRestarting, Restarts: restarts, LastExit: &domain.Exit{Code: 137, OutOfMemory: true}}
	}
	s.old("db", 0, crashed(50))
	s.run("web", 1, crashed(50)).Generation = 0 // it was in shape, and crashing, before the update
	r := s.run("web", 0, domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy, Restarts: 2})
	s.after(0, api.RolloutRolling)
	say(r, crashed(4))
	s.after(0, api.RolloutRolling)
	say(r, crashed(5))
	assert.Equal(t, "prod/app/web/0 on host h is in a crash loop, with 3 restarts (it ran out of memory, and was killed with exit code 137)", s.after(0, api.RolloutFailed).Message)
}

func TestACrashLoopIsToldOnce(t *testing.T) {
	s := newScene(t)
	r := s.run("web", 0, domain.InstanceReport{State: domain.InstanceStarted})
	s.after(0, api.RolloutRolling)
	say(r, domain.InstanceReport{
		State: domain.InstanceRestarting, Restarts: 3, LastExit: &domain.Exit{Code: 3}, Message: "crash loop: 3 quick exits in a row, the last with status 3",
	})
	assert.Empty(t, s.after(0, api.RolloutFailed).Detail)
}

func TestAHoldThatStaysFailedEndsTheUpdate(t *testing.T) {
	s := newScene(t)
	s.old("web", 0, healthy)
	failed := domain.InstanceReport{State: domain.InstanceFailed, Message: "no such image"}
	hold := s.run("web", 0, failed)
	hold.Order = domain.OrderHold
	assert.Equal(t, s.now.Add(failedPatience), s.after(0, api.RolloutRolling).Recheck)
	say(hold, domain.InstanceReport{State: domain.InstancePulling})
	s.after(failedPatience, api.RolloutRolling)
	say(hold, failed)
	verdict := s.after(0, api.RolloutFailed)
	assert.Equal(t, "prod/app/web/0 on host h cannot be started", verdict.Message)
	assert.Equal(t, "no such image", verdict.Detail)
}

func TestAPredecessorAndASilentHostDelayARolloutButDoNotFailIt(t *testing.T) {
	s := newScene(t)
	s.run("db", 0, healthy)
	s.run("web", 0, healthy)
	last, predecessor := s.run("web", 1, healthy), s.old("web", 0, healthy)
	s.after(0, api.RolloutRolling)
	say(predecessor, domain.InstanceReport{State: domain.InstanceStopped})
	last.Host.Alive = false
	s.after(0, api.RolloutRolling)
	assert.Equal(t, "prod/app/web/1 is on host h, which is silent", s.after(silentPatience, api.RolloutHealthy).Message)
}

func TestACanaryHasNoDeadlineButIsStillWatched(t *testing.T) {
	s := newScene(t)
	s.app.Controls["web"] = domain.Control{Run: true}.Updating(1)
	s.run("db", 0, healthy)
	canary := s.run("web", 0, healthy)
	s.old("web", 1, healthy)
	s.after(0, api.RolloutCanary)
	s.after(time.Hour, api.RolloutCanary)
	say(canary, domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Unhealthy})
	s.after(time.Hour, api.RolloutRolling)
	assert.Contains(t, s.after(5*time.Minute, api.RolloutFailed).Message, "web/0 on host h is unhealthy")
}

func TestFallback(t *testing.T) {
	entry := func(revision string, state api.RolloutState) dao.Entry {
		return dao.Entry{Revision: revision, State: state}
	}
	for want, history := range map[string][]dao.Entry{
		"proven":   {entry("proven", api.RolloutHealthy), entry("a", api.RolloutSuperseded), entry("b", api.RolloutReverted), entry("current", api.RolloutStored)},
		"edit":     {entry("a", api.RolloutHealthy), entry("edit", api.RolloutStored), entry("b", api.RolloutStored), entry("b", api.RolloutFailed)},
		"unproven": {entry("unproven", api.RolloutSuperseded), {Revision: "a", State: api.RolloutSuperseded, CarriedBy: 3}},
	} {
		app := &dao.App{Revision: &dao.Revision{Name: "current"}, History: append(history, entry("current", api.RolloutRolling))}
		assert.Equal(t, want, Fallback(app).Revision)
	}
}
