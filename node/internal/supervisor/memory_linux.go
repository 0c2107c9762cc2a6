package supervisor

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

// memoryInUse is the anonymous and shared memory of the instance, which the kernel cannot
// reclaim as it does the page cache. The supervisor's own is left out.
func memoryInUse(container bool) domain.Bytes {
	if container {
		if used, ok := cgroupMemory(); ok {
			own, _ := sumOf("/proc/self/status", "RssAnon:")
			return domain.Bytes(used - own<<10)
		}
	}
	var kilobytes int64
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err != nil || !descends(pid, 0) {
			continue
		}
		// The first shares out the pages of forked workers. The second counts them for each, but can always be read.
		used, ok := sumOf("/proc/"+entry.Name()+"/smaps_rollup", "Pss_Anon:", "Pss_Shmem:")
		if !ok {
			used, _ = sumOf("/proc/"+entry.Name()+"/status", "RssAnon:", "RssShmem:")
		}
		kilobytes += used
	}
	return domain.Bytes(kilobytes << 10)
}

func cgroupMemory() (int64, bool) {
	if used, ok := sumOf("/sys/fs/cgroup/memory/memory.stat", "total_rss", "total_shmem"); ok {
		return used, true
	}
	// With version 2 and no cgroup namespace, the top of the tree is the whole host.
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok {
			return sumOf(filepath.Join("/sys/fs/cgroup", path, "memory.stat"), "anon", "shmem")
		}
	}
	return 0, false
}

// sumOf adds up the numbers that follow keys in a file of the kernel's, and reports whether there was any.
func sumOf(path string, keys ...string) (sum int64, found bool) {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) >= 2 && slices.Contains(keys, fields[0]) {
			n, _ := strconv.ParseInt(fields[1], 10, 64)
			sum, found = sum+n, true
		}
	}
	return sum, found
}
