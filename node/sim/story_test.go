//go:build sim

package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"serviced/coordinator/embedded"
	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/await"
	"serviced/node"
	"serviced/node/internal/selfcopy"
)

func newWorld(seed uint64, dir string, copies *selfcopy.Store) *world {
	w := &world{
		agenda: agenda{added: await.NewSignal()}, trace: &trace{began: time.Now()}, plot: newDice(seed, 1), chance: newDice(seed, 2),
		dir: dir, copies: copies, cluster: must(dao.NewCluster(time.Now())), tree: embedded.InMemory(),
	}
	w.record = newRecord(w)
	return w
}

// play is the whole story of a seed. It returns the first promise that is broken.
func (w *world) play() (broken *violation) {
	defer w.end()
	defer func() {
		if cause := recover(); cause != nil {
			var ok bool
			if broken, ok = cause.(*violation); !ok {
				panic(cause)
			}
		}
	}()
	w.found()
	empty := w.footprint()
	for number := range deployments {
		w.submit(w.apply(number, false))
	}
	w.run(w.plot.between(0, 6*time.Second))
	w.storm()
	w.mend()
	w.outage()
	w.clearAway(empty)
	return nil
}

func (w *world) found() {
	check(dao.Found(context.Background(), w.tree, w.cluster, time.Now()))
	w.record.load(strings.TrimSuffix(root, "/"))
	w.every(pulse, w.tendSessions)
	w.every(time.Second, w.judgeWaits)
	w.every(time.Second, w.noteTroubles)
	for i := range pick(w.plot, 1, 2, 2, 3) {
		m := &master{machine: machine{w: w, name: fmt.Sprint("m", i)}}
		w.masters = append(w.masters, m)
		m.start()
	}
	w.pools = []string{domain.DefaultPool}
	hosts := []string{domain.DefaultPool, domain.DefaultPool, domain.DefaultPool}
	if w.plot.oneIn(4) {
		w.pools, hosts = append(w.pools, "other"), append(hosts, "other", "other")
		w.submit(&request{name: "add a pool", do: func(ctx context.Context, f *facade.Facade) error {
			return failure(f.Pools.Add(ctx, api.NewPool{ID: "other"}))
		}})
	}
	w.run(time.Second)
	for i, pool := range hosts {
		h := &host{machine: machine{w: w, name: fmt.Sprint("h", i)}, pool: pool, memory: pick[domain.Bytes](w.plot, 3<<30, 4<<30, 8<<30), off: true}
		h.news, h.downFor = await.NewSignal(), time.Second
		w.hosts = append(w.hosts, h)
		h.start()
	}
	w.awaitRest(converges, time.Second, w.unrest)
}

// storm has every kind of fault, while users change things.
func (w *world) storm() {
	// Each seed has its own mix, as a steady hail of everything lets little get far enough to go wrong.
	control, hosts, users := w.plot.IntN(3), 1+w.plot.IntN(3), 1+w.plot.IntN(3)
	for range 20 {
		switch n := w.plot.IntN(control + hosts + users); {
		case n < control:
			w.controlFault(w.span())
		case n < control+hosts:
			w.hostFault(w.span())
		default:
			w.users()
		}
		w.run(w.plot.between(0, pick(w.plot, 5*time.Millisecond, time.Second, 5*time.Second, 10*time.Second)))
	}
	w.calm()
}

// users make one request or several at once, and some run into a fault of the master that they asked.
func (w *world) users() {
	if w.plot.oneIn(4) {
		m, span := pick(w.plot, w.masters...), w.span()
		m.trap = &trap{below: "apps", early: w.plot.oneIn(3), spring: pick(w.plot,
			(*session).disconnect,
			(*session).expire,
			func(s *session) { s.freeze(span) },
			func(*session) { w.impose(m.name, "cut from ZooKeeper", span, &m.cut) },
		)}
	}
	for range pick(w.plot, 1, 1, 1, 3) {
		w.submit(w.whim())
	}
}

// mend replaces broken images, behind which changes wait for up to ten minutes and then go on.
func (w *world) mend() {
	for number := range deployments {
		if slices.ContainsFunc(w.broken(), func(s service) bool { return s.DeploymentID == deploymentID(number) }) {
			w.submit(w.apply(number, false))
			w.calm()
		}
	}
}

// calm waits for the faults to end, and for the cluster to come to rest.
func (w *world) calm() {
	w.disarm()
	for w.faulty() {
		w.run(time.Second)
	}
	w.trace.note("", "the faults have ended")
	w.awaitRest(converges, time.Second, func() string {
		for _, h := range w.hosts {
			if h.retired && w.record.hostRecord(h).GoneAt == nil {
				w.submit(declareGone(h))
				return h.name + " cannot be declared gone"
			}
		}
		return w.unrest()
	})
}

func (w *world) faulty() bool {
	troubled := func(m *machine) bool {
		return m.cut+m.deaf+m.isolated+m.slow > 0 || m.process == nil || m.process.frozen()
	}
	return w.quorum.down > 0 || slices.ContainsFunc(w.masters, func(m *master) bool { return troubled(&m.machine) }) ||
		slices.ContainsFunc(w.hosts, func(h *host) bool { return !h.retired && (troubled(&h.machine) || h.down+h.flaky > 0) })
}

// outage has only masters and ZooKeeper fail, and agents restart. Nothing may start or stop, unless it is fenced.
func (w *world) outage() {
	w.trace.note("", "from now on only the control plane fails")
	w.sheltered = true
	for _, h := range w.hosts {
		h.leasesAtRisk = false
	}
	for range 5 {
		if h := pick(w.plot, w.hosts...); w.plot.oneIn(3) && !h.retired && w.hostUnrest(h) == "" {
			w.restartAgent(h)
		} else {
			w.controlFault(w.span())
		}
		w.run(w.plot.between(0, 6*time.Second))
	}
	w.calm()
	w.sheltered = false
}

// restartAgent brings an agent back within a second or, if its notice was stored, within its minute.
func (w *world) restartAgent(h *host) {
	how, span := pick(w.plot, node.ExitCleanUp, node.ExitRestart), w.plot.between(0, time.Second)
	if how == node.ExitRestart && w.quorum.down == 0 {
		span *= 30
	}
	w.trace.note(h.name, "FAULT: its agent is away for %.1fs (with notice: %t)", span.Seconds(), how == node.ExitRestart)
	h.leasesAtRisk = true
	h.stopAgent(how, span)
	w.run(time.Second)
}

// clearAway removes every application, after which nothing of them or of the faults may be left.
func (w *world) clearAway(empty map[string]int) {
	w.awaitRest(converges, time.Second, func() string {
		services := w.record.services()
		for _, s := range services {
			if s.app.Controls[s.ID].Run {
				w.submit(control(s, "stop", facade.Instances.Stop))
			} else {
				w.submit(w.remove(s))
			}
		}
		if len(services) > 0 {
			return services[0].String() + " cannot be removed"
		}
		return w.unrest()
	})
	w.awaitRest(staysBounded, 10*time.Second, func() string { return w.growth(empty) })
}

// end kills every process. One that outlives that fails the test, as synctest waits for all goroutines.
func (w *world) end() {
	for _, m := range w.masters {
		if m.process != nil {
			m.process.crash()
		}
	}
	for _, h := range w.hosts {
		if h.process != nil {
			h.process.crash()
		}
	}
	for _, s := range w.sessions {
		s.end()
	}
	w.goroutines.Wait()
	check(w.tree.Close())
}

// check and must are for what only a fault of the simulation itself can make fail.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
