package main

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

func TestFullAndFleetGiveTheirFigures(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is read from /proc")
	}
	t.Parallel()
	small, program := workload{hosts: 4, services: 2, instances: 4}, t.TempDir()+"/serviced"
	require.NoError(t, build(t.Context(), program, "serviced"))
	t.Run("full", func(t *testing.T) {
		t.Parallel()
		r, err := measureFull(t.Context(), fullOptions{placeOptions: placeOptions{workload: small, program: program}, samples: 3}, io.Discard)
		testbed.Require(t, err)
		assert.Positive(t, r.OneMoreP50Millis)
		assert.Greater(t, r.FailoverSeconds, r.SessionTimeoutSeconds/2, "a killed leader's session must expire")
	})
	t.Run("fleet", func(t *testing.T) {
		t.Parallel()
		r, err := measureFleet(t.Context(), fleetOptions{workload: small, program: program, drop: 1}, io.Discard)
		testbed.Require(t, err)
		assert.Equal(t, changeInstances, r.HostsWoken)
		assert.Greater(t, r.DropSeconds, r.SessionTimeoutSeconds/2, "a dropped host's session must expire")
		assert.Zero(t, r.Blip.Disturbed+r.Outage.Disturbed)
	})
}

func TestFullAndFleetRefuseWhatCannotBeMeasured(t *testing.T) {
	for args, want := range map[string]string{
		"full --samples 0": "--samples must be at least 1",
		"full --hosts 1 --services 1 --instances 100": "cores for 26 more",
		"fleet --drop 501":                            "at most half of --hosts",
		"fleet --hosts 2 --services 2 --drop 1":       "after the drop",
		"fleet --program /no/such/program":            "--program",
	} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields(args), io.Discard, io.Discard), want, args)
	}
}

func TestAHostThatIsWokenForNothingFailsTheRun(t *testing.T) {
	before := tallies{{Wakes: 1, Starts: 1}, {Wakes: 1, Starts: 1}}
	woken, err := tallies{{Wakes: 3, Starts: 2}, before[1]}.wokenSince(before)
	require.NoError(t, err)
	assert.Equal(t, 1, woken)
	_, err = tallies{{Wakes: 3, Starts: 2}, {Wakes: 2, Starts: 1}}.wokenSince(before)
	assert.ErrorContains(t, err, "1 had nothing to start")
}

func TestAPercentileIsOneOfTheSamples(t *testing.T) {
	samples := make([]float64, 300)
	for i := range samples {
		samples[i] = float64(300 - i)
	}
	assert.Equal(t, []float64{150, 297, 7}, []float64{percentile(samples, 50), percentile(samples, 99), percentile([]float64{7}, 99)})
}
