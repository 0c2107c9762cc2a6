package tally

import (
	"math"

	"serviced/domain"
)

// The bounds of one Metrics.
const (
	maxRequests  = 1e12
	maxElapsed   = 1e9
	maxLatency   = 1e7
	maxLatencies = 10_000
	maxTexts     = 200
	maxTextBytes = 4096
)

// Check says what is wrong with Metrics that a worker sent. Its error is of kind Invalid.
func Check(m domain.Metrics) error {
	switch {
	case !(m.Elapsed >= 0 && m.Elapsed <= maxElapsed):
		return invalid("Elapsed must be from 0 to %.0f seconds, not %g", maxElapsed, m.Elapsed)
	case m.Requests < 0 || m.Requests > maxRequests:
		return invalid("Requests must be from 0 to %.0f, not %d", maxRequests, m.Requests)
	case m.Successes < 0 || m.Successes > m.Requests:
		return invalid("Successes must be from 0 to the %d Requests, not %d", m.Requests, m.Successes)
	case m.BytesIn < 0 || m.BytesOut < 0:
		return invalid("BytesIn and BytesOut may not be negative")
	}
	if err := checkCounts("Codes", m.Codes, m.Requests); err != nil {
		return err
	}
	if err := checkCounts("Errors", m.Errors, m.Requests); err != nil {
		return err
	}
	return checkLatencies(m.Latencies, m.Requests)
}

func checkCounts(key string, byText map[string]int64, requests int64) error {
	if len(byText) > maxTexts {
		return invalid("%s may have %d entries, not %d", key, maxTexts, len(byText))
	}
	total := int64(0)
	for text, n := range byText {
		switch {
		case len(text) > maxTextBytes:
			return invalid("a text in %s may have %d bytes, not %d", key, maxTextBytes, len(text))
		case n < 0:
			return invalid("%s counts %.40q %d times", key, text, n)
		}
		total = plus(total, n)
	}
	if total > requests {
		return invalid("%s count %d requests, but Requests is %d", key, total, requests)
	}
	return nil
}

func checkLatencies(pairs [][2]float64, requests int64) error {
	if len(pairs) > maxLatencies {
		return invalid("Latencies may have %d pairs, not %d: round the times, and count those that are equal", maxLatencies, len(pairs))
	}
	total := 0.0
	for i, pair := range pairs {
		switch seconds, n := pair[0], pair[1]; {
		case !(seconds >= 0 && seconds <= maxLatency):
			return invalid("Latencies[%d] must start with a time from 0 to %.0f seconds, not %g", i, maxLatency, seconds)
		case !(n >= 1 && n == math.Trunc(n)):
			return invalid("Latencies[%d] must end with how many requests took that time, 1 or more, not %g", i, n)
		default:
			total += n
		}
	}
	if total > float64(requests) {
		return invalid("Latencies count %.0f requests, but Requests is %d", total, requests)
	}
	return nil
}

func invalid(format string, args ...any) error { return domain.Errorf(domain.Invalid, format, args...) }
