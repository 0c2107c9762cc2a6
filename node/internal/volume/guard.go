package volume

import (
	"context"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
)

const guardEvery = 20 * time.Millisecond

// reserve is what the host's own writing leaves free. It is above the floor, which would stop instances.
func (s sample) reserve() (space, inodes int64) {
	return s.floor() + s.floor()/4, s.inodeFloor() + s.inodeFloor()/4
}

// Guard runs write, and cancels it if a copy's disk nears its floor, or if it says that it needs more than the disk can spare.
func (s *Store) Guard(ctx context.Context, c domain.Copy, write func(ctx context.Context, need func(bytes int64)) error) error {
	s.mu.Lock()
	d := s.disk(c.Shared)
	d.writing++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		d.writing--
		d.wrote = time.Now()
	}()
	start, err := d.sample(ctx)
	if err != nil {
		return err
	}
	space, inodes := start.reserve()
	// A little may go even from a disk that is too full, so that its volumes can be saved and moved off it.
	leastSpace, leastInodes := min(space, start.free-start.floor()/16), min(inodes, start.freeInodes-start.inodeFloor()/16)
	writing, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() {
		for await.Pause(writing, d.guardEvery()) {
			switch now, err := d.sample(writing); {
			case err != nil:
				stop(err)
			case now.free < leastSpace:
				stop(domain.Errorf(domain.Conflict, "the disk of %s is too full: %s must stay free, and it is down to %s", d.top, domain.Bytes(space), domain.Bytes(now.free)))
			case now.freeInodes < leastInodes:
				stop(domain.Errorf(domain.Conflict, "the disk of %s is too full: %d inodes must stay free, and it is down to %d", d.top, inodes, now.freeInodes))
			}
		}
	})
	err = write(writing, func(bytes int64) {
		if bytes > 0 && start.free-bytes < space {
			stop(domain.Errorf(domain.Conflict, "the disk of %s is too full: this needs %s, and %s must stay free, but it has only %s",
				d.top, domain.Bytes(bytes), domain.Bytes(space), domain.Bytes(start.free)))
		}
	})
	if writing.Err() != nil {
		return context.Cause(writing)
	}
	return err
}

func (d *disk) guardEvery() time.Duration {
	if d.shared() { // each look is a few requests to a server
		return 10 * guardEvery
	}
	return guardEvery
}
