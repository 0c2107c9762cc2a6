package stacktest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
	"serviced/internal/testbed"
)

// The package's unit runs an agent beside the master, and an empty ZooKeeper cannot enrol its host.
func TestAMasterWithANewHostRecoversAnEmptyZooKeeper(t *testing.T) {
	ensemble, lost, dir := testbed.ZooKeeperForTest(t, 1), t.TempDir(), t.TempDir()
	first := startServer(t, lost, "--no-agent", "--zk", ensemble.Addrs()[0])
	first.ok("pool", "add", "kept")
	first.await("its copy is current", func() bool { return strings.Contains(first.run("cluster", "recover").stderr, "is current") })
	first.stop()
	for _, file := range []string{"master.json", "state-copy.db"} {
		require.NoError(t, os.Rename(filepath.Join(lost, file), filepath.Join(dir, file)))
	}
	require.NoError(t, ensemble.Wipe())
	require.NoError(t, ensemble.Start())

	heir := startServer(t, dir, "--no-docker", "--allow-processes").awaitLog("it is empty")
	heir.ok("cluster", "recover", "--force")
	heir.await("its own host is up", func() bool {
		return slices.ContainsFunc(read[[]api.Host](heir.cluster, "host", "list"), func(h api.Host) bool { return h.State == api.HostUp })
	})
	assert.Contains(t, heir.ok("pool", "list"), "kept")
}
