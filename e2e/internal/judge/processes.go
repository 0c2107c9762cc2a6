package judge

import "fmt"

// A Life is a span throughout which a service's process certainly lived. It may have lived longer.
type Life struct {
	Span
	Service string
	Pid     int
}

// NeverTwice finds processes of a service that lived at once.
func NeverTwice(lives []Life, service string) (violations []string) {
	for i, a := range lives {
		for _, b := range lives[i+1:] {
			if a.Service == service && b.Service == service && a.overlaps(b.Span) {
				violations = append(violations, fmt.Sprintf("%s: %s ran twice, as %d and %d", clock(b.From), service, a.Pid, b.Pid))
			}
		}
	}
	return violations
}

// NeverRestarted finds processes of a service beyond its first n, other than those first seen in the excused
// spans. An engine has no event for a command that starts again in its container. Lives are in order of beginning.
func NeverRestarted(lives []Life, service string, n int, excused []Span) (violations []string) {
	for _, l := range lives {
		if l.Service != service {
			continue
		}
		if n--; n < 0 && !(Span{l.From, l.From}).touches(excused) {
			violations = append(violations, fmt.Sprintf("%s: a bystander was restarted: %s has the new process %d", clock(l.From), service, l.Pid))
		}
	}
	return violations
}
