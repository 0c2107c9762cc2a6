package domain

import (
	"cmp"
	"fmt"
)

// The bounds and defaults of a load test.
const (
	DefaultLoadCapacity   = 1000
	DefaultLoadWorkers    = 10
	DefaultLoadTimeout    = 30
	MaxLoadSeconds        = 24 * 3600
	DefaultLoadRAM        = "128M"
	DefaultLoadCores      = 0.25
	LoadImportName        = "target" // of its workers' one endpoint
	LoadWorkerCommandWord = "load-worker"
)

// BuiltinImage is the ImageID of the built-in worker. It has no files, and each host makes its own.
const BuiltinImage = "serviced-builtin:empty"

// LoadTest is what a load test has beyond its job's Amount and DurationSeconds.
type LoadTest struct {
	// Service is the target: its name in a request, and its ID once submitted, when ServicePath is filled in.
	Service     string
	ServicePath string `json:",omitempty"`
	// Endpoint is the name of one of its exports. It may be left out if it has one.
	Endpoint string `json:",omitempty"`
	// Capacity is the rate that one worker is given at most.
	Capacity   int `json:",omitempty"`
	MaxWorkers int `json:",omitempty"`
	// Kill is how many of the target's instances are killed, KillAtSeconds after the start.
	Kill          int `json:",omitempty"`
	KillAtSeconds int `json:",omitempty"`
}

// LoadRequest is the HTTP request that a load test sends. It is stored sealed, as headers may hold credentials.
type LoadRequest struct {
	Method string `json:",omitempty"` // GET by default
	// Path may have a query. It is / by default.
	Path string `json:",omitempty"`
	// Headers are lines such as "Accept: text/html".
	Headers        []string `json:",omitempty"`
	Body           []byte   `json:",omitempty"`
	TimeoutSeconds float64  `json:",omitempty"`
	// TLS speaks HTTPS to the endpoint, whose certificate is not verified.
	TLS bool `json:",omitempty"`
}

// Measurements are the Metrics of all a job's workers, merged. Times are in seconds.
type Measurements struct {
	Requests, Successes int64
	// Rate is the requests a second from the start to the last of them, and Throughput the same of successes.
	Rate, Throughput float64
	// Success is the ratio of successes, from 0 to 1.
	Success           float64
	Seconds           float64
	BytesIn, BytesOut int64
	Codes             map[string]int64 `json:",omitempty"`
	// Errors are the most frequent first.
	Errors  []ErrorCount `json:",omitempty"`
	Latency Latency
	// Series has one entry for each IntervalSeconds from the start, gaps included.
	Series          []Interval `json:",omitempty"`
	IntervalSeconds float64    `json:",omitempty"`
}

// A load test fell short if it sent less than these parts of the count, or of the rate, that was asked for.
const (
	enoughRequests = 0.98
	enoughRate     = 0.95
)

// LoadShortfall says how a load test that has ended fell short of a rate for some seconds, if it did. Measured may be nil.
func LoadShortfall(rate, seconds int, measured *Measurements, lostWorkers bool) string {
	m := cmp.Or(measured, &Measurements{})
	sent, pace := float64(m.Requests)/float64(rate)/float64(seconds), m.Rate/float64(rate)
	if sent >= enoughRequests && pace >= enoughRate {
		return ""
	}
	text := fmt.Sprintf("The workers fell short: they sent %s of the requests, at %s of the rate, so the target bore less load than was asked for.",
		unitRatio.format(sent, 3), unitRatio.format(pace, 3))
	if float64(seconds) < enoughRate*m.Seconds {
		text += fmt.Sprintf(" The load was spread over %.1fs instead of %ds, as workers were lost or began late.", m.Seconds, seconds)
	}
	if sent < enoughRequests && !lostWorkers {
		text += " They lacked CPU, or too many requests awaited their reply: a lower worker capacity spreads the rate over more workers."
	}
	return text
}

// ErrorCount is how many requests failed with one text.
type ErrorCount struct {
	Text  string
	Count int64
}

// Latency sums up a histogram, in seconds.
type Latency struct {
	Min, Mean, P50, P90, P95, P99, Max float64
}

// Interval is a stretch of a job's time.
type Interval struct {
	// At is the seconds from the job's start to its own.
	At                  float64
	Requests, Successes int64
	P50, P90, P99, Max  float64
}

// Verdict is a threshold, held against Measurements.
type Verdict struct {
	Threshold string
	// Measured is the figure with its unit, such as "212ms" or "99.2%".
	Measured string
	Met      bool
}
