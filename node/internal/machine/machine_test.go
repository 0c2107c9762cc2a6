package machine

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestCgroupLimits(t *testing.T) {
	whole, limited := Facts{Cores: 8, Memory: 4096}, Facts{Cores: 2, Memory: 1024}
	for name, c := range map[string]struct {
		files map[string]string
		want  Facts
	}{
		"no cgroups":   {nil, whole},
		"v2":           {map[string]string{"memory.max": "1024\n", "cpu.max": "150000 100000\n"}, limited},
		"v2 unlimited": {map[string]string{"memory.max": "max\n", "cpu.max": "max 100000\n"}, whole},
		"v1": {map[string]string{
			"memory/memory.limit_in_bytes": "1024\n", "cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n",
		}, limited},
		"v1 unlimited": {map[string]string{
			"memory/memory.limit_in_bytes": "9223372036854771712\n", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n",
		}, whole},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, c.want, whole.within(root), name)
	}
}
