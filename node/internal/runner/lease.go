package runner

import (
	"context"
	"time"

	"serviced/domain"
)

const (
	// renewals is how often a lease is confirmed in its length.
	renewals     = 6
	confirmRetry = 500 * time.Millisecond
)

// leases returns the length of each lease that confirming work extends, and the shortest of them.
func leases(work *domain.Work) (lengths map[slotID]time.Duration, shortest time.Duration) {
	if work == nil {
		return nil, 0
	}
	lengths = map[slotID]time.Duration{}
	for _, a := range work.Assignments {
		if length := leaseOf(&a); length > 0 && a.Order == domain.OrderRun {
			lengths[slotID{runtime: a.Runtime, key: a.Key()}] = length
			if shortest == 0 || length < shortest {
				shortest = length
			}
		}
	}
	return lengths, shortest
}

// renewLeases confirms the work for as long as it has fenced assignments.
func (l *loop) renewLeases(ctx context.Context) {
	var confirmed map[slotID]time.Duration
	var confirmedAt time.Duration
	for ctx.Err() == nil {
		work, version, changed := l.up.Work()
		lengths, shortest := leases(work)
		wait := confirmedAt + shortest/renewals - l.clock.Now()
		for id := range lengths {
			if confirmed[id] == 0 {
				wait = 0
			}
		}
		switch {
		case len(lengths) == 0:
			confirmed, wait = nil, idle
		case wait <= 0:
			sent := l.clock.Now()
			if l.confirm(ctx, version, sent, lengths, shortest) {
				confirmed, confirmedAt = lengths, sent
				continue
			}
			wait = confirmRetry
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

func (l *loop) confirm(ctx context.Context, version int32, sent time.Duration, lengths map[slotID]time.Duration, shortest time.Duration) bool {
	// A call that hangs must leave time for another.
	brief, cancel := context.WithTimeout(ctx, shortest/3)
	defer cancel()
	if err := l.up.Confirm(brief, version); err != nil {
		l.tell(ctx, func() { l.leaseProblem = err.Error() })
		return false
	}
	l.tell(ctx, func() {
		l.leaseProblem = ""
		for id, length := range lengths {
			l.extend(id, sent+length)
		}
	})
	return true
}

func (l *loop) extend(id slotID, deadline time.Duration) {
	s := l.slot(id) // the loop may have yet to see this work, but does before its next pass
	s.deadline = max(s.deadline, deadline)
	if s.hasDir && !s.removing() {
		if err := l.dir(id).WriteLease(l.clock, s.deadline); err != nil {
			l.log.Error("cannot extend a lease, so the instance will be fenced", "instance", s.key, "error", err)
		}
	}
}
