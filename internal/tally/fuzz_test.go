package tally

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func FuzzHistogram(f *testing.F) {
	f.Add([]byte{0, 5, 1, 200, 3, 9})
	f.Add([]byte{maxShift, 0, 1})
	f.Add([]byte{0, 5})
	f.Add([]byte{maxShift, 48, 48}) // a bucket past the last
	f.Fuzz(func(t *testing.T, packed []byte) {
		var h, again histogram
		if h.UnmarshalText(base64.RawStdEncoding.AppendEncode(nil, packed)) != nil {
			return
		}
		require.LessOrEqual(t, len(h.counts), maxBuckets)
		require.LessOrEqual(t, h.quantile(0.5), h.quantile(0.99))
		_, err := json.Marshal(h.quantile(1)) // which takes only what is finite
		require.NoError(t, err)
		h.fit(1)
		text, err := h.MarshalText()
		require.NoError(t, err)
		require.NoError(t, again.UnmarshalText(text))
		require.Equal(t, h, again)
	})
}

// FuzzMetrics checks that nothing which a worker may report spoils its job's record.
func FuzzMetrics(f *testing.F) {
	f.Add([]byte(`{"Elapsed":2,"Requests":10,"Successes":9,"BytesIn":5,"Codes":{"200":9},"Errors":{"refused":1},"Latencies":[[0.01,9],[3,1]]}`), 1.0, 3.0)
	f.Add([]byte(`{"Requests":1000000000000,"Latencies":[[1e7,1e12]]}`), -1.0, 1e300)
	f.Fuzz(func(t *testing.T, report []byte, from, to float64) {
		var m domain.Metrics
		if json.Unmarshal(report, &m) != nil || Check(m) != nil {
			return
		}
		var sheet, read Sheet
		sheet.Add(0, from, m)
		sheet.Add(from, to, m)
		stored, err := json.Marshal(&sheet)
		require.NoError(t, err)
		require.Less(t, len(stored), 128<<10)
		require.NoError(t, json.Unmarshal(stored, &read))
		measured := read.Measurements()
		_, err = json.Marshal(measured)
		require.NoError(t, err)
		require.Equal(t, 2*m.Requests, measured.Requests)
		l := measured.Latency
		require.IsNonDecreasing(t, []float64{l.Min, l.P50, l.P90, l.P95, l.P99, l.Max})
		var requests int64
		for _, interval := range measured.Series {
			requests += interval.Requests
		}
		require.Equal(t, measured.Requests, requests)
	})
}
