package domain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func placedUnder(c domain.Control, index int) *domain.Assignment {
	return &domain.Assignment{Index: index, Generation: c.Generation}
}

func TestControlCount(t *testing.T) {
	web, folder := &domain.Service{Startup: "serve", Instances: 3}, &domain.Service{Instances: 3}
	running := domain.Control{}.Started()
	assert.Zero(t, domain.Control{}.Count(web))
	assert.Equal(t, 3, running.Count(web))
	assert.Zero(t, running.Count(folder))
	assert.Zero(t, running.Stopped().Count(web))
	assert.Equal(t, 3, running.Stopped().Restarted().Count(web))
}

func TestControlRemembersWhatALateLeaderMissed(t *testing.T) {
	running := domain.Control{}.Started()
	for name, c := range map[string]struct {
		control            domain.Control
		restarts, replaces bool
	}{
		"started again":          {running.Started(), false, false},
		"restarted":              {running.Restarted(), true, false},
		"stopped and started":    {running.Stopped().Started(), false, true},
		"restarted and stopped":  {running.Restarted().Stopped(), false, true},
		"this one replaced":      {running.Replacing(1), false, true},
		"another replaced":       {running.Replacing(0), false, false},
		"both replaced":          {running.Replacing(1).Replacing(0), false, true},
		"replaced and restarted": {running.Replacing(1).Restarted(), true, true},
	} {
		assert.Equal(t, c.restarts, c.control.Restarts(placedUnder(running, 1)), name)
		assert.Equal(t, c.replaces, c.control.Replaces(placedUnder(running, 1)), name)
		fresh := placedUnder(c.control, 1)
		assert.False(t, c.control.Restarts(fresh) || c.control.Replaces(fresh), "%s: a request acts once", name)
	}
}

func TestReplacingLeavesTheOldControlAlone(t *testing.T) {
	old := domain.Control{}.Replacing(0)
	next := old.Replacing(1)
	assert.Equal(t, map[int]int64{0: 1}, old.ReplaceOne)
	assert.Empty(t, next.Stopped().ReplaceOne)
}
