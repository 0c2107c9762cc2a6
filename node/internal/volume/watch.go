package volume

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/internal/await"
)

const (
	sampleEvery     = time.Second
	idleSampleEvery = 15 * time.Second
	// choreEvery is how often the host's own disk is listed, and a sweep that failed is tried again.
	choreEvery = time.Minute
	// forgetAfter is how long a shared mount, or a copy there, counts as used after it last was.
	forgetAfter = 10 * time.Minute

	minMeasureEvery, maxMeasureEvery = 5 * time.Second, 10 * time.Minute
	// measureShare keeps measuring to a hundredth of the time.
	measureShare = 100
)

// measurement is a copy's size, which is taken less often the less it changes and the more that costs.
type measurement struct {
	size  int64
	at    time.Time
	every time.Duration
}

func (m measurement) next(size int64, took time.Duration, now time.Time) measurement {
	every := minMeasureEvery
	if size = round(size); size == m.size {
		every = min(2*m.every, maxMeasureEvery)
	}
	return measurement{size: size, at: now, every: max(every, minMeasureEvery, measureShare*took)}
}

// round keeps the first five bits, which is to within 3%.
func round(size int64) int64 {
	unit := int64(1)
	for size/unit >= 32 {
		unit *= 2
	}
	return (size + unit/2) / unit * unit
}

// Changed tells its one reader that Stock may have.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// Stock lists disks and copies, in order. There are none until Run has looked at the host's own disk.
func (s *Store) Stock() (disks []domain.Disk, copies []domain.StockedCopy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.local.state.Path == "" {
		return nil, nil
	}
	for _, d := range s.disks {
		if d.state.Path != "" {
			disks = append(disks, d.state)
		}
		for k, e := range d.entries {
			if e.exists {
				copies = append(copies, domain.StockedCopy{App: k.App, Name: k.Name, Generation: k.Generation, Shared: d.shared(), Size: domain.Bytes(e.measure.size)})
			}
		}
	}
	rank := map[bool]int{true: 1}
	slices.SortFunc(disks, func(a, b domain.Disk) int {
		return cmp.Or(rank[a.Shared]-rank[b.Shared], cmp.Compare(a.Path, b.Path), cmp.Compare(b.Problem, a.Problem))
	})
	slices.SortFunc(copies, func(a, b domain.StockedCopy) int {
		return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Generation, b.Generation), rank[a.Shared]-rank[b.Shared])
	})
	return slices.CompactFunc(disks, func(a, b domain.Disk) bool { return a.Shared == b.Shared && a.Path == b.Path }), fit(copies)
}

// Run watches the disks, measures their copies, and sweeps up what a crash left, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	for {
		s.mu.Lock()
		for _, d := range s.disks {
			if !d.watched {
				d.watched = true
				watchers.Go(func() { (&watcher{disk: d}).run(ctx) })
			}
		}
		s.mu.Unlock()
		select {
		case <-s.added:
		case <-ctx.Done():
			return
		}
	}
}

// watcher looks after one disk.
type watcher struct {
	*disk
	listed, sampled time.Time
	reflinks        bool

	// These belong to the chores, which may be slow or hang, and so run beside the sampling.
	chores       chan struct{} // closed once they have ended
	sweepFailed  time.Time
	sweepProblem string
}

func (w *watcher) run(ctx context.Context) {
	w.chores = make(chan struct{})
	close(w.chores)
	for {
		if w.look(ctx) && await.Closed(w.chores) {
			ended := make(chan struct{})
			w.chores = ended
			go func() {
				defer close(ended)
				w.sweepUp(ctx)
				w.measure(ctx)
			}()
		}
		pause, used := w.forget()
		if !used {
			return
		}
		select {
		case <-time.After(pause):
		case <-w.due:
		case <-ctx.Done():
			select {
			case <-w.chores:
			case <-time.After(time.Second):
			}
			return
		}
	}
}

// look reports whether the disk is sound.
func (w *watcher) look(ctx context.Context) bool {
	now, err := w.sample(ctx)
	if err == nil && time.Since(w.listed) > choreEvery {
		err = w.list(ctx)
	}
	if ctx.Err() != nil {
		return false
	}
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	state := domain.Disk{Path: w.top, Shared: w.shared(), Reflinks: w.reflinks}
	if err != nil {
		state.Problem, w.gauge, w.listed = err.Error(), gauge{}, time.Time{}
	} else {
		now.ours = w.writing > 0 || w.wrote.After(w.sampled)
		w.gauge, w.sampled = w.gauge.next(now), now.at
		state.Size, state.Free, state.Filling = domain.Bytes(now.size), domain.Bytes(now.free), w.gauge.filling
	}
	if state.Problem != "" && state.Problem != w.state.Problem {
		w.store.log.Warn("cannot use a disk for volumes", "path", w.top, "reason", state.Problem)
	}
	if state.Filling != "" && w.state.Filling == "" && len(w.entries) > 0 {
		w.store.log.Warn("a disk that holds volumes is filling up", "path", w.top, "reason", state.Filling)
	}
	if state != w.state {
		w.state = state
		w.store.changed.Wake()
	}
	return err == nil
}

// list finds the copies on the host's own disk, or looks again for those that it uses on a shared one.
func (w *watcher) list(ctx context.Context) error {
	began, probe := time.Now(), w.listed.IsZero()
	w.store.mu.Lock()
	keys := slices.Collect(maps.Keys(w.entries))
	w.store.mu.Unlock()
	found, reflinks := map[key]bool{}, w.reflinks
	err := w.promptly(ctx, func() (err error) {
		if probe {
			reflinks = hasReflinks(w.nearest())
		}
		if !w.shared() {
			if keys, err = w.labels(keys); err != nil {
				return err
			}
		}
		for _, k := range keys {
			if _, err := os.Lstat(filepath.Join(w.root, k.path())); err == nil || errors.Is(err, fs.ErrNotExist) {
				found[k] = err == nil
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.listed, w.reflinks = began, reflinks
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	for k, exists := range found {
		if e := w.entry(k); e.exists != exists && e.noted.Before(began) {
			e.exists = exists
			w.store.changed.Wake()
		}
	}
	return nil
}

// labels adds to known the copies that it lacks.
func (d *disk) labels(known []key) ([]key, error) {
	paths := map[string]bool{}
	for _, k := range known {
		paths[k.path()] = true
	}
	found, err := fs.Glob(os.DirFS(d.root), "[^.]*/*")
	for _, path := range found {
		var k key
		if !paths[path] && fileFormat.ReadFile(filepath.Join(d.root, path, labelFile), &k) == nil && k.path() == path {
			known = append(known, k)
		}
	}
	if err == nil && len(found) > 0 {
		err = d.start() // for a directory that was moved here
	}
	return known, err
}

// forget drops what is no longer of interest, and says when to look again, if at all.
func (w *watcher) forget() (pause time.Duration, used bool) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	before := len(w.entries)
	maps.DeleteFunc(w.entries, func(_ key, e *entry) bool {
		return e.holds == 0 && (w.shared() || !e.exists) && time.Since(e.touched) > forgetAfter
	})
	used = !w.shared() || len(w.entries)+len(w.asides)+w.writing > 0 || time.Since(w.touched) < forgetAfter
	if !used {
		delete(w.store.disks, w.mount)
	}
	if !used || len(w.entries) != before {
		w.store.changed.Wake()
	}
	if len(w.entries) == 0 && w.state.Problem == "" && w.state.Filling == "" {
		return idleSampleEvery, used
	}
	return sampleEvery, used
}

func (w *watcher) sweepUp(ctx context.Context) {
	w.store.mu.Lock()
	due := w.littered || w.sweepProblem != "" && time.Since(w.sweepFailed) > choreEvery
	w.littered = false
	w.store.mu.Unlock()
	if !due {
		return
	}
	said := w.sweepProblem
	w.sweepProblem = ""
	if err := w.sweep(ctx); err != nil && ctx.Err() == nil {
		if w.sweepFailed, w.sweepProblem = time.Now(), err.Error(); w.sweepProblem != said {
			w.store.log.Warn("cannot remove what is left of a deleted or unfinished copy; trying again each minute", "error", err)
		}
	}
}

func (w *watcher) measure(ctx context.Context) {
	w.store.mu.Lock()
	due := maps.Clone(w.entries)
	maps.DeleteFunc(due, func(_ key, e *entry) bool {
		idle := e.holds == 0 && e.touched.Before(e.measure.at)
		return !e.exists || idle || time.Since(e.measure.at) < e.measure.every
	})
	w.store.mu.Unlock()
	for k, e := range due {
		began := time.Now()
		size := diskUsage(ctx, unix.AT_FDCWD, filepath.Join(w.root, k.path(), dataDir))
		if ctx.Err() != nil {
			return
		}
		w.store.mu.Lock()
		e.measure = e.measure.next(size, time.Since(began), began)
		w.store.mu.Unlock()
		w.store.changed.Wake()
	}
}
