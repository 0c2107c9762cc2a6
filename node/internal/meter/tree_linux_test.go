package meter

import (
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatOfAProcessWithAnOddName(t *testing.T) {
	t.Parallel()
	const line = "42 (a) R 1 (b) S 7 42 42 0 -1 4194368 10 0 0 0 100 20 3 4 20 0 1 0 5\n"
	got, ok := parseStat([]byte(line))
	assert.True(t, ok)
	assert.Equal(t, stat{parent: 7, cpu: 1270 * time.Millisecond, forked: true}, got)
	for _, cut := range []string{"", line[:40]} {
		_, ok = parseStat([]byte(cut))
		assert.False(t, ok)
	}
}

// BenchmarkReadTrees is one round over 200 processes, as for 100 instances with their supervisors.
func BenchmarkReadTrees(b *testing.B) {
	tops := map[string]int{}
	for i := range 200 {
		sleeper := exec.CommandContext(b.Context(), "sleep", "600")
		require.NoError(b, sleeper.Start())
		b.Cleanup(func() { _ = sleeper.Wait() })
		tops[strconv.Itoa(i)] = sleeper.Process.Pid
	}
	for b.Loop() {
		readings, err := ReadTrees(tops)
		require.NoError(b, err)
		require.Len(b, readings, len(tops))
	}
}
