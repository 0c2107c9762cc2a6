package dao

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/pki"
)

func TestSavingEveryHostsWorkTakesLittleMemory(t *testing.T) {
	var work workRecord
	for range 20 {
		work.Assignments = append(work.Assignments, domain.Assignment{
			App: pki.RandomID(25), Service: pki.RandomID(25), Revision: pki.RandomID(25), Shape: pki.RandomID(12),
			Order: domain.OrderRun, Generation: 1, Resources: domain.Resources{Millicores: 500, Memory: 512 << 20},
		})
	}
	node, changes := &coordinator.Node{Data: encode(work)}, map[string]*coordinator.Node{}
	for host := range 5000 {
		changes[child(workDir, strconv.Itoa(host))] = node
	}
	file := copyFile{path: filepath.Join(t.TempDir(), copyFileName)}
	defer file.close()
	for range 2 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, file.save(copyLabel{}, changes))
		runtime.ReadMemStats(&after)
		assert.Less(t, int(after.TotalAlloc-before.TotalAlloc), 3*len(changes)*len(node.Data))
		node.Version++
	}

	mappings, err := os.ReadFile("/proc/self/smaps")
	require.NoError(t, err)
	resident := regexp.MustCompile(regexp.QuoteMeta(file.path) + `(?s:.*?)Rss: +(\d+) kB`).FindSubmatch(mappings)
	require.NotNil(t, resident)
	kilobytes, err := strconv.Atoi(string(resident[1]))
	require.NoError(t, err)
	assert.Less(t, kilobytes, 4096)
}
