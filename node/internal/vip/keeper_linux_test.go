package vip

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink"

	"serviced/domain"
)

func TestPlannedMove(t *testing.T) {
	t.Parallel()
	a, b, client := newLAN(t)
	boundAtResume := make(chan bool, 1)
	first := a.start(func(context.Context, string) func() {
		return func() { boundAtResume <- a.has(floating) }
	})
	second := b.start(func(context.Context, string) func() {
		<-t.Context().Done() // as in a gateway that hangs
		return nil
	})
	first.claim(claimOf(floating, domain.ProbeFirst))
	client.reaches(floating, a)

	began := time.Now()
	first.claim()
	eventually(t, "it is dropped", func() bool { return first.Status().Held == nil })
	second.claim(claimOf(floating, domain.TakeOver))
	client.reaches(floating, b)
	t.Log("the move took", time.Since(began))
	assert.False(t, <-boundAtResume)
	eventually(t, "no socket is left", func() bool { return a.packetSockets() == 0 })
	assert.Equal(t, 1, b.packetSockets())

	began = time.Now()
	second.leave(0)
	assert.GreaterOrEqual(t, time.Since(began), QuiescePatience, "it waits for the gateway, though not for ever")
	assert.False(t, b.has(floating))
	assert.Empty(t, second.Status().Held)
}

func TestAnotherMachineAnswers(t *testing.T) {
	t.Parallel()
	a, b, client := newLAN(t)
	b.ip("addr add " + floating + "/24 dev eth0")
	answers := "another machine (MAC " + b.mac + ") answers for " + floating + " on eth0"
	keeper := a.start(nil)
	keeper.claim(claimOf(floating, domain.ProbeFirst))
	assert.True(t, keeper.complains(floating, answers).Taken)
	assert.False(t, a.has(floating))
	client.reaches(floating, b)

	b.ip("addr del " + floating + "/24 dev eth0")
	keeper.holds(floating)
	client.reaches(floating, a)

	b.ip("addr add " + floating + "/24 dev eth0")
	assert.True(t, keeper.complains(floating, answers+" as well").Bound)
}

func TestCutAndHeal(t *testing.T) {
	t.Parallel()
	a, b, client := newLAN(t)
	first, second := a.start(nil), b.start(nil)
	first.away.Store(true)
	first.claim(claimOf(floating, domain.ProbeFirst))
	client.reaches(floating, a)

	a.cut()
	second.claim(claimOf(floating, domain.TakeOver))
	client.reaches(floating, b)
	assert.True(t, a.has(floating), "it has no reason to let go yet")

	a.heal()
	healed := time.Now()
	eventually(t, "the old holder lets go", func() bool { return !a.has(floating) })
	t.Log("it let go after", time.Since(healed))
	second.holds(floating)
	client.reaches(floating, b)

	second.leave(0)
	client.reaches(floating, a)
}

func TestAFrozenAgentLosesOnlyItsAddresses(t *testing.T) {
	t.Parallel()
	a, b, client := newLAN(t)
	a.ip("route add 10.7.0.0/24 via 10.0.0.3")
	routes := a.show("route")
	first, second := a.start(nil), b.start(nil)
	first.away.Store(true)
	first.claim(claimOf(floating, domain.TakeOver))
	client.reaches(floating, a)

	first.frozen.Lock()
	second.claim(claimOf(floating, domain.StandBy))
	lapsed := assert.Eventually(t, func() bool { return second.Status().Held[floating].Bound }, patience, tick) && !a.has(floating)
	first.frozen.Unlock()
	require.True(t, lapsed)
	assert.True(t, a.has("10.0.0.1"))
	assert.Equal(t, routes, a.show("route"))

	first.complains(floating, b.mac)
	assert.False(t, a.has(floating))
	client.reaches(floating, b)
}

func TestAddressesInASubnetOfTheirOwn(t *testing.T) {
	t.Parallel()
	a, _, client := newLAN(t)
	client.ip("addr add 10.9.0.3/24 dev eth0")
	a.ip("route add 10.7.0.0/24 via 10.0.0.3", "route add 10.8.0.0/24 dev eth0")
	routes := a.show("route")
	keeper := a.start(nil)
	keeper.claim(claimOf(floating, domain.TakeOver), claimOf("10.9.0.1", domain.TakeOver), claimOf("10.9.0.2", domain.TakeOver))
	for _, ip := range []string{floating, "10.9.0.1", "10.9.0.2"} {
		client.reaches(ip, a)
	}

	// As after a new DHCP lease, the host's own address is now the youngest.
	a.ip("addr del 10.0.0.1/24 dev eth0", "addr add 10.0.0.1/24 dev eth0", "route replace 10.7.0.0/24 via 10.0.0.3")
	for _, peer := range []string{"10.0.0.3", "10.7.0.3", "10.8.0.3", "10.9.0.3"} {
		assert.Contains(t, a.show("route get "+peer), "src 10.0.0.1 ")
	}
	interfaces, _, err := a.kernel().survey()
	require.NoError(t, err)
	assert.Equal(t, []domain.Interface{{Name: "eth0", Addresses: []string{"10.0.0.1/24"}}}, interfaces)
	var own []net.Addr
	require.NoError(t, a.inside(func() (err error) {
		own, err = OwnAddrs()
		return err
	}))
	var ips []string
	for _, address := range own {
		if !strings.Contains(address.String(), ":") {
			ips = append(ips, address.String())
		}
	}
	assert.Equal(t, []string{"127.0.0.1/8", "10.0.0.1/24"}, ips)

	keeper.claim(claimOf("10.9.0.2", domain.TakeOver))
	eventually(t, "two are dropped", func() bool { return len(keeper.Status().Held) == 1 })
	client.reaches("10.9.0.2", a)
	keeper.leave(0)
	assert.Equal(t, routes, a.show("route"))
}

func TestRestart(t *testing.T) {
	t.Parallel()
	a, b, client := newLAN(t)
	const other = "10.0.0.101"
	first := a.start(nil)
	first.claim(claimOf(floating, domain.TakeOver), claimOf(other, domain.TakeOver))
	first.holds(floating)
	first.holds(other)
	updates := make(chan netlink.AddrUpdate, 1000)
	require.NoError(t, a.inside(func() error { return netlink.AddrSubscribe(updates, t.Context().Done()) }))
	first.leave(time.Minute)
	assert.Regexp(t, floating+`/32 .* valid_lft \d\dsec`, a.show("addr"))
	assert.Empty(t, newKeeper(Config{}, kernel{tag: "0000", inside: a.inside}).Status().Held, "another agent on the machine adopts none")

	standIn := a.start(nil)
	b.start(nil).claim(claimOf(other, domain.TakeOver))
	eventually(t, "the stand-in lets go", func() bool { return !a.has(other) })
	standIn.leave(time.Minute)

	second := a.start(nil)
	assert.Equal(t, map[string]domain.Holding{floating: {Bound: true}}, second.Status().Held)
	eventually(t, "its lifetime is short again", func() bool { return strings.Contains(a.show("addr"), "valid_lft 3sec") })
	client.reaches(floating, a)
	for len(updates) > 0 {
		if u := <-updates; u.LinkAddress.IP.String() == floating {
			assert.True(t, u.NewAddr, "it was never unbound")
		}
	}
	second.claim()
	eventually(t, "it goes once the work is known", func() bool { return !a.has(floating) })
}

func TestObstacles(t *testing.T) {
	t.Parallel()
	a, _, _ := newLAN(t)
	keeper := a.start(nil)
	elsewhere := claimOf(floating, domain.TakeOver)
	elsewhere.BindInterface = "eth1"
	keeper.claim(claimOf("10.0.0.1", domain.TakeOver), elsewhere)
	assert.False(t, keeper.complains("10.0.0.1", "10.0.0.1 is already an address of this machine").Bound)
	keeper.complains(floating, `the host has no interface named "eth1"`)
	a.ip("link add eth1 type veth peer name plug")
	keeper.complains(floating, "the interface eth1 is down")
	a.ip("link set eth1 up", "link set plug up")
	keeper.holds(floating)
	a.ip("link set plug down")
	assert.False(t, keeper.complains(floating, "the interface eth1 has no carrier").Bound)
	assert.NotContains(t, a.show("route"), "eth1")

	keeper.leave(0)
	assert.Regexp(t, `10.0.0.1/24 .* valid_lft forever`, a.show("addr show dev eth0"))
}
