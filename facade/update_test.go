package facade_test

import (
	"fmt"
	"slices"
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
	assert.NotContains(t, s.problems(), "serviced revert", "there is nothing to go back to")
	causes := s.overview(s.ctx).Problems
	require.Len(t, causes, 1)
	assert.Equal(t, "service prod/blog/web", causes[0].Subject)
	s.free()
	eventually(t, func() bool { return s.rollout(1).State == api.RolloutHealthy })
	assert.Empty(t, s.problems())
}

func TestAnUpdateIsNotRevertedForAWaitThatItInherited(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	const huge = "Name: huge, Instances: 1, RAMCommitment: 9000G, ImageID: v1, Update: {DeadlineSeconds: 3}"
	s.apply(blog(web("v1"), huge))
	eventually(t, func() bool { return s.status("web").Tally.Healthy == 3 })
	s.apply(blog(web("v2"), huge))
	assert.Contains(t, s.ends(2, api.RolloutFailed).Message, "prod/blog/huge/0 waits")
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

func (s *site) setImage(image string) {
	s.t.Helper()
	s.ok(s.edit("web", func(service *domain.Service) { service.ImageID = image }))
}

// serves waits until three instances of web are healthy, and run as the current revision says.
func (s *site) serves() {
	s.t.Helper()
	eventually(s.t, func() bool {
		return slices.ContainsFunc(s.rollout(0).Services, func(p api.Progress) bool { return p.Healthy == 3 && p.Message == "" })
	})
}

func TestAnAutomaticRevertGoesBackToWhatRan(t *testing.T) {
	t.Parallel()
	const db = "Name: db, ImageID: x, Instances: 1"
	for name, c := range map[string]struct {
		prepare func(s *site)
		want    int
	}{
		"not to an edit that awaits a restart": {want: 1, prepare: func(s *site) { s.setImage("typo") }},
		"to a tune": {want: 2, prepare: func(s *site) {
			s.ok(s.Services.Tune(s.ctx, s.id("web"), api.Tuning{Instances: new(2)}))
			s.setImage("typo")
		}},
		"to an edit that was restarted": {want: 2, prepare: func(s *site) {
			s.setImage("v2")
			s.ok(s.Instances.Restart(s.ctx, s.targets("web")))
			s.serves()
			s.setImage("typo")
		}},
		"not to what was applied to a stopped service": {want: 1, prepare: func(s *site) {
			s.ok(s.Instances.Stop(s.ctx, s.targets("db")))
			s.apply(blog(web("v1"), "Name: db, ImageID: typo, Instances: 1"))
		}},
		"past a full history of edits": {want: 1, prepare: func(s *site) {
			for i := range dao.MaxHistory + 1 {
				s.setImage(fmt.Sprint("typo", i))
			}
			s.refused(domain.NotFound, "it has 1, 3 to 22")(s.Apps.Rollout(s.ctx, s.id("web"), 2))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := running(t, web("v1"), db)
			c.prepare(s)
			number := s.apply(blog(web("crash"), db)).Apps[0].Revision
			s.ends(number, api.RolloutReverted)
			assert.Equal(t, fmt.Sprint("automatic revert to ", c.want), s.ends(number+1, api.RolloutHealthy).Cause)
		})
	}
}

func TestADeployThatWasStartedIsRevertedToThroughASupersededRollout(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.deploy("prod", blog(web("v1")), true)
	s.ok(s.Instances.Start(s.ctx, s.targets("blog")))
	s.serves()
	s.setImage("typo")
	s.apply(blog(web("v2", "Update: {Canary: 1}")))
	s.ends(3, api.RolloutCanary)
	s.apply(blog(web("crash")))
	s.ends(4, api.RolloutReverted)
	assert.Equal(t, "automatic revert to 1", s.ends(5, api.RolloutHealthy).Cause)
}

func TestARevertNamesItsDefaultAndWarnsOfGoingBackAndForth(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	revert := func(request api.Revert) []string {
		return s.outcome(s.Apps.Revert(s.ctx, s.id("web"), request)).Warnings
	}
	s.apply(blog(web("v2")))
	s.ends(2, api.RolloutHealthy)
	assert.Equal(t, []string{"no revision was named, so prod/blog goes back to revision 1 (apply)"}, revert(api.Revert{}))
	s.ends(3, api.RolloutHealthy)

	again := revert(api.Revert{DryRun: true})
	require.Len(t, again, 2)
	assert.Contains(t, again[0], "goes back to revision 2")
	assert.Contains(t, again[1], "revision 2 is one that the revert in revision 3 had left")
	assert.Empty(t, revert(api.Revert{Revision: 2}))
}

func TestAWatchedUpdateEndsByItself(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	s.refused(domain.Invalid, "WatchSeconds")(s.Apps.Apply(s.ctx, api.Apply{Template: document(blog(web("v2", "Update: {WatchSeconds: -1}")))}))
	s.apply(blog(web("v2", "Update: {WatchSeconds: 3600}")))
	eventually(t, func() bool {
		return s.rollout(2).Message == "prod/blog/web: its instances are healthy, and must stay so for 1h0m0s"
	})
	s.ok(s.edit("web", func(web *domain.Service) { web.Update.WatchSeconds = 1 }))
	s.ends(2, api.RolloutHealthy)
}
