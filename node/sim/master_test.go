//go:build sim

package sim

import (
	"context"
	"slices"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/facade"
	"serviced/scheduler"
	"serviced/scheduler/strategy"
)

type master struct {
	machine
	store  *dao.Store
	facade *facade.Facade
	// seen is on its disk.
	seen dao.Position
	// downFor is how long it stays away when its process next ends.
	downFor time.Duration
}

// authorKey finds in a context whom a write is made for: a *request, or leaderLoops.
type authorKey struct{}

type leaderLoops struct{}

func (m *master) start() {
	ready := make(chan struct{})
	var store *dao.Store
	p := m.launch(func(ctx context.Context, _ *process) {
		<-ready
		// As in the daemon, the store outlasts the leaders, who resign through it.
		storing, stop := context.WithCancel(context.WithoutCancel(ctx))
		var running sync.WaitGroup
		running.Go(func() { store.Run(storing) })
		scheduler.Run(context.WithValue(ctx, authorKey{}, leaderLoops{}), store, strategy.Builtin(), m.log())
		stop()
		running.Wait()
	}, func() { m.w.after(m.downFor, m.start) })
	store = must(dao.NewStore(dao.Config{
		Backend: backend{p}, Cluster: m.w.cluster, Self: dao.Master{ID: m.name, Name: m.name, Address: m.name + ".invalid:4979"},
		Seen: m.seen, Log: m.log(),
		Remember: func(position dao.Position) error {
			if !p.crashed() {
				m.w.after(0, func() { m.seen = position })
			}
			return nil
		},
	}))
	m.store, m.facade = store, facade.New(facade.Config{Store: store, Strategies: strategy.Builtin(), ZooKeeper: []string{"zookeeper.invalid:2181"}})
	close(ready)
}

func (m *master) answers() bool {
	return m.process != nil && !m.process.crashed() && !m.process.frozen()
}

// askMaster is an agent's call. It goes to any master that the agent reaches, and its answer may be lost.
func askMaster[T any](ctx context.Context, from *process, ask func(facade.Members) (*T, error)) (*T, error) {
	reach := func() (*facade.Facade, error) {
		return call(ctx, from, func(reply func(*facade.Facade, error)) {
			from.w.after(from.latency(), func() {
				near := slices.DeleteFunc(slices.Clone(from.w.masters), func(m *master) bool { return !m.answers() || m.isolated+from.isolated > 0 })
				if len(near) == 0 {
					reply(nil, domain.Errorf(domain.Unavailable, "no master answered"))
					return
				}
				reply(pick(from.w.chance, near...).facade, nil)
			})
		})
	}
	f, err := reach()
	if err != nil {
		return nil, err
	}
	answer, err := ask(f.Members)
	if _, lost := reach(); lost != nil {
		return nil, lost
	}
	return answer, err
}
