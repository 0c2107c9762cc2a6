package usage

import (
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// peakSpan is the least time for which a peak is remembered. The most is twice that.
const peakSpan = 150 * time.Second

// Reading is a host's latest entry.
type Reading struct {
	Entry
	At time.Time
	// Peak is the most memory that the host has used in the last few minutes.
	Peak domain.Bytes
}

// window sums up the memory measured in the span that is running, and in the one before.
type window struct {
	current, previous samples
	ends              time.Time
}

type samples struct{ most, sum, count domain.Bytes }

func (w window) with(memory domain.Bytes, now time.Time) window {
	if !now.Before(w.ends) {
		w = window{previous: w.current, ends: now.Add(peakSpan)}
	}
	w.current = samples{max(w.current.most, memory), w.current.sum + memory, w.current.count + 1}
	return w
}

func (w window) memory() *api.RecentMemory {
	count := w.current.count + w.previous.count
	if count == 0 {
		return nil
	}
	return &api.RecentMemory{Max: max(w.current.most, w.previous.most), Mean: (w.current.sum + w.previous.sum) / count}
}

// HostMemory is what a host has used in the last few minutes, or nil if it has not said so lately.
func (b *Book) HostMemory(hostID string, now time.Time) *api.RecentMemory {
	if entry := b.entry(hostID, now); entry != nil {
		return entry.ofHost.memory()
	}
	return nil
}

// InstanceMemory is HostMemory for the assignment with that key.
func (b *Book) InstanceMemory(hostID, key string, now time.Time) *api.RecentMemory {
	if entry := b.entry(hostID, now); entry != nil {
		return entry.ofInstance[key].memory()
	}
	return nil
}

// Reading is what a host last said, or nil if it has not said so lately. It must not be changed.
func (b *Book) Reading(hostID string, now time.Time) *Reading {
	entry := b.entry(hostID, now)
	if entry == nil {
		return nil
	}
	return &Reading{Entry: entry.Entry, At: entry.at, Peak: entry.ofHost.memory().Max}
}
