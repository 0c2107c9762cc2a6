package plan

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
	"serviced/domain/api"
	measured "serviced/internal/usage"
)

// meters is what a world's hosts measure, and a master's book of it.
type meters struct {
	book measured.Book
	// uses is the memory of each instance by service, and others that of all else by host.
	uses, others map[string]domain.Bytes
	// mute holds the hosts that send no measurements, and the services that cannot be measured.
	mute  set[string]
	reads int
}

func meteredWorld(t tester, hosts ...string) *world {
	w := newWorld(t, hosts...)
	w.meters.uses, w.meters.others, w.meters.mute = map[string]domain.Bytes{}, map[string]domain.Bytes{}, set[string]{}
	return w
}

func (w *world) measure(p *Planner) {
	if p == nil {
		return
	}
	p.Measure(w.now, func(id string) *Measure {
		w.meters.reads++
		m := w.host(id)
		if !w.meters.mute.has(id) && m.stored.Alive {
			w.meters.book.Note(id, m.measure(), w.now)
		}
		if reading := w.meters.book.Reading(id, w.now); reading != nil {
			return &Measure{Reading: *reading, Machine: m.stored.Capacity}
		}
		return nil
	})
}

func (m *machine) measure() measured.Entry {
	meters := &m.world.meters
	entry := measured.Entry{Host: domain.Usage{Memory: meters.others[m.name]}, Instances: map[string]measured.Instance{}}
	for key, c := range m.copies {
		used := domain.Usage{Memory: meters.uses[c.Service]}
		if entry.Host = entry.Host.Plus(used); !meters.mute.has(c.Service) {
			entry.Instances[key] = measured.Instance{Usage: used}
		}
	}
	return entry
}

// bestEffort comes after the options that set requests.
func bestEffort(s *Service) {
	s.BestEffort, s.Request, s.Estimate = true, domain.Resources{}, estimate(s.Request)
}

func (w *world) shed() (slots []string) {
	for _, m := range w.machines {
		for _, a := range m.work.Assignments {
			if a.Shed != "" {
				slots = append(slots, fmt.Sprintf("%s %s", domain.Slot(a.Service, a.Index), a.Shed))
			}
		}
	}
	return slots
}

// countSheds counts the evictions from now on.
func (w *world) countSheds() set[string] {
	seen := set[string]{}
	w.watch = func() {
		for _, m := range w.machines {
			for _, a := range m.work.Assignments {
				if a.Shed != "" {
					require.True(w.t, a.BestEffort && a.Order == domain.OrderStop, "%s is marked as shed", a.Key())
					seen.add(m.name + "/" + a.Key())
				}
			}
		}
	}
	return seen
}

func TestBestEffortUsesWhatIsRequestedButIdle(t *testing.T) {
	w := meteredWorld(t, "a")
	w.meters.uses["db"] = 2 * gib
	w.apply("db", memory(8*gib))
	w.apply("batch", count(6), bestEffort)
	w.expect("a: batch/0 batch/1 batch/2 batch/3 db/0")
	require.Equal(t, "no host fits: 1 of 1 short of idle memory (it needs 1G)", w.why("batch", 4))
	w.pass(time.Minute)
	w.expect("a: batch/0 batch/1 batch/2 batch/3 db/0") // although they use nothing

	why := w.rehearse(func() {}).Why(appID, "batch")
	require.Contains(t, why.Rules[0], "it is best-effort")
	require.Contains(t, why.Hosts[0].Reason, "of memory and 4 cores are idle")
	require.Contains(t, why.Remedies[0], "--ramCommitment 409M")

	w.meters.uses["db"] = gib
	w.pass(measured.Every)
	w.expect("a: batch/0 batch/1 batch/2 batch/3 batch/4 db/0")
}

func TestBestEffortGoesToTheIdlestHostThatHasTheCores(t *testing.T) {
	w := meteredWorld(t, "a", "b")
	w.meters.others["a"] = 3 * gib
	w.apply("batch", count(3), cores(3), bestEffort)
	w.expect("a: batch/1; b: batch/0")
	require.Equal(t, "no host fits: 2 of 2 short of idle cores (it needs 3)", w.why("batch", 2))
}

func TestGuaranteedWorkTakesTheRoomOfBestEffort(t *testing.T) {
	w := meteredWorld(t, "a")
	w.meters.uses["batch"] = gib
	w.apply("batch", count(6), bestEffort)
	w.pass(time.Minute)
	steps := w.rehearse(func() { w.edit("db", memory(4*gib)) }).Steps()
	require.Contains(t, steps, api.Step{Action: api.ActionEvict, ServiceID: "batch", Path: "batch", Index: 5, From: "a", Reason: domain.ShedForRoom.Reason()})
	w.plan()
	w.expect("a: batch/0 batch/1 batch/2(stop) batch/3(stop) batch/4(stop) batch/5(stop) db/0")
	require.Contains(t, w.shed(), "batch/2 room")
}

func TestPressureShedsTheLowestAndGreediestAndNoMore(t *testing.T) {
	w := meteredWorld(t, "a")
	w.apply("db", memory(2*gib))
	w.apply("modest", count(2), bestEffort)
	w.apply("greedy", bestEffort)
	w.apply("dear", bestEffort, func(s *Service) { s.Priority = 1 })
	sheds := w.countSheds()
	w.host("a").slow = true
	w.meters.uses = map[string]domain.Bytes{"db": gib, "modest": gib, "greedy": 2 * gib, "dear": 5 * gib / 2}
	w.pass(time.Minute)
	require.Equal(t, []string{"greedy/0 pressure"}, w.shed(), "one that is slow to stop takes no other with it")

	w.host("a").slow, w.meters.uses["dear"] = false, gib
	w.pass(time.Minute)
	w.elect()
	w.pass(time.Minute)
	require.Equal(t, "no host fits: 1 of 1 under memory pressure in the last few minutes", w.why("greedy", 0))
	w.pass(4 * time.Minute)
	w.expect("a: db/0 dear/0 greedy/0 modest/0 modest/1")
	require.Len(t, sheds, 1)
}

func TestPressureShedsWhatLingersInADrain(t *testing.T) {
	w := meteredWorld(t, "a")
	w.apply("db")
	w.apply("batch", everyHost(true), bestEffort)
	w.host("a").drain()
	w.pass(time.Minute)
	w.expect("a: batch/0 db/0")
	w.meters.others["a"] = 8 * gib
	w.pass(measured.Every)
	w.expect("a: db/0")
}

func TestInstancesThatCannotBeMeasuredAreShedByTheirEstimates(t *testing.T) {
	w := meteredWorld(t, "a")
	w.meters.uses["batch"] = gib
	w.meters.mute.add("batch")
	w.apply("batch", count(6), bestEffort)
	sheds := w.countSheds()
	w.meters.others["a"] = 3 * gib / 2
	w.pass(time.Minute)
	require.Len(t, sheds, 1)
}

func TestWithoutMeasurementsBestEffortNeitherComesNorGoes(t *testing.T) {
	w := meteredWorld(t, "a")
	w.apply("batch", count(2), bestEffort)
	w.meters.mute.add("a")
	w.meters.others["a"] = 8 * gib
	w.pass(time.Minute)
	w.apply("batch", count(3), restarted)
	w.pass(time.Minute)
	w.expect("a: batch/0 batch/1")
	require.Greater(t, w.host("a").work.Assignments[0].Serial, int64(2), "a restart needs no measurement")
	require.Equal(t, "no host fits: 1 of 1 not measured lately, which best effort needs", w.why("batch", 2))
}

func TestBestEffortGivesWayAtTheLimitOfInstances(t *testing.T) {
	w := meteredWorld(t)
	w.join("a", 4, 1024*gib)
	w.edit("batch", count(2), bestEffort)
	w.plan()
	w.edit("web", count(domain.MaxHostInstances-1), memory(0))
	w.plan()
	require.Len(t, w.filled(), domain.MaxHostInstances)
	require.Equal(t, []string{"batch/1 room"}, w.shed())
}

func TestAPoolWithoutBestEffortReadsNoMeasurements(t *testing.T) {
	w := meteredWorld(t, "a")
	w.apply("web")
	w.pass(time.Minute)
	require.Zero(t, w.meters.reads)
	w.apply("batch", bestEffort)
	require.NotZero(t, w.last.Recheck)
	w.apply("batch", stopped)
	require.Zero(t, w.last.Recheck)
	require.Empty(t, w.planner.borrowing.services)
}

func TestBestEffortIsSafeAndComesToRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &chaos{world: meteredWorld(t), t: t}
		c.twin = new(Planner)
		c.elect()
		c.join()
		c.join()
		sheds := c.countSheds()
		anyID := func() string { return pick(t, "service", "b0", "b1", "g") }
		deploy := func(id string) {
			request := pick(t, "memory", gib, 0, 3*gib)
			options := []option{anyMode(t), count(pick(t, "count", 3, 1, 0)), memory(request), updated("v1"), policy(anyStrategy(t)),
				order(pick(t, "order", "", domain.StartFirst, domain.StopFirst)), everyHost(pick(t, "everywhere", false, false, true)),
				together(pick(t, "together", "", "", domain.RestartAllOnInstanceChanged))}
			if id != "g" {
				options = append(options, bestEffort)
			}
			c.edit(id, options...)
			c.meters.uses[id] = request
		}
		deploy("b0")
		t.Repeat(map[string]func(*rapid.T){
			"deploy":  func(*rapid.T) { deploy(anyID()) },
			"restart": func(*rapid.T) { c.edit("b0", restarted) },
			"grow":    func(*rapid.T) { c.meters.uses[anyID()] = pick(t, "use", 0, gib, 4*gib) },
			"others":  func(*rapid.T) { c.meters.others[c.anyHost().name] = pick(t, "use", 0, 2*gib, 7*gib) },
			"mute":    func(*rapid.T) { c.meters.mute = set[string]{cmp.Or(pick(t, "mute", "", "b0"), c.anyHost().name): {}} },
			"host":    func(*rapid.T) { c.hostEvent() },
			"drain":   func(*rapid.T) { c.anyHost().drain() },
			"elect":   func(*rapid.T) { c.elect() },
			"stumble": func(*rapid.T) { c.stumble() },
			"pass":    func(*rapid.T) { c.pass(pick(t, "time", 6*time.Second, 0, 40*time.Second)) },
		})
		clear(c.meters.mute)
		for id, s := range c.services {
			c.meters.uses[id] = min(c.meters.uses[id], s.Request.Plus(s.Estimate).Memory)
		}
		for _, m := range c.machines {
			m.noEngine, m.refusing, m.slow, m.warming = false, false, false, false
			m.comeBack()
		}
		c.pass(6 * time.Minute)
		for _, m := range c.machines {
			borrows := slices.ContainsFunc(m.work.Assignments, func(a domain.Assignment) bool { return a.BestEffort })
			require.False(t, borrows && m.measure().Host.Memory > m.stored.Capacity.Memory/100*pressureMark, "host %s is left under pressure", m.name)
		}
		before := len(sheds)
		c.elect()
		c.pass(time.Minute)
		require.Len(t, sheds, before, "steady use must evict nothing")
	})
}

func TestBestEffortNeverKeepsGuaranteedWorkOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		with, without := meteredWorld(t, "a"), meteredWorld(t, "a")
		ratio := pick[float64](t, "CPU ratio", 0, 1)
		for _, w := range []*world{with, without} {
			w.setPool(func(pool *domain.Pool) { pool.CPURatio = ratio })
		}
		for i := range rapid.IntRange(1, 8).Draw(t, "services") {
			id := fmt.Sprint("s", i)
			options := []option{count(pick(t, "count", 1, 2, 5)), memory(pick(t, "memory", gib, 0, 3*gib)), cores(pick[int64](t, "cores", 0, 1, 3))}
			with.meters.uses[id] = pick(t, "use", 0, gib)
			if rapid.Bool().Draw(t, "best effort") {
				with.apply(id, append(options, bestEffort)...)
			} else {
				with.edit(id, options...)
				with.plan() // and no wait for any that must go
				without.apply(id, options...)
			}
			for slot := range without.filled() {
				require.Contains(t, with.filled(), slot)
			}
			with.pass(measured.Every)
		}
	})
}
