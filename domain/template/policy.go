package template

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a master may have no zone files, and all must read a schedule alike

	"github.com/robfig/cron/v3"

	"serviced/domain"
)

const (
	maxKeep = 10_000
	maxTTL  = 100 * 365 * 24 * time.Hour
)

// Policy is a SnapshotPolicy, read.
type Policy struct {
	// Keep is how many scheduled snapshots are kept; 0 if it is not set.
	Keep int
	// TTL counts only with HasTTL. Then 0 is for ever.
	TTL      time.Duration
	HasTTL   bool
	schedule cron.Schedule
}

// Next is when the first snapshot after a moment is due. It is zero if there is no schedule.
func (p Policy) Next(after time.Time) time.Time {
	if p.schedule == nil {
		return time.Time{}
	}
	return p.schedule.Next(after.UTC())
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
	var err error
	if from.Schedule != "" {
		if policy.schedule, err = parseSchedule(from.Schedule); err != nil {
			r.fault(at.field("Schedule"), `%s is not a schedule such as "30 2 * * *", @daily or "@every 6h": %v`, quote(from.Schedule), err)
		}
	}
	if from.Keep < 0 || from.Keep > maxKeep {
		r.fault(at.field("Keep"), "must be from 0 to %d, not %d", maxKeep, from.Keep)
	}
	if policy.HasTTL {
		if policy.TTL, err = ParseTTL(from.TTL); err != nil {
			r.fault(at.field("TTL"), "%v", err)
		}
	}
	return policy
}

func parseSchedule(text string) (cron.Schedule, error) {
	words, zone := strings.Fields(text), "CRON_TZ=UTC"
	if len(words) > 0 && (strings.HasPrefix(words[0], "CRON_TZ=") || strings.HasPrefix(words[0], "TZ=")) {
		zone, words = words[0], words[1:]
	}
	switch {
	case len(words) == 0: // the library would panic
		return nil, errors.New("it names no times")
	case strings.HasSuffix(zone, "=Local"):
		return nil, errors.New("masters may differ in their local time, so name the zone")
	case len(words) == 2 && words[0] == "@every": // the library would round it up
		if period, err := time.ParseDuration(words[1]); err == nil && period < time.Second {
			return nil, errors.New("it may fire at most once a second")
		}
	}
	schedule, err := cron.ParseStandard(zone + " " + strings.Join(words, " "))
	if err != nil {
		return nil, err
	}
	// The library looks five years ahead, and these hold a leap day.
	if schedule.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("it never fires")
	}
	return schedule, nil
}

// ParseTTL reads a time to live, such as 90m, 12h or 30d. 0 is for ever. Its error is of kind Invalid.
func ParseTTL(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	ttl, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days float64
		if days, err = strconv.ParseFloat(number, 64); math.IsNaN(days) || days < 0 || days > maxTTL.Hours()/24 {
			err = cmp.Or(err, strconv.ErrRange)
		} else {
			ttl = time.Duration(math.Ceil(days * float64(24*time.Hour)))
		}
	}
	if err != nil || ttl < 0 || ttl > maxTTL {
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
