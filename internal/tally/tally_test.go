package tally_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/tally"
)

// stored is a sheet after it was written and read again, with the size that it had.
func stored(t *testing.T, sheet *tally.Sheet) (*tally.Sheet, int) {
	encoded, err := json.Marshal(sheet)
	require.NoError(t, err)
	read := new(tally.Sheet)
	require.NoError(t, json.Unmarshal(encoded, read))
	require.Equal(t, sheet.Measurements(), read.Measurements())
	_, err = json.Marshal(read.Measurements())
	require.NoError(t, err)
	return read, len(encoded)
}

func add(t *testing.T, sheet *tally.Sheet, from, to float64, m domain.Metrics) {
	require.NoError(t, tally.Check(m))
	sheet.Add(from, to, m)
}

func TestPercentilesOfWorkersMergedInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var all []float64
	var batches []domain.Metrics
	sum := 0.0
	for i := range 60 {
		var batch tally.Batch
		for j := range 500 {
			seconds := math.Exp(random.NormFloat64() - 6 + float64(i%3)) // three workers see different targets
			batch.Add(tally.Request{Seconds: seconds, Success: j > 0, Code: "200", BytesIn: 2})
			all, sum = append(all, seconds), sum+seconds
		}
		batches = append(batches, batch.Take(float64(i/3+1)/2))
	}
	slices.Sort(all)
	var first *domain.Measurements
	for range 3 {
		sheet := new(tally.Sheet)
		for _, i := range random.Perm(len(batches)) {
			add(t, sheet, batches[i].Elapsed-0.5, batches[i].Elapsed, batches[i])
		}
		sheet, _ = stored(t, sheet)
		m := sheet.Measurements()
		assert.Equal(t, []float64{10, 3000, 2994, 0.998, all[0], all[len(all)-1]}, []float64{m.Seconds, m.Rate, m.Throughput, m.Success, m.Latency.Min, m.Latency.Max})
		assert.InEpsilon(t, sum/30000, m.Latency.Mean, 1e-9)
		for percent, got := range map[int]float64{50: m.Latency.P50, 90: m.Latency.P90, 95: m.Latency.P95, 99: m.Latency.P99} {
			assert.InEpsilon(t, all[300*percent-1], got, 0.01)
		}
		require.Len(t, m.Series, 10)
		for _, interval := range m.Series {
			assert.InEpsilon(t, m.Latency.P50, interval.P50, 0.15)
		}
		if first == nil {
			first = m
		}
		assert.Equal(t, first.Series, m.Series)
	}
}

func TestSeriesIsFlatForASteadyRateAndKeepsItsGaps(t *testing.T) {
	var sheet tally.Sheet
	assert.Nil(t, sheet.Measurements())
	for from := 0.0; from < 420; from += 7 {
		add(t, &sheet, from, from+7, domain.Metrics{Requests: 700, Successes: 630, Latencies: [][2]float64{{0.25, 700}}})
	}
	add(t, &sheet, 430, 430, domain.Metrics{Requests: 1})
	m := sheet.Measurements()
	assert.Equal(t, 4.0, m.IntervalSeconds)
	require.Len(t, m.Series, 108)
	for i, interval := range m.Series[:105] {
		assert.Equal(t, domain.Interval{At: 4 * float64(i), Requests: 400, Successes: 360, P50: 0.25, P90: 0.25, P99: 0.25, Max: 0.25}, interval)
	}
	assert.Equal(t, []domain.Interval{{At: 420}, {At: 424}, {At: 428, Requests: 1}}, m.Series[105:])
}

func TestLikeErrorsMerge(t *testing.T) {
	var sheet tally.Sheet
	add(t, &sheet, 0, 1, domain.Metrics{Requests: 9, Errors: map[string]int64{
		"read tcp 127.0.0.1:40001->[::1]:80: reset": 2, "read tcp 127.0.0.1:40002->[::1]:81: reset": 3, "a\x1b[2J\n\u202eb": 3, "\n": 1, "none": 0,
	}})
	assert.Equal(t, []domain.ErrorCount{{Text: "read tcp 127.0.0.1->[::1]: reset", Count: 5}, {Text: "a [2J b", Count: 3}, {Text: "other", Count: 1}},
		sheet.Measurements().Errors)
}

func TestSheetStaysSmall(t *testing.T) {
	var sheet tally.Sheet
	for hour := range 24 {
		m := domain.Metrics{Requests: 3600 * 100_000, Successes: 3600 * 50_000, Codes: map[string]int64{}, Errors: map[string]int64{}}
		for seconds := 1e-6; seconds < 1e7; seconds *= 1.019 {
			m.Latencies = append(m.Latencies, [2]float64{seconds, 200_000})
		}
		for i := range 50 {
			text := fmt.Sprint(hour, i, strings.Repeat("é", 200))
			m.Codes[text], m.Errors[text] = 1000, 1000
		}
		add(t, &sheet, float64(hour)*3200, float64(hour+1)*3200, m)
	}
	add(t, &sheet, 76800, 122880, domain.Metrics{Requests: 1e10, Latencies: [][2]float64{{1, 1e10}}})
	_, size := stored(t, &sheet)
	assert.Less(t, size, 40<<10)
	m, total := sheet.Measurements(), int64(0)
	for _, e := range m.Errors {
		total += e.Count
	}
	assert.Equal(t, []int{120, 20, 30, 24 * 50 * 1000}, []int{len(m.Series), len(m.Errors), len(m.Codes), int(total)})
}

func TestAddSurvivesExtremes(t *testing.T) {
	sheet := &tally.Sheet{Requests: math.MaxInt64 - 1}
	moments := []float64{0, 5e-324, -1, math.NaN(), 1, math.Inf(1)}
	for _, from := range moments {
		for _, to := range moments {
			add(t, sheet, from, to, domain.Metrics{Requests: 1e12, BytesIn: math.MaxInt64, Latencies: [][2]float64{{0, 1}, {1e7, 1e12 - 1}}})
			sheet, _ = stored(t, sheet)
		}
	}
	assert.Equal(t, []int64{math.MaxInt64, math.MaxInt64}, []int64{sheet.Measurements().Requests, sheet.Measurements().BytesIn})
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"Timing": {"Histogram": "AAE"}}`), new(tally.Sheet)), "damaged")
}

func TestCheckRefuses(t *testing.T) {
	many := map[string]int64{}
	for i := range 201 {
		many[strconv.Itoa(i)] = 0
	}
	for want, m := range map[string]domain.Metrics{
		"Elapsed":                {Elapsed: math.NaN()},
		"Requests must":          {Requests: -1},
		"Successes":              {Successes: 1},
		"BytesIn":                {BytesOut: -1},
		"200 entries":            {Codes: many},
		"4096 bytes":             {Errors: map[string]int64{strings.Repeat("x", 5000): 0}},
		"-1 times":               {Codes: map[string]int64{"a": -1}},
		"but Requests is 1":      {Requests: 1, Errors: map[string]int64{"a": math.MaxInt64, "b": math.MaxInt64}},
		"10000 pairs":            {Latencies: make([][2]float64, 10_001)},
		"must start with a time": {Latencies: [][2]float64{{math.Inf(1), 1}}},
		"must end with how many": {Latencies: [][2]float64{{1, 1.5}}},
		"Latencies count":        {Latencies: [][2]float64{{1, math.Inf(1)}}},
	} {
		err := tally.Check(m)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, domain.Invalid, domain.KindOf(err))
	}
}
