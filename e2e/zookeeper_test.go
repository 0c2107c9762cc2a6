//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

func TestMasterSaysWhichZooKeeperItCannotReach(t *testing.T) {
	t.Parallel()
	// The kernel accepts connections for a listener that never answers, as it does for a frozen server.
	var loopback *testbed.Namespace
	mute, err := loopback.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	ports, err := testbed.FreePorts(loopback, "127.0.0.1", 1)
	require.NoError(t, err)

	o := newOperator(t, loopback)
	for name, address := range map[string]string{"mute": mute.Addr().String(), "closed": fmt.Sprint("127.0.0.1:", ports[0])} {
		master := o.daemon(&machine{name: name}, "server", "--no-agent", "--listen", "127.0.0.1:0", "--zk", address)
		master.start()
		master.awaitLogged(address)
		master.awaitLogged("check")
		assert.NoFileExists(t, master.adminFile(), "it must not claim to be ready")
	}
}
