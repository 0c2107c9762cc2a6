package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestAHostPortHasOneUser(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("web", hostPort(80), count(2))
	w.apply("blog", hostPort(80))
	w.expect("a: web/0; b: web/1")
	assert.Equal(t, "no host fits: 2 of 2 short of a port (web/0 has port :80/tcp on a)", w.why("blog", 0))
	assert.Contains(t, w.rehearse(func() {}).Why(appID, "blog").Remedies, "give it another port, or free this one: web/0 has port :80/tcp on a")

	w.host("b").slow = true
	w.apply("web", count(1))
	w.expect("a: web/0; b: blog/0(hold) web/1(stop)")
	assert.Equal(t, "web/1 has port :80/tcp on b, and must stop first", w.why("blog", 0))
	w.host("b").slow = false
	w.pass(0)
	w.expect("a: web/0; b: blog/0")
}

func TestAnUpdateTakesItsPortElsewhereToStartFirst(t *testing.T) {
	for name, test := range map[string]struct {
		changes []option
		want    string
		gapless bool
	}{
		"update":      {[]option{updated("v2")}, "b: web/0", true},
		"stop-first":  {[]option{updated("v2"), order(domain.StopFirst)}, "a: web/0", false},
		"restart":     {[]option{restarted}, "a: web/0", false},
		"start-first": {[]option{restarted, order(domain.StartFirst)}, "b: web/0", true},
		"no other":    {[]option{updated("v2"), order(domain.StartFirst), only("host=a")}, "a: web/0", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a", "b")
			w.apply("web", hostPort(80))
			gapless := true
			w.watch = func() { gapless = gapless && w.healthy("web") > 0 }
			w.apply("web", test.changes...)
			w.expect(test.want)
			assert.Equal(t, test.gapless, gapless)
			assert.Empty(t, w.backlog.Waits)
		})
	}
}

func TestAServiceWaitsForAnAddressAndFollowsIt(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("log", address(domain.Address{}))
	w.expect("")
	assert.Contains(t, w.why("log", 0), "run `serviced service assign-ip log`")

	w.apply("log", at(vip1))
	assert.Contains(t, w.why("log", 0), "10.0.0.1 is not a virtual IP of pool default")
	w.apply("log", address(domain.Address{IP: "10.1.0.9", HostID: "gone"}))
	assert.Contains(t, w.why("log", 0), "belongs to host gone, which is not in pool default")

	w.apply("log", address(domain.Address{IP: "10.1.0.2", HostID: "b"}))
	w.expect("b: log/0")
	w.host("b").drain()
	w.pass(time.Hour)
	w.expect("b: log/0")
	assert.Contains(t, w.why("log", 0), "its address 10.1.0.2 belongs to host b, which is cordoned or draining")

	w.apply("log", edited, address(domain.Address{IP: "10.1.0.1", HostID: "a"}))
	w.expect("a: log/0")
	moved := w.host("a").work.Assignments[0]
	assert.Equal(t, "v1", moved.Revision, "a new address rolls out no stored edit")
	assert.EqualValues(t, "10.1.0.1:5103/tcp", moved.Ports)
}

// sharing has dns and log on host a, with their virtual IP.
func sharing(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, "a", "b", "c")
	w.setVirtualIPs(vip1)
	w.pass(0)
	w.edit("dns", at(vip1), memory(3*gib))
	w.apply("log", at(vip1), memory(3*gib))
	w.expect("a: dns/0 log/0")
	w.expectClaims("a: .1")
	return w
}

func TestAGroupMovesWholeAndItsAddressLast(t *testing.T) {
	w := sharing(t)
	w.apply("big", memory(4*gib), only("host=b"))
	w.host("c").stored.Cordoned = true
	w.host("a").drain()
	w.pass(time.Hour)
	w.expect("a: dns/0 log/0; b: big/0")
	w.expectClaims("a: .1")
	assert.Contains(t, w.why("dns", 0), "1 of 3 unable to take log too, with which it shares virtual IP 10.0.0.1")

	w.host("c").warming = true
	w.host("c").uncordon()
	w.pass(time.Hour)
	w.expect("a: dns/0 log/0; b: big/0; c: dns/0 log/0")
	w.expectClaims("a: .1")

	w.watch = func() {
		for _, m := range w.machines {
			for _, c := range m.copies {
				require.False(t, m.doomed(c) && !w.host("c").held[vip1].Bound, "an old copy stops before the address has moved")
			}
		}
	}
	w.host("c").warming = false
	w.pass(0)
	w.expect("b: big/0; c: dns/0 log/0")
	w.expectClaims("c: .1(take-over)")
}

func TestAnOldCopyServesForAsLongAsItsGroupsAddressStays(t *testing.T) {
	w := sharing(t)
	w.apply("log", paused(true))
	w.host("a").drain()
	w.pass(time.Hour)
	w.elect()
	w.pass(time.Hour)
	w.expect("a: dns/0 log/0; b: dns/0 log/0(hold)")
	w.expectClaims("a: .1")
	assert.Equal(t, "the old copy runs on until virtual IP 10.0.0.1 has moved to host b", w.why("dns", 0))
	w.apply("log", paused(false))
	w.expect("b: dns/0 log/0")
	w.expectClaims("b: .1(take-over)")
}

func TestARebalanceLeavesAGroupAlone(t *testing.T) {
	moves, _ := sharing(t).rebalance()
	assert.Empty(t, moves)
}

func TestAGroupAndItsAddressLeaveASilentHostAtOnce(t *testing.T) {
	w := sharing(t)
	w.setPool(func(pool *domain.Pool) { pool.ConnectionTimeout = 600_000 })
	w.apply("web", only("host!=c"), count(2), policy(domain.StrategyRequireSeparate))
	w.host("a").cut()
	w.host("b").cut()
	w.hear(w.machines...)
	w.plan()
	w.expect("a: dns/0(revoked) log/0(revoked) web/1; b: web/0; c: dns/0 log/0")
	w.expectClaims("c: .1(take-over)")
}

func TestARestartingAgentKeepsItsAddressForAMinute(t *testing.T) {
	w := sharing(t)
	w.host("a").leave(domain.LeavingRestart)
	w.host("a").cut()
	w.pass(restartGrace - instant)
	w.expectClaims("a: .1")
	w.expect("a: dns/0 log/0")
	w.pass(instant)
	w.expectClaims("b: .1(take-over)")
	w.expect("b: dns/0 log/0")
}

func TestANewLeaderHasAHostStandByForASilentHolder(t *testing.T) {
	silenced := func(answers bool) *world {
		w := sharing(t)
		if w.host("a").cut(); answers {
			w.squatted.add(vip1)
		}
		w.elect()
		w.plan()
		w.expectClaims("a: .1; b: .1(stand-by)")
		w.pass(0)
		return w
	}
	w := silenced(false)
	w.expectClaims("b: .1(take-over)")
	w.expect("b: dns/0 log/0")

	w = silenced(true)
	w.host("a").comeBack()
	w.pass(0)
	w.expectClaims("a: .1")
	w.expect("a: dns/0 log/0")

	w = silenced(true)
	w.pass(2*timeout - instant)
	w.expectClaims("a: .1; b: .1(stand-by)")
	w.pass(instant)
	w.expectClaims("b: .1(take-over)")
}

func TestAPlannedMoveWaitsBrieflyForTheOldHolder(t *testing.T) {
	for _, newLeader := range []bool{false, true} {
		w := newWorld(t, "a", "b")
		w.setVirtualIPs(vip1)
		w.pass(0)
		w.host("a").hung, w.host("a").stored.Removing = true, true
		w.pass(0)
		if newLeader {
			w.elect()
		}
		w.pass(releasePatience - instant)
		w.expectClaims("")
		require.Len(t, w.machines, 2, "a host is removed only once its address has left it")
		w.pass(instant)
		w.expectClaims("b: .1(take-over)")
		require.Len(t, w.machines, 1)
	}
}

func TestAddressesAreEvenedOutOnceAHostHasSettled(t *testing.T) {
	w := newWorld(t, "a")
	w.setVirtualIPs(vip1, vip2, vip3)
	w.apply("dns", at(vip1))
	w.join("b", 4, 8*gib)
	w.join("c", 4, 8*gib)
	w.pass(settling - instant)
	w.expectClaims("a: .1 .2 .3")
	w.pass(instant)
	w.expectClaims("a: .1; b: .2(take-over); c: .3(take-over)")

	w.setVirtualIPs(vip1, vip3)
	w.pass(time.Hour)
	w.expectClaims("a: .1; c: .3(take-over)")
}

func TestAnAddressWithoutUsersGoesToAHostThatServes(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.host("a").stored.Cordoned = true
	w.hear(w.machines...)
	w.setVirtualIPs(vip1)
	w.pass(0)
	w.expectClaims("b: .1")

	w.tell(func(p *Planner) { p.SetIngress(true) })
	w.pass(time.Hour)
	w.expectClaims("b: .1")
	w.host("c").label(domain.IngressLabel, "true")
	w.pass(0)
	w.expectClaims("c: .1(take-over)")
}

func TestAnAddressLeavesAHostWhoseGatewayFails(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.setVirtualIPs(vip1)
	w.pass(0)
	w.expectClaims("a: .1")
	w.host("a").noEdge = true
	w.pass(time.Second)
	w.expectClaims("b: .1(take-over)")
}

func TestAnAddressLeavesAHostThatCannotBindIt(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.host("a").unbinding = true
	w.setVirtualIPs(vip1)
	w.apply("dns", at(vip1))
	w.pass(time.Hour)
	w.expectClaims("b: .1")
	w.expect("b: dns/0")

	w.host("a").unplugged, w.host("b").unplugged = true, true
	w.pass(time.Hour)
	assert.Equal(t, []string{"no host can take virtual IP 10.0.0.1 on interface eth0: a and 1 more: it has no interface eth0 that is up"}, w.backlog.Notes)
	assert.Contains(t, w.why("dns", 0), "2 of 2 unable to hold virtual IP 10.0.0.1 (a: it has no interface eth0 that is up)")
}

func TestAnotherMachinesAddressIsNeverTakenOver(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.squatted.add(vip1)
	w.setVirtualIPs(vip1)
	w.pass(time.Hour)
	w.expectClaims("a: .1")
	assert.Equal(t, []string{"virtual IP 10.0.0.1 on interface eth0 of host a: another machine answers for it"}, w.backlog.Notes)
	w.host("a").drain()
	w.pass(0)
	w.expectClaims("b: .1")
	w.host("b").powerOff()
	w.pass(0)
	w.expectClaims("c: .1")
}
