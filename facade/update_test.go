package facade_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func running(t *testing.T, services ...string) *site {
	s := newSite(t, 2)
	s.apply(blog(services...))
	s.ends(1, api.RolloutHealthy)
	return s
}

func (s *site) updated(count int) {
	s.t.Helper()
	eventually(s.t, func() bool { return s.rollout(0).Services[0].Updated == count })
}

func TestABadUpdateIsRevertedAndTheOldInstancesNeverStop(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	before := s.status("web").Status
	s.output = "panic: no database\n"
	s.apply(blog(web("crash")))

	failed := s.ends(2, api.RolloutReverted)
	assert.Regexp(t, `^prod/blog/web/\d on host h\d is in a crash loop, with 3 restarts \(it exited with code 7\)$`, failed.Message)
	assert.Regexp(t, `^prod/blog/web/\d$`, failed.FailedInstance)
	assert.Equal(t, s.output, failed.Output)
	s.ends(failed.RevertedBy, api.RolloutHealthy)
	assert.Equal(t, []string{"3 automatic revert to 1: healthy", "2 apply: reverted", "1 apply: healthy"}, s.history())
	eventually(t, func() bool { return len(s.status("web").Status) == 3 })
	assert.Equal(t, before, s.status("web").Status)
	assert.Empty(t, s.problems())
	assert.False(t, s.apply(blog(web("v1"))).Apps[0].Changed)
}

func TestAnUpdateCarriesOnThroughAChangeOfLeader(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	s.apply(blog(web("slow")))
	s.updated(1)
	assert.Equal(t, api.ServiceUpdating, s.status("web").CurrentState)
	assert.False(t, s.apply(blog(web("slow"))).Apps[0].Changed, "it is on its way")
	assert.Empty(t, s.problems(), "waiting for one's turn is routine")
	assert.Equal(t, 4, s.hosts[0].describe().Instances+s.hosts[1].describe().Instances, "holds that succeed a run do not count")

	s.resign()
	other, _ := s.another("m2", dao.Position{})
	s.lead(other)
	s.free()
	assert.Equal(t, []api.Progress{{ServiceID: s.id("web"), Path: "prod/blog/web", Wanted: 3, Updated: 3, Healthy: 3}}, s.ends(2, api.RolloutHealthy).Services)
}

func TestAnUpdateWaitsAtItsCanaryAndAnEditDoesNotLoseIt(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	assert.Empty(t, s.ok(s.Apps.Promote(s.ctx, s.id("web"))).IDs)
	s.apply(blog(web("v2", "Update: {Canary: 1}")))
	assert.Equal(t, 1, s.ends(2, api.RolloutCanary).Services[0].Updated)
	assert.Contains(t, s.problems(), "revision 2 waits at its canaries")

	s.ok(s.edit("web", func(web *domain.Service) { web.Environment = []string{"A=1"} }))
	assert.Equal(t, []string{s.id("web")}, s.ok(s.Apps.Promote(s.ctx, s.id("blog"))).IDs)
	s.ends(2, api.RolloutHealthy)
	assert.Equal(t, []string{"3 edit of web: healthy", "2 apply: superseded", "1 apply: healthy"}, s.history())
	assert.False(t, s.status("web").Status[0].InSync, "the canary has the edit only after a restart")
}

func TestWithoutAutoRevertALateUpdateIsHaltedUntilItIsAppliedAgain(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	text := blog(web("slow", "Update: {AutoRevert: false, DeadlineSeconds: 1}"))
	s.apply(text)
	assert.Contains(t, s.ends(2, api.RolloutFailed).Message, "within the deadline of 1s; prod/blog/web/")
	assert.Contains(t, s.problems(), "revision 2 failed")
	assert.Contains(t, s.problems(), "was halted")
	s.refused(domain.Conflict, "has failed")(s.Apps.Promote(s.ctx, s.id("web")))

	s.resign() // so that the next try is seen before it is judged
	again := s.apply(text).Apps[0]
	assert.True(t, again.Changed)
	assert.Empty(t, again.Differences)
	assert.NotContains(t, s.problems(), "halted")

	s.outcome(s.Apps.Revert(s.ctx, s.id("web"), api.Revert{}))
	s.lead(s.master)
	s.ends(4, api.RolloutHealthy)
	assert.Equal(t, []string{"4 revert to 1: healthy", "3 apply: superseded", "2 apply: failed", "1 apply: healthy"}, s.history())
}

func TestAFirstRevisionThatFailsKeepsTrying(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.apply(blog(web("crash")))
	s.ends(1, api.RolloutFailed)
	assert.Contains(t, s.problems(), "is in a crash loop, with 3 restarts")
	s.free()
	eventually(t, func() bool { return s.rollout(1).State == api.RolloutHealthy })
	assert.Empty(t, s.problems())
}

func TestApplyRollsOutAnEditAndRevertsPastIt(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	s.ok(s.edit("web", func(web *domain.Service) { web.ImageID = "crash" }))
	assert.Contains(t, s.rollout(0).Services[0].Message, "keeps its old settings")
	require.Len(t, s.apply(blog(web("crash"))).Steps, 3)
	s.ends(3, api.RolloutReverted)
	assert.Equal(t, "automatic revert to 1", s.ends(4, api.RolloutHealthy).Cause)
}

func TestStoppingOrPausingEndsARolloutUnjudged(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	s.apply(blog(web("slow")))
	s.ok(s.Instances.Pause(s.ctx, s.targets("blog")))
	assert.Contains(t, s.ends(2, api.RolloutStored).Message, "was not judged")
	s.ok(s.Instances.Start(s.ctx, s.targets("blog")))
	s.apply(blog(web("slow", "Hostname: other")))
	s.ok(s.Instances.Stop(s.ctx, s.targets("web")))
	s.ends(3, api.RolloutStored)
}

func TestAServiceOnEveryHostIsRolledOut(t *testing.T) {
	t.Parallel()
	s := running(t, "Name: web, ImageID: v1, EveryHost: true")
	assert.Equal(t, api.ServiceStarted, s.status("web").CurrentState)
	s.refused(domain.Conflict, "is running")(s.Services.Remove(s.ctx, s.id("web")))
	s.refused(domain.NotFound, "no instance 2")(s.Instances.Restart(s.ctx, api.Control{Targets: []api.Target{{ID: s.id("web"), Index: new(2)}}}))
	s.apply(blog("Name: web, ImageID: v2, EveryHost: true"))
	assert.Equal(t, 2, s.ends(2, api.RolloutHealthy).Services[0].Healthy)
}
