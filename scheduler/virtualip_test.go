package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
)

var floating = domain.VirtualIP{IP: "10.0.0.9", Netmask: "255.255.255.0", BindInterface: "eth0"}

func (c *cluster) setVirtualIPs(list ...domain.VirtualIP) {
	c.update(func(tx *dao.Tx) error {
		old := c.store.Pool(domain.DefaultPool)
		pool := old.Pool
		pool.VirtualIPs = list
		tx.SetPool(old, pool)
		return nil
	})
}

func (c *cluster) changeHost(id string, change func(*domain.Host)) {
	require.NoError(c.t, c.store.Update(c.t.Context(), func(tx *dao.Tx) error {
		old := c.store.Host(id)
		host := old.Host
		change(&host)
		tx.SetHost(old, host)
		return nil
	}))
	pass(0)
}

func (a *agent) claims() []domain.Claim {
	work, _, _ := a.read()
	return work.Claims
}

// bind reports every claim as bound, and takes no time.
func (a *agent) bind() {
	a.report.Network.Held = map[string]domain.Holding{}
	for _, claim := range a.claims() {
		a.report.Network.Held[claim.IP] = domain.Holding{Bound: true}
	}
	require.NoError(a.t, a.Report(a.t.Context(), &a.report))
	pass(0)
}

func claimed(manner domain.Manner) []domain.Claim {
	return []domain.Claim{{VirtualIP: floating, Manner: manner}}
}

func TestAVirtualIPFollowsTheChoiceOfIngressAndLeavesWithThePoolsEntry(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		c.addPools("edge")
		a, b := c.join("a", domain.DefaultPool), c.join("b", domain.DefaultPool)
		c.join("far", "edge")
		c.setVirtualIPs(floating)
		require.Equal(c.t, claimed(domain.ProbeFirst), a.claims())
		a.bind()

		c.start("m2", false)
		_, stamp, _ := a.read()
		require.Contains(c.t, stamp.Masters, "m2")
		require.Equal(c.t, claimed(domain.ProbeFirst), a.claims(), "work that is stamped anew keeps its claims")

		c.changeHost("far", func(h *domain.Host) { h.Labels = map[string]string{domain.IngressLabel: "true"} })
		c.changeHost("a", func(h *domain.Host) { h.Labels = map[string]string{domain.IngressLabel: "false"} })
		require.NotEmpty(c.t, a.claims(), "no host of the pool serves")
		c.changeHost("far", func(h *domain.Host) { h.Labels = nil })
		require.Empty(c.t, a.claims())
		require.Empty(c.t, b.claims(), "the old holder has yet to let go")
		a.bind()
		require.Equal(c.t, claimed(domain.TakeOver), b.claims())

		c.setVirtualIPs()
		require.Empty(c.t, b.claims())
	})
}

func TestAVirtualIPAndItsUserOutliveTheLeadersMachine(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader := c.start("m1", true)
		c.start("m2", true)
		a, b := c.join("a", domain.DefaultPool), c.join("b", domain.DefaultPool)
		c.setVirtualIPs(floating)
		a.bind()
		s := service("dns", 1, domain.DisconnectReplace)
		s.Endpoints = []domain.Endpoint{{
			Name: "dns", Application: "dns", Purpose: domain.PurposeExport, PortNumber: 53, Protocol: domain.UDP,
			AddressConfig: domain.AddressConfig{Port: 53, Protocol: domain.UDP},
		}}
		c.update(func(tx *dao.Tx) error {
			return tx.AddApp([]domain.Service{s}, map[string]domain.Control{s.ID: {Run: true, Address: domain.Address{IP: floating.IP}}})
		})
		a.follow()
		pass(time.Minute)
		require.Equal(c.t, "dns/0", a.slots())

		leader.stop()
		a.Close()
		pass(0)
		require.Equal(c.t, claimed(domain.StandBy), b.claims())
		b.bind()
		work, _, _ := b.read()
		require.Equal(c.t, claimed(domain.TakeOver), work.Claims)
		require.Equal(c.t, "dns/0", b.slots())
		require.EqualValues(c.t, "10.0.0.9:53/udp", work.Assignments[0].Ports)
	})
}
