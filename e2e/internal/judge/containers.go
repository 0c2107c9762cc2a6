package judge

import (
	"fmt"
	"time"
)

// An Event is something that an engine did to a container.
type Event struct {
	At time.Time
	// Action is the engine's word for it, such as "start" or "die".
	Action                   string
	Host, Container, Service string
}

func (e Event) String() string {
	return fmt.Sprintf("%s of %s in %.12s on %s", e.Action, e.Service, e.Container, e.Host)
}

// Untouched finds whatever was done to a service's containers, other than in the excused spans.
func Untouched(events []Event, service string, excused []Span) (violations []string) {
	for _, e := range events {
		if e.Service == service && !(Span{e.At, e.At}).touches(excused) {
			violations = append(violations, fmt.Sprintf("%s: a bystander was touched: %s", clock(e.At), e))
		}
	}
	return violations
}

// WithinCapacity finds each start that took the requests of a host's running
// containers past the limit. Each host's events must be in its engine's order.
func WithinCapacity(events []Event, requests map[string]int64, limit int64) (violations []string) {
	running, used := map[string]bool{}, map[string]int64{}
	for _, e := range events {
		switch {
		case e.Action == "start" && !running[e.Container]:
			running[e.Container] = true
			if used[e.Host] += requests[e.Service]; used[e.Host] > limit {
				violations = append(violations, fmt.Sprintf("%s: the %s made it run %d of the %d allowed", clock(e.At), e, used[e.Host], limit))
			}
		case e.Action == "die" && running[e.Container]:
			delete(running, e.Container)
			used[e.Host] -= requests[e.Service]
		}
	}
	return violations
}
