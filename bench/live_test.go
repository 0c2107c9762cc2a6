package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunsOnEnginesRefuseBadFlagsBeforeTheyStartAnything(t *testing.T) {
	for args, complaint := range map[string]string{
		"live --only nomad":           "with --nomad",
		"live --nomad /nonexistent":   "--nomad",
		"live --containers 2":         "--containers at least 3",
		"idle --program /nonexistent": "--program",
		"idle --seconds 0":            "at least 1",
		"calm --minutes NaN":          "--minutes must be above 0",
	} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields(args), io.Discard, io.Discard), complaint, args)
	}
}

func TestACommandThatRestartsInItsContainerIsGone(t *testing.T) {
	before := []sleeper{{container: "a", pid: 1}, {container: "b", pid: 2}}
	assert.Zero(t, countGone(before, []sleeper{before[1], before[0]}))
	assert.Equal(t, 1, countGone(before, []sleeper{before[0], {container: "b", pid: 3}}))
}

func TestAProcessIsChargedForItsChildren(t *testing.T) {
	const stat = "7 (a) 1 b) S 1 7 7 0 -1 4194560 900 0 0 0 100 20 3 2 20 0 9 0 5000"
	got, err := parseProcess(stat, "9000 2560 512 1 0 700 0", 4096)
	require.NoError(t, err)
	assert.Equal(t, reading{cpuSeconds: 1.25, residentMiB: 10, anonymousMiB: 8}, got)
	_, err = parseProcess(stat, "0 0 0 0 0 0 0", 4096)
	assert.ErrorContains(t, err, "has ended")
}

func TestAHostThatWasLostAndCameBackStillCounts(t *testing.T) {
	before := standing{sessions: map[string]bool{"a1": true, "b1": true}, work: map[string]int32{"a": 4, "b": 4}}
	after := standing{sessions: map[string]bool{"a1": true, "b2": true}, work: map[string]int32{"a": 4, "b": 6}}
	ended, changes := after.since(before)
	assert.Equal(t, []int{1, 2}, []int{ended, changes})
}
