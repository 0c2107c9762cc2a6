package filetree

import (
	"context"

	"golang.org/x/sync/errgroup"
)

const (
	// workers is how many files are worked on at once. Each may hold some megabytes.
	workers = 8
	// backlog is how many entries may wait for an earlier one.
	backlog = 1024
)

// pipeline completes entries in parallel, and passes them on in order.
type pipeline struct {
	ctx   context.Context
	group *errgroup.Group
	queue chan *job
}

type job struct {
	entry *entry
	done  chan struct{} // nil if there was nothing to do
}

// runPipeline gives to sink what fill adds, and returns the first error once all work has ended.
func runPipeline(ctx context.Context, sink func(*entry) error, fill func(*pipeline) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers + 2)
	p := &pipeline{ctx, group, make(chan *job, backlog)}
	group.Go(func() error {
		for j := range p.queue {
			if j.done != nil {
				<-j.done
			}
			if j.entry == nil {
				continue
			}
			if err := sink(j.entry); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		defer close(p.queue)
		return fill(p)
	})
	return group.Wait()
}

// add queues an entry that is complete.
func (p *pipeline) add(e *entry) error { return p.enqueue(&job{entry: e}) }

// start queues what work will return, unless that is nil. Work runs even if start fails.
func (p *pipeline) start(work func() (*entry, error)) error {
	j := &job{done: make(chan struct{})}
	p.group.Go(func() error {
		defer close(j.done)
		e, err := work()
		if err == nil {
			j.entry = e
		}
		return err
	})
	return p.enqueue(j)
}

func (p *pipeline) enqueue(j *job) error {
	select {
	case p.queue <- j:
		return nil
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	}
}
