package tally

import (
	"maps"
	"slices"

	"serviced/domain"
)

// Request is how one request went.
type Request struct {
	Seconds           float64
	Success           bool
	BytesIn, BytesOut int64
	// Code and Error may be empty.
	Code, Error string
}

// Batch gathers requests into Metrics that stay small, however many there are. Its zero value is empty.
type Batch struct {
	metrics domain.Metrics
	// The fastest and the slowest are kept out of the buckets, so that a Sheet learns them exactly.
	extremes []float64
	buckets  map[int]bucketSum
}

type bucketSum struct{ seconds, count float64 }

// Add counts a request.
func (b *Batch) Add(r Request) {
	m := &b.metrics
	m.Requests, m.BytesIn, m.BytesOut = m.Requests+1, plus(m.BytesIn, r.BytesIn), plus(m.BytesOut, r.BytesOut)
	if r.Success {
		m.Successes++
	}
	if r.Code != "" {
		m.Codes = counts(m.Codes).merged(map[string]int64{r.Code: 1}, cleanCode, keptCodes)
	}
	if r.Error != "" {
		m.Errors = counts(m.Errors).merged(map[string]int64{r.Error: 1}, cleanError, keptErrors)
	}
	b.extremes = append(b.extremes, r.Seconds)
	if slices.Sort(b.extremes); len(b.extremes) < 3 {
		return
	}
	middle := b.extremes[1]
	b.extremes = slices.Delete(b.extremes, 1, 2)
	if b.buckets == nil {
		b.buckets = map[int]bucketSum{}
	}
	bucket := bucketOf(middle)
	b.buckets[bucket] = bucketSum{seconds: b.buckets[bucket].seconds + middle, count: b.buckets[bucket].count + 1}
}

// Take empties the batch. Each bucket's requests are given their mean time.
func (b *Batch) Take(elapsed float64) domain.Metrics {
	m := b.metrics
	m.Elapsed = elapsed
	for _, seconds := range b.extremes {
		m.Latencies = append(m.Latencies, [2]float64{seconds, 1})
	}
	for _, bucket := range slices.Sorted(maps.Keys(b.buckets)) {
		sum := b.buckets[bucket]
		m.Latencies = append(m.Latencies, [2]float64{sum.seconds / sum.count, sum.count})
	}
	*b = Batch{}
	return m
}
