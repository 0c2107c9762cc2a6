package history

import (
	"context"
	"sync"

	"serviced/domain"
)

// group has the records that come while others are being written share the next write, and so its sync.
type group struct {
	write func(context.Context, []domain.Record) error

	mu      sync.Mutex
	next    *sharedWrite // nil if nobody waits
	writing bool
}

type sharedWrite struct {
	records []domain.Record
	done    chan struct{}
	err     error
}

// add returns once the records are written. If ctx ends first, they may still be.
func (g *group) add(ctx context.Context, records []domain.Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	g.mu.Lock()
	if g.next == nil {
		g.next = &sharedWrite{done: make(chan struct{})}
	}
	shared := g.next
	shared.records = append(shared.records, records...)
	if !g.writing {
		g.writing = true
		go g.drain(context.WithoutCancel(ctx))
	}
	g.mu.Unlock()
	select {
	case <-shared.done:
		return shared.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *group) drain(ctx context.Context) {
	for shared := g.take(); shared != nil; shared = g.take() {
		shared.err = g.write(ctx, inOrder(shared.records))
		close(shared.done)
	}
}

func (g *group) take() *sharedWrite {
	g.mu.Lock()
	defer g.mu.Unlock()
	shared := g.next
	g.next, g.writing = nil, shared != nil
	return shared
}
