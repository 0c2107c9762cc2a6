package dao

import (
	"context"
	"sync"

	"serviced/coordinator"
	"serviced/internal/await"
)

// gate is a session whose connections count only once they have been verified. A session can
// outlive a restore of the coordinator, and must not feed older data to the cache even then.
type gate struct {
	coordinator.Session
	mu      sync.Mutex
	link    coordinator.Link
	changed chan struct{}
}

func newGate(session coordinator.Session) *gate {
	return &gate{Session: session, changed: make(chan struct{})}
}

func (g *gate) set(link coordinator.Link) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.link != link {
		g.link = link
		close(g.changed)
		g.changed = make(chan struct{})
	}
}

func (g *gate) Link() (coordinator.Link, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.link, g.changed
}

func (g *gate) pass() error {
	if await.Closed(g.Done()) {
		return coordinator.ErrSessionEnded
	}
	verified, _ := g.Link()
	if actual, _ := g.Session.Link(); !verified.Up || verified != actual {
		return coordinator.ErrUnavailable
	}
	return nil
}

func (g *gate) Get(ctx context.Context, path string, watcher coordinator.Watcher) (coordinator.Node, error) {
	if err := g.pass(); err != nil {
		return coordinator.Node{}, err
	}
	return g.Session.Get(ctx, path, watcher)
}

func (g *gate) Children(ctx context.Context, path string, watcher coordinator.Watcher) ([]string, error) {
	if err := g.pass(); err != nil {
		return nil, err
	}
	return g.Session.Children(ctx, path, watcher)
}

func (g *gate) Commit(ctx context.Context, ops ...coordinator.Op) error {
	if err := g.pass(); err != nil {
		return err
	}
	return g.Session.Commit(ctx, ops...)
}
