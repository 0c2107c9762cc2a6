package machine

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// FuzzLimits checks that a cgroup can only make a host smaller, and never takes all of it.
func FuzzLimits(f *testing.F) {
	f.Add("150000 100000\n", "1073741824\n")
	f.Add("max 100000", "max")
	f.Add("9223372036854775807 100000", "-1")
	f.Fuzz(func(t *testing.T, cpu, memory string) {
		whole := Facts{Cores: 8, Memory: 1 << 34}
		got := whole.within(fstest.MapFS{"sys/fs/cgroup/cpu.max": {Data: []byte(cpu)}, "sys/fs/cgroup/memory.max": {Data: []byte(memory)}})
		require.True(t, got.Cores > 0 && got.Cores <= whole.Cores && got.Memory > 0 && got.Memory <= whole.Memory, "%+v", got)
	})
}
