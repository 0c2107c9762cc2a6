// Package tally merges what a job's workers measure, in a bounded size.
package tally

import (
	"maps"

	"serviced/domain"
)

// Sheet is the sum of Metrics. It is stored as JSON, and its zero value is empty. Its fields are exported only for that.
type Sheet struct {
	Added               bool  `json:",omitempty"`
	Requests, Successes int64 `json:",omitempty"`
	BytesIn, BytesOut   int64 `json:",omitempty"`
	// Seconds is the latest moment that Metrics with requests have covered.
	Seconds       float64 `json:",omitempty"`
	Codes, Errors counts  `json:",omitempty"`
	Timing        timing  `json:",omitzero"`
	Series        series  `json:",omitzero"`
}

// timing is what is known of the latencies of some requests.
type timing struct {
	Count, Sum, Min, Max float64
	Histogram            histogram
}

func (t *timing) add(pairs [][2]float64) {
	for _, pair := range pairs {
		seconds, n := pair[0], pair[1]
		if t.Count == 0 || seconds < t.Min {
			t.Min = seconds
		}
		t.Count, t.Sum, t.Max = t.Count+n, t.Sum+seconds*n, max(t.Max, seconds)
		t.Histogram.add(bucketOf(seconds), int64(n))
	}
}

func (t *timing) measured() domain.Latency {
	if t.Count == 0 {
		return domain.Latency{}
	}
	within := func(seconds float64) float64 { return min(max(seconds, t.Min), t.Max) }
	at := func(share float64) float64 { return within(t.Histogram.quantile(share)) }
	return domain.Latency{Min: t.Min, Mean: within(t.Sum / t.Count), P50: at(0.5), P90: at(0.9), P95: at(0.95), P99: at(0.99), Max: t.Max}
}

// Add takes in the Metrics that cover the seconds from one moment of the job to another. They must have passed Check.
func (s *Sheet) Add(from, to float64, m domain.Metrics) {
	s.Added = true
	s.BytesIn, s.BytesOut = plus(s.BytesIn, m.BytesIn), plus(s.BytesOut, m.BytesOut)
	if m.Requests == 0 {
		return
	}
	from = moment(from)
	to = max(from, moment(to))
	s.Requests, s.Successes, s.Seconds = plus(s.Requests, m.Requests), plus(s.Successes, m.Successes), max(s.Seconds, to)
	s.Codes = s.Codes.merged(m.Codes, cleanCode, keptCodes)
	s.Errors = s.Errors.merged(m.Errors, cleanError, keptErrors)
	s.Timing.add(m.Latencies)
	var batch timing
	batch.add(m.Latencies)
	s.Series.add(from, to, m, batch)
}

// moment keeps a time within a job, whatever the clocks did. A time too short to divide by counts as the start.
func moment(seconds float64) float64 {
	if !(seconds >= shortest) {
		return 0
	}
	return min(seconds, maxElapsed)
}

// Measurements is nil if nothing was added.
func (s *Sheet) Measurements() *domain.Measurements {
	if !s.Added {
		return nil
	}
	m := &domain.Measurements{
		Requests: s.Requests, Successes: s.Successes, Seconds: s.Seconds, BytesIn: s.BytesIn, BytesOut: s.BytesOut,
		Codes: maps.Clone(s.Codes), Latency: s.Timing.measured(), Series: s.Series.measured(s.Timing.Min, s.Timing.Max),
	}
	if s.Requests > 0 {
		m.Success, m.IntervalSeconds = float64(s.Successes)/float64(s.Requests), s.Series.width()
	}
	if s.Seconds > 0 {
		m.Rate, m.Throughput = float64(s.Requests)/s.Seconds, float64(s.Successes)/s.Seconds
	}
	for _, text := range s.Errors.byFrequency() {
		m.Errors = append(m.Errors, domain.ErrorCount{Text: text, Count: s.Errors[text]})
	}
	return m
}
