package facade_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

var healthyReport = domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy}

func (m *master) overview(ctx context.Context) api.Overview {
	m.t.Helper()
	overview, err := m.Views.Overview(ctx)
	require.NoError(m.t, err)
	return overview
}

func TestTheViewsAgreeOnEachInstancesCondition(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", blog("Name: web, ImageID: nginx, RAMCommitment: 1G, Instances: {Default: 5}"), true)
	a, b, id := m.addHost("a"), m.addHost("b"), m.id("web")
	a.say(a.place("web", 0), healthyReport)
	a.say(a.place("web", 1), domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Unhealthy, Message: "check http fails"})
	a.say(a.place("web", 2), domain.InstanceReport{State: domain.InstancePulling})
	b.give(id, 0)
	b.work.Assignments[0].Order = domain.OrderHold // a successor, which takes no room yet
	b.write()

	tally, overview := api.Tally{Healthy: 1, Failing: 1, Changing: 1, Waiting: 2}, m.overview(m.ctx)
	assert.Equal(t, tally, m.status("web").Tally)
	assert.Equal(t, tally, overview.Instances)
	assert.Equal(t, map[api.HostState]int{api.HostUp: 2}, overview.Hosts)
	assert.Equal(t, 1, overview.Apps)
	assert.Equal(t, []api.Problem{{
		Subject: "service prod/blog/web", Message: "instance 1 is unhealthy: check http fails", Level: domain.LevelError,
		PoolID: "default", HostID: a.id, ServiceID: id, Index: new(1),
	}}, overview.Problems)

	placements, err := m.Views.Placements(m.ctx, "default")
	require.NoError(t, err)
	assert.Equal(t, []api.PlacedService{{ID: id, AppID: m.id("blog"), Path: "prod/blog/web", Request: domain.Resources{Memory: 1 << 30}}}, placements.Services)
	require.Len(t, placements.Hosts, 2)
	assert.Equal(t, []api.PlacedInstance{
		{Index: 0, Condition: api.ConditionHealthy}, {Index: 1, Condition: api.ConditionFailing}, {Index: 2, Condition: api.ConditionChanging},
	}, placements.Hosts[0].Instances)
	assert.Equal(t, []api.PlacedInstance{}, placements.Hosts[1].Instances)

	for _, h := range []*host{a, b} {
		instances, err := m.Views.HostInstances(m.ctx, h.report.Name)
		require.NoError(t, err)
		assert.Len(t, instances, h.describe().Instances)
		for index, instance := range instances {
			assert.Equal(t, placements.Hosts[0].Instances[index].Condition, instance.Condition)
			assert.True(t, instance.InSync)
		}
	}
	waiting, err := m.Views.Waiting(m.ctx)
	require.NoError(t, err)
	assert.Equal(t, []api.Waiting{{ServiceID: id, Path: "prod/blog/web", PoolID: "default", Count: 2, Reason: "the pool's leader has not placed it yet"}}, waiting)
	m.refused(domain.NotFound, `pool "nowhere"`)(m.Views.Placements(m.ctx, "nowhere"))
	m.refused(domain.NotFound, `host "c"`)(m.Views.HostInstances(m.ctx, "c"))
}

func TestTheMapKnowsThatAHostIsUnwell(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h := m.addHost("a")
	h.report.Problems = []string{"its engine does not answer"}
	h.tell()

	placements, err := m.Views.Placements(m.ctx, "")
	require.NoError(t, err)
	assert.Equal(t, h.report.Problems, placements.Hosts[0].Problems)
}

func TestTheOverviewHasOneLineForASilentHostAndOneForMany(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	var hosts []*host
	for i := range 5 {
		hosts = append(hosts, m.addHost(fmt.Sprint("h", i)))
	}
	for _, service := range []string{"web", "db"} {
		hosts[0].say(hosts[0].place(service, 0), healthyReport)
	}
	silence := func(hosts ...*host) {
		for _, h := range hosts {
			h.session.Close()
			eventually(t, func() bool { return h.describe().State == api.HostSilent })
		}
	}

	silence(hosts[0])
	assert.Equal(t, []api.Problem{{
		Subject: "host h0", Level: domain.LevelError, PoolID: "default", HostID: hosts[0].id,
		Message: "is silent, with 2 instances; check the machine, its agent and its way to ZooKeeper; " +
			"a service waits rather than move, so if it is off, run `serviced host declare-gone " + hosts[0].id + "`",
	}}, m.overview(m.ctx).Problems)
	assert.Equal(t, 2, m.overview(m.ctx).Instances.Failing)

	silence(hosts[1:]...)
	problems := m.overview(m.ctx).Problems
	require.Len(t, problems, 1)
	assert.Equal(t, "pool default", problems[0].Subject)
	assert.Contains(t, problems[0].Message, "5 hosts are silent (h0, h1, h2 and 2 more), with 2 instances")
}

func TestALostInstanceAndItsSuccessorCountAsOne(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", blog("Name: web, ImageID: nginx, Instances: 1"), true)
	lost, other := m.addHost("a"), m.addHost("b")
	lost.say(lost.place("web", 0), healthyReport)
	lost.work.Assignments[0].Order = domain.OrderRevoked
	lost.write()
	lost.session.Close()
	eventually(t, func() bool { return lost.describe().State == api.HostSilent })
	assert.Equal(t, api.Tally{Waiting: 1}, m.status("web").Tally)

	other.say(other.place("web", 0), healthyReport)
	assert.Equal(t, api.Tally{Healthy: 1}, m.overview(m.ctx).Instances)
}

func TestServicesThatWaitForOneReasonAreOneProblemAheadOfWarnings(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.deploy("old", "{Name: old, Services: [{Name: cache, ImageID: redis, Instances: 1, RAMCommitment: 2G}]}", true)
	s.reaches("cache", api.ServiceStarted)
	s.ok(s.Hosts.Change(s.ctx, "h0", api.HostChange{RAMLimit: new("1G")}))
	var services []string
	for i := range 6 {
		services = append(services, fmt.Sprintf("Name: s%d, ImageID: nginx, Instances: {Default: 40}, RAMCommitment: 64G", i))
	}
	s.deploy("prod", blog(services...), true)

	eventually(t, func() bool { return len(s.overview(s.ctx).Problems) == 2 })
	problems := s.overview(s.ctx).Problems
	assert.Equal(t, "services prod/blog/s0, prod/blog/s1, prod/blog/s2 and 3 more", problems[0].Subject)
	assert.Equal(t, s.id("s0"), problems[0].ServiceID)
	assert.Equal(t, []domain.Level{domain.LevelError, domain.LevelWarning}, []domain.Level{problems[0].Level, problems[1].Level})
	assert.Equal(t, s.hosts[0].id, problems[1].HostID)

	waiting, err := s.Views.Waiting(s.ctx)
	require.NoError(t, err)
	require.Len(t, waiting, 6)
	assert.Equal(t, 40, waiting[0].Count)
	assert.True(t, waiting[0].Stuck)
	assert.Contains(t, waiting[0].Reason, "memory")
	assert.Contains(t, problems[0].Message, waiting[0].Reason)
}

func TestTheViewsShowOnlyThePoolsThatTheCallerReaches(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	m.deploy("prod", shop, true)
	h := m.addHost("a")
	h.say(h.place("web", 0), domain.InstanceReport{State: domain.InstanceFailed})
	ctx := facade.As(m.ctx, domain.Caller{User: "oncall", Rights: domain.Rights{Role: domain.RoleViewer, Pools: []string{"edge"}}})

	overview := m.overview(ctx)
	require.Len(t, overview.Pools, 1)
	assert.Empty(t, overview.Hosts)
	assert.Zero(t, overview.Apps)
	assert.Zero(t, overview.Instances)
	require.Len(t, overview.Problems, 1)
	assert.Equal(t, "pool edge", overview.Problems[0].Subject, "it has no leader")

	placements, err := m.Views.Placements(ctx, "")
	require.NoError(t, err)
	assert.Equal(t, api.Placements{Services: []api.PlacedService{}, Hosts: []api.PlacedHost{}}, placements)
	waiting, err := m.Views.Waiting(ctx)
	require.NoError(t, err)
	assert.Empty(t, waiting)
	m.refused(domain.NotFound, "pool")(m.Views.Placements(ctx, "default"))
	m.refused(domain.NotFound, "host")(m.Views.HostInstances(ctx, h.id))
	m.refused(domain.NotFound, "service")(m.Services.PreviewEdit(ctx, m.id("web"), document("{Name: web}")))
	_, err = m.Templates.Preview(ctx, api.Deployment{DeploymentID: "new", Template: new(document(shop))})
	assert.Contains(t, []domain.Kind{domain.NotFound, domain.Forbidden}, domain.KindOf(err))
}
