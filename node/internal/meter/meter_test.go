package meter

import (
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestRatesNeedTwoReadingsOfOneLife(t *testing.T) {
	t.Parallel()
	then := time.Now()
	now := then.Add(4 * time.Second)
	assert.Equal(t, map[string]domain.Usage{"busy": {Millicores: 1500, Memory: 9}}, Rates(
		map[string]Reading{"busy": {then, time.Second, 1}, "restarted": {then, time.Hour, 1}, "ended": {then, 0, 1}},
		map[string]Reading{"busy": {now, 7 * time.Second, 9}, "restarted": {now, time.Second, 1}, "new": {now, time.Second, 1}},
	))
}

func files(contents map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, content := range contents {
		root[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return root
}

func TestCgroupsOfBothVersions(t *testing.T) {
	t.Parallel()
	root := files(map[string]string{
		"proc/1/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/docker/abc\n",
		"sys/fs/cgroup/cpuacct/docker/abc/cpuacct.usage": "2500000000\n",
		"sys/fs/cgroup/memory/docker/abc/memory.stat":    "rss 1\ntotal_cache 9000\ntotal_rss 300\ntotal_rss_huge 200\ntotal_shmem 20\n",

		"proc/2/cgroup": "0::/system.slice/docker-abc.scope/init.scope\n",
		"sys/fs/cgroup/system.slice/docker-abc.scope/cpu.stat":    "usage_usec 2500000\nuser_usec 2000000\n",
		"sys/fs/cgroup/system.slice/docker-abc.scope/memory.stat": "anon 300\nfile 9000\nshmem 20\nanon_thp 200\n",

		"proc/3/cgroup": "0::/user.slice\n",
		"proc/4/cgroup": "0::/gone/abc\n",
	})
	for _, pid := range []int{1, 2} {
		group, err := CgroupOf(root, pid, "abc")
		require.NoError(t, err)
		reading, err := group.Read()
		require.NoError(t, err)
		assert.Equal(t, Reading{reading.At, 2500 * time.Millisecond, 320}, reading)
	}
	_, err := CgroupOf(root, 3, "abc")
	require.ErrorContains(t, err, "no cgroup of container abc")
	gone, err := CgroupOf(root, 4, "abc")
	require.NoError(t, err)
	_, err = gone.Read()
	require.Error(t, err)
}

func TestTopCgroupOfBothVersions(t *testing.T) {
	t.Parallel()
	for _, contents := range []map[string]string{
		{"sys/fs/cgroup/cpuacct/cpuacct.usage": "7000\n", "sys/fs/cgroup/memory/memory.stat": "total_rss 5\n"},
		{"sys/fs/cgroup/cgroup.controllers": "", "sys/fs/cgroup/cpu.stat": "usage_usec 7\n", "sys/fs/cgroup/memory.stat": "anon 5\n"},
	} {
		reading, err := topCgroup(files(contents)).Read()
		require.NoError(t, err)
		assert.Equal(t, Reading{reading.At, 7 * time.Microsecond, 5}, reading)
	}
}

func TestMachineIsRead(t *testing.T) {
	t.Parallel()
	reading, err := ReadMachine()
	require.NoError(t, err)
	assert.Positive(t, reading.CPU)
	assert.Positive(t, reading.Memory)
}

func TestTreeEndsDespiteACircle(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []int{1, 2, 3, 4}, family{1: {2, 3}, 2: {4}, 4: {1}, 7: {8}}.tree(1))
}
