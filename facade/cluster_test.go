package facade_test

import (
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

func TestPools(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	for _, id := range []string{"", "a.b", "a#b", " a", "a/b", "a\x1b[0m"} {
		m.refused(domain.Invalid, "pool ID")(m.Pools.Add(m.ctx, api.NewPool{ID: id}))
	}
	const id = "Zürich 100%"
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: id}))
	m.refused(domain.Conflict, "exists")(m.Pools.Add(m.ctx, api.NewPool{ID: id}))
	for _, bad := range []api.PoolChange{{Strategy: new("best")}, {ConnectionTimeout: new(int64(-1))}, {MemoryRatio: new(0.0)}, {CPURatio: new(math.NaN())}} {
		m.refused(domain.Invalid, "")(m.Pools.Change(m.ctx, id, bad))
	}
	change := api.PoolChange{Strategy: new("pack"), ConnectionTimeout: new(int64(6600))}
	assert.Len(t, m.ok(m.Pools.Change(m.ctx, id, change)).IDs, 1)
	assert.Empty(t, m.ok(m.Pools.Change(m.ctx, id, change)).IDs)
	pool, err := m.Pools.Get(m.ctx, id)
	require.NoError(t, err)
	assert.Equal(t, "pack", pool.Strategy)
	assert.Equal(t, 6600*time.Millisecond, pool.Patience())

	m.refused(domain.Invalid, "cannot be removed")(m.Pools.Remove(m.ctx, domain.DefaultPool))
	m.ok(m.Pools.Remove(m.ctx, id))
	m.refused(domain.NotFound, id)(m.Pools.Get(m.ctx, id))
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: id}))
	_, err = m.Members.Enroll(m.ctx, id, m.application("edge1"))
	require.NoError(t, err)
	m.refused(domain.Conflict, "edge1")(m.Pools.Remove(m.ctx, id))

	m.deploy("prod", shop, true)
	m.addHost("h1").place("web", 0)
	m.addHost("h2").session.Close()
	pool, err = m.Pools.Get(m.ctx, domain.DefaultPool)
	require.NoError(t, err)
	assert.Equal(t, []int{2, 1, 1, 3}, []int{pool.Hosts, pool.HostsUp, pool.Placed, pool.Waiting})
	assert.Equal(t, []domain.Bytes{8 << 30, 1 << 30}, []domain.Bytes{pool.Capacity.Memory, pool.Committed.Memory})
}

func TestSetMemory(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	h := m.addHost("h1")
	h.place("web", 0)
	limit := func(limit string) (api.Result, error) {
		return m.Hosts.Change(m.ctx, "h1", api.HostChange{RAMLimit: &limit})
	}
	for _, bad := range []string{"0%", "101%", "lots", "-1G"} {
		m.refused(domain.Invalid, "memory limit")(limit(bad))
	}
	assert.Empty(t, m.ok(limit("50%")).Warnings)
	assert.EqualValues(t, 4<<30, h.describe().Capacity.Memory)
	assert.Contains(t, m.ok(limit("20G")).Warnings[0], "has only")
	assert.EqualValues(t, 8<<30, h.describe().Capacity.Memory)
	assert.Contains(t, m.ok(limit("512M")).Warnings[0], "already")
	assert.Contains(t, m.problems(), "more than the pool now allows")
	h.work.Assignments[0].Order = domain.OrderStop
	h.write()
	assert.NotContains(t, m.problems(), "more than the pool now allows", "what is leaving needs no operator")
	m.addHost("h1")
	m.refused(domain.Conflict, h.id)(limit(""))
}

func TestDeclareGoneLapsesWhenTheHostReturns(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h := m.addHost("h1")
	m.refused(domain.Conflict, "not silent")(m.Hosts.DeclareGone(m.ctx, "h1"))
	h.session.Close()
	assert.Len(t, m.ok(m.Hosts.DeclareGone(m.ctx, "h1")).IDs, 1)
	assert.Empty(t, m.ok(m.Hosts.DeclareGone(m.ctx, "h1")).IDs)
	assert.Equal(t, api.HostGone, h.describe().State)
	h.connect()
	assert.Equal(t, api.HostUp, h.describe().State)
	h.session.Close()
	assert.Equal(t, api.HostSilent, h.describe().State)
}

func TestRemoveHost(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	h := m.addHost("h1")
	h.place("db", 0)
	h.session.Close()
	m.refused(domain.Conflict, "declare-gone")(m.Hosts.Remove(m.ctx, "h1"))
	m.ok(m.Hosts.DeclareGone(m.ctx, "h1"))
	greeting, err := m.Members.Hello(m.ctx, h.id)
	require.NoError(t, err)
	assert.False(t, greeting.Unknown)

	require.NoError(t, m.leader().Resign(m.ctx))
	m.schedule()
	assert.Equal(t, api.Result{IDs: []string{h.id}}, m.ok(m.Hosts.Remove(m.ctx, "h1")))
	m.refused(domain.NotFound, h.id)(m.Hosts.Get(m.ctx, h.id))
	greeting, err = m.Members.Hello(m.ctx, h.id)
	require.NoError(t, err)
	assert.True(t, greeting.Unknown)
}

func (m *master) secret(request api.TokenRequest) []byte {
	made, err := m.Hosts.Token(m.ctx, request)
	require.NoError(m.t, err)
	token, err := pki.ParseToken(made.Token)
	require.NoError(m.t, err)
	require.True(m.t, token.Pins(m.cluster.CA.Cert))
	require.Contains(m.t, token.Masters, "m1:4979")
	return token.Secret
}

func TestTokens(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	m.refused(domain.NotFound, "edge")(m.Hosts.Token(m.ctx, api.TokenRequest{PoolID: "edge"}))
	for _, ttl := range []int64{-1, math.MaxInt64} {
		m.refused(domain.Invalid, "must last")(m.Hosts.Token(m.ctx, api.TokenRequest{TTLSeconds: ttl}))
	}
	m.refused(domain.Conflict, "need ZooKeeper")(facade.New(facade.Config{Store: m.store}).Hosts.Token(m.ctx, api.TokenRequest{}))

	request, brief := m.application("h1"), m.secret(api.TokenRequest{Master: true, TTLSeconds: 1})
	eventually(t, func() bool { _, err := m.Members.JoinMaster(m.ctx, rpc.MasterJoin{Secret: brief}); return err != nil })
	for _, request.Secret = range [][]byte{nil, []byte("mistyped"), brief} {
		m.refused(domain.Unauthenticated, "expired or is unknown")(other.Members.JoinHost(m.ctx, request))
		m.refused(domain.Unauthenticated, "expired or is unknown")(other.Members.JoinMaster(m.ctx, rpc.MasterJoin{Secret: request.Secret}))
	}

	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	request.Secret = m.secret(api.TokenRequest{PoolID: "edge"})
	m.refused(domain.Unauthenticated, "hosts only")(other.Members.JoinMaster(m.ctx, rpc.MasterJoin{Secret: request.Secret}))
	m.refused(domain.Invalid, "certificate request")(m.Members.JoinHost(m.ctx, rpc.HostJoin{Secret: request.Secret, Name: "h2"}))
	ids := make([]string, 4)
	var wg sync.WaitGroup
	for i, through := range []*master{m, other, m, other} {
		wg.Go(func() {
			if welcome, err := through.Members.JoinHost(m.ctx, request); assert.NoError(t, err) {
				ids[i] = welcome.PoolID + "/" + welcome.HostID
			}
		})
	}
	wg.Wait()
	hosts, err := m.Hosts.List(m.ctx)
	require.NoError(t, err)
	require.Len(t, hosts, 1, "one key is one host")
	for _, id := range ids {
		assert.Equal(t, "edge/"+hosts[0].ID, id)
	}

	welcome, err := other.Members.JoinMaster(m.ctx, rpc.MasterJoin{Secret: m.secret(api.TokenRequest{Master: true})})
	require.NoError(t, err)
	assert.Equal(t, dao.Cluster{ID: welcome.ClusterID, Key: welcome.Key, CA: welcome.CA}, m.cluster)
}

func TestASpecGoesOnlyToItsHost(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	h1, h2 := m.addHost("h1"), m.addHost("h2")
	a := h1.place("web", 1)
	m.ok(m.edit("web", func(s *domain.Service) { s.Startup = "newer" }))
	m.sync()
	other, _ := m.another("m2", dao.Position{})
	request := a.SpecRequest()
	for _, through := range []*master{m, other} {
		spec, err := through.Members.Spec(m.ctx, h1.id, request)
		require.NoError(t, err)
		assert.Equal(t, "serve 5432000 1", spec.Command, "as it was when placed")
	}
	notAssigned := m.refused(domain.NotFound, "not assigned")
	notAssigned(m.Members.Spec(m.ctx, h2.id, request))
	notAssigned(m.Members.Spec(m.ctx, "unknown", request))
	for _, change := range []func(*domain.SpecRequest){
		func(r *domain.SpecRequest) { r.Index = 0 },
		func(r *domain.SpecRequest) { r.Serial++ },
		func(r *domain.SpecRequest) { r.Service = m.id("db") },
		func(r *domain.SpecRequest) { r.Revision = m.store.App(a.App).Name },
	} {
		another := request
		change(&another)
		notAssigned(m.Members.Spec(m.ctx, h1.id, another))
	}
}

func TestWithoutTheCoordinatorReadsComeWithANotice(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	h := m.addHost("h1")
	a := h.place("db", 0)
	ctx, notices := facade.WithNotices(m.ctx)
	eventually(t, func() bool { _, err := m.Services.List(ctx); return err == nil && notices.Stale() == "" })

	// A master that has seen later data makes every master hold.
	ahead, _ := m.another("m2", dao.Position{Epoch: m.store.Stamp().Epoch, Edits: 1000})
	eventually(t, m.store.Holding)
	var wg sync.WaitGroup
	wg.Go(func() { m.refused(domain.Unavailable, "cluster confirm")(m.Pools.Add(m.ctx, api.NewPool{ID: "p"})) })
	wg.Go(func() { m.refused(domain.Unavailable, "older data")(ahead.Services.List(m.ctx)) })
	wg.Go(func() { assert.Contains(t, ahead.problems(), "coordinator: master m2 cannot use") })
	wg.Go(func() {
		greeting, err := ahead.Members.Hello(m.ctx, h.id)
		assert.True(t, err == nil && !greeting.Unknown, "a master that knows nothing disowns no host")
	})
	list, err := m.Services.List(ctx)
	wg.Wait()
	require.NoError(t, err)
	assert.Len(t, list, 5)
	assert.Contains(t, notices.Stale(), "older data")
	_, err = m.Members.Spec(m.ctx, h.id, a.SpecRequest())
	require.NoError(t, err, "hosts are still served")

	assert.Equal(t, []string{m.cluster.ID}, m.ok(m.Cluster.Confirm(m.ctx)).IDs)
	assert.Empty(t, m.ok(m.Cluster.Confirm(m.ctx)).IDs)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "p"}))
}

func TestRemoveMaster(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, stop := m.another("m2", dao.Position{})
	other.sync()
	m.refused(domain.Conflict, "is running")(m.Cluster.RemoveMaster(m.ctx, "m2"))
	stop()
	assert.Contains(t, m.problems(), "master m2: is down")
	m.ok(m.Cluster.RemoveMaster(m.ctx, "m2"))
	assert.NotContains(t, m.problems(), "m2")
}

func TestAnUnreadableApplicationIsNotTakenForNone(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	request := api.Deployment{DeploymentID: "prod", PoolID: "edge", Template: new(document(shop))}
	root := m.ok(m.Templates.Deploy(m.ctx, request)).IDs[0]
	session, err := m.tree.Connect(m.ctx, coordinator.Identity{Name: "master", Password: m.cluster.Key.Password("master")})
	require.NoError(t, err)
	defer session.Close()
	require.NoError(t, session.Commit(m.ctx, coordinator.Set("/serviced/apps/"+root, []byte(`{"Format":2}`), coordinator.AnyVersion)))

	assert.Contains(t, m.problems(), "it has format 2")
	m.refused(domain.NotFound, "cannot be read")(m.Services.Get(m.ctx, root))
	m.refused(domain.Conflict, "cannot be read")(m.Pools.Remove(m.ctx, "edge"))
	m.refused(domain.Conflict, "it has format 2")(m.Templates.Deploy(m.ctx, request))
	m.deploy("other", shop, true)
}
