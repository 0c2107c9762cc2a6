package facade_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

const syslog = "AddressConfig: {Port: 514, Protocol: udp}"

func (m *master) addIP(pool, ip, netmask, device string) (api.Result, error) {
	return m.Pools.AddVirtualIP(m.ctx, pool, domain.VirtualIP{IP: ip, Netmask: netmask, BindInterface: device})
}

func (m *master) ips() []api.PoolIP {
	list, err := m.Pools.IPs(m.ctx, domain.DefaultPool)
	require.NoError(m.t, err)
	return list
}

func (m *master) address(name string) domain.Address {
	id := m.id(name)
	return m.store.AppOf(id).Controls[id].Address
}

// answerClaims has the host say the same of every address that it is told to hold.
func (h *host) answerClaims(answer func(ip string) domain.Holding) (stop func()) {
	return h.background(func(ctx context.Context) {
		feed := h.store.Watch(dao.TopicHosts)
		defer feed.Close()
		for {
			if cached := h.store.Host(h.id); cached != nil {
				work, _, _ := cached.Work.Read()
				held := map[string]domain.Holding{}
				for _, claim := range work.Claims {
					held[claim.IP] = answer(claim.IP)
				}
				if !assert.ObjectsAreEqual(held, h.report.Network.Held) {
					h.report.Network.Held = held
					_ = h.session.Report(ctx, &h.report)
				}
			}
			select {
			case <-feed.Wake():
			case <-ctx.Done():
				return
			}
		}
	})
}

func TestBadVirtualIPsAreRefusedByName(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "spare"}))
	assert.Contains(t, m.ok(m.addIP("spare", "10.0.0.9", "24", "eth7")).Warnings[0], "has no host that is up")
	m.addNetworkedHost(1)
	before := m.edits()
	for given, want := range map[string]string{
		"10.0.0 24 eth0":             "not an IPv4 address",
		"fd00::1 24 eth0":            "not an IPv4 address",
		"127.0.0.2 8 eth0":           "a loopback address",
		"224.0.0.5 24 eth0":          "a multicast address",
		"10.0.0.0 24 eth0":           "the network address of 10.0.0.0/24",
		"10.0.0.127 25 eth0":         "the broadcast address of 10.0.0.0/25",
		"255.255.255.255 32 eth0":    "a reserved address",
		"10.0.0.50 255.0.255.0 eth0": "not a netmask",
		"10.0.0.50 33 eth0":          "not a netmask",
		"10.0.0.50 24 a/b":           "not the name of a network interface",
		"10.0.0.50 24 eth9":          "has the interface eth9; they have eth0",
		"10.0.0.1 24 eth0":           "the own address of host h1",
		"10.0.0.9 24 eth0":           "a virtual IP of pool spare already",
	} {
		words := strings.Fields(given)
		_, err := m.addIP(domain.DefaultPool, words[0], words[1], words[2])
		require.ErrorContains(t, err, want, given)
	}
	m.refused(domain.NotFound, "has no virtual IP 10.0.0.9")(m.Pools.RemoveVirtualIP(m.ctx, domain.DefaultPool, "10.0.0.9"))
	assert.Equal(t, before, m.edits())

	m.ok(m.Pools.Change(m.ctx, "spare", api.PoolChange{Description: new("changed")}))
	pool, err := m.Pools.Get(m.ctx, "spare")
	require.NoError(t, err)
	assert.Equal(t, []domain.VirtualIP{{IP: "10.0.0.9", Netmask: "255.255.255.0", BindInterface: "eth7"}}, pool.VirtualIPs)
}

func TestAVirtualIPIsBoundOrTakenOutAgain(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	h := m.addNetworkedHost(1)
	m.schedule()
	taken := domain.Holding{Taken: true, Problem: "another machine answers"}
	stop := h.answerClaims(func(ip string) domain.Holding {
		if ip == "10.0.0.66" {
			return taken
		}
		return domain.Holding{Bound: true}
	})
	m.ok(m.addIP(domain.DefaultPool, "10.0.0.50", "255.255.255.0", "eth0"))
	eventually(t, func() bool { return m.ips()[0].State == api.IPBound })
	assert.Contains(t, m.ok(m.addIP(domain.DefaultPool, "10.9.0.5", "24", "eth0")).Warnings[0], "10.9.0.5 is in no subnet")
	m.ok(m.Pools.RemoveVirtualIP(t.Context(), domain.DefaultPool, "10.9.0.5"))
	m.refused(domain.Conflict, "10.0.0.66 is in use, so it was not added: on host h1, another machine answers")(m.addIP(domain.DefaultPool, "10.0.0.66", "24", "eth0"))

	m.deploy("prod", blog(exporter("log", syslog), exporter("web", port("10.0.0.50:81", ""))), false)
	assert.Equal(t, []api.PoolIP{
		{InterfaceName: "eth0", IPAddress: "10.0.0.50", Type: "virtual", Netmask: "255.255.255.0", HostID: h.id, HostName: "h1", State: "bound",
			Services: []string{"prod/blog/log", "prod/blog/web"}},
		{InterfaceName: "eth0", IPAddress: "10.0.0.1", Type: "static", Netmask: "255.255.255.0", HostID: h.id, HostName: "h1", State: "up"},
	}, m.ips())
	m.refused(domain.Conflict, "is used by prod/blog/log, prod/blog/web")(m.Pools.RemoveVirtualIP(m.ctx, domain.DefaultPool, "10.0.0.50"))

	stop()
	h.answerClaims(func(string) domain.Holding { return taken })
	eventually(t, func() bool {
		problems := m.problems()
		return strings.Contains(problems, "virtual IP 10.0.0.50") && strings.Count(problems, "another machine answers") == 1
	})
	m.ok(m.Services.Remove(m.ctx, m.id("blog")))
	m.ok(m.Pools.RemoveVirtualIP(m.ctx, domain.DefaultPool, "10.0.0.50"))
}

func TestAddressesAreChosenWhereThePortsAreFree(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.ok(m.addIP(domain.DefaultPool, "10.0.0.50", "24", "eth0"))
	m.ok(m.addIP(domain.DefaultPool, "10.0.0.51", "24", "eth0"))
	m.addNetworkedHost(1)
	second := m.addNetworkedHost(2)
	onSecond := func(name string) string { return exporter(name, syslog) + ", Constraints: [host=h2]" }
	text := blog(exporter("a", syslog), exporter("b", "AddressConfig: {Port: 162, Protocol: udp}"), exporter("c", syslog), onSecond("d"), onSecond("e"))

	preview := m.outcome(m.Apps.Apply(m.ctx, api.Apply{Template: document(text), DryRun: true}))
	outcome := m.apply(text)
	var names []string
	for i, public := range preview.Apps[0].Public {
		names = append(names, public.Name)
		assert.Equal(t, outcome.Apps[0].Public[i].Reached, public.Reached)
	}
	assert.Equal(t, []string{"10.0.0.50:514", "10.0.0.51:162", "10.0.0.51:514", "10.0.0.2:514"}, names)
	assert.Equal(t, domain.Address{IP: "10.0.0.2", HostID: second.id}, m.address("blog/d"))
	require.Len(t, outcome.Warnings, 1)
	assert.Contains(t, outcome.Warnings[0], "prod/blog/e has no address, as pool default has no virtual IP, and no host")

	assignIP := func(name, ip string) (api.Result, error) {
		return m.Services.AssignIP(m.ctx, m.id(name), api.AssignIP{IP: ip})
	}
	m.refused(domain.Conflict, "cannot be given an address")(assignIP("prod/blog", ""))
	m.refused(domain.Conflict, "the assigned port 10.0.0.50:514/udp is taken by prod/blog/a")(assignIP("blog/e", "10.0.0.50"))
	m.refused(domain.NotFound, "10.0.0.77 is not an address of pool default")(assignIP("blog/e", "10.0.0.77"))
	assert.Contains(t, m.ok(assignIP("blog/e", "10.0.0.1")).Warnings[0], "only on host h1, which cannot take it")
	assert.Empty(t, m.ok(assignIP("prod/blog", "")).IDs)
	m.ok(m.Services.Clone(m.ctx, m.id("blog/b"), api.Clone{Suffix: "2"}))
	assert.Equal(t, "10.0.0.50", m.address("b2").IP)
}

func TestAnAddressLastsAsLongAsItIsNeeded(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "spare"}))
	for ip, pool := range map[string]string{"10.0.0.50": "default", "10.0.0.51": "default", "10.0.1.50": "spare"} {
		m.ok(m.addIP(pool, ip, "24", "eth0"))
	}
	manual := m.outcome(m.Apps.Apply(m.ctx, api.Apply{Template: document(blog(exporter("log", syslog))), ManualAssignIPs: true}))
	assert.Contains(t, manual.Warnings[0], "has no address; it cannot start")
	m.ok(m.Services.Tune(m.ctx, m.id("log"), api.Tuning{RAMCommitment: new(domain.Size("1G"))}))
	assert.Zero(t, m.address("log"))
	m.ok(m.Services.AssignIP(m.ctx, m.id("prod/blog"), api.AssignIP{IP: "10.0.0.51"}))

	m.apply(blog(exporter("log", syslog) + ", Environment: [A=1]"))
	m.ok(m.Instances.Stop(m.ctx, m.targets("log")))
	m.ok(m.Instances.Start(m.ctx, m.targets("log")))
	m.apply(blog(exporter("other")))
	m.outcome(m.Apps.Revert(m.ctx, m.id("prod/blog"), api.Revert{Revision: 3}))
	assert.Equal(t, "10.0.0.51", m.status("log").Address)

	m.ok(m.Instances.Stop(m.ctx, m.targets("log")))
	m.ok(m.edit("log", func(s *domain.Service) { s.PoolID = "spare" }))
	assert.Equal(t, "10.0.1.50", m.address("log").IP)
	exports := m.get("log").Endpoints
	m.ok(m.edit("log", func(s *domain.Service) { s.Endpoints = nil }))
	assert.Zero(t, m.address("log"))
	m.ok(m.edit("log", func(s *domain.Service) { s.Endpoints = exports }))
	assert.Equal(t, "10.0.1.50", m.address("log").IP)
}

// newAddressedSite has two hosts, at 10.0.0.1 and 10.0.0.2.
func newAddressedSite(t *testing.T) *site {
	s := &site{master: newMaster(t)}
	for n := range 2 {
		h := s.addNetworkedHost(n + 1)
		s.background(func(ctx context.Context) { s.simulate(ctx, h, nil) })
	}
	s.lead(s.master)
	return s
}

// settlesOn waits until the one instance of the service log runs with some ports of its host.
func (s *site) settlesOn(ports domain.HostPorts) api.Instance {
	s.t.Helper()
	var instances []api.Instance
	eventually(s.t, func() bool {
		if instances = s.status("log").Status; len(instances) != 1 || instances[0].Health != domain.Healthy {
			return false
		}
		work, _, _ := s.store.Host(instances[0].HostID).Work.Read()
		for _, a := range work.Assignments {
			if a.Serial == instances[0].Serial {
				return a.Ports == ports
			}
		}
		return false
	})
	return instances[0]
}

func TestSetIPRollsOutItsServiceAlone(t *testing.T) {
	t.Parallel()
	s := newAddressedSite(t)
	s.apply(blog(exporter("log"), exporter("web")))
	s.ends(1, api.RolloutHealthy)
	s.ok(s.edit("web", func(service *domain.Service) { service.ImageID = "next" }))
	bystander := s.status("web").Status

	for _, n := range []string{"1", "2"} {
		s.ok(s.Services.SetIP(s.ctx, s.id("log"), api.SetIP{Endpoint: "log", IP: "10.0.0." + n, AddressConfig: domain.AddressConfig{Port: 514, Protocol: "UDP"}}))
		assert.Equal(t, "h"+n, s.settlesOn(domain.HostPorts("10.0.0."+n+":514/udp")).HostName)
	}
	s.ok(s.Services.RemoveIP(s.ctx, s.id("log"), api.RemoveIP{Endpoint: "log"}))
	s.settlesOn("")
	assert.Zero(t, s.address("log"))
	s.ok(s.Services.SetIP(s.ctx, s.id("log"), api.SetIP{Endpoint: "log", IP: "10.0.0.1", AddressConfig: domain.AddressConfig{Port: 515, Protocol: "tcp"}}))
	assert.Equal(t, "h1", s.settlesOn("10.0.0.1:515/tcp").HostName)
	assert.Equal(t, bystander, s.status("web").Status)
}

func TestAnAutomaticRevertFindsItsAddress(t *testing.T) {
	t.Parallel()
	s := newAddressedSite(t)
	s.apply(blog(exporter("log", syslog)))
	s.ends(1, api.RolloutHealthy)
	ports := domain.HostPorts(s.address("log").IP + ":514/udp")
	s.apply(blog("Name: log, ImageID: crash, Instances: 1"))
	s.ends(2, api.RolloutReverted)
	s.ends(3, api.RolloutHealthy)
	s.settlesOn(ports)

	// Once it is not needed, it does not tie the service to its host.
	other := map[string]string{"10.0.0.1": "h2", "10.0.0.2": "h1"}[s.address("log").IP]
	s.apply(blog(exporter("log") + ", Constraints: [host=" + other + "]"))
	assert.Equal(t, other, s.settlesOn("").HostName)
}
