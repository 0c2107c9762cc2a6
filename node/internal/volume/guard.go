package volume

import (
	"context"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
)

const (
	guardEvery = 20 * time.Millisecond
	// guardSlack is what may go from a disk that is below its floor already: its volumes can then still be saved and moved off it.
	guardSlack = 1 << 20
)

// reserve is what the host's own writing leaves free. It is above the floor, which would stop instances.
func (s sample) reserve() (space, inodes int64) {
	return s.floor() + s.floor()/4, s.inodeFloor() + s.inodeFloor()/4
}

// Guard runs write, which will add at least need bytes to a copy's disk, if there is room. It cancels it if the disk nears its floor.
func (s *Store) Guard(ctx context.Context, c domain.Copy, need int64, write func(context.Context) error) error {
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
	if need > 0 && start.free-need < space {
		return domain.Errorf(domain.Conflict, "the disk of %s is too full: this needs %s, and %s must stay free, but it has only %s",
			d.top, domain.Bytes(need), domain.Bytes(space), domain.Bytes(start.free))
	}
	writing, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() {
		for await.Pause(writing, d.guardEvery()) {
			switch now, err := d.sample(writing); {
			case err != nil:
				stop(err)
			case now.free < min(space, start.free-guardSlack):
				stop(domain.Errorf(domain.Conflict, "the disk of %s is too full: %s must stay free, and it is down to %s", d.top, domain.Bytes(space), domain.Bytes(now.free)))
			case now.freeInodes < min(inodes, start.freeInodes-fewFiles):
				stop(domain.Errorf(domain.Conflict, "the disk of %s is too full: %d inodes must stay free, and it is down to %d", d.top, inodes, now.freeInodes))
			}
		}
	})
	if err = write(writing); err != nil && writing.Err() != nil {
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
