package tally

import (
	"math"

	"serviced/domain"
)

const (
	maxIntervals    = 120
	intervalBuckets = 24
	// weight is what one request counts in an interval's histogram, so that it can be split between intervals.
	weight = 8
)

// series is a job's time in equal intervals, which start a second wide.
type series struct {
	Doublings int        `json:",omitempty"`
	Intervals []interval `json:",omitempty"`
}

// interval has short keys, since there are many.
type interval struct {
	Requests  int64     `json:"R,omitempty"`
	Failures  int64     `json:"F,omitempty"`
	Max       float32   `json:"M,omitempty"`
	Latencies histogram `json:"L,omitzero"`
}

func (s *series) width() float64 { return math.Ldexp(1, s.Doublings) }

// add spreads a batch evenly over the seconds that it covers, as nothing says when within them its requests were made.
func (s *series) add(from, to float64, m domain.Metrics, latencies timing) {
	for to > maxIntervals*s.width() {
		s.double()
	}
	width := s.width()
	last := max(0, int(math.Ceil(to/width))-1)
	for len(s.Intervals) <= last {
		s.Intervals = append(s.Intervals, interval{})
	}
	latencies.Histogram.fit(intervalBuckets)
	before := 0.0
	for i := min(int(from/width), last); i <= last; i++ {
		through := 1.0
		if i < last {
			through = (float64(i+1)*width - from) / (to - from)
		}
		part := func(n int64) int64 { return int64(math.Round(float64(n)*through) - math.Round(float64(n)*before)) }
		failures := part(m.Requests - m.Successes)
		if requests := failures + part(m.Successes); requests > 0 {
			piece := interval{Requests: requests, Failures: failures, Max: float32(latencies.Max)}
			piece.Latencies.shift = latencies.Histogram.shift
			for bucket, n := range latencies.Histogram.counts {
				piece.Latencies.add(bucket<<piece.Latencies.shift, max(1, int64(float64(n)*weight*float64(requests)/float64(m.Requests))))
			}
			s.Intervals[i].merge(piece)
		}
		before = through
	}
}

func (s *series) double() {
	joined := make([]interval, (len(s.Intervals)+1)/2)
	for i, half := range s.Intervals {
		joined[i/2].merge(half)
	}
	s.Doublings, s.Intervals = s.Doublings+1, joined
}

func (v *interval) merge(other interval) {
	v.Requests, v.Failures, v.Max = plus(v.Requests, other.Requests), plus(v.Failures, other.Failures), max(v.Max, other.Max)
	v.Latencies.merge(other.Latencies)
	v.Latencies.fit(intervalBuckets)
}

// measured keeps each interval's times within the least and the most of the whole job.
func (s *series) measured(least, most float64) []domain.Interval {
	var all []domain.Interval
	for i, v := range s.Intervals {
		out := domain.Interval{At: float64(i) * s.width(), Requests: v.Requests, Successes: v.Requests - v.Failures}
		if !v.Latencies.IsZero() {
			out.Max = min(max(float64(v.Max), least), most)
			at := func(share float64) float64 { return min(max(v.Latencies.quantile(share), least), out.Max) }
			out.P50, out.P90, out.P99 = at(0.5), at(0.9), at(0.99)
		}
		all = append(all, out)
	}
	return all
}
