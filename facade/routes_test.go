package facade_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/route"
	"serviced/internal/rpc"
)

const storefront = `
Name: front
Services:
  - Name: front
    Services:
      - Name: web
        ImageID: nginx
        Instances: 1
        Aliases: [WWW]
        DrainSeconds: 3
        Endpoints: [{Name: http, Purpose: export, Application: web, PortNumber: 80, VHostList: [{Name: shop, Enabled: true}]}]
      - {Name: db, ImageID: postgres, Instances: 1}
`

func upAt(ip string) domain.InstanceReport {
	return domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy, IP: ip, Offers: []domain.Offer{{Name: "http", Port: 80}}}
}

// serveCalls puts the master on a port of its own.
func (m *master) serveCalls() (address string) {
	creds, err := m.cluster.CA.NewCredentials(rpc.MasterName)
	require.NoError(m.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(m.t, err)
	server := rpc.NewServer(slog.New(slog.DiscardHandler))
	server.AddMaster(creds, m.Members, http.NotFoundHandler())
	m.background(func(ctx context.Context) { assert.NoError(m.t, server.Serve(ctx, listener)) })
	return listener.Addr().String()
}

// subscriber is a host's end of one stream of routes, over TLS.
type subscriber struct {
	t     testing.TB
	table atomic.Pointer[route.Table]
	ended chan error
}

func (m *master) subscribe(address, hostID string, each ...func(*route.Table)) *subscriber {
	creds := m.credentials(hostID)
	s := &subscriber{t: m.t, ended: make(chan error, 1)}
	s.table.Store(&route.Table{})
	m.background(func(ctx context.Context) {
		s.ended <- rpc.NewMasters(creds, []string{address}).Routes(ctx, func(update route.Update) {
			next := s.table.Load().With(update)
			for _, see := range each {
				see(next)
			}
			s.table.Store(next)
		})
	})
	return s
}

// await waits until a service is listed with backends of those standings.
func (s *subscriber) await(serviceID string, want ...route.Standing) *route.Service {
	s.t.Helper()
	var service *route.Service
	eventually(s.t, func() bool {
		service = s.table.Load().Services[serviceID]
		return service != nil && slices.EqualFunc(service.Backends, want, func(b route.Backend, standing route.Standing) bool { return b.Standing == standing })
	})
	return service
}

// swap replaces a node's data behind the masters' backs, and returns what it held.
func (m *master) swap(path string, data []byte) []byte {
	session := m.rawSession()
	node, err := session.Get(m.ctx, path, nil)
	require.NoError(m.t, err)
	require.NoError(m.t, session.Commit(m.ctx, coordinator.Set(path, data, coordinator.AnyVersion)))
	m.sync()
	return node.Data
}

func (m *master) rawSession() coordinator.Session {
	session, err := m.tree.Connect(m.ctx, coordinator.Identity{Name: "master", Password: m.cluster.Key.Password("master")})
	require.NoError(m.t, err)
	m.t.Cleanup(session.Close)
	return session
}

func TestRoutesFollowAnInstanceFromStartToRemoval(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	app := m.deploy("prod", storefront, true).IDs[0]
	h1, h2, web, db, address := m.addHost("h1"), m.addHost("h2"), m.id("web"), m.id("db"), m.serveCalls()
	own, edge := m.subscribe(address, h1.id), m.subscribe(address, h2.id)
	assert.Equal(t, &route.Service{
		ID: web, App: app, Path: "prod/front/web", Names: []string{"web", "www"}, DrainSeconds: 3,
		Public: []route.Publication{{Endpoint: "http", VHosts: []domain.VHost{{Name: "shop", Enabled: true}}}},
	}, edge.await(web))

	h1.report.Network.Mesh = "h1:22250"
	a := h1.place("web", 0)
	own.await(db)
	h2.say(a, upAt("172.17.0.9")) // it is not that host's to run
	h1.say(a, upAt("172.17.0.2"))
	assert.Equal(t, route.Backend{HostID: h1.id, Key: a.Key(), Mesh: "h1:22250", IP: "172.17.0.2", Offers: upAt("").Offers}, edge.await(web, route.Healthy).Backends[0])
	assert.NotContains(t, edge.table.Load().Services, db)

	h1.session.Close()
	edge.await(web, route.Silent)
	h1.connect()
	edge.await(web, route.Healthy)

	m.ok(m.Instances.Stop(m.ctx, m.targets("front")))
	m.ok(m.Services.Remove(m.ctx, app))
	assert.Empty(t, edge.await(web, route.Leaving).Public)
	assert.Equal(t, 3, own.await(web, route.Leaving).DrainSeconds)
	h1.say(a, domain.InstanceReport{State: domain.InstanceStopped})
	eventually(t, func() bool { return len(own.table.Load().Services)+len(edge.table.Load().Services) == 0 })

	m.sync()
	gone := m.store.Host(h2.id)
	require.NoError(t, m.leader().RemoveHost(m.ctx, gone, gone.Work.Version))
	m.refused(domain.NotFound, "not a member")(nil, <-edge.ended)
	m.refused(domain.NotFound, "not a member")(nil, <-m.subscribe(address, h2.id).ended)
	eventually(t, func() bool { return slices.Equal(own.table.Load().Members, []string{h1.id}) })
}

func TestNoTableFallsBetweenAnInstanceAndItsSuccessor(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", storefront, true)
	hosts, web := []*host{m.addHost("h1"), m.addHost("h2")}, m.id("web")
	hosts[0].say(hosts[0].place("web", 0), upAt("172.17.0.2"))
	other, _ := m.another("m2", dao.Position{})
	s := other.subscribe(other.serveCalls(), hosts[0].id, func(table *route.Table) {
		assert.True(t, slices.ContainsFunc(table.Services[web].Backends, func(b route.Backend) bool { return b.Standing == route.Healthy }))
	})
	s.await(web, route.Healthy)
	for i := range 40 {
		from, to := hosts[i%2], hosts[1-i%2]
		// The successor's work, its report and the stop of the other all come at once.
		to.work.Assignments, to.report.Instances = nil, map[string]domain.InstanceReport{}
		to.say(to.give(web, 0), upAt("172.17.0.2"))
		from.work.Assignments[0].Order = domain.OrderStop
		m.sync()
		var changes []dao.WorkChange
		for _, h := range []*host{from, to} {
			changes = append(changes, dao.WorkChange{HostID: h.id, Version: m.store.Host(h.id).Work.Version, Work: &h.work})
		}
		require.NoError(t, m.leader().SetWork(m.ctx, m.store.Stamp(), changes, dao.Premises{}))
		eventually(t, func() bool {
			return slices.ContainsFunc(s.table.Load().Services[web].Backends, func(b route.Backend) bool { return b.HostID == from.id && b.Standing == route.Leaving })
		})
	}
}

func TestASlowHostHoldsUpNoOtherAndGetsTheOutcome(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", storefront, true)
	h, web, updates := m.addHost("h1"), m.id("web"), make(chan route.Update)
	a := h.place("web", 0)
	m.background(func(ctx context.Context) {
		_ = m.Members.Routes(ctx, h.id, func(update route.Update) error {
			select {
			case updates <- update:
			case <-ctx.Done():
			}
			return nil
		})
	})
	<-updates
	quick := m.subscribe(m.serveCalls(), h.id)
	for i := range 6 {
		ip := fmt.Sprint("172.17.0.", i+1)
		h.say(a, upAt(ip))
		eventually(t, func() bool { return quick.await(web, route.Healthy).Backends[0].IP == ip })
	}
	count := 1
	for (<-updates).Services[web].Backends[0].IP != "172.17.0.6" {
		count++
	}
	assert.LessOrEqual(t, count, 3)
}

func TestAMasterThatDistrustsItsDataGivesNoRoutes(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", storefront, true)
	h, web, address := m.addHost("h1"), m.id("web"), m.serveCalls()
	s := m.subscribe(address, h.id)
	s.await(web)
	m.another("m2", dao.Position{Epoch: m.store.Stamp().Epoch, Edits: 1000})
	assert.Equal(t, domain.Unavailable, domain.KindOf(<-s.ended))
	m.refused(domain.Unavailable, "older data")(nil, <-m.subscribe(address, h.id).ended)
	m.ok(m.Cluster.Confirm(m.ctx))
	eventually(t, func() bool { return m.store.Sync(m.ctx) == nil })
	m.subscribe(address, h.id).await(web)
}

func TestAnUnreadableRecordTakesNoRouteAway(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"apps", "work", "reports", "hosts"} {
		t.Run(dir, func(t *testing.T) {
			t.Parallel()
			m := newMaster(t)
			app := m.deploy("prod", storefront, true).IDs[0]
			h, edge, apart, web := m.addHost("h1"), m.addHost("h2"), m.addHost("h3"), m.id("web")
			m.sync()
			require.NoError(t, m.store.Update(m.ctx, func(tx *dao.Tx) error {
				record := m.store.Host(apart.id).Host
				record.Labels = map[string]string{domain.IngressLabel: "false"}
				tx.SetHost(m.store.Host(apart.id), record)
				return nil
			}))
			h.say(h.place("web", 0), upAt("172.17.0.2"))
			next := edge.place("web", 1)
			s := m.subscribe(m.serveCalls(), edge.id)
			s.await(web, route.Healthy)

			path := "/serviced/" + dir + "/" + h.id
			if dir == "apps" {
				path = "/serviced/apps/" + app
			}
			good := m.swap(path, []byte(`{"Format":2}`))
			edge.say(next, upAt("172.17.0.3"))
			assert.NotEmpty(t, s.await(web, route.Healthy, route.Healthy).Public)

			// A master that never read it has no last routes, and leaves those that it concerns with their own.
			fresh, _ := m.another("m2", dao.Position{})
			address := fresh.serveCalls()
			unconcerned := fresh.subscribe(address, apart.id)
			eventually(t, func() bool { return len(unconcerned.table.Load().Members) == 3 })
			if dir != "hosts" {
				m.refused(domain.Unavailable, "cannot read")(nil, <-fresh.subscribe(address, edge.id).ended)
				m.swap(path, good)
			}
			fresh.subscribe(address, edge.id).await(web, route.Healthy, route.Healthy)
		})
	}
}
