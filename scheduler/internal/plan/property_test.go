package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func anyStrategy(t *rapid.T) string {
	return pick(t, "strategy", slices.Sorted(maps.Keys(strategy.Builtin()))...)
}

func anyMode(t *rapid.T) option {
	name := pick(t, "mode", "fence", "wait", "replace", "replace with a volume")
	if name == "replace with a volume" {
		return mode(domain.DisconnectReplace, domain.Volume{})
	}
	return mode(domain.OnDisconnect(name))
}

// chaos draws what happens to a world.
type chaos struct {
	*world
	t      *rapid.T
	joined int
	// networked gives every service a port or an address, so that they often meet.
	networked bool
	// storing gives most services volumes.
	storing bool
}

func (c *chaos) join() {
	if len(c.machines) < 5 {
		c.joined++
		c.world.join(fmt.Sprint("h", c.joined), pick[int64](c.t, "cores", 4, 2), pick(c.t, "memory", 8*gib, 4*gib))
		c.machines[len(c.machines)-1].label("rack", fmt.Sprint("r", c.joined%2))
	}
}

func (c *chaos) anyHost() *machine {
	if len(c.machines) == 0 {
		c.join()
	}
	return c.machines[rapid.IntRange(0, len(c.machines)-1).Draw(c.t, "host")]
}

// flap has a host go and come back while the leader is in the middle of it, which single events seldom bring about.
func (c *chaos) flap() {
	m := c.anyHost()
	switch pick(c.t, "flap", "shutdown", "gone", "lost") {
	case "shutdown":
		m.leave(domain.LeavingShutdown)
	case "gone":
		m.powerOff()
		m.declareGone()
	default:
		m.cut()
		c.hear(m)
		c.now = c.now.Add(c.duration())
	}
	c.hear(m)
	for range rapid.IntRange(0, 2).Draw(c.t, "plans while it is away") {
		c.stumble()
	}
	if slices.Contains(c.machines, m) {
		m.comeBack()
		m.act()
	}
	c.stumble()
	c.stumble()
}

func (c *chaos) hostEvent() {
	m := c.anyHost()
	if !m.stored.Alive {
		switch pick(c.t, "silent host", "returns", "is declared gone", "is removed") {
		case "returns":
			m.comeBack()
			m.act()
		case "is declared gone":
			m.declareGone()
		default:
			m.stored.Removing = true
		}
		return
	}
	switch event := pick(c.t, "live host", "cut", "off", "shutdown", "restart", "engine", "refusing", "slow", "warming", "hung", "resized", "unplugged", "unbinding", "removed"); event {
	case "cut":
		m.cut()
	case "off":
		m.powerOff()
	case "shutdown", "restart":
		if m.leave(domain.Leaving(event)); rapid.Bool().Draw(c.t, "exits") {
			m.cut()
		}
	case "engine":
		m.noEngine = !m.noEngine
	case "refusing": // an agent's settings change only when it starts
		m.refusing = !m.refusing
		m.comeBack()
	case "slow":
		m.slow = !m.slow
	case "warming":
		m.warming = !m.warming
	case "hung":
		m.hung = !m.hung
	case "unplugged":
		m.unplugged = !m.unplugged
	case "unbinding":
		m.unbinding = !m.unbinding
	case "resized":
		m.stored.Capacity.Memory = pick(c.t, "memory", 2*gib, 8*gib)
	default:
		m.stored.Removing = true
	}
}

func (c *chaos) deploy(id string) {
	c.edit(id, anyMode(c.t), count(pick(c.t, "count", 2, 1, 4)), policy(anyStrategy(c.t)),
		memory(pick(c.t, "memory", gib, 3*gib, 0)), cores(pick[int64](c.t, "cores", 0, 1, 3)), c.anyRule(id), c.anyRule(id))
	if rapid.IntRange(0, 3).Draw(c.t, "kind") == 3 {
		c.edit(id, slots(1, 4, 6), pick(c.t, "elastic", task, slots(1, 4, 6)))
	}
	if c.storing {
		c.edit(id, c.anyVolumes(id))
	}
	if c.networked {
		c.edit(id, pick(c.t, "network", at(vip1), hostPort(80), at(vip1), at(vip2)))
	}
}

// anyRule draws one of the settings that most services do without.
func (c *chaos) anyRule(id string) option {
	switch pick(c.t, "rule", "none", "order", "batch", "depends", "level", "together", "spread", "constraint", "every host", "port", "address", "shared address") {
	case "order":
		return order(pick(c.t, "order", domain.StartFirst, domain.StopFirst, ""))
	case "batch":
		return batches(pick(c.t, "batch", 2, 3, 0))
	case "depends": // on an earlier one, as cycles are refused
		if other := pick(c.t, "on", "s0", "s1"); other < id && c.services[other].ID != "" {
			return dependsOn(other)
		}
	case "level":
		return level(map[string]uint{"s0": 1, "s1": 2}[id])
	case "together":
		return together(pick(c.t, "together", domain.RestartAllOnInstanceChanged, domain.RestartAllOnInstanceZeroDown, ""))
	case "spread":
		return spread(pick(c.t, "spread", "rack", ""))
	case "constraint":
		return only(pick[domain.Constraint](c.t, "constraint", "rack=r0", "rack!=r0", "rack"))
	case "port":
		return hostPort(pick[uint16](c.t, "port", 80, 443, 0))
	case "address":
		own := c.anyHost().name
		return address(pick(c.t, "address", domain.Address{IP: vip2}, domain.Address{IP: "10.1.0." + own[1:], HostID: own}, domain.Address{}, domain.Address{IP: vip3}))
	case "shared address":
		return address(domain.Address{IP: vip1})
	case "every host":
		return everyHost(!c.services[id].EveryHost)
	}
	return func(*Service) {}
}

func (c *chaos) remove(id string) {
	delete(c.services, id)
	for other, s := range c.services {
		if slices.Contains(s.DependsOn, id) {
			c.edit(other, dependsOn())
		}
	}
	c.tellApp()
}

func (c *chaos) updateEvent() {
	id := pick(c.t, "service", "s0", "s1", "s2")
	switch pick(c.t, "update", "update", "resize", "canary", "promote", "halt", "pause", "rule") {
	case "update":
		c.edit(id, updated(pick(c.t, "revision", "v2", "v1", sick, missing)))
	case "resize":
		c.edit(id, updated("v1"), memory(pick(c.t, "memory", gib, 2*gib, 3*gib)), count(rapid.IntRange(1, 5).Draw(c.t, "count")))
	case "canary":
		c.edit(id, updated(pick(c.t, "revision", "v3", sick)), canary(1))
	case "promote":
		c.edit(id, canary(0))
	case "halt":
		c.edit(id, halted)
	case "pause":
		c.edit(id, paused(!c.services[id].Control.Paused))
	default:
		c.edit(id, c.anyRule(id))
	}
}

func (c *chaos) operatorEvent() {
	switch m := c.anyHost(); pick(c.t, "operator", "drains", "cordons", "uncordons", "labels", "rebalances") {
	case "drains":
		m.drain()
	case "cordons":
		m.stored.Cordoned = true
	case "uncordons":
		m.uncordon()
	case "labels":
		m.label("rack", pick(c.t, "rack", "r0", "r1"))
	default:
		c.rebalance()
	}
}

func (c *chaos) serviceEvent() {
	id := pick(c.t, "service", "s0", "s1", "s2")
	switch pick(c.t, "edit", "restart", "scale", "replace one", "afresh", "resize", "redefine", "remove", "slots", "slots") {
	case "slots":
		c.edit(id, slots(rapid.SliceOfNDistinct(rapid.IntRange(0, sparseEnd-1), 0, 4, rapid.ID).Draw(c.t, "slots")...))
	case "restart":
		c.edit(id, restarted)
	case "scale":
		c.edit(id, count(rapid.IntRange(0, 5).Draw(c.t, "count")))
	case "replace one":
		c.edit(id, replacing(rapid.IntRange(0, 2).Draw(c.t, "index")))
	case "afresh":
		c.edit(id, afresh)
	case "resize":
		c.edit(id, memory(pick(c.t, "memory", gib, 5*gib, 9*gib)), restarted)
	case "redefine":
		c.deploy(id)
	default:
		c.remove(id)
	}
}

func (c *chaos) leaderEvent() {
	switch pick(c.t, "leader", "elected", "reconnects", "pool changes", "virtual IPs change", "application turns unreadable or back", "host joins") {
	case "elected":
		c.elect()
	case "reconnects":
		c.tell(func(p *Planner) { p.Reconnected(c.now) })
	case "pool changes":
		c.setPool(func(pool *domain.Pool) {
			pool.MemoryRatio, pool.CPURatio = pick(c.t, "memory ratio", 1, 0.5, 1.5), pick[float64](c.t, "CPU ratio", 0, 1, 2)
			pool.ConnectionTimeout = pick[int64](c.t, "connection timeout", 0, 20_000, 600_000)
		})
	case "virtual IPs change":
		c.setVirtualIPs([]string{vip3, vip2, vip1}[:rapid.IntRange(0, 3).Draw(c.t, "virtual IPs")]...)
	case "host joins":
		c.join()
	default:
		c.frozen = !c.frozen
		c.tellApp()
	}
}

// stumble has the leader plan on some of the news and write some of the plan, and some of the agents act.
func (c *chaos) stumble() {
	var unwritten []string
	if c.storing && rapid.Bool().Draw(c.t, "news of volumes") {
		c.hearData()
	}
	for _, m := range c.machines {
		if !rapid.Bool().Draw(c.t, "no news of "+m.name) {
			c.hear(m)
		}
		if rapid.Bool().Draw(c.t, "no write to "+m.name) {
			unwritten = append(unwritten, m.name)
		}
	}
	c.plan(unwritten...)
	for _, m := range c.machines {
		if !rapid.Bool().Draw(c.t, m.name+" idles") {
			m.act()
		}
	}
}

func (c *chaos) duration() time.Duration {
	return pick(c.t, "time", 3*time.Second, 0, 13*time.Second, 40*time.Second, 70*time.Second, 11*time.Minute)
}

// requireNothingMissed fails if a look at everything finds work that the changes and Recheck did not prompt.
func (w *world) requireNothingMissed() {
	w.tell((*Planner).reviewAll)
	w.plan()
	require.Empty(w.t, w.last.Work, "the planner overlooked a change")
}

func (w *world) heal() {
	for _, m := range w.machines {
		m.noEngine, m.refusing, m.slow, m.warming = false, false, false, false
		m.unplugged, m.unbinding = false, false
		m.comeBack()
	}
	w.healData()
	if w.frozen {
		w.frozen = false
		w.tellApp()
	}
	for _, id := range slices.Sorted(maps.Keys(w.services)) {
		w.edit(id, paused(false), updated(strings.NewReplacer(sick, "v4", missing, "v4").Replace(w.services[id].Revision)))
	}
	w.pass(time.Hour)
}

func (w *world) requireConverged() {
	require.Zero(w.t, w.last.Recheck, "a pool at rest needs no timer")
	for _, note := range w.backlog.Notes {
		require.Regexp(w.t, "no host can take virtual IP.*(draining|has no hosts)", note)
	}
	for _, m := range w.machines {
		require.False(w.t, m.stored.Removing, "host %s was not drained", m.name)
		running := 0
		for _, a := range m.work.Assignments {
			s, why := w.services[a.Service], w.why(a.Service, a.Index)
			if a.Order == domain.OrderHold {
				require.NotEmpty(w.t, why, "%s is on hold without a reason", a.Key())
				continue
			}
			if a.Revision != missing {
				running++
			}
			require.Equal(w.t, domain.OrderRun, a.Order)
			require.False(w.t, a.Paused)
			done := (s.has(a.Index) || s.EveryHost && s.Count > 0) && !s.Control.Replaces(&a) && !s.Control.Restarts(&a) &&
				!s.Control.Updates(&a, s.Shapes.Shape(s.ID, a.Index)) && !m.stored.Draining
			require.True(w.t, done || why != "", "the change of %s stopped without a reason", a.Key())
		}
		require.Len(w.t, m.copies, running)
	}
	w.requireOnlyLackOfPlaces()
	w.requireDataObeyed()
	w.requireAddressesAtRest()
	w.requireNothingMissed()
	w.elect()
	w.plan()
	require.Empty(w.t, w.last.Work, "a new leader must find nothing to do")
}

// requireOnlyLackOfPlaces fails if anything waits that neither lacks a place nor waits for something that does.
func (w *world) requireOnlyLackOfPlaces() {
	lacksPlace := regexp.MustCompile("no host fits|has no hosts|has no place|some hosts cannot run it|which is stopped|assign-ip|on different hosts|is being moved")
	some := func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(w.backlog.Waits, func(wait domain.Wait) bool { return pattern.MatchString(wait.Reason) })
	}
	// Nothing here moves volumes, so an instance on every host may linger beside a pinned one for good.
	awaitsMove := len(w.data.Volumes) > 0 && some(regexp.MustCompile("other instances have left"))
	allowed := lacksPlace.String()
	if some(lacksPlace) || awaitsMove {
		allowed += "|it depends on|other instances have left|has moved to host"
		if some(regexp.MustCompile("it depends on")) || awaitsMove {
			allowed += "|to make room|and must stop first"
		}
	}
	for _, wait := range w.backlog.Waits {
		require.Regexp(w.t, allowed, wait.Reason, wait.Subjects)
	}
}

func (w *world) requireNothingKept() {
	p := w.planner
	for name, size := range map[string]int{
		"hosts": len(p.hosts), "services": len(p.services), "apps": len(p.apps), "frozen": len(p.frozen), "silent": len(p.silent),
		"removing": len(p.removing), "dirty": len(p.dirty), "waiting": len(p.waiting), "alarms": len(p.alarms), "changed": len(p.changed),
		"bands": len(p.bands), "addresses": len(p.addresses), "claimants": len(p.claimants), "unfilled": len(p.unfilled), "entering": len(p.entering),
	} {
		require.Zero(w.t, size, name)
	}
	require.Equal(w.t, &domain.Backlog{}, w.backlog)
}

func stir(t *rapid.T) *world {
	c := &chaos{world: newWorld(t), t: t, networked: rapid.Bool().Draw(t, "networked"), storing: rapid.Bool().Draw(t, "storing")}
	c.twin = new(Planner) // the election replaces it
	c.elect()
	c.setVirtualIPs(vip1, vip2)
	for range 3 {
		c.join()
	}
	c.deploy("s0")
	c.deploy("s1")
	c.pass(time.Minute)
	hostEvent := func(*rapid.T) { c.hostEvent() }
	dataEvent := func(*rapid.T) {
		if c.storing {
			c.dataEvent()
		}
	}
	t.Repeat(map[string]func(*rapid.T){
		"data": dataEvent, "data again": dataEvent,
		"host": hostEvent, "host again": hostEvent,
		"stumble":         func(*rapid.T) { c.stumble() },
		"flap":            func(*rapid.T) { c.flap() },
		"service":         func(*rapid.T) { c.serviceEvent() },
		"update":          func(*rapid.T) { c.updateEvent() },
		"operator":        func(*rapid.T) { c.operatorEvent() },
		"leader":          func(*rapid.T) { c.leaderEvent() },
		"all stand still": func(*rapid.T) { c.now = c.now.Add(c.duration()) },
		"time passes": func(t *rapid.T) {
			if c.pass(c.duration()); rapid.Bool().Draw(t, "review") {
				c.requireDataObeyed()
				c.requireExplicable()
				c.requireNothingMissed()
			}
		},
	})
	return c.world
}

// The world itself checks capacity, single copies, reasons, determinism and rest at every step.
func TestAnyHistoryIsSafeAndConverges(t *testing.T) {
	for range 5 {
		rapid.Check(t, func(t *rapid.T) {
			w := stir(t)
			w.heal()
			w.requireConverged()
		})
	}
}

func TestNothingIsKeptOfWhatWasRemoved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := stir(t)
		w.frozen = false
		clear(w.services)
		w.setVirtualIPs()
		w.tellApp()
		for _, m := range w.machines {
			m.powerOff()
			m.declareGone()
			m.stored.Removing = true
		}
		w.pass(fenceWait)
		require.Empty(t, w.machines)
		w.requireNothingKept()
	})
}
