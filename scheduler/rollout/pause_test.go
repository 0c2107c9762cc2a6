package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func TestAnInterruptionForTheSakeOfDataFailsNoRevision(t *testing.T) {
	for name, interrupt := range map[string]func(app *dao.App, why string){
		"halted": func(app *dao.App, why string) { app.Data.Halted = why },
		"locked": func(app *dao.App, why string) { app.Data.Volumes = map[string]domain.LiveVolume{"data": {Locked: why}} },
		"clear-emergency": func(app *dao.App, why string) {
			control := app.Controls["db"]
			control.Emergency = why
			app.Controls["db"] = control
		},
	} {
		s := newScene(t)
		web := s.run("web", 0, starting)
		s.after(0, api.RolloutRolling)
		interrupt(s.app, "some cause")
		say(web, domain.InstanceReport{State: domain.InstanceRestarting, Restarts: 50})
		s.after(time.Hour, api.RolloutRolling)
		assert.Regexp(t, name+".*some cause", Progress(s.app, s.world)[0].Message)
		interrupt(s.app, "")
		s.after(time.Hour, api.RolloutRolling)
		s.after(5*time.Minute, api.RolloutFailed)
	}
}

func TestARevertKeepsTheRecordOfVolumes(t *testing.T) {
	s := newScene(t)
	s.app.Data = domain.Data{Volumes: map[string]domain.LiveVolume{"data": {Filled: true}}, Generation: 4}
	assert.Equal(t, s.app.Data, Begin(s.app, Change{Revision: s.app.Revision, Back: true}, s.world).Data)
}
