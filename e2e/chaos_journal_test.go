//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

// A journal keeps a run's timeline, in a directory that stays if the test fails.
type journal struct {
	test     *testing.T
	timeline *os.File

	mu         sync.Mutex
	counts     map[string]int
	latest     map[string]string
	reported   map[string]bool
	recoveries []time.Duration
}

func newJournal(c *cluster, seed uint64) *journal {
	t := c.t
	parent, err := filepath.Abs("../.cache/chaos")
	require.NoError(t, errors.Join(err, os.MkdirAll(parent, 0o755)))
	dir, err := os.MkdirTemp(parent, fmt.Sprintf("seed-%d-", seed))
	require.NoError(t, err)
	timeline, err := os.Create(filepath.Join(dir, "timeline"))
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, timeline.Close())
		if !t.Failed() {
			assert.NoError(t, os.RemoveAll(dir))
			return
		}
		for _, d := range slices.Concat(c.masters, c.agents) {
			for name, file := range map[string]string{d.name: d.logFile(), d.name + "-gateway": d.dataDir() + "/agent/gateway/log"} {
				if log, err := os.ReadFile(file); err == nil {
					assert.NoError(t, os.WriteFile(filepath.Join(dir, name+".log"), log, 0o644))
				}
			}
		}
		t.Logf("%sThe whole timeline and the daemons' logs are in %s", testbed.Tail(timeline.Name(), 300), dir)
	})
	return &journal{test: t, timeline: timeline, counts: map[string]int{}, latest: map[string]string{}, reported: map[string]bool{}}
}

func (j *journal) note(format string, args ...any) {
	fmt.Fprintln(j.timeline, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// report fails the test, once for each violation.
func (j *journal) report(violations []string, prefix string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, violation := range violations {
		if violation = prefix + violation; !j.reported[violation] {
			j.reported[violation] = true
			j.note("VIOLATION: %s", violation)
			j.test.Error("VIOLATION:", violation)
		}
	}
}

// check reports an error as a violation, and returns whether there was none.
func (j *journal) check(what string, err error) bool {
	if err != nil {
		j.report([]string{err.Error()}, time.Now().Format(time.TimeOnly)+": "+what+": ")
	}
	return err == nil
}

func (j *journal) tally(what string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.counts[what]++
}

// tallyChange counts each time that something has another value than it had.
func (j *journal) tallyChange(what, value string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if was, known := j.latest[what]; known && was != value {
		j.counts[what]++
	}
	j.latest[what] = value
}

func (j *journal) tallied(what string) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.counts[what]
}

func (j *journal) recovered(after time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.recoveries = append(j.recoveries, after.Round(time.Second))
}

func (j *journal) totals() (text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, what := range slices.Sorted(maps.Keys(j.counts)) {
		text += fmt.Sprintf("%6d %s\n", j.counts[what], what)
	}
	if n := len(j.recoveries); n > 0 {
		slices.Sort(j.recoveries)
		text += fmt.Sprintf("%6d recoveries, in a median of %s and at most %s\n", n, j.recoveries[n/2], j.recoveries[n-1])
	}
	return text + fmt.Sprintf("%6d violations\n", len(j.reported))
}
