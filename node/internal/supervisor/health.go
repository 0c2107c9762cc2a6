package supervisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/domain"
)

const (
	// eagerInterval paces the extra tries of an instance that has yet to pass.
	eagerInterval = time.Second
	// startPatience is how long an instance may fail its checks at first without being unhealthy.
	startPatience = 30 * time.Second
	// shortestInterval keeps a check from taking all of a core.
	shortestInterval = 100 * time.Millisecond
)

// health judges a command by its checks, from its start or its resumption. It does no I/O and reads no clock.
type health struct {
	checks []*check // in order of name
	began  time.Duration
	passed bool // all checks have passed at once
}

type check struct {
	domain.HealthCheck
	name              string
	interval, timeout time.Duration

	next    time.Duration // when the next try is due
	regular time.Duration // when it would be, with no extra tries
	trying  bool
	counts  bool // the try under way is not an extra one

	last    *outcome // nil until a try has ended
	staleAt time.Duration
	strikes int
}

func newHealth(checks map[string]domain.HealthCheck, now time.Duration) *health {
	seconds := func(n, fallback float64) time.Duration {
		return time.Duration(cmp.Or(max(n, 0), fallback) * float64(time.Second))
	}
	h := &health{began: now}
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		c := &check{HealthCheck: checks[name], name: name, next: now}
		c.interval, c.timeout = max(seconds(c.Interval, 5), shortestInterval), seconds(c.Timeout, 30)
		c.regular = now + c.interval // no server is up the instant that it starts
		h.checks = append(h.checks, c)
	}
	return h
}

// due returns the checks to try now. Each is owed a call of record.
func (h *health) due(now time.Duration) (due []*check) {
	for _, c := range h.checks {
		if !c.trying && now >= c.next {
			c.trying, c.counts = true, now >= c.regular
			due = append(due, c)
		}
	}
	return due
}

// postpone takes a pause out of the reckoning. The tries that were under way have been called off.
func (h *health) postpone(by time.Duration) {
	h.began += by
	for _, c := range h.checks {
		c.next, c.regular, c.staleAt = c.next+by, c.regular+by, c.staleAt+by
		if c.trying {
			c.trying, c.staleAt = false, c.staleAt+c.timeout
		}
	}
}

// record takes the end of a try, and returns why the command must be restarted, if it must.
func (h *health) record(c *check, o outcome, now time.Duration) (kill string) {
	// Output that differs at each try, as with a time in it, must not make a new report each time.
	if c.last == nil || c.last.what != o.what {
		c.last = &o
	}
	tolerance := min(cmp.Or(max(c.Tolerance, 0), 2), 1000)
	c.trying, c.staleAt = false, now+time.Duration(tolerance)*(c.timeout+c.interval)+time.Second // a try that times out takes a moment to end
	if c.counts || o.ok() {
		c.regular = now + c.interval
	}
	h.passed = h.passed || len(h.failing(now)) == 0
	if c.next = c.regular; !h.passed && !o.ok() {
		c.next = min(c.regular, now+eagerInterval)
	}
	switch {
	case o.ok():
		c.strikes = 0
	case o.timedOut, !c.counts:
	case len(c.KillExitCodes) > 0 && !slices.Contains(c.KillExitCodes, o.code):
		c.strikes = 0
	default:
		c.strikes++
	}
	if c.KillCountLimit > 0 && c.strikes >= c.KillCountLimit {
		return fmt.Sprintf("the health check %q reached its KillCountLimit of %d (%s)", c.name, c.KillCountLimit, o)
	}
	return ""
}

func (c *check) result(now time.Duration) domain.CheckStatus {
	switch {
	case c.last == nil, now >= c.staleAt:
		return domain.CheckUnknown
	case c.last.timedOut:
		return domain.CheckTimeout
	case c.last.ok():
		return domain.CheckPassed
	default:
		return domain.CheckFailed
	}
}

func (h *health) results(now time.Duration) map[string]domain.CheckStatus {
	if len(h.checks) == 0 {
		return nil
	}
	results := make(map[string]domain.CheckStatus, len(h.checks))
	for _, c := range h.checks {
		results[c.name] = c.result(now)
	}
	return results
}

// failing are the checks that are not known to pass.
func (h *health) failing(now time.Duration) []*check {
	return slices.DeleteFunc(slices.Clone(h.checks), func(c *check) bool { return c.result(now) == domain.CheckPassed })
}

// verdict is what the checks alone say, and what is wrong.
func (h *health) verdict(now time.Duration) (verdict domain.Health, message string) {
	failing := h.failing(now)
	if len(failing) == 0 {
		return domain.Healthy, ""
	}
	failing = slices.DeleteFunc(failing, func(c *check) bool { return c.last == nil })
	if len(failing) == 0 {
		return "", ""
	}
	if c := failing[0]; c.result(now) == domain.CheckUnknown {
		message = fmt.Sprintf("the health check %q is stuck, and gives no result", c.name)
	} else {
		message = fmt.Sprintf("the health check %q fails: %s", c.name, c.last)
	}
	if len(failing) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(failing)-1)
	}
	if h.passed || now >= h.began+startPatience {
		return domain.Unhealthy, message
	}
	return "", message
}

// deadlines are the times at which a try falls due, or the verdict may change with no news.
func (h *health) deadlines() []time.Duration {
	times := []time.Duration{h.began + startPatience}
	for _, c := range h.checks {
		times = append(times, c.next, c.staleAt)
	}
	return times
}
