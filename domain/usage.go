package domain

import "time"

// Usage is what was measured, where Resources is what was asked for.
type Usage struct {
	Millicores int64
	// Memory leaves out the cache that the kernel can take back.
	Memory Bytes
}

// Plus is the sum of both.
func (u Usage) Plus(other Usage) Usage {
	return Usage{Millicores: u.Millicores + other.Millicores, Memory: u.Memory + other.Memory}
}

// AddUsage sums figures that may be absent. The sum is absent only if both are.
func AddUsage(a, b *Usage) *Usage {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	default:
		return new(a.Plus(*b))
	}
}

// Measurement is what a host and its instances have used since the one before.
type Measurement struct {
	// SentAt is by the host's clock, which it shows to be right or wrong.
	SentAt time.Time `json:",omitzero"`
	Host   Usage
	// Instances are keyed by Assignment.Key. One that could not be measured is left out.
	Instances map[string]Usage `json:",omitempty"`
}
