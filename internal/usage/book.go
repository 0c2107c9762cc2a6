// Package usage keeps what hosts have measured: the latest figures, and a day of means. All of it is in memory.
package usage

import (
	"sync"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	// Every is how often a host tells the masters what it uses.
	Every = 5 * time.Second
	// ShelfLife is how long a figure is shown. It rides out a few lost measurements.
	ShelfLife = 4 * Every
	// sampleEvery is under Every, so that a lone host's every measurement is sampled.
	sampleEvery = Every - time.Second
)

// Kind is a kind of thing whose use is kept over time.
type Kind int

// The kinds.
const (
	Host Kind = iota
	Pool
	Service
)

type subject struct {
	kind Kind
	id   string
}

// Entry is one host's measurement, with what the cluster knows of it.
type Entry struct {
	PoolID string
	Host   domain.Usage
	// Instances are keyed by Assignment.Key.
	Instances map[string]Instance
}

// Instance is what one run of an instance uses.
type Instance struct {
	ServiceID string
	domain.Usage
	// Passing is set for a task. No series is kept of jobs, of which there may be any number.
	Passing bool
}

type datedEntry struct {
	Entry
	at         time.Time
	ofHost     window
	ofInstance map[string]window
}

func (e *datedEntry) fresh(now time.Time) bool { return e != nil && now.Sub(e.at) <= ShelfLife }

// Book holds the figures. It reads no clock, and is safe for concurrent use. The zero value is empty.
type Book struct {
	mu         sync.RWMutex
	latest     map[string]*datedEntry // by host ID
	pasts      map[subject]*past
	nextSample time.Time
}

// Note takes a host's latest entry, which must not be changed afterwards.
func (b *Book) Note(hostID string, entry Entry, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest == nil {
		// A sum over the first few hosts to call would pass for a drop in use.
		b.latest, b.pasts, b.nextSample = map[string]*datedEntry{}, map[subject]*past{}, now.Add(Every)
	}
	last := b.latest[hostID]
	if !last.fresh(now) {
		last = &datedEntry{}
	}
	windows := make(map[string]window, len(entry.Instances))
	for key, instance := range entry.Instances {
		windows[key] = last.ofInstance[key].with(instance.Memory, now)
	}
	b.latest[hostID] = &datedEntry{entry, now, last.ofHost.with(entry.Host.Memory, now), windows}
	if !now.Before(b.nextSample) {
		b.sample(now)
		b.nextSample = now.Add(sampleEvery)
	}
}

// sample adds the present to each past, and forgets what is too old to be asked for.
func (b *Book) sample(now time.Time) {
	sums := make(map[subject]domain.Usage, len(b.pasts))
	add := func(s subject, used domain.Usage) { sums[s] = sums[s].Plus(used) }
	for hostID, entry := range b.latest {
		if !entry.fresh(now) {
			delete(b.latest, hostID)
			continue
		}
		add(subject{Host, hostID}, entry.Host)
		add(subject{Pool, entry.PoolID}, entry.Host)
		for _, instance := range entry.Instances {
			if !instance.Passing {
				add(subject{Service, instance.ServiceID}, instance.Usage)
			}
		}
	}
	for s, used := range sums {
		if b.pasts[s] == nil {
			b.pasts[s] = &past{}
		}
		b.pasts[s].add(used, now)
	}
	for s, p := range b.pasts {
		if p.expired(now) {
			delete(b.pasts, s)
		}
	}
}

func (b *Book) entry(hostID string, now time.Time) *datedEntry {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if entry := b.latest[hostID]; entry.fresh(now) {
		return entry
	}
	return nil
}

// Host is what a host uses, or nil if it has not said so lately.
func (b *Book) Host(hostID string, now time.Time) *domain.Usage {
	if entry := b.entry(hostID, now); entry != nil {
		return new(entry.Host)
	}
	return nil
}

// Instance is what the assignment with that key uses, or nil if its host has not said so lately.
func (b *Book) Instance(hostID, key string, now time.Time) *domain.Usage {
	if entry := b.entry(hostID, now); entry != nil {
		if instance, ok := entry.Instances[key]; ok {
			return new(instance.Usage)
		}
	}
	return nil
}

// Series is the use of some things of one kind together, over a span that ends now.
func (b *Book) Series(kind Kind, ids []string, span Span, now time.Time) api.Series {
	scale := span.scale()
	first := scale.stepAt(now) - scale.steps + 1
	sums := make([]struct {
		domain.Usage
		measured bool
	}, scale.steps)
	b.mu.RLock()
	for _, id := range ids {
		if p := b.pasts[subject{kind, id}]; p != nil {
			for step, used := range p[span].all() {
				if i := step - first; i >= 0 && i < scale.steps {
					sums[i].Usage, sums[i].measured = sums[i].Plus(used), true
				}
			}
		}
	}
	b.mu.RUnlock()
	series := api.Series{StepSeconds: int(scale.seconds), Points: []api.Point{}}
	for i, sum := range sums {
		if sum.measured {
			series.Points = append(series.Points, api.Point{At: scale.start(first + int64(i)), Usage: sum.Usage})
		}
	}
	return series
}
