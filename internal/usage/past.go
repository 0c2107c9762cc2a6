package usage

import (
	"iter"
	"math"
	"time"

	"serviced/domain"
)

// Span is how far back a series goes.
type Span int

// The spans.
const (
	Hour Span = iota
	Day
	spans
)

// ParseSpan reads "1h" or "24h". No text is an hour.
func ParseSpan(text string) (Span, error) {
	switch text {
	case "", "1h":
		return Hour, nil
	case "24h":
		return Day, nil
	default:
		return 0, domain.Errorf(domain.Invalid, "range must be 1h or 24h, not %q", text)
	}
}

// scale cuts time into steps that are numbered from the Unix epoch, and so are the same on all masters.
type scale struct{ seconds, steps int64 }

func (s Span) scale() scale {
	if s == Day {
		return scale{seconds: 300, steps: 288}
	}
	return scale{seconds: 15, steps: 240}
}

func (s scale) stepAt(t time.Time) int64 { return t.Unix() / s.seconds }

func (s scale) start(step int64) time.Time { return time.Unix(step*s.seconds, 0).UTC() }

// past is one thing's use over each span.
type past [spans]ring

func (p *past) add(used domain.Usage, now time.Time) {
	for span := range spans {
		p[span].add(used, span.scale().stepAt(now), span.scale().steps)
	}
}

func (p *past) expired(now time.Time) bool {
	return Day.scale().stepAt(now)-p[Day].last >= Day.scale().steps
}

// mean is 8 bytes, which is exact enough for a chart. Its millicores are negative for a step with no sample.
type mean struct{ millicores, memory float32 }

// ring holds the means of consecutive steps. It grows to its size, so that what lives briefly costs little.
type ring struct {
	means       []mean // a step's is at (step - first) % size
	first, last int64
	samples     int // in the last step
}

func (r *ring) add(used domain.Usage, step, size int64) {
	if len(r.means) == 0 || step-r.last >= size || r.last-step >= size {
		*r = ring{first: step, last: step - 1}
	}
	// After a small step back of the clock, samples go to the last step until time has caught up.
	for r.last < step {
		r.last, r.samples = r.last+1, 0
		if int64(len(r.means)) < size {
			r.means = append(r.means, mean{})
		}
		*r.at(r.last) = mean{millicores: -1}
	}
	m := r.at(r.last)
	if r.samples++; r.samples == 1 {
		*m = mean{}
	}
	m.millicores += (float32(used.Millicores) - m.millicores) / float32(r.samples)
	m.memory += (float32(used.Memory) - m.memory) / float32(r.samples)
}

func (r *ring) at(step int64) *mean { return &r.means[(step-r.first)%int64(len(r.means))] }

// all gives the steps that have a sample, oldest first.
func (r *ring) all() iter.Seq2[int64, domain.Usage] {
	return func(yield func(int64, domain.Usage) bool) {
		for step := r.last - int64(len(r.means)) + 1; step <= r.last; step++ {
			m := r.at(step)
			used := domain.Usage{Millicores: int64(math.Round(float64(m.millicores))), Memory: domain.Bytes(m.memory)}
			if m.millicores >= 0 && !yield(step, used) {
				return
			}
		}
	}
}
