package facade_test

import (
	"context"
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

// exporter is a service for blog with one export, named as it is.
func exporter(name string, keys ...string) string {
	export := strings.Join(append([]string{"Name: " + name, "Application: " + name, "Purpose: export, PortNumber: 80"}, keys...), ", ")
	return fmt.Sprintf("Name: %s, ImageID: img, Instances: 1, Endpoints: [{%s}]", name, export)
}

func vhost(name string) string { return "VHostList: [{Name: " + name + ", Enabled: true}]" }

func port(address, protocol string) string {
	return fmt.Sprintf("PortList: [{PortAddr: %q, Enabled: true, Protocol: %q}]", address, protocol)
}

// addNetworkedHost adds the host hN, at 10.0.0.N on eth0.
func (m *master) addNetworkedHost(n int) *host {
	h := m.addHost(fmt.Sprint("h", n))
	h.report.Address = fmt.Sprintf("10.0.0.%d:4979", n)
	h.report.Network = domain.HostNetwork{
		Mesh: fmt.Sprintf("10.0.0.%d:22250", n), HTTPPort: 80, HTTPSPort: 443,
		Interfaces: []domain.Interface{{Name: "eth0", Addresses: []string{fmt.Sprintf("10.0.0.%d/24", n)}}},
	}
	h.tell()
	return h
}

func (h *host) tell() { require.NoError(h.t, h.session.Report(h.ctx, &h.report)) }

func (m *master) applyAs(deployment, text string) (api.Outcome, error) {
	return m.Apps.Apply(m.ctx, api.Apply{DeploymentID: deployment, Template: document(text)})
}

func (m *master) public(name string) []api.PublicEndpoint {
	list, err := m.Services.PublicEndpoints(m.ctx, m.id(name))
	require.NoError(m.t, err)
	return list
}

func (m *master) label(h *host, key, value string) (api.Result, error) {
	return m.Hosts.Change(m.ctx, h.id, api.HostChange{Labels: map[string]*string{key: &value}})
}

func publication(kind, endpoint, name, protocol string) api.Publication {
	return api.Publication{PublicSwitch: api.PublicSwitch{PublicName: api.PublicName{Type: kind, Endpoint: endpoint, Name: name}, Enabled: true}, Protocol: protocol}
}

func TestAClashIsRefusedByNameAndChangesNothing(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addNetworkedHost(1)
	m.apply(blog(exporter("web", vhost("Blog"), port(":8000", "http")), exporter("stats", "HostPort: {Port: 9100}"), exporter("log", "AddressConfig: {Port: 514, Protocol: tcp}")))
	before := m.edits()
	for keys, want := range map[string]string{
		vhost("BLOG"):             "other/blog/x: the virtual host blog is taken by prod/blog/web",
		port("0.0.0.0:8000", ""):  "the public port :8000 is taken by prod/blog/web",
		port("10.0.0.1:8000", ""): "clashes with the public port :8000 of prod/blog/web",
		port(":9100", ""):         "clashes with the host port :9100/tcp of prod/blog/stats",
		port(":514", ""):          "clashes with the assigned port 10.0.0.1:514/tcp of prod/blog/log",
		port(":22250", ""):        "is the port of the gateway of host h1",
		port(":4979", ""):         "is the port of master m1",
		port(":443", "http"):      "is where virtual hosts are served over https, such as blog of prod/blog/web",
		"HostPort: {Port: 8000}":  "the host port :8000/tcp clashes with the public port :8000 of prod/blog/web",
	} {
		m.refused(domain.Conflict, want)(m.applyAs("other", blog(exporter("x", keys))))
	}
	m.refused(domain.Conflict, "taken by prod/blog/web")(m.Services.Publish(m.ctx, m.id("stats"), publication("vhost", "stats", "blog", "")))
	m.refused(domain.Conflict, "of prod/blog/web")(m.Services.SetIP(m.ctx, m.id("stats"),
		api.SetIP{Endpoint: "stats", IP: "10.0.0.1", AddressConfig: domain.AddressConfig{Port: 8000, Protocol: "tcp"}}))
	m.refused(domain.Conflict, "of prod/blog/web")(m.Services.Add(m.ctx, api.NewService{ParentID: m.id("blog"), Name: "x", ImageID: "img", Endpoints: []domain.Endpoint{
		{Name: "x", Application: "x", Purpose: domain.PurposeExport, PortNumber: 1, HostPort: domain.HostPort{Port: 8000}},
	}}))
	m.refused(domain.Conflict, "taken by prod/blog/web")(m.edit("log", func(s *domain.Service) {
		s.Endpoints = []domain.Endpoint{s.Endpoints[0]}
		s.Endpoints[0].PortList = []domain.PublicPort{{PortAddr: "8000", Enabled: true}}
	}))
	assert.Equal(t, before, m.edits())

	allowed := m.outcome(m.applyAs("other", blog(
		exporter("a", port(":443", "https")), exporter("b", "HostPort: {Port: 9100}"), exporter("c", "HostPort: {Port: 8000, Protocol: udp}"),
		exporter("d", port("10.9.9.9:7000", "")), exporter("e", "HostPort: {Port: 80}"),
	)))
	require.Len(t, allowed.Warnings, 2)
	assert.Contains(t, allowed.Warnings[0], "10.9.9.9 is neither a virtual IP nor a host's own")
	assert.Contains(t, allowed.Warnings[1], "the host port :80/tcp is where virtual hosts are served")
}

func TestADeployDisablesWhatClashes(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addNetworkedHost(1)
	text := blog(exporter("web", vhost("blog"), port(":8000", "")))
	assert.Empty(t, m.deploy("one", text, false).Warnings)
	assert.Contains(t, strings.Join(m.deploy("two", text, false).Warnings, "\n"), "two/blog/web: the virtual host blog is taken by one/blog/web, so it is disabled")
	for _, public := range m.public("two/blog") {
		assert.False(t, public.Enabled, public.Name)
		assert.Empty(t, public.Reached)
	}
	on := publication("vhost", "web", "blog", "").PublicSwitch
	m.refused(domain.Conflict, "taken by one/blog/web")(m.Services.SwitchPublic(m.ctx, m.id("two/web"), on))
	m.ok(m.Services.Unpublish(m.ctx, m.id("one/web"), on.PublicName))
	m.ok(m.Services.SwitchPublic(m.ctx, m.id("two/web"), on))
	m.refused(domain.Conflict, "taken by two/blog/web")(m.Apps.Revert(m.ctx, m.id("one/web"), api.Revert{Revision: 1}))
	assert.Contains(t, m.ok(m.Services.Clone(m.ctx, m.id("two/web"), api.Clone{})).Warnings[0], "are not copied")
}

func TestAVirtualHostNeedsItsPorts(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.addNetworkedHost(1)
	m.apply(blog(exporter("raw", port(":80", ""))))
	m.refused(domain.Conflict, "needs port 80 for http, which clashes with the public port :80 of prod/blog/raw")(m.applyAs("other", blog(exporter("web", vhost("a")))))
}

func TestANamePassesBetweenApplicationsInOneApply(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	pair := func(first, second string) string {
		return fmt.Sprintf("Name: prod\nServices: [{%s}, {%s}]", exporter("a", vhost(first)), exporter("b", vhost(second)))
	}
	m.apply(pair("x", "y"))
	m.apply(pair("y", "x"))
	assert.Equal(t, "y", m.public("prod/a")[0].Name)
}

func TestOnlyOneOfManyGetsAName(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	other, _ := m.another("m2", dao.Position{})
	kinds := make([]domain.Kind, 8)
	var racers sync.WaitGroup
	for i := range kinds {
		racers.Go(func() {
			_, err := []*master{m, other}[i%2].applyAs(fmt.Sprint("d", i), blog(exporter("web", vhost("blog"))))
			kinds[i] = domain.KindOf(err)
		})
	}
	racers.Wait()
	assert.ElementsMatch(t, []domain.Kind{"", "conflict", "conflict", "conflict", "conflict", "conflict", "conflict", "conflict"}, kinds)
}

func TestWhoServesIsShownAndMissed(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	text := blog(exporter("web", vhost("blog.example"), port(":8000", "https")),
		"Name: app, ImageID: img, Instances: 1, Endpoints: [{Name: db, Application: db, Purpose: import}]")
	warnings := strings.Join(m.apply(text).Warnings, "\n")
	assert.Contains(t, warnings, "the virtual host blog.example is served by no host")
	assert.Contains(t, warnings, `the import "db" matches nothing`)
	assert.Contains(t, m.problems(), "service prod/blog/web: the public port :8000 is served by no host")

	m.addNetworkedHost(1)
	second := m.addNetworkedHost(2)
	assert.NotContains(t, m.problems(), "served by no host")
	assert.ElementsMatch(t, []string{"h1", "h2"}, m.public("web")[0].Reached[0].Hosts)
	m.refused(domain.Invalid, "must be true or false")(m.label(second, "ingress", "yes"))
	m.ok(m.label(second, "ingress", "true"))
	public := m.apply(text).Apps[0].Public
	assert.Equal(t, []api.Reach{{At: "http://blog.example", Hosts: []string{"h2"}}, {At: "https://blog.example", Hosts: []string{"h2"}}}, public[0].Reached)
	assert.Equal(t, []api.Reach{{At: "https://10.0.0.2:8000", Hosts: []string{"h2"}}}, public[1].Reached)
}

func TestPublishingRollsNothingOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.apply(blog(exporter("web")))
	s.apply(blog(exporter("web") + ", Environment: [A=1]"))
	s.ends(2, api.RolloutHealthy)
	s.ok(s.edit("web", func(service *domain.Service) { service.ImageID = "next" }))
	id := s.id("web")
	s.sync()
	before := s.store.AppOf(id).Controls[id]

	assert.Equal(t, []string{":8000"}, s.ok(s.Services.Publish(s.ctx, id, publication("port", "web", "8000", "other-tls"))).IDs)
	assert.Equal(t, []string{"blog"}, s.ok(s.Services.Publish(s.ctx, id, publication("vhost", "WEB", "Blog", ""))).IDs)
	assert.Equal(t, []domain.PublicPort{{PortAddr: ":8000", Enabled: true, UseTLS: true}}, s.get("web").Endpoints[0].PortList)
	assert.Equal(t, before, s.store.AppOf(id).Controls[id])
	assert.False(t, s.status("web").Status[0].InSync)
	assert.Empty(t, s.ok(s.Services.SwitchPublic(s.ctx, id, publication("port", "web", ":8000", "").PublicSwitch)).IDs)

	for want, bad := range map[string]api.Publication{
		"must be :PORT or IP:PORT": publication("port", "web", "example:80", "http"),
		"must be https, http":      publication("port", "web", ":81", "ftp"),
		"must be a host name":      publication("vhost", "web", "a b", ""),
		"must be vhost or port":    publication("", "web", "a", ""),
	} {
		s.refused(domain.Invalid, want)(s.Services.Publish(s.ctx, id, bad))
	}
	s.refused(domain.Conflict, "has :8000 already")(s.Services.Publish(s.ctx, id, publication("port", "web", ":8000", "http")))
	s.refused(domain.NotFound, `has no export "db"; it has web`)(s.Services.Publish(s.ctx, id, publication("vhost", "db", "a", "")))
	s.refused(domain.NotFound, "does not have :81")(s.Services.Unpublish(s.ctx, id, publication("port", "web", "81", "").PublicName))
}

// Probe fails on h2, and elsewhere names what it was asked.
func (echoAgents) Probe(_ context.Context, _, address, key string) ([]domain.Finding, error) {
	if strings.HasPrefix(address, "10.0.0.2:") {
		return nil, domain.Errorf(domain.Unavailable, "no route")
	}
	return []domain.Finding{{Endpoint: "zk", Peer: key}}, nil
}

func TestEndpointsAreListedByInstanceAndTried(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	first, second := m.addNetworkedHost(1), m.addNetworkedHost(2)
	m.deploy("prod", blog(`Name: zk, ImageID: img, Instances: 3, Endpoints: [
          {Name: zk, Application: zk, Purpose: export, PortNumber: 2181, PortTemplate: "{{plus .InstanceID 2181}}"},
          {Name: peers, Application: "z.", Purpose: import_all, PortNumber: 2181}, {Name: db, Application: db, Purpose: import}]`), false)
	m.refused(domain.Conflict, "runs no instances")(m.Instances.Endpoints(m.ctx, m.id("zk"), true))
	m.ok(m.Instances.Start(m.ctx, m.targets("zk")))
	m.sync()
	placed := first.place("zk", 0)
	first.say(placed, domain.InstanceReport{State: domain.InstanceStarted, IP: "172.17.0.2"})
	second.place("zk", 1)

	found, err := m.Instances.Endpoints(m.ctx, m.id("zk"), true)
	require.NoError(t, err)
	require.Len(t, found.Endpoints, 9)
	assert.Equal(t, "172.17.0.2", found.Endpoints[0].ContainerIP)
	assert.Equal(t, []string{"prod/blog/zk:zk"}, found.Endpoints[1].Matches)
	assert.Empty(t, found.Endpoints[2].Matches)
	assert.EqualValues(t, 2182, found.Endpoints[3].ContainerPort)
	require.Len(t, found.Findings, 3)
	assert.Equal(t, domain.Finding{Endpoint: "zk", Peer: placed.Key()}, found.Findings[0].Finding)
	assert.Equal(t, "its agent at 10.0.0.2:4979 does not answer: no route", found.Findings[1].Error)
	assert.Contains(t, found.Findings[2].Error, "does not run yet")
}
