package domain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestJudge(t *testing.T) {
	measured := &domain.Measurements{
		Requests: 1000, Successes: 999, Success: 999.0 / 1000, Rate: 949.97, Throughput: 12345.6,
		Latency: domain.Latency{Mean: 0.00042, P50: 0.01, P90: 0.2, P95: 0.20004, P99: 0.2123, Max: 90.5},
	}
	for _, want := range []domain.Verdict{
		{Threshold: "p99<200ms", Measured: "212ms"},
		{Threshold: " P50 < 0.5 s", Measured: "10ms", Met: true},
		{Threshold: "p90<200ms", Measured: "200ms"},
		{Threshold: "p90<=200ms", Measured: "200ms", Met: true},
		{Threshold: "p95<=200ms", Measured: "200.04ms"},
		{Threshold: "mean<500us", Measured: "0.42ms", Met: true},
		{Threshold: "max<1m30s", Measured: "90.5s"},
		{Threshold: "success>=99.9%", Measured: "99.9%", Met: true},
		{Threshold: "success>0.999", Measured: "99.9%"},
		{Threshold: "rate>=950", Measured: "949.97"},
		{Threshold: "throughput>1", Measured: "12346", Met: true},
		{Threshold: "requests>=1000", Measured: "1000", Met: true},
		{Threshold: "errors<=0", Measured: "1"},
	} {
		assert.Equal(t, []domain.Verdict{want}, domain.Judge([]string{want.Threshold}, measured))
	}
}

func TestWhatWasNotMeasuredMeetsNoThreshold(t *testing.T) {
	for threshold, measured := range map[string]*domain.Measurements{"errors<1": nil, "errors<2": {}, "p99<1s": {Requests: 5}} {
		assert.Equal(t, []domain.Verdict{{Threshold: threshold, Measured: "nothing"}}, domain.Judge([]string{threshold}, measured))
	}
}

func TestParseThresholdRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"": "is not a threshold", "p99": "is not a threshold", "p99=1s": "is not a threshold", "p99<1s,p50<1s": "is not a threshold",
		"p75<1s": "must be on p50", "p99<200": "with its unit", "p99<-1s": "with its unit",
		"success>99": "a percentage", "success>101%": "a percentage", "success>99,9%": "a percentage", "success>nan": "a percentage",
		"rate>inf": "a plain number", "errors<1%": "a plain number",
	} {
		_, err := domain.ParseThreshold(text)
		assert.ErrorContains(t, err, want, text)
		assert.Equal(t, domain.Invalid, domain.KindOf(err))
	}
}
