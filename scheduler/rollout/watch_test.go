package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/domain/api"
)

// watched is a scene in which all is healthy, and web is watched for twice its deadline.
func watched(t *testing.T) (*scene, Run) {
	s := newScene(t)
	s.app.Tree.Service("web").Update.WatchSeconds = 600
	s.run("db", 0, healthy)
	s.run("web", 0, healthy)
	r := s.run("web", 1, healthy)
	assert.Equal(t, s.now.Add(10*time.Minute), s.after(0, api.RolloutRolling).Recheck)
	return s, r
}

func restarted(report domain.InstanceReport, restarts int) domain.InstanceReport {
	report.Restarts = restarts
	return report
}

func TestALapseStartsTheWatchAgainAndTheDeadlineDoesNotEndIt(t *testing.T) {
	s, r := watched(t)
	assert.Equal(t, "its instances are healthy, and must stay so for 10m0s", Progress(s.app, s.world)[1].Message)
	s.after(8*time.Minute, api.RolloutRolling)
	say(r, starting)
	s.after(time.Minute, api.RolloutRolling)
	say(r, healthy)
	s.after(time.Minute, api.RolloutRolling)
	s.after(9*time.Minute, api.RolloutRolling)
	s.after(time.Minute, api.RolloutHealthy)
}

func TestRestartsInTheWatchAreACrashLoopThoughHealthReturns(t *testing.T) {
	s, r := watched(t)
	for _, report := range []domain.InstanceReport{starting, restarted(healthy, 1), restarted(starting, 2), restarted(healthy, 2)} {
		say(r, report)
		s.after(6*time.Second, api.RolloutRolling)
	}
	say(r, restarted(healthy, 3))
	assert.Contains(t, s.after(6*time.Second, api.RolloutFailed).Message, "web/1 on host h is in a crash loop, with 3 restarts")
	s.after(9*time.Minute, api.RolloutFailed)
	s.after(time.Minute, api.RolloutHealthy)
}

func TestLapsesInTheWatchCountAsRestartsDo(t *testing.T) {
	s, r := watched(t)
	sick := domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Unhealthy}
	for _, report := range []domain.InstanceReport{sick, sick, healthy, restarted(healthy, 1)} {
		say(r, report)
		s.after(time.Second, api.RolloutRolling)
	}
	say(r, restarted(sick, 1))
	assert.Contains(t, s.after(0, api.RolloutFailed).Message, "did not stay healthy for 10m0s: it restarted or lost its health 3 times")
}
