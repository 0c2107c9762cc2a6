package zookeeper

import (
	"slices"
	"sync"

	"serviced/coordinator"
)

// watchKey is a node's data and existence, or its list of children.
type watchKey struct {
	path string
	list bool
}

// watches shares one watch on the server among all the watchers of a key. The library keeps
// a channel for every watch asked of it until it fires, so it is not asked twice.
type watches struct {
	mu    sync.Mutex
	byKey map[watchKey]*watch
}

// watch lasts until it fires. Watchers join before they read, so that no change can fall in between.
type watch struct {
	key     watchKey
	members []member
	// set is true once the server is known to hold the watch, and setting counts the reads that ask for it.
	set     bool
	setting int
}

type member struct {
	watcher coordinator.Watcher
	reads   int // that joined and have not failed
}

func newWatches() *watches { return &watches{byKey: map[watchKey]*watch{}} }

// join adds a watcher. If ask is true, its read must ask the server to watch, and then call asked.
func (ws *watches) join(key watchKey, watcher coordinator.Watcher) (w *watch, ask bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w = ws.byKey[key]; w == nil {
		w = &watch{key: key}
		ws.byKey[key] = w
	}
	if i := w.find(watcher); i >= 0 {
		w.members[i].reads++
	} else {
		w.members = append(w.members, member{watcher: watcher, reads: 1})
	}
	if !w.set {
		w.setting++
	}
	return w, !w.set
}

func (ws *watches) asked(w *watch, set bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.setting--
	w.set = w.set || set
	ws.tidy(w)
}

// leave undoes the join of a read that failed.
func (ws *watches) leave(w *watch, watcher coordinator.Watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if i := w.find(watcher); i >= 0 {
		if w.members[i].reads--; w.members[i].reads == 0 {
			w.members = slices.Delete(w.members, i, i+1)
		}
	}
	ws.tidy(w)
}

func (ws *watches) tidy(w *watch) {
	if !w.set && w.setting == 0 && len(w.members) == 0 && ws.byKey[w.key] == w {
		delete(ws.byKey, w.key)
	}
}

func (ws *watches) fire(key watchKey) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.byKey[key]; w != nil {
		delete(ws.byKey, key)
		w.notify()
	}
}

func (ws *watches) fireAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byKey {
		w.notify()
	}
	clear(ws.byKey)
}

func (w *watch) find(watcher coordinator.Watcher) int {
	return slices.IndexFunc(w.members, func(m member) bool { return m.watcher == watcher })
}

func (w *watch) notify() {
	for _, m := range w.members {
		m.watcher.Notify(w.key.path)
	}
}
