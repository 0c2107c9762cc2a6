package embedded

import (
	"slices"

	"serviced/coordinator"
)

// watchKey is a node's data and existence, or its list of children.
type watchKey struct {
	path string
	list bool
}

type watch struct {
	session *session
	watcher coordinator.Watcher
}

// watches is who waits for each change. Tree.mu guards it.
type watches map[watchKey][]watch

func (ws watches) add(key watchKey, s *session, watcher coordinator.Watcher) {
	if w := (watch{s, watcher}); watcher != nil && !slices.Contains(ws[key], w) {
		ws[key] = append(ws[key], w)
		s.watching[key] = struct{}{}
	}
}

func (ws watches) fire(key watchKey) {
	for _, w := range ws[key] {
		delete(w.session.watching, key)
		w.watcher.Notify(key.path)
	}
	delete(ws, key)
}

func (ws watches) drop(s *session) {
	for key := range s.watching {
		ws[key] = slices.DeleteFunc(ws[key], func(w watch) bool { return w.session == s })
		if len(ws[key]) == 0 {
			delete(ws, key)
		}
	}
	clear(s.watching)
}
