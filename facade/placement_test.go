package facade_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestDrainAndRebalance(t *testing.T) {
	t.Parallel()
	s := running(t, web("v1"))
	before := s.edits()
	dry := s.outcome(s.Hosts.Drain(s.ctx, "h0", api.DryRun{DryRun: true}))
	require.Len(t, dry.Steps, s.hosts[0].describe().Instances)
	assert.Equal(t, before, s.edits())

	s.ok(s.Hosts.Cordon(s.ctx, "h1"))
	s.outcome(s.Hosts.Drain(s.ctx, "h0", api.DryRun{}))
	assert.Equal(t, api.ActionWait, s.outcome(s.Hosts.Drain(s.ctx, "h0", api.DryRun{})).Steps[0].Action)
	eventually(t, func() bool { return s.problems() != "" })
	assert.Contains(t, s.problems(), "cordoned")
	s.ok(s.Hosts.Uncordon(s.ctx, "h1"))
	eventually(t, func() bool { return s.hosts[0].describe().Instances == 0 })
	assert.True(t, s.hosts[0].describe().Draining)
	assert.Empty(t, s.outcome(s.Hosts.Drain(s.ctx, "h0", api.DryRun{})).Steps)

	s.ok(s.Hosts.Uncordon(s.ctx, "h0"))
	assert.Empty(t, s.ok(s.Hosts.Uncordon(s.ctx, "h0")).IDs)
	dry = s.outcome(s.Pools.Rebalance(s.ctx, domain.DefaultPool, api.DryRun{DryRun: true}))
	require.Len(t, dry.Steps, 1)
	assert.Equal(t, dry, s.outcome(s.Pools.Rebalance(s.ctx, domain.DefaultPool, api.DryRun{})))
	assert.Empty(t, s.outcome(s.Pools.Rebalance(s.ctx, domain.DefaultPool, api.DryRun{})).Steps)
	eventually(t, func() bool { return s.hosts[0].describe().Instances == 1 && s.hosts[1].describe().Instances == 2 })
	s.refused(domain.NotFound, "none")(s.Pools.Rebalance(s.ctx, "none", api.DryRun{}))

	why, err := s.Services.Why(s.ctx, s.id("web"))
	require.NoError(t, err)
	assert.Len(t, why.Instances, 3)
}

func TestLabels(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h := m.addHost("h")
	label := func(labels map[string]*string) (api.Result, error) {
		return m.Hosts.Change(m.ctx, "h", api.HostChange{Labels: labels})
	}
	m.ok(label(map[string]*string{"rack": new("a"), "disk": new("ssd")}))
	m.ok(label(map[string]*string{"disk": nil}))
	assert.Empty(t, m.ok(label(map[string]*string{"rack": new("a"), "none": nil})).IDs)
	m.refused(domain.Invalid, "reserved")(label(map[string]*string{"host": new("x")}))
	m.refused(domain.Invalid, "a b")(label(map[string]*string{"rack": new("a b")}))
	many := map[string]*string{}
	for i := range domain.MaxLabels {
		many[fmt.Sprint("k", i)] = new("v")
	}
	m.refused(domain.Invalid, "may have 64")(label(many))
	assert.Equal(t, map[string]string{"rack": "a"}, h.describe().Labels)
}

func TestPauseAndStartWithDependencies(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.deploy("prod", blog(web("v1", "DependsOn: [api]"), "Name: api, ImageID: x, Instances: 1, DependsOn: [db]", "Name: db, ImageID: x, Instances: 1"), false)
	assert.Empty(t, s.ok(s.Instances.Pause(s.ctx, s.targets("blog"))).IDs)

	request := s.targets("web")
	request.Alone, request.Sync = true, true
	assert.Contains(t, s.ok(s.Instances.Start(s.ctx, request)).Warnings[0], "prod/blog/api, which is stopped")
	held := s.status("web").Status[0]
	assert.Equal(t, domain.InstanceWaiting, held.State)
	assert.Empty(t, held.HostName)

	request.Alone = false
	assert.Len(t, s.ok(s.Instances.Start(s.ctx, request)).IDs, 2)
	s.reaches("web", api.ServiceStarted)

	request = s.targets("blog")
	request.Sync = true
	assert.Empty(t, s.ok(s.Instances.Pause(s.ctx, request)).Warnings)
	assert.Equal(t, api.ServicePaused, s.status("db").CurrentState)
	assert.Equal(t, domain.DesiredPause, s.get("db").DesiredState)
	s.ok(s.Instances.Start(s.ctx, request))
	assert.Equal(t, api.ServiceStarted, s.status("web").CurrentState)
}

func TestAHoldThatCannotBePulledShowsItsHostAndLeavesTheLogs(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h := m.addHost("h")
	m.apply(blog("Name: web, ImageID: v1, Instances: 1"))
	old := h.place("web", 0)
	h.say(old, domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Unhealthy, Message: "check ping fails"})
	assert.Contains(t, m.problems(), "instance 0 is unhealthy: check ping fails")

	m.apply(blog("Name: web, ImageID: v2, Instances: 1"))
	hold := h.give(m.id("web"), 0)
	h.work.Assignments[1].Order = domain.OrderHold
	h.write()
	h.say(hold, domain.InstanceReport{State: domain.InstanceFailed, Message: "no such image"})
	assert.Equal(t, api.Instance{
		HostID: h.id, HostName: "h", InSync: true, Serial: 2, Condition: api.ConditionFailing,
		InstanceReport: domain.InstanceReport{State: domain.InstanceFailed, Message: "no such image"},
	}, m.status("web").Status[1])
	assert.Contains(t, m.logs("web", 0), old.Key())

	h.work.Assignments[1].Order = domain.OrderRun
	h.write()
	assert.Contains(t, m.logs("web", 0), old.Key())
	h.say(hold, domain.InstanceReport{State: domain.InstanceStarted})
	assert.Contains(t, m.logs("web", 0), hold.Key())
}

func (m *master) logs(name string, index int) string {
	stream, err := m.Instances.Logs(m.ctx, m.id(name), index, domain.LogOptions{})
	require.NoError(m.t, err)
	defer stream.Close()
	text, err := io.ReadAll(stream)
	require.NoError(m.t, err)
	return string(text)
}
