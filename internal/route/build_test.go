package route_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/route"
)

func sighted(hostID, poolID string) route.Sighting {
	return route.Sighting{
		Host: &domain.Host{ID: hostID, PoolID: poolID}, Work: &domain.Work{}, Alive: true,
		Report: &domain.Report{Network: domain.HostNetwork{Mesh: hostID + ":22250"}, Instances: map[string]domain.InstanceReport{}},
	}
}

// runOn gives a host a healthy instance of a service whose ID is APP.NAME.
func runOn(s route.Sighting, serviceID string, index int) (key string) {
	app, _, _ := strings.Cut(serviceID, ".")
	a := domain.Assignment{App: app, Service: serviceID, Index: index, Serial: 1}
	s.Work.Assignments = append(s.Work.Assignments, a)
	s.Report.Instances[a.Key()] = domain.InstanceReport{
		State: domain.InstanceStarted, Health: domain.Healthy, IP: "172.17.0.2", Offers: []domain.Offer{{Name: "http", Port: 80}},
	}
	return a.Key()
}

func publishing(id, poolID string, vhosts ...string) *domain.Service {
	app, name, _ := strings.Cut(id, ".")
	endpoint := domain.Endpoint{Name: "http", Purpose: domain.PurposeExport, PortNumber: 80, VHostList: []domain.VHost{{Name: "off"}}}
	for _, vhost := range vhosts {
		endpoint.VHostList = append(endpoint.VHostList, domain.VHost{Name: vhost, Enabled: true})
	}
	return &domain.Service{ID: id, ParentServiceID: app, DeploymentID: "d", PoolID: poolID, Settings: domain.Settings{Name: name, ImageID: "i", Endpoints: []domain.Endpoint{endpoint}}}
}

func setApp(a *route.Atlas, appID string, services ...*domain.Service) {
	all := []domain.Service{{ID: appID, DeploymentID: "d", Settings: domain.Settings{Name: appID}}}
	for _, s := range services {
		all = append(all, *s)
	}
	a.SetApp(appID, template.NewTree(all), append(slices.Clone(services), &all[0]))
}

func tableOf(t *testing.T, a *route.Atlas, hostID string) *route.Table {
	t.Helper()
	update, err := a.Advance(route.NewFollower(hostID), a.Build())
	require.NoError(t, err)
	return new(route.Table).With(update)
}

func TestStandingFollowsTheOrderTheReportAndTheHost(t *testing.T) {
	const dropped route.Standing = -1
	for words, want := range map[string]route.Standing{
		"": route.Healthy, "silent restart": route.Healthy,
		"silent": route.Silent, "revoked": route.Silent, "silent restart revoked": route.Silent,
		"unhealthy": route.Unready, "paused": route.Unready, "hold": route.Unready, "silent unhealthy": route.Unready,
		"stop": route.Leaving, "shutdown": route.Leaving, "silent shutdown": route.Leaving, "silent restart stop": route.Leaving,
		"silent stop": dropped, "silent gone": dropped, "stop stopped": dropped, "unassigned": dropped,
		"ip=": dropped, "ip=db": dropped, "ip=0.0.0.0": dropped, "ip=224.0.0.1": dropped, "ip=fe80::1%eth0": dropped, "ip=127.0.0.1": route.Healthy,
	} {
		s := sighted("h", "p")
		key := runOn(s, "a.web", 0)
		report := s.Report.Instances[key]
		for word := range strings.FieldsSeq(words) {
			switch word {
			case "silent":
				s.Alive = false
			case "gone":
				s.Gone = true
			case "restart", "shutdown":
				s.Report.Leaving = domain.Leaving(word)
			case "revoked", "hold", "stop":
				s.Work.Assignments[0].Order = domain.Order(word)
			case "paused", "stopped":
				report.State = domain.InstanceState(word)
			case "unhealthy":
				report.Health = domain.Unhealthy
			case "unassigned":
				s.Work.Assignments[0].Serial++
			default:
				report.IP = strings.TrimPrefix(word, "ip=")
			}
		}
		s.Report.Instances[key] = report
		a := route.NewAtlas()
		setApp(a, "a", publishing("a.web", "p"))
		a.SetHost(s.Presence())
		got := dropped
		for _, b := range tableOf(t, a, "h").Services["a.web"].Backends {
			got = b.Standing
		}
		assert.Equal(t, want, got, words)
	}
}

func TestWhatAHostReportsIsBounded(t *testing.T) {
	a, s := route.NewAtlas(), sighted("h", "p")
	key := runOn(s, "a.web", 0)
	report := s.Report.Instances[key]
	report.Offers = append([]domain.Offer{{Name: "no port"}, {Name: strings.Repeat("x", 2000), Port: 1}}, slices.Repeat(report.Offers, 5000)...)
	s.Report.Instances[key], s.Report.Network.Mesh = report, "h:99999"
	a.SetHost(s.Presence())
	backend := tableOf(t, a, "h").Services["a.web"].Backends[0]
	assert.Equal(t, report.Offers[2:1024], backend.Offers)
	assert.Empty(t, backend.Mesh)
}

func TestAHostIsToldOnlyOfWhatItRunsOrServes(t *testing.T) {
	a, near, far := route.NewAtlas(), sighted("near", "p"), sighted("far", "q")
	setApp(a, "a", publishing("a.web", "p", "shop"), publishing("a.db", "p"))
	setApp(a, "b", publishing("b.web", "q", "blog"), publishing("b.db", "q"))
	runOn(far, "a.db", 0)
	told := func(hostID string) []string {
		a.SetHost(near.Presence())
		a.SetHost(far.Presence())
		return slices.Sorted(maps.Keys(tableOf(t, a, hostID).Services))
	}
	assert.Equal(t, []string{"a.web"}, told("near"))
	assert.Equal(t, []string{"a.db", "a.web", "b.web"}, told("far"))
	assert.Equal(t, &route.Table{
		Outline: route.Outline{Served: []string{"a.web"}, Members: []string{"far", "near"}},
		Services: map[string]*route.Service{"a.web": {
			ID: "a.web", App: "a", Path: "d/a/web", Names: []string{"web"}, DrainSeconds: domain.DefaultDrainSeconds,
			Public: []route.Publication{{Endpoint: "http", VHosts: []domain.VHost{{Name: "shop", Enabled: true}}}},
		}},
	}, tableOf(t, a, "near"))
	assert.Same(t, tableOf(t, a, "near").Services["a.web"], tableOf(t, a, "far").Services["a.web"])

	near.Host = &domain.Host{ID: "near", PoolID: "p", Labels: map[string]string{domain.IngressLabel: "true"}}
	assert.Equal(t, []string{"a.web", "b.web"}, told("near"))
	assert.Equal(t, []string{"a.db", "a.web"}, told("far"))
}

func TestAHostGetsOnlyTheCertificatesThatItNeeds(t *testing.T) {
	a := route.NewAtlas()
	a.SetHost(sighted("h", "p").Presence())
	var all []route.Covering
	for _, name := range []string{"*.example.com", "blog.example.com", "example.com", "shop.example.org"} {
		all = append(all, route.Covering{Certificate: domain.Certificate{Name: name}, Names: []string{"unrelated.test", name}})
	}
	a.SetCertificates(all)
	given := func(s *domain.Service) (names []string) {
		setApp(a, "a", s)
		for _, c := range tableOf(t, a, "h").Certificates {
			names = append(names, c.Name)
		}
		return names
	}
	assert.Equal(t, []string{"*.example.com", "shop.example.org"}, given(publishing("a.web", "p", "shop")))
	assert.Equal(t, []string{"*.example.com", "blog.example.com"}, given(publishing("a.web", "p", "Blog.example.com")))
	assert.Equal(t, []string{"example.com"}, given(publishing("a.web", "p", "example.com", "a.b.example.com")))
	assert.Empty(t, given(publishing("a.web", "elsewhere", "shop")))
	port := publishing("a.web", "p")
	port.Endpoints[0].PortList = []domain.PublicPort{{PortAddr: ":1", Enabled: true}, {PortAddr: ":2", UseTLS: true}}
	assert.Empty(t, given(port))
	port.Endpoints[0].PortList[1].Enabled = true
	assert.Len(t, given(port), len(all))
}

func TestKeepingTakesNothingAway(t *testing.T) {
	a, before, after := route.NewAtlas(), sighted("h", "p"), sighted("h", "p")
	setApp(a, "a", publishing("a.web", "p"))
	runOn(before, "a.web", 0)
	runOn(before, "a.web", 1)
	runOn(after, "a.web", 1)
	runOn(after, "a.web", 2)
	after.Work.Assignments[0].Order = domain.OrderStop
	a.SetHost(after.Presence().Keeping(before.Presence()))
	backends := tableOf(t, a, "h").Services["a.web"].Backends
	require.Len(t, backends, 3)
	for i, b := range backends {
		assert.True(t, b.Index == i && b.Standing == route.Healthy, b)
	}
}

// An atlas that is told of each change must agree with one that is told of the outcome, but for what it remembers of removed services.
func TestUpdatesAddUpToTheTable(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	a, hosts, apps := route.NewAtlas(), map[string]route.Sighting{}, map[string][]*domain.Service{}
	followers, tables := map[string]*route.Follower{}, map[string]*route.Table{}
	for range 3000 {
		switch hostID, appID := pick("h1", "h2", "h3"), pick("a", "b"); random.IntN(12) {
		case 0:
			a.RemoveHost(hostID)
			delete(hosts, hostID)
			delete(followers, hostID)
		case 1:
			a.SetApp(appID, nil, nil)
			delete(apps, appID)
		case 2, 3:
			apps[appID] = []*domain.Service{publishing(appID+pick(".x", ".y"), pick("p", "q"), strings.Fields(pick("", "one", "two"))...)}
			setApp(a, appID, apps[appID]...)
		default:
			s := sighted(hostID, "p")
			s.Alive, s.Host.Labels = random.IntN(3) > 0, map[string]string{domain.IngressLabel: pick("", "", "", "", "", "", "", "true")}
			for i := range random.IntN(3) {
				runOn(s, pick("a.x", "a.y", "b.x"), i)
			}
			if hosts[hostID] = s; followers[hostID] == nil {
				followers[hostID], tables[hostID] = route.NewFollower(hostID), &route.Table{}
			}
			a.SetHost(s.Presence())
		}
		if random.IntN(3) == 0 {
			continue
		}
		fresh := route.NewAtlas()
		for _, s := range hosts {
			fresh.SetHost(s.Presence())
		}
		for id, services := range apps {
			setApp(fresh, id, services...)
		}
		change := a.Build()
		for id, follower := range followers {
			update, err := a.Advance(follower, change)
			require.NoError(t, err)
			tables[id] = tables[id].With(update)
			require.Equal(t, tableOf(t, a, id), tables[id])
			for serviceID, want := range tableOf(t, fresh, id).Services {
				require.Equal(t, want.Backends, tables[id].Services[serviceID].Backends)
				require.Equal(t, want.Public, tables[id].Services[serviceID].Public)
			}
		}
	}
}

// BenchmarkAtlas has 500 hosts follow 10,000 instances of 500 services, of which each host serves 100.
func BenchmarkAtlas(b *testing.B) {
	a, hosts, followers := route.NewAtlas(), make([]route.Sighting, 500), make([]*route.Follower, 500)
	for app := range 100 {
		services := []*domain.Service{publishing(fmt.Sprintf("a%d.s0", app), "p", fmt.Sprint("site", app))}
		for s := range 4 {
			services = append(services, publishing(fmt.Sprintf("a%d.s%d", app, s+1), "p"))
		}
		setApp(a, fmt.Sprint("a", app), services...)
	}
	for h := range hosts {
		hosts[h], followers[h] = sighted(fmt.Sprint("h", h), "p"), route.NewFollower(fmt.Sprint("h", h))
		for i := range 20 {
			s := (h + i*25) % 500
			runOn(hosts[h], fmt.Sprintf("a%d.s%d", s/5, s%5), i)
		}
		a.SetHost(hosts[h].Presence())
	}
	round := func() {
		change := a.Build()
		for _, follower := range followers {
			if _, err := a.Advance(follower, change); err != nil {
				b.Fatal(err)
			}
		}
	}
	round()
	b.Run("one instance", func(b *testing.B) {
		for order, next := domain.OrderStop, domain.OrderRun; b.Loop(); order, next = next, order {
			hosts[0].Work.Assignments[0].Order = order
			a.SetHost(hosts[0].Presence())
			round()
		}
	})
	b.Run("every table", func(b *testing.B) {
		for b.Loop() {
			a.SetCertificates(nil)
			round()
		}
	})
}
