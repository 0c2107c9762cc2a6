package meter

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// FuzzCgroupOf checks that only a container's own cgroup is ever taken for it.
func FuzzCgroupOf(f *testing.F) {
	f.Add("0::/system.slice/docker-c0ffee.scope/init\n")
	f.Add("4:cpu,cpuacct:/docker/c0ffee\n3:memory:/docker/c0ffee/../other\n0::/\n")
	f.Fuzz(func(t *testing.T, listed string) {
		group, err := CgroupOf(fstest.MapFS{"proc/7/cgroup": {Data: []byte(listed)}}, 7, "c0ffee")
		if err != nil {
			require.ErrorContains(t, err, "c0ffee")
			return
		}
		for _, dir := range []string{group.cpu, group.memory} {
			require.Contains(t, dir[strings.LastIndex(dir, "/")+1:], "c0ffee")
		}
	})
}

// FuzzCounters checks that a counter is found among any other lines.
func FuzzCounters(f *testing.F) {
	f.Add("anon 5\nanon_thp 7\nshmem\t 9 kB", uint32(3))
	f.Fuzz(func(t *testing.T, others string, n uint32) {
		without, _ := sumIn([]byte(others), "anon", "shmem")
		with, found := sumIn(fmt.Appendf(nil, "%s\nshmem %d\n", others, n), "anon", "shmem")
		require.True(t, found)
		require.Equal(t, without+int64(n), with)
	})
}
