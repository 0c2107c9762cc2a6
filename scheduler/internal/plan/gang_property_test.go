package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
)

var (
	groupedIDs   = []string{"s0", "s1", "s2"}
	stuckInPlace = regexp.MustCompile("it runs on")
)

// groupChaos is chaos among services whose gang and groups are such as validation allows.
type groupChaos struct {
	*chaos
	// regroups lets the groups change on the way, so that they hold only in the end.
	regroups bool
}

func (c *groupChaos) drawGroups() {
	g := domain.Gang{Min: pick(c.t, "min", 0, 2, 3), TimeoutSeconds: pick(c.t, "timeout", 0, 30)}
	g.Topology, g.PreferTopology = pick(c.t, "topology", "", "rack"), pick(c.t, "preferred", "", "host", "rack")
	members, pod := pick(c.t, "members", 2, 1, 3, 0), pick(c.t, "colocated", 0, 2, 3)
	if members > 0 && members < pod {
		pod = members
	}
	parted := pick(c.t, "apart", nil, []string{"s0"}, []string{"s0", "s2"}, groupedIDs)
	for i, id := range groupedIDs {
		s := c.services[id]
		s.Gang, s.Colocate, s.Apart = Gang{}, "", ""
		if i < members {
			gangOf("job", g)(&s)
		}
		if i < pod {
			s.Colocate = "pod"
		}
		if slices.Contains(parted, id) && (i == 0 || i >= pod) {
			s.Apart = "db"
		}
		c.services[id] = s
	}
	c.tellApp()
}

func (c *groupChaos) serviceEvent() {
	id := pick(c.t, "service", groupedIDs...)
	switch pick(c.t, "edit", "restart", "scale", "replace one", "afresh", "resize", "update", "rule", "groups") {
	case "restart":
		c.edit(id, restarted)
	case "scale":
		c.edit(id, count(rapid.IntRange(0, 4).Draw(c.t, "count")))
	case "replace one":
		c.edit(id, replacing(rapid.IntRange(0, 2).Draw(c.t, "index")))
	case "afresh":
		c.edit(id, afresh)
	case "resize":
		c.edit(id, memory(pick(c.t, "memory", gib, 3*gib, 5*gib)), updated("v1"))
	case "update":
		c.edit(id, updated(pick(c.t, "revision", "v2", "v1", sick, missing)))
	case "rule":
		c.edit(id, pick(c.t, "rule", order(domain.StartFirst), order(domain.StopFirst), batches(2), only("rack=r0"), only(),
			together(domain.RestartAllOnInstanceChanged), together(""), paused(true), paused(false)))
	default:
		if c.regroups {
			c.drawGroups()
		}
	}
}

// placesOf lists, by slot, the hosts where the services that pass a test have any of some orders.
func (w *world) placesOf(test func(Service) bool, orders ...domain.Order) map[string][]*machine {
	places := map[string][]*machine{}
	for _, m := range w.machines {
		for _, a := range m.work.Assignments {
			if slot := domain.Slot(a.Service, a.Index); test(w.services[a.Service]) && slices.Contains(orders, a.Order) {
				places[slot] = append(places[slot], m)
			}
		}
	}
	return places
}

func ganged(s Service) bool { return s.Gang.ID != "" }

// gangNow is the settings of the world's one gang, and the minimum that follows from them.
func (w *world) gangNow() (g Gang, least int) {
	for _, s := range w.services {
		if ganged(s) {
			g, least = s.Gang, least+s.Count
		}
	}
	return g, min(cmp.Or(g.Min, least), least)
}

func (w *world) requireApart() {
	seen := set[*machine]{}
	for slot, hosts := range w.placesOf(func(s Service) bool { return s.Apart != "" }, domain.OrderRun, domain.OrderStop) {
		for _, m := range hosts {
			require.False(w.t, seen.has(m), "%s shares host %s with its Apart group", slot, m.name)
			seen.add(m)
		}
	}
}

// requireGroupsAtRest allows only what says why it cannot move to be out of its place.
func (w *world) requireGroupsAtRest() {
	excused := slices.ContainsFunc(w.backlog.Waits, func(wait domain.Wait) bool { return stuckInPlace.MatchString(wait.Reason) })
	g, least := w.gangNow()
	floor, racks, pods := 0, set[string]{}, map[int]string{}
	for _, m := range w.machines {
		for _, a := range m.work.Assignments {
			s := w.services[a.Service]
			require.Equal(w.t, domain.OrderRun, a.Order, "%s: %s", a.Key(), w.why(a.Service, a.Index))
			if ganged(s) {
				floor = max(floor, min(a.GangMin, least))
				racks.add(m.stored.Labels["rack"])
			}
			if s.Colocate != "" && !excused {
				pods[a.Index] = cmp.Or(pods[a.Index], m.name)
				require.Equal(w.t, pods[a.Index], m.name, "%s is away from its Colocate group", a.Key())
			}
		}
	}
	require.GreaterOrEqual(w.t, w.tallyOfGang(), floor, "a part of the gang runs")
	if !excused {
		require.True(w.t, g.Topology == "" || len(racks) <= 1, "the gang is in several racks")
		w.requireApart()
	}
}

func (w *world) tallyOfGang() int { return len(w.placesOf(ganged, domain.OrderRun)) }

func stirGroups(t *rapid.T) *groupChaos {
	c := &groupChaos{chaos: &chaos{world: newWorld(t), t: t}, regroups: rapid.Bool().Draw(t, "regroups")}
	c.twin = new(Planner)
	c.elect()
	for range 4 {
		c.join()
	}
	storing := rapid.IntRange(0, 3).Draw(t, "storing") == 3
	for _, id := range groupedIDs {
		c.edit(id, anyMode(t), count(pick(t, "count", 2, 1, 3)), policy(anyStrategy(t)), memory(pick(t, "memory", gib, 3*gib, 0)))
		if storing {
			c.edit(id, c.anyVolumes(id))
		}
	}
	if rapid.Bool().Draw(t, "cards") {
		for _, m := range c.machines {
			m.plugIn(cardT4(0), cardT4(1))
		}
		for _, id := range groupedIDs {
			c.edit(id, cardPart(pick(t, "share", 0.5, 1, 0)))
		}
	}
	c.setPool(func(pool *domain.Pool) { pool.Preemption = true })
	c.drawGroups()
	if !c.regroups {
		c.watch = c.requireApart
	}
	c.pass(time.Minute)
	_, least := c.gangNow()
	require.True(t, c.tallyOfGang() == 0 || c.tallyOfGang() >= least, "a part of the gang runs")
	t.Repeat(map[string]func(*rapid.T){
		"host":          func(*rapid.T) { c.hostEvent() },
		"stumble":       func(*rapid.T) { c.stumble() },
		"flap":          func(*rapid.T) { c.flap() },
		"service":       func(*rapid.T) { c.serviceEvent() },
		"service again": func(*rapid.T) { c.serviceEvent() },
		"rival": func(t *rapid.T) {
			c.edit("rival", count(pick(t, "count", 2, 0, 4)), memory(3*gib), priority(pick(t, "priority", 1, 0)))
		},
		"operator":        func(*rapid.T) { c.operatorEvent() },
		"leader":          func(*rapid.T) { c.leaderEvent() },
		"all stand still": func(*rapid.T) { c.now = c.now.Add(c.duration()) },
		"time passes":     func(*rapid.T) { c.pass(c.duration()) },
	})
	return c
}

// The world itself checks capacity, single copies, reasons, determinism and rest at every step.
func TestGangsAndGroupsSurviveAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := stirGroups(t)
		c.heal()
		require.Zero(t, c.last.Recheck, "a pool at rest needs no timer")
		c.requireGroupsAtRest()
		p := c.rehearse(func() {})
		for _, id := range groupedIDs {
			for _, instance := range p.Why(appID, id).Instances {
				require.NotEmpty(t, instance.Reason)
			}
		}
		c.requireNothingMissed()
		c.elect()
		c.plan()
		require.Empty(t, c.last.Work, "a new leader must find nothing to do")

		clear(c.services)
		c.tellApp()
		c.pass(time.Hour)
		c.expect("")
		require.Zero(t, len(c.planner.gangs.byID)+len(c.planner.gangs.starving)+len(c.planner.bands)+len(c.backlog.Gangs))
	})
}

// anyRacks has hosts of mixed sizes in up to three racks.
func anyRacks(t *rapid.T) *world {
	w := newWorld(t)
	for i := range rapid.IntRange(1, 7).Draw(t, "hosts") {
		w.join(fmt.Sprint("h", i), 4, pick(t, "host's memory", 8*gib, 4*gib, 16*gib))
		w.machines[i].label("rack", pick(t, "rack", "r0", "r1", "r2"))
	}
	w.pass(0)
	return w
}

// roomFor is how many instances of one size fit beside the present work, in each rack and in all.
func (w *world) roomFor(size domain.Bytes) (inOneRack, inAll int) {
	racks := map[string]int{}
	for _, m := range w.machines {
		free := m.stored.Capacity.Memory
		for _, a := range m.work.Assignments {
			free -= a.Memory
		}
		racks[m.stored.Labels["rack"]] += int(free / size)
		inAll += int(free / size)
	}
	return slices.Max(slices.Collect(maps.Values(racks))), inAll
}

func TestAGangOfEqualMembersStartsExactlyIfItFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := anyRacks(t)
		w.apply("other", count(rapid.IntRange(0, 6).Draw(t, "others")), memory(3*gib), policy(anyStrategy(t)))
		size, least := pick(t, "memory", 3*gib, 2*gib, 5*gib), rapid.IntRange(1, 10).Draw(t, "min")
		g := pick(t, "gang", domain.Gang{Min: least}, domain.Gang{Min: least, Topology: "rack"}, domain.Gang{Min: least, PreferTopology: "rack"})
		inOneRack, room := w.roomFor(size)
		if g.Topology != "" {
			room = inOneRack
		}
		extra := rapid.IntRange(0, 2).Draw(t, "extra")
		w.edit("job", count(least+extra), memory(size), policy(pick(t, "strategy", "balance", "pack", "none")), asGang(g))

		// Leaders die with their plans half written, and nothing starts before the minimum is stored.
		c := &chaos{world: w, t: t}
		for range rapid.IntRange(0, 4).Draw(t, "leaders") {
			c.stumble()
			require.True(t, w.tallyOfGang() == 0 || len(w.placesOf(ganged, domain.OrderRun, domain.OrderHold)) >= least)
			c.elect()
		}
		w.pass(0)
		require.Zero(t, w.tallyOf(domain.OrderHold, "job"), "a gang that waits holds nothing")
		if room < least {
			require.Zero(t, w.tallyOfGang())
			return
		}
		require.GreaterOrEqual(t, w.tallyOfGang(), least)
		racks := set[string]{}
		for _, hosts := range w.placesOf(ganged, domain.OrderRun) {
			racks.add(hosts[0].stored.Labels["rack"])
		}
		if g.Topology != "" || (g.PreferTopology != "" && extra == 0 && inOneRack >= least) {
			require.Len(t, racks, 1)
		}
	})
}

func TestAStreamOfSmallWorkStarvesNoGang(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := anyRacks(t)
		g, size := domain.Gang{TimeoutSeconds: 60, Topology: pick(t, "topology", "", "rack")}, pick(t, "memory", 4*gib, 3*gib)
		inOneRack, room := w.roomFor(size)
		if g.Topology != "" {
			room = inOneRack
		}
		members, small := rapid.IntRange((room+1)/2, room).Draw(t, "members"), pick(t, "small", 2*gib, gib, 3*gib)
		_, slots := w.roomFor(small)

		// Each minute a batch comes, and the one that came some minutes before goes. Together they would fill the pool.
		lifetime := rapid.IntRange(2, 4).Draw(t, "lifetime")
		minute := func(n int) {
			w.apply(fmt.Sprint("batch", n), count(slots/lifetime+1), memory(small), policy(pick(t, "strategy", "balance", "pack")))
			delete(w.services, fmt.Sprint("batch", n-lifetime))
			w.tellApp()
			w.pass(time.Minute)
		}
		for n := range lifetime {
			minute(n)
		}
		w.apply("job", count(members), memory(size), asGang(g))
		for n := lifetime; w.tallyOfGang() == 0; n++ {
			require.Less(t, n, 2*lifetime+2, "all that was there at its timeout has gone, and the gang waits: %s", w.why("job", 0))
			if minute(n); rapid.Bool().Draw(t, "failover") {
				w.elect()
			}
		}
		require.Equal(t, members, w.tallyOfGang())
	})
}

func TestAsManyColocatedSetsStartAsFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := anyRacks(t)
		size, sets := pick(t, "memory", 3*gib, 2*gib, 5*gib), rapid.IntRange(1, 10).Draw(t, "sets")
		_, room := w.roomFor(size)
		shared := []option{count(sets), colocatedIn("pod"), policy(pick(t, "strategy", "balance", "pack", "none"))}
		w.edit("side", shared...)
		w.edit("app", append(shared, memory(size-gib))...)
		if rapid.Bool().Draw(t, "apart") {
			w.edit("side", apartIn("db"))
			room = len(slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.stored.Capacity.Memory < size }))
		}
		want := min(sets, room)
		if rapid.Bool().Draw(t, "gang") {
			w.edit("side", gangOf("job", domain.Gang{}))
			w.edit("app", gangOf("job", domain.Gang{}))
			if room < sets {
				want = 0
			}
		}
		w.pass(0)
		require.Equal(t, []int{want, want}, []int{w.tallyOf(domain.OrderRun, "app"), w.tallyOf(domain.OrderRun, "side")})
		w.requireGroupsAtRest()
	})
}
