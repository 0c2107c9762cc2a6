package dao

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// revisionIdle is how long a revision that is not current stays cached after its last use.
	revisionIdle = 5 * time.Minute
	// maxKeptServices bounds the cache against a burst of edits to a large application.
	maxKeptServices = 40_000
)

// revisions keeps those lately used. Instances run on old ones until they are restarted.
type revisions struct {
	mu       sync.Mutex
	byName   map[string]*keptRevision
	services int
	swept    time.Time
}

type keptRevision struct {
	*Revision
	used time.Time
}

func (r *revisions) get(name string) *Revision {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := r.byName[name]
	if kept == nil {
		return nil
	}
	kept.used = time.Now()
	return kept.Revision
}

func (r *revisions) put(revision *Revision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(r.swept) > revisionIdle/10 || r.services > maxKeptServices {
		r.sweep(now)
	}
	if r.byName[revision.Name] == nil {
		r.services += len(revision.Services)
	}
	r.byName[revision.Name] = &keptRevision{Revision: revision, used: now}
}

// sweep drops the idle, and then the least lately used until there is room for a while.
func (r *revisions) sweep(now time.Time) {
	r.swept = now
	for _, kept := range slices.SortedFunc(maps.Values(r.byName), func(a, b *keptRevision) int { return a.used.Compare(b.used) }) {
		if now.Sub(kept.used) <= revisionIdle && r.services <= maxKeptServices*3/4 {
			return
		}
		delete(r.byName, kept.Name)
		r.services -= len(kept.Services)
	}
}
