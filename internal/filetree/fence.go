package filetree

import (
	"context"
	"time"
)

// A stamp vouches for a file only if every later change must alter it. Two kinds of change do not: a write
// within the same tick of the file system's clock, and a write through a mapping to a page that is
// already dirty. So a pass reads that clock, syncs the file system, which makes every mapped page fault
// again, and only then reads files. It trusts the stamps that are older than that reading: the fence.

const (
	// settle lets a write that set its ctime before the fence reach its page before the sync.
	settle = 50 * time.Millisecond
	// coarsestTick bounds the wait for the file system's clock to move.
	coarsestTick = 2 * time.Second
)

// fileSystem is what statfs says.
type fileSystem struct {
	size, free int64
	// stamps is set if writes through mappings are known to change the ctime. On tmpfs they do not.
	stamps bool
	// remote is set if ctimes are given by a server, when writes reach it.
	remote bool
}

// reading is the file system's clock, as it was at some moment after asked.
type reading struct {
	clock instant
	asked time.Time
}

// fence is a reading that a sync followed.
type fence struct {
	reading
	// settled is the time from the reading to the start of the sync.
	settled time.Duration
}

// horizon is the time before which stamps can be trusted, given a later reading that ended at now.
// If the clock has been set back meanwhile, writes after the sync may bear times before the fence.
func (f fence) horizon(clock instant, now time.Time) instant {
	lost := now.Sub(f.asked) - clock.time().Sub(f.clock.time())
	return instantOf(f.clock.time().Add(-max(0, lost-f.settled)))
}

// raiseFence waits for a new tick, so that all that was written before the call lies behind the fence.
func (s *scratch) raiseFence(ctx context.Context, dir descriptor) (fence, error) {
	if s.remote { // what is still in this host's cache has no ctime yet
		if err := dir.syncFileSystem(); err != nil {
			return fence{}, err
		}
	}
	first, err := s.readClock()
	now := first
	for err == nil && now.clock == first.clock && now.asked.Sub(first.asked) < coarsestTick {
		if err = pause(ctx, time.Millisecond); err == nil {
			now, err = s.readClock()
		}
	}
	if err != nil {
		return fence{}, err
	}
	read := time.Now()
	if err := pause(ctx, settle); err != nil {
		return fence{}, err
	}
	return fence{now, time.Since(read)}, dir.syncFileSystem()
}

// horizon reads the clock a few times, since a reading that was held up looks like a clock set back.
func (s *scratch) horizon(f fence) (best instant, _ error) {
	for range 3 {
		now, err := s.readClock()
		if err != nil {
			return instant{}, err
		}
		if best = f.horizon(now.clock, time.Now()); best == f.clock {
			break
		}
	}
	return best, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// vouches reports whether an earlier entry still describes a file.
func (e *entry) vouches(now *status, horizon instant) bool {
	return e != nil && e.kind == kindFile && e.stamp != stamp{} && e.stamp == now.stamp && e.stamp.ctime.before(horizon) &&
		e.size == now.size && e.mtime == now.mtime && e.mode == now.mode && e.uid == now.uid && e.gid == now.gid
}

// finder looks up rising paths in a listing.
type finder struct {
	next  entries
	ahead *entry
}

func (f *finder) find(path string) (_ *entry, err error) {
	for f.ahead == nil || comparePaths(f.ahead.path, path) < 0 {
		if f.ahead, err = f.next(); f.ahead == nil {
			return nil, err
		}
	}
	if f.ahead.path != path {
		return nil, nil
	}
	return f.ahead, nil
}
