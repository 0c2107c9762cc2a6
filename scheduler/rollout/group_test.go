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

// newGroupScene is the rollout of web alone, which is a worker group.
func newGroupScene(t *testing.T, slots ...int) *scene {
	s := newScene(t, func(_, web *domain.Service) {
		web.Workers, web.Update.Canary = domain.WorkerGroup{Capacity: 1, Max: 9}, 1
	})
	s.app.Current().Judged = []string{"web"}
	s.callFor(slots...)
	return s
}

func (s *scene) callFor(slots ...int) {
	control := s.app.Controls["web"]
	control.Slots = slots
	s.app.Controls["web"] = control
}

func TestScalingNeitherFailsNorHoldsUpARollout(t *testing.T) {
	s := newGroupScene(t, 3)
	s.world.Waits["web"] = &domain.Wait{Reason: "no host fits"}
	worker := s.run("web", 3, starting)
	s.after(time.Second, api.RolloutRolling)
	s.callFor(3, 4, 5)
	s.run("web", 4, starting)
	say(worker, healthy)
	s.after(time.Hour, api.RolloutHealthy)

	s = newGroupScene(t, 3)
	s.old("web", 3, healthy)
	s.after(time.Second, api.RolloutRolling)
	s.callFor()
	assert.Contains(t, s.after(time.Hour, api.RolloutHealthy).Message, "prod/app/web is idle")
}

func TestAWorkerThatNeverGetsWellFailsARollout(t *testing.T) {
	s := newGroupScene(t, 3)
	s.run("web", 3, starting)
	s.after(time.Second, api.RolloutRolling)
	s.after(time.Hour, api.RolloutFailed)
}

func TestAnUpdateOfAGroupGoesByItsSlots(t *testing.T) {
	update := func(slots ...int) *dao.App {
		s := newGroupScene(t, slots...)
		s.app.Current().State = api.RolloutHealthy
		store, err := dao.NewStore(dao.Config{Cluster: dao.Cluster{Key: pki.NewKey()}})
		require.NoError(t, err)
		services := s.app.CopyServices()
		services[2].ImageID = "web:2"
		revision, err := store.Draft(services)
		require.NoError(t, err)
		return Begin(s.app, Change{Revision: revision}, s.world)
	}
	assert.Equal(t, 5, update(4, 7).Controls["web"].Canary)
	idle := update().Current()
	assert.Equal(t, api.RolloutHealthy, idle.State)
	assert.Equal(t, "prod/app/web is idle, so no worker has tried the change", idle.Message)
}
