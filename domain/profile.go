package domain

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// MaxPriority bounds a service's Priority on both sides of 0.
const MaxPriority = 1_000_000

// QueueOrder says which of the services that wait with the same priority goes first.
type QueueOrder string

// The orders.
const (
	QueueLargest QueueOrder = "largest" // the default, which wastes least room
	QueueOldest  QueueOrder = "oldest"  // that which has waited longest
)

// Quota bounds what one application may request in a pool. A field that is 0 is no bound.
type Quota struct {
	Resources
	MilliGPUs int64 `json:",omitempty"`
	Instances int   `json:",omitempty"`
}

// String lists the bounds that are set, such as "8 cores, 16G of memory".
func (q Quota) String() string {
	var parts []string
	count := func(n float64, unit string) {
		if n == 1 {
			parts = append(parts, "1 "+unit)
		} else if n != 0 {
			parts = append(parts, fmt.Sprintf("%s %ss", strconv.FormatFloat(n, 'f', -1, 64), unit))
		}
	}
	count(float64(q.Millicores)/1000, "core")
	if q.Memory != 0 {
		parts = append(parts, q.Memory.String()+" of memory")
	}
	count(float64(q.MilliGPUs)/WholeCard, "GPU")
	count(float64(q.Instances), "instance")
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func (p *Pool) validateProfile() error {
	switch q := p.AppQuota; {
	case p.QueueOrder != "" && p.QueueOrder != QueueLargest && p.QueueOrder != QueueOldest:
		return Errorf(Invalid, "pool %s: the queue order must be %s or %s, not %.40q", p.ID, QueueLargest, QueueOldest, p.QueueOrder)
	case q.Millicores < 0 || q.Memory < 0 || q.MilliGPUs < 0 || q.Instances < 0:
		return Errorf(Invalid, "pool %s: each part of the quota must be 0 (no bound) or more", p.ID)
	}
	return nil
}
