package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheTableJudgesOnlyWhatWasMeasured(t *testing.T) {
	verdicts := func(s results) (all []string) {
		for _, r := range s.rows() {
			all = append(all, r.verdict)
		}
		return all
	}
	assert.Empty(t, verdicts(results{}))
	assert.Equal(t, []string{withoutNomad}, verdicts(results{Place: &result{PerSecond: 1e6}}))
	assert.Equal(t, []string{"MISSED"}, verdicts(results{Place: &result{PerSecond: 19_990, TimesNomad: 20, Nomad: &result{PerSecond: 1000}}}))
	live := liveResult{"engines": {Start: 4, CutOff: 1}, "swarm": {CutOff: 20}, "serviced": {Start: 4.7, Killed: 0.4, CutOff: 9.5}}
	assert.Equal(t, []string{"MISSED", "met", withoutNomad}, verdicts(results{Live: live}))
	assert.NoError(t, judge(live.rows()[1:]))
	live["engines"], live["nomad"] = liveTimes{Start: 4.2}, liveTimes{CutOff: 18}
	assert.Equal(t, []string{"met", "met", "MISSED"}, verdicts(results{Live: live}))
	assert.ErrorContains(t, judge(live.rows()), "MISSED: A cut-off host's")
	assert.NoError(t, judge(live.rows()[:2]))
}

func TestAllRefusesAnUnknownPart(t *testing.T) {
	assert.ErrorContains(t, run(t.Context(), strings.Fields("all --only place,plcae"), io.Discard, io.Discard), `"plcae"`)
}
