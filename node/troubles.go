package node

import (
	"maps"
	"slices"
	"sync"
)

// troubles are what the agent's chores cannot do at present.
type troubles struct {
	mu        sync.Mutex
	bySubject map[string]string
}

// set takes a trouble back if err is nil. It reports whether anything changed.
func (t *troubles) set(subject string, err error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.bySubject[subject]
	if err == nil {
		delete(t.bySubject, subject)
		return before != ""
	}
	if t.bySubject == nil {
		t.bySubject = map[string]string{}
	}
	t.bySubject[subject] = subject + ": " + err.Error()
	return t.bySubject[subject] != before
}

func (t *troubles) list() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Values(t.bySubject))
}
