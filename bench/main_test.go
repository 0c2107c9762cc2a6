package main

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

func TestPlaceEndsWithItsFigures(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is read from /proc")
	}
	var stdout strings.Builder
	testbed.Require(t, run(t.Context(), strings.Fields("place --hosts 5 --services 3 --instances 4"), &stdout, io.Discard))
	lines := strings.Split(strings.TrimSpace(stdout.String()), "\n")
	var figures map[string]float64
	require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &figures))
	for _, key := range []string{"seconds", "per_second", "peak_mib"} {
		assert.Positive(t, figures[key], key)
	}
	assert.Greater(t, figures["peak_mib"], figures["master_mib"], "ZooKeeper counts too")
}

func TestPlaceRefusesWhatCannotFit(t *testing.T) {
	err := run(t.Context(), strings.Fields("place --hosts 1 --services 2 --instances 100"), io.Discard, io.Discard)
	assert.ErrorContains(t, err, "have cores for 128 instances")
}

func TestARunOfWrkCountsOnlyIfNoRequestFailed(t *testing.T) {
	const rate = "Requests/sec:  31250.50\nTransfer/sec:      3.87MB"
	got, err := readWrk(rate)
	require.NoError(t, err)
	assert.Equal(t, 31250.5, got)
	for _, report := range []string{"", "  Non-2xx or 3xx responses: 7\n" + rate, "  Socket errors: connect 0, read 2, write 0, timeout 0\n" + rate} {
		_, err := readWrk(report)
		assert.ErrorContains(t, err, "requests failed")
	}
}

func TestAChangeRewritesAHundredthOfTheData(t *testing.T) {
	data, before, after := dataset{MiB: 2, Files: 200}, t.TempDir(), t.TempDir()
	require.NoError(t, errors.Join(data.fill(before), data.fill(after), data.change(after, 1)))
	var files, size, differing int
	require.NoError(t, eachFile(before, func(name string, _ fs.FileInfo) error {
		was, wasErr := os.ReadFile(filepath.Join(before, name))
		is, err := os.ReadFile(filepath.Join(after, name))
		require.Len(t, is, len(was))
		files, size = files+1, size+len(was)
		for i := range was {
			if was[i] != is[i] {
				differing++
			}
		}
		return errors.Join(wasErr, err)
	}))
	assert.Equal(t, []int{200, 2 << 20}, []int{files, size})
	assert.InDelta(t, 0.9, 100*float64(differing)/float64(size), 0.1, "some new bytes equal the old")
}
