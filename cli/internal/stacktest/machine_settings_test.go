package stacktest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestAServerTakesTheOriginalsFileAndForgetsWhatLeavesIt(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "serviced")
	kept := "SERVICED_DATA_DIR='" + dir + "'\nSERVICED_RPC_PORT=1 # the flag wins\n"
	require.NoError(t, os.WriteFile(file, []byte(kept+`
SITE=north
SERVICED_NAME="$SITE-1"
SERVICED_MASTER_POOLID=$SITE
SERVICED_OPTS="--cpu-class 7"
SERVICED_ALLOW_PROCESSES=Yes
SERVICED_FS_TYPE=btrfs
`), 0o600))
	t.Setenv("SERVICED_NAME", "outer")
	t.Setenv("SITE", "") // which the daemon sets
	d := startServer(t, dir, "--config-file", file)
	assert.Equal(t, 1, strings.Count(d.log.String(), "warning:"), d.log.String())
	assert.Contains(t, d.log.String(), "SERVICED_FS_TYPE at "+file+":9 does nothing")
	assert.Empty(t, d.through(file).run("pool", "list").stderr, "the CLI follows the data directory, and repeats no warning")
	var host api.Host
	d.await("the host runs processes", func() bool {
		host = read[api.Host](d.cluster, "host", "list", "north-1")
		return len(host.Runtimes) > 0
	})
	assert.Equal(t, []any{"north", 7, []domain.Runtime{domain.RuntimeProcess}}, []any{host.PoolID, host.CPUClass, host.Runtimes})

	d.stop()
	require.NoError(t, os.WriteFile(file, []byte(kept), 0o600))
	d = startServer(t, dir, "--config-file", file)
	d.await("the defaults are back", func() bool {
		host = read[api.Host](d.cluster, "host", "list", "north-1")
		return host.CPUClass == 0 && len(host.Runtimes) == 0
	})
}
