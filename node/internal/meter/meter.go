// Package meter measures the CPU and memory that a host and its instances use, from the kernel's own counters.
package meter

import (
	"time"

	"serviced/domain"
)

// Reading is a look at the counters of a machine, a cgroup or a tree of processes.
type Reading struct {
	At time.Time
	// CPU is all that it has used since it began.
	CPU    time.Duration
	Memory domain.Bytes
}

// Since is the use between two readings. There is none if the counter began again between them.
func (r Reading) Since(earlier Reading) (used domain.Usage, ok bool) {
	elapsed, cpu := r.At.Sub(earlier.At), r.CPU-earlier.CPU
	if earlier.At.IsZero() || elapsed <= 0 || cpu < 0 {
		return domain.Usage{}, false
	}
	return domain.Usage{Millicores: int64(1000*cpu.Seconds()/elapsed.Seconds() + 0.5), Memory: r.Memory}, true
}

// Rates gives the use of all that was read in both rounds.
func Rates(earlier, later map[string]Reading) map[string]domain.Usage {
	rates := make(map[string]domain.Usage, len(later))
	for key, reading := range later {
		if used, ok := reading.Since(earlier[key]); ok {
			rates[key] = used
		}
	}
	return rates
}
