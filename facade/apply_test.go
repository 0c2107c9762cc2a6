package facade_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func TestApplyDoesWhatItsDryRunSaysAndOnlyOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	for number, text := range []string{blog(web("v1"), "Name: old, ImageID: x, Instances: 1"), blog(web("v2"), "Name: new, ImageID: x, Instances: 1")} {
		before := s.edits()
		dry := s.outcome(s.Apps.Apply(s.ctx, api.Apply{Template: document(text), DryRun: true}))
		assert.Equal(t, before, s.edits())
		assert.Equal(t, number == 0, dry.Apps[0].ID == "")

		applied := s.apply(text)
		assert.Equal(t, number+1, applied.Apps[0].Revision)
		assert.Equal(t, dry.Apps[0].Differences, s.ends(number+1, api.RolloutHealthy).Differences)
		require.Len(t, applied.Steps, 4+number)
		for i, step := range applied.Steps {
			if step.Action != api.ActionStop {
				assert.Equal(t, step.To, s.status(step.Path).Status[step.Index].HostName)
			}
			step.ServiceID = dry.Steps[i].ServiceID
			assert.Equal(t, dry.Steps[i], step)
		}

		before = s.edits()
		again := s.apply(text)
		assert.Equal(t, []api.AppChange{{ID: s.id("blog"), Path: "prod/blog", Revision: number + 1, Differences: []domain.Difference{}}}, again.Apps)
		assert.Empty(t, again.Steps)
		assert.Equal(t, before, s.edits())
	}
	eventually(t, func() bool { return s.hosts[0].describe().Instances+s.hosts[1].describe().Instances == 4 })
}

func TestARefusedApplyChangesNothing(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.apply(blog(web("v1")))
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	good, before := document(blog(web("v2"))), m.edits()
	second := document(blog(web("v2")) + "  - {Name: other, ImageID: x, Secrets: [{Name: key}]}\n")

	m.refused(domain.NotFound, `prod/other: secret "key" not found`)(m.Apps.Apply(m.ctx, api.Apply{Template: second}))
	m.refused(domain.NotFound, `secret "key" not found`)(m.Templates.Deploy(m.ctx, api.Deployment{DeploymentID: "x", Template: &second}))
	m.refused(domain.NotFound, `secret "key" not found`)(m.edit("web", func(s *domain.Service) { s.Secrets = []domain.SecretUse{{Name: "key"}} }))
	m.refused(domain.NotFound, `pool "none"`)(m.Apps.Apply(m.ctx, api.Apply{Template: good, PoolID: "none"}))
	m.refused(domain.Conflict, "only while it is stopped")(m.Apps.Apply(m.ctx, api.Apply{Template: good, PoolID: "edge"}))
	m.refused(domain.Conflict, "is at revision 1")(m.Apps.Apply(m.ctx, api.Apply{Template: good, IfRevision: 2}))
	m.refused(domain.Conflict, "does not exist")(m.Apps.Apply(m.ctx, api.Apply{Template: good, IfRevision: 1, DeploymentID: "test"}))
	m.refused(domain.Invalid, "DependsOn")(m.Apps.Apply(m.ctx, api.Apply{Template: document(blog(web("v2", "DependsOn: [none]")))}))
	m.refused(domain.Conflict, "no earlier revision")(m.Apps.Revert(m.ctx, m.id("web"), api.Revert{}))
	m.refused(domain.NotFound, "it has 1 to 1")(m.Apps.Revert(m.ctx, m.id("web"), api.Revert{Revision: 5}))
	assert.Equal(t, before, m.edits())
}

func TestApplyRespectsWhatOperatorsStoppedAndMoved(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	const db, tool, cache = "Name: db, ImageID: x, Instances: 1", "Name: tool, ImageID: x, Launch: manual", "Name: cache, ImageID: x"
	m.apply(blog(web("v1"), db) + "  - {Name: other, ImageID: x}\n")
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	m.ok(m.Instances.Stop(m.ctx, m.targets("db")))
	m.ok(m.edit("db", func(s *domain.Service) { s.PoolID = "edge" }))
	m.ok(m.Services.Tune(m.ctx, m.id("web"), api.Tuning{Instances: new(9)}))

	assert.Contains(t, strings.Join(m.apply(blog(web("v1"), db, tool, cache)).Warnings, "\n"), "prod/other is not in the template")
	for name, want := range map[string]domain.DesiredState{"db": domain.DesiredStop, "tool": domain.DesiredStop, "cache": domain.DesiredRun, "other": domain.DesiredRun} {
		assert.Equal(t, want, m.get(name).DesiredState, name)
	}
	assert.Equal(t, "edge", m.get("db").PoolID)
	assert.Equal(t, 3, m.get("web").Instances)

	id := m.id("db")
	m.apply(blog(web("v1")))
	m.outcome(m.Apps.Revert(m.ctx, m.id("web"), api.Revert{Revision: 4}))
	assert.Equal(t, id, m.id("db"))
	assert.Equal(t, domain.DesiredStop, m.get("db").DesiredState)
	assert.Equal(t, domain.DesiredRun, m.get("cache").DesiredState)

	m.ok(m.Instances.Stop(m.ctx, m.targets("blog")))
	m.apply(blog(web("v1"), "Name: late, ImageID: x"))
	assert.Equal(t, domain.DesiredStop, m.get("late").DesiredState)
	assert.Equal(t, api.RolloutStored, m.rollout(0).State)
}

func TestOfTwoEditorsAtOnceOneGetsAConflict(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	m.apply(blog(web("v0")))
	for number := 1; number <= dao.MaxHistory+1; number++ {
		var editors sync.WaitGroup
		kinds := make([]domain.Kind, 2)
		for i, editor := range []*master{m, other} {
			editors.Go(func() {
				_, err := editor.Apps.Apply(m.ctx, api.Apply{Template: document(blog(web(fmt.Sprintf("v%d-%d", number, i)))), IfRevision: number})
				kinds[i] = domain.KindOf(err)
			})
		}
		editors.Wait()
		require.ElementsMatch(t, []domain.Kind{"", domain.Conflict}, kinds)
		assert.Equal(t, kinds[0] == "", strings.HasSuffix(m.get("web").ImageID, "-0"))
	}
	history := m.history()
	require.Len(t, history, dao.MaxHistory)
	assert.Equal(t, []string{"22 apply: rolling", "21 apply: superseded"}, history[:2])
	assert.Empty(t, m.rollout(3).Differences, "the one before it is gone")
}

func TestEveryChangeIsARevision(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	root := m.deploy("prod", blog(web("v1")), true).IDs[0]
	m.ok(m.edit("web", func(s *domain.Service) { s.ImageID = "v2" }))
	m.ok(m.Services.Tune(m.ctx, m.id("web"), api.Tuning{Instances: new(1)}))
	m.ok(m.Services.Add(m.ctx, api.NewService{ParentID: root, Name: "db"}))
	m.ok(m.Services.Remove(m.ctx, m.id("db")))
	m.ok(m.Services.Clone(m.ctx, m.id("web"), api.Clone{Suffix: "2"}))
	m.refused(domain.Invalid, "web2")(m.Services.Clone(m.ctx, m.id("web"), api.Clone{Suffix: "2"}))
	m.ok(m.Instances.Restart(m.ctx, m.targets("web")))
	assert.Equal(t, []string{
		"6 clone of web: stored", "5 removal of db: stored", "4 addition of db: stored", "3 tune of web: stored", "2 edit of web: stored", "1 deploy: stored",
	}, m.history())
	assert.Equal(t, []domain.Difference{{Service: "prod/blog/web", Change: domain.Changed, Key: "ImageID", Old: "v1", New: "v2"}}, m.rollout(2).Differences)
	assert.Equal(t, domain.DesiredStop, m.get("web2").DesiredState)

	assert.Contains(t, m.ok(m.Services.Clone(m.ctx, root, api.Clone{Suffix: "2"})).Warnings[0], "not copied")
	assert.Empty(t, m.get("blog2").ParentServiceID)
}
