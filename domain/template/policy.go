package template

import (
	"strings"
	"time"

	"serviced/domain"
)

const maxKeep = 10_000

// Policy is a SnapshotPolicy, read.
type Policy struct {
	// Keep is how many scheduled snapshots are kept; 0 if it is not set.
	Keep int
	// TTL counts only with HasTTL. Then 0 is for ever.
	TTL      time.Duration
	HasTTL   bool
	schedule Ticks
}

// Next is when the first snapshot after a moment is due. It is zero if there is no schedule.
func (p Policy) Next(after time.Time) time.Time {
	if p.schedule == nil {
		return time.Time{}
	}
	return p.schedule.Next(after)
}

// ParsePolicy reads a policy. Its error is of kind Invalid.
func ParsePolicy(from domain.SnapshotPolicy) (Policy, error) {
	r := new(report)
	policy := readPolicy(r, top(&document{name: "SnapshotPolicy"}), from)
	if err := r.err(); err != nil {
		return Policy{}, domain.Errorf(domain.Invalid, "%v", err)
	}
	return policy, nil
}

func readPolicy(r *report, at *place, from domain.SnapshotPolicy) Policy {
	policy := Policy{Keep: from.Keep, HasTTL: from.TTL != ""}
	if from.Schedule != "" {
		policy.schedule = readSchedule(r, at, from.Schedule, "")
	}
	if from.Keep < 0 || from.Keep > maxKeep {
		r.fault(at.field("Keep"), "must be from 0 to %d, not %d", maxKeep, from.Keep)
	}
	if policy.HasTTL {
		var err error
		if policy.TTL, err = ParseTTL(from.TTL); err != nil {
			r.fault(at.field("TTL"), "%v", err)
		}
	}
	return policy
}

// ParseTTL reads a time to live, such as 90m, 12h or 30d. 0 is for ever. Its error is of kind Invalid.
func ParseTTL(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	ttl, err := parseDuration(text)
	if err != nil {
		return 0, domain.Errorf(domain.Invalid, "%s is not a time to live such as 90m, 12h or 30d, of at most 100 years; 0 is for ever", quote(text))
	}
	return ttl, nil
}

func adviseOnPolicy(r *report, at *place, s *domain.Service) {
	switch at, policy := at.field("SnapshotPolicy"), s.SnapshotPolicy; {
	case policy != domain.SnapshotPolicy{} && s.ParentServiceID != "":
		r.warn(at, "does nothing here: a snapshot is of the whole application, so set it on the topmost service")
	case policy.Keep > 0 && policy.Schedule == "":
		r.warn(at.field("Keep"), "does nothing without a Schedule, as it counts only scheduled snapshots")
	}
}
