package plan

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// withDatabase has db/0, and its volume, on host a.
func withDatabase(t *testing.T, options ...option) (w *world, a *machine) {
	w = newWorld(t, "a", "b")
	w.apply("db", append([]option{mode(domain.DisconnectWait), volumes("data")}, options...)...)
	w.expect("a: db/0")
	require.True(t, w.data.Volumes["data"].Filled)
	return w, w.host("a")
}

func TestThoseWhoShareAVolumeShareAHostThatTakesThemAll(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply("big", memory(6*gib))
	w.edit("db", count(2), memory(2*gib), volumes("db-#"))
	w.edit("sync", count(2), volumes("db-#", "out-#"))
	w.edit("web", count(2), volumes("out-#"))
	w.edit("other", count(3), memory(2*gib))
	w.pass(0)
	w.expect("a: big/0 other/2; b: db/0 other/0 sync/0 web/0; c: db/1 other/1 sync/1 web/1")
	assert.Equal(t, []string{"db-1", "out-1"}, Companions(w.wanted(), []string{"out-1"}))
}

func TestANewVolumeJoinsItsKinThoughTheirLinkIsStopped(t *testing.T) {
	w, _ := withDatabase(t)
	w.edit("link", volumes("data", "new"))
	w.edit("link", stopped)
	w.apply("web", volumes("new"))
	w.expect("a: db/0 web/0")
}

func TestVolumesOnASharedMountPinNothing(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.setPool(func(pool *domain.Pool) { pool.Shared = domain.SharedMount{Path: "/nfs", Mark: "m"} })
	w.apply("db", count(2), volumes("data"))
	w.expect("a: db/0; b: db/1")
	w.host("a").drain()
	w.pass(0)
	w.expect("b: db/0 db/1")
}

func TestAnInstanceNeverLeavesItsVolumeBehind(t *testing.T) {
	for _, onDisconnect := range []domain.OnDisconnect{domain.DisconnectReplace, domain.DisconnectFence, domain.DisconnectWait} {
		w, a := withDatabase(t, mode(onDisconnect), volumes("data"))
		a.powerOff()
		w.pass(time.Hour)
		if onDisconnect != domain.DisconnectWait {
			assert.Contains(t, w.why("db", 0), "its volume data is on host a, which is silent")
		}
		a.declareGone()
		w.pass(time.Hour)
		assert.Regexp(t, "declared gone.*volume restore.*volume remove", w.why("db", 0))
		a.stored.Removing = true
		w.pass(time.Hour)
		assert.Contains(t, w.why("db", 0), "which was removed")
		w.expect("")
		w.moveVolume("data", "b")
		w.pass(0)
		w.expect("b: db/0")
	}
}

func TestAVolumeThatWasNeverUsedIsEnteredAfresh(t *testing.T) {
	for started, want := range map[bool]string{false: "b: db/0", true: ""} {
		w := newWorld(t, "a", "b")
		a := w.host("a")
		a.slow = true
		w.apply("db", mode(domain.DisconnectWait), volumes("data"))
		require.False(t, w.data.Volumes["data"].Filled)
		a.slow = !started
		a.act() // its last report, which no leader sees until it is gone
		a.powerOff()
		a.declareGone()
		for range 3 {
			w.elect()
			w.dropsData = true
			w.plan()
		}
		w.pass(time.Minute)
		w.expect(want)
	}
}

func TestARemovedServicesInstanceDoesNotVouchForANewVolume(t *testing.T) {
	w, a := withDatabase(t)
	a.slow = true
	delete(w.services, "db")
	w.setData(func(d *domain.Data) { d.Retire("data", "it was removed", true) })
	w.edit("heir", mode(domain.DisconnectWait), volumes("data"))
	w.setData(func(d *domain.Data) { d.Volumes["data"] = d.Live("data", &w.pool, "a") })
	w.tellApp()
	w.elect() // who has never known the service
	w.pass(0)
	require.False(t, w.data.Volumes["data"].Filled, "or its host would take it for lost, and never make it")
	a.slow = false
	w.pass(time.Minute)
	w.expect("a: heir/0")
	assert.True(t, w.data.Volumes["data"].Filled)
}

func TestEveryWaitForAVolumeSaysWhy(t *testing.T) {
	for want, change := range map[string]func(w *world){
		"its volume data is in pool far": func(w *world) {
			w.setData(func(d *domain.Data) {
				d.Volumes["data"] = domain.LiveVolume{Copy: domain.Copy{Name: "data", PoolID: "far"}}
			})
		},
		"its volumes data and more are on different hosts, a and b": func(w *world) {
			w.moveVolume("more", "b")
			w.edit("db", volumes("data", "more"))
		},
		"its volume data is on host a, which is not labelled to meet ssd": func(w *world) { w.edit("db", only("ssd")) },
		"its volume data is on host a, which is short of memory":          func(w *world) { w.edit("db", memory(9*gib)) },
		"but its address 10.1.0.2 belongs to host b":                      func(w *world) { w.edit("db", address(domain.Address{IP: "10.1.0.2", HostID: "b"})) },
		"its volume data is locked: a move":                               func(w *world) { w.lock("data", "a move") },
		"its application is halted: a rollback":                           func(w *world) { w.halt("a rollback") },
	} {
		w, _ := withDatabase(t)
		change(w)
		w.apply("db", afresh)
		w.expect("")
		assert.Contains(t, w.why("db", 0), want)
		dry := w.rehearse(func() {})
		assert.Equal(t, w.why("db", 0), dry.Steps()[0].Reason)
		assert.Equal(t, w.why("db", 0), dry.Why(appID, "db").Instances[0].Reason)
	}
}

func TestAHaltStopsAllInOrderAndTheyReturnOnTheCurrentRevision(t *testing.T) {
	w, a := withDatabase(t)
	w.apply("web", dependsOn("db"))
	b := w.host("b")
	b.slow = true
	w.halt("a rollback")
	w.pass(0)
	w.expect("a: db/0; b: web/0(stop)")
	b.slow, a.warming = false, true
	w.apply("db", func(s *Service) { s.Revision = "v2" })
	w.expect("")
	w.halt("")
	w.pass(0)
	w.expect("a: db/0; b: web/0(hold)")
	assert.Equal(t, "v2", a.work.Assignments[0].Revision)
}

func TestALockStopsOnlyTheUsersOfItsVolumeEvenOfAnOldRevision(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("db", count(2), volumes("db-#"))
	w.apply("db", volumes("other-#"), func(s *Service) { s.Revision = "stored" })
	w.lock("db-0", "a move")
	w.pass(0)
	w.expect("b: db/1")
	w.moveVolume("db-0", "b")
	w.pass(0)
	w.expect("b: db/0 db/1")
	assert.Equal(t, "v1", w.host("b").work.Assignments[1].Revision, "a move takes no edit")
}

func TestAPinnedInstanceOutlastsCordonDrainAndRemoval(t *testing.T) {
	w, a := withDatabase(t)
	for _, change := range []func(){func() { a.stored.Cordoned = true }, a.drain, func() { a.stored.Removing = true }} {
		change()
		for _, request := range []option{restarted, afresh} {
			before := a.work.LastSerial
			w.apply("db", request)
			w.expect("a: db/0")
			require.Greater(t, a.work.LastSerial, before)
		}
	}
	assert.Equal(t, beingMoved, w.why("db", 0))
	w.moveVolume("data", "b")
	w.pass(0)
	w.expect("b: db/0")
	assert.Len(t, w.machines, 1)
}

func TestNewVolumesAvoidAFillingDisk(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.host("a").fillDisk("1M is free")
	w.host("b").fillDisk("2M is free")
	w.apply("db", volumes("data"))
	assert.Equal(t, "no host fits: 2 of 2 without a disk for new volumes (a: 1M is free)", w.why("db", 0))
	w.host("b").fillDisk("")
	w.pass(0)
	w.expect("b: db/0")
}

func TestAVirtualIPAndItsUsersFollowAVolume(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.setVirtualIPs(vip1)
	w.edit("db", volumes("data"), at(vip1))
	w.apply("web1", at(vip1))
	w.expect("a: db/0 web1/0")
	w.lock("data", "a move")
	w.pass(0)
	w.moveVolume("data", "b")
	w.pass(time.Minute)
	w.expect("b: db/0 web1/0")
	assert.True(t, w.host("b").held[vip1].Bound)
}

func TestAServiceOnEveryHostFindsItsVolumesAgain(t *testing.T) {
	w := newWorld(t, "b", "c")
	w.apply("log", everyHost(true), volumes("log-#"))
	w.apply("log", stopped)
	w.join("a", 4, 8*gib)
	w.apply("log", count(1))
	w.expect("a: log/2; b: log/0; c: log/1")
	assert.Equal(t, []string{"log-0", "log-1", "log-2"}, slices.Sorted(maps.Keys(w.data.Volumes)))
}
