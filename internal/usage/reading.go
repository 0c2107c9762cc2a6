package usage

import (
	"time"

	"serviced/domain"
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

// peaks holds the most memory in the span that is running, and in the one before.
type peaks struct {
	current, previous domain.Bytes
	ends              time.Time
}

func (p peaks) with(memory domain.Bytes, now time.Time) peaks {
	if !now.Before(p.ends) {
		p = peaks{previous: p.current, ends: now.Add(peakSpan)}
	}
	p.current = max(p.current, memory)
	return p
}

// Reading is what a host last said, or nil if it has not said so lately. It must not be changed.
func (b *Book) Reading(hostID string, now time.Time) *Reading {
	entry := b.entry(hostID, now)
	if entry == nil {
		return nil
	}
	return &Reading{Entry: entry.Entry, At: entry.at, Peak: max(entry.peaks.current, entry.peaks.previous)}
}
