package chronicle

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestAnEvictionIsToldOnce(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	s.changeHosts(liveHost("a", webRun(0, domain.OrderRun, domain.InstanceReport{})))
	in := func(state domain.InstanceState) []domain.Record {
		victim := webRun(0, domain.OrderStop, domain.InstanceReport{State: state})
		victim.EvictedFor = "removed"
		return s.changeHosts(liveHost("a", victim))
	}
	s.tells(in(""), "warning instance.evicted: prod/web/0 was evicted from host a: it makes room for a service, which has a higher priority")
	s.tells(in(domain.InstanceStopping))
	s.tells(s.changeHosts(afterEviction()), "info instance.stopped: prod/web/0 has stopped on host a")
}

func afterEviction() *host {
	h := liveHost("a")
	h.evicted = []domain.Eviction{{App: "w", Service: "w", For: "w"}}
	return h
}

func TestAnEvictionThatWasOverAtOnceIsToldToo(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	s.tells(s.changeHosts(afterEviction()), "warning instance.evicted: prod/web/0 was evicted from host a: it makes room for prod/web, which has a higher priority")
	s.tells(s.changeHosts(afterEviction()))
}

func TestAnEvictionIsToldOfAHostThatJoinedSinceTheLastLook(t *testing.T) {
	t.Parallel()
	newcomer := liveHost("new")
	newcomer.evicted = afterEviction().evicted
	told := newStory(t, 1).changeHosts(newcomer)
	assert.True(t, slices.ContainsFunc(told, func(r domain.Record) bool { return r.Type == "instance.evicted" }), "%v", told)
}

func TestARefusalIsToldOnceHoweverBrief(t *testing.T) {
	t.Parallel()
	const want = "error instance.failed: prod/web/0 cannot start on host a: no such card"
	after := func() *host {
		h := liveHost("a")
		h.evicted = []domain.Eviction{{App: "w", Service: "w", Refusal: "no such card"}}
		return h
	}
	s := newStory(t, 1)
	s.tells(s.changeHosts(after()), want)

	s = newStory(t, 1)
	s.tells(s.changeHosts(liveHost("a", webRun(0, domain.OrderHold, domain.InstanceReport{State: domain.InstanceRefused, Message: "no such card"}))), want)
	s.tells(s.changeHosts(after()))
}
