package runner

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"github.com/fsnotify/fsnotify"

	"serviced/node/internal/instance"
)

// statusPoll is how often the statuses that cannot be watched are read.
const statusPoll = time.Second

// statusWatch keeps each slot's status as its supervisor last wrote it. Its methods are for the loop.
type statusWatch struct {
	log     *slog.Logger
	watcher *FileWatcher // nil if the kernel has none to spare
	files   map[string]*statusFile
	polled  int // the count of files that are not watched
	poll    *time.Ticker
}

type statusFile struct {
	slot    *slot
	dir     instance.Dir
	watched bool
}

func (l *loop) watchStatuses(ctx context.Context) *statusWatch {
	w := &statusWatch{log: l.log, files: map[string]*statusFile{}, poll: time.NewTicker(statusPoll)}
	w.poll.Stop()
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if watcher, err := l.cfg.Platform.WatchFiles(); err == nil {
		w.watcher, events, overflows = watcher, watcher.Events, watcher.Errors
	} else {
		l.log.Warn("cannot watch files, so instances are polled; raise fs.inotify.max_user_instances", "error", err)
	}
	l.tasks.Go(func() {
		for {
			select {
			case event := <-events:
				l.tell(ctx, func() { w.files[event.Name].read() })
			case err := <-overflows:
				l.log.Debug("missed a change of status, so reading them all", "error", err)
				l.tell(ctx, w.readAll)
			case <-w.poll.C:
				l.tell(ctx, w.readAll)
			case <-ctx.Done():
				if w.watcher != nil {
					_ = w.watcher.Close()
				}
				return
			}
		}
	})
	return w
}

func (w *statusWatch) follow(s *slot, dir instance.Dir) {
	path := dir.StatusFile()
	w.forget(s)
	file := &statusFile{slot: s, dir: dir}
	w.files[path], s.statusPath = file, path
	if w.watcher != nil {
		err := w.watcher.Add(path)
		if file.watched = err == nil; !file.watched && w.polled == 0 && !errors.Is(err, fs.ErrNotExist) {
			w.log.Warn("cannot watch a status, so it is polled; check fs.inotify.max_user_watches", "file", path, "error", err)
		}
	}
	if !file.watched {
		if w.polled++; w.polled == 1 {
			w.poll.Reset(statusPoll)
		}
	}
	file.read()
}

func (w *statusWatch) forget(s *slot) {
	file := w.files[s.statusPath]
	delete(w.files, s.statusPath)
	switch {
	case file == nil:
	case file.watched:
		_ = w.watcher.Remove(s.statusPath) // a deleted file has already lost its watch
	default:
		if w.polled--; w.polled == 0 {
			w.poll.Stop()
		}
	}
}

func (w *statusWatch) readAll() {
	for _, file := range w.files {
		file.read()
	}
}

// read keeps the last good status if this one is not. A write that it overlaps brings another event.
func (f *statusFile) read() {
	if f == nil {
		return
	}
	status, err := f.dir.ReadStatus()
	if spec := f.slot.spec; err == nil && (status.Outcome == nil || spec == nil || spec.Once) { // only a task has an outcome
		f.slot.status = status
	}
}
