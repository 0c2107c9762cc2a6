package chronicle

import (
	"testing"

	"serviced/domain"
)

func TestAShedInstanceIsToldWithItsCause(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	s.changeHosts(liveHost("a", webRun(0, domain.OrderRun, domain.InstanceReport{})))
	victim := webRun(0, domain.OrderStop, domain.InstanceReport{})
	victim.Shed = domain.ShedForPressure
	s.tells(s.changeHosts(liveHost("a", victim)), "warning instance.evicted: prod/web/0 was evicted from host a: it is best-effort, and its host is short of memory")
}
