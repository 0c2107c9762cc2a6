package tally

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// Bucket 0 holds the times up to shortest, and each further one reaches 2% further, so its middle is within 1% of all in it.
const (
	shortest = 1e-6
	growth   = 1.02
	// maxBuckets is more than reach to maxLatency.
	maxBuckets = 1 << maxShift
	maxShift   = 11
)

func bucketOf(seconds float64) int {
	if !(seconds > shortest) {
		return 0
	}
	return int(math.Ceil(math.Log(min(seconds, maxLatency)/shortest) / math.Log(growth)))
}

// histogram counts times on a log scale. Its zero value is empty.
type histogram struct {
	// shift is how often neighbouring buckets were joined in pairs to make room.
	shift  int
	counts map[int]int64
}

func (h *histogram) add(bucket int, n int64) {
	if h.counts == nil {
		h.counts = map[int]int64{}
	}
	h.counts[bucket>>h.shift] = plus(h.counts[bucket>>h.shift], n)
}

func (h *histogram) merge(other histogram) {
	for h.shift < other.shift {
		h.coarsen()
	}
	for bucket, n := range other.counts {
		h.add(bucket<<other.shift, n)
	}
}

// fit gives up precision until at most that many buckets are in use.
func (h *histogram) fit(buckets int) {
	for len(h.counts) > buckets {
		h.coarsen()
	}
}

func (h *histogram) coarsen() {
	coarser := histogram{shift: h.shift + 1}
	coarser.merge(*h)
	*h = coarser
}

// quantile is the time that a share of the counts does not exceed. It is 0 if there are none.
func (h *histogram) quantile(share float64) float64 {
	total := 0.0
	for _, n := range h.counts {
		total += float64(n)
	}
	left := max(1, math.Ceil(total*share-1e-9))
	seconds := 0.0
	for _, bucket := range slices.Sorted(maps.Keys(h.counts)) {
		n := float64(h.counts[bucket])
		// The counts of joined buckets are taken to be even among them.
		within := math.Floor((min(left, n) - 0.5) / n * float64(int(1)<<h.shift))
		seconds = shortest * math.Pow(growth, float64(bucket<<h.shift)+within-0.5)
		if left -= n; left <= 0 {
			break
		}
	}
	return seconds
}

// IsZero lets JSON leave out an empty histogram.
func (h *histogram) IsZero() bool { return len(h.counts) == 0 }

// MarshalText is base64 of varints: the shift, and for each bucket its distance from the last and its count.
func (h histogram) MarshalText() ([]byte, error) {
	packed, last := binary.AppendUvarint(nil, uint64(h.shift)), 0
	for _, bucket := range slices.Sorted(maps.Keys(h.counts)) {
		packed = binary.AppendUvarint(binary.AppendUvarint(packed, uint64(bucket-last)), uint64(h.counts[bucket]))
		last = bucket
	}
	return base64.RawStdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText reads what MarshalText wrote.
func (h *histogram) UnmarshalText(text []byte) error {
	packed, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("read a histogram: %w", err)
	}
	whole := true
	next := func(most uint64) uint64 {
		n, size := binary.Uvarint(packed)
		if size <= 0 || n > most {
			whole, packed = false, nil
			return 0
		}
		packed = packed[size:]
		return n
	}
	*h = histogram{shift: int(next(maxShift))}
	for bucket := 0; len(packed) > 0; {
		bucket += int(next(uint64(maxBuckets>>h.shift - 1 - bucket)))
		h.add(bucket<<h.shift, int64(next(math.MaxInt64)))
	}
	if !whole {
		return errors.New("read a histogram: it is damaged")
	}
	return nil
}

// plus adds counts, and stays at the largest rather than overflow.
func plus(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
