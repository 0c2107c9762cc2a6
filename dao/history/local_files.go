package history

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/await"
)

// damagedName is given to the latest damaged segment. Earlier ones are not kept.
const damagedName = "damaged.db"

func segmentName(kind domain.RecordKind, begun time.Time) string {
	return fmt.Sprintf("%s-%019d.db", kind, begun.UnixNano())
}

func parseSegmentName(name string) (kind domain.RecordKind, begun time.Time, ok bool) {
	prefix, number, _ := strings.Cut(strings.TrimSuffix(name, ".db"), "-")
	nanos, err := strconv.ParseInt(number, 10, 64)
	kind, begun = domain.RecordKind(prefix), time.Unix(0, nanos)
	return kind, begun, err == nil && slices.Contains(kinds(), kind) && name == segmentName(kind, begun)
}

func (l *local) load() error {
	entries, err := os.ReadDir(l.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		kind, begun, ok := parseSegmentName(entry.Name())
		if !ok {
			continue
		}
		if begun.After(l.lastBegun) {
			l.lastBegun = begun
		}
		path := filepath.Join(l.dir, entry.Name())
		switch s, err := openSegment(context.Background(), path, kind, begun, l.fullSize(kind)); {
		case err == nil:
			l.segments = append(l.segments, s)
		case isDamage(err):
			l.setAside(path, err)
		default:
			l.troubles.note("opening", fmt.Errorf("%s is left out of searches: %w", path, err))
		}
	}
	return nil
}

func (l *local) run(ctx context.Context) {
	for await.Pause(ctx, upkeepInterval) {
		l.upkeep()
	}
}

func (l *local) upkeep() {
	for _, s := range l.of(kinds()...) {
		s.measure() // its journal goes with its last idle connection
	}
	l.prune()
	l.noteDamage()
}

// prune removes the segments that hold only old records, and the first of each kind that has outgrown its room.
func (l *local) prune() {
	segments, used := l.of(kinds()...), usage{}
	for _, s := range segments {
		used[s.kind] += domain.Bytes(s.size.Load())
	}
	cutoff := l.cfg.cutoff()
	for _, kind := range kinds() {
		own := slices.DeleteFunc(slices.Clone(segments), func(s *segment) bool { return s.kind != kind })
		for i, s := range own {
			last := i == len(own)-1 // it may be taking records, and is too small to matter
			tooOld := s.to.Load() < nanos(cutoff) && (!last || s.begun.Before(cutoff))
			tooBig := !last && used[kind] > used.allowance(kind, l.cfg.MaxSize)
			if !tooOld && !tooBig {
				continue
			}
			if used[kind] -= domain.Bytes(s.size.Load()); l.withdraw(s) {
				l.troubles.note("removing", wrap(removeSegmentFiles(s.path), "cannot remove old records"))
			}
		}
	}
}

// withdraw takes a segment out of use, and reports whether it was this call that did.
func (l *local) withdraw(s *segment) bool {
	l.mu.Lock()
	i := slices.Index(l.segments, s)
	if i >= 0 {
		l.segments = slices.Delete(l.segments, i, i+1)
	}
	l.mu.Unlock()
	if i >= 0 {
		_ = s.close() // its content is given up
	}
	return i >= 0
}

// lost reports whether a failure means that a segment is no more, so that work goes on without it.
// One that proves to be damaged is set aside.
func (l *local) lost(s *segment, err error) bool {
	if isDamage(err) {
		if l.withdraw(s) {
			l.setAside(s.path, err)
		}
		return true
	}
	if _, err := os.Stat(s.path); errors.Is(err, os.ErrNotExist) { // someone made room by hand
		l.withdraw(s)
		return true
	}
	return s.closed.Load()
}

func (l *local) setAside(path string, cause error) {
	err := errors.Join(os.Rename(path, filepath.Join(l.dir, damagedName)), removeSegmentFiles(path))
	l.cfg.Log.Error("a file of the history is damaged", "file", path, "error", errors.Join(cause, err))
	l.noteDamage()
}

func (l *local) noteDamage() {
	var problem error
	path := filepath.Join(l.dir, damagedName)
	if _, err := os.Stat(path); err == nil {
		problem = fmt.Errorf("a damaged file was set aside, and searches lack its records; delete %s to clear this", path)
	}
	l.troubles.note("damage", problem)
}
