package examine

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/coordinator/zookeeper"
	"serviced/internal/checkup"
	"serviced/internal/testbed"
)

func TestARealServerShowsItsSettingsAndItsCertificates(t *testing.T) {
	t.Parallel()
	server, client := testbed.SecureZooKeeperForTest(t)
	secure, err := client.Config()
	require.NoError(t, err)
	backend, err := zookeeper.New(zookeeper.Config{Servers: append(server.SecureAddrs(), server.Addrs()...), TLS: secure, SessionTimeout: 2 * time.Minute})
	require.NoError(t, err)

	var facts checkup.Facts
	require.Eventually(t, func() bool { // a server's first TLS is slow
		facts = Machine{DataDir: t.TempDir(), Coordinator: backend}.Examine(t.Context(), checkup.Request{Thorough: true})
		return facts.ZooKeeper[0].Mode == "standalone" && facts.ZooKeeper[0].Shortest > 0
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, 400*time.Millisecond, facts.ZooKeeper[0].Shortest)
	assert.Positive(t, facts.ZooKeeper[0].Commit)

	said := fmt.Sprint(new(checkup.Report).Judge([]checkup.Machine{{Name: "here", Facts: &facts}}, time.Now()))
	assert.Contains(t, said, server.Addrs()[0]+" gives no session")
	assert.Contains(t, said, "grants sessions of 1m0s where 2m0s was asked")
	assert.Contains(t, said, "the certificate of the server at 127.0.0.1 ends on", "it lasts a day")
}

// Frozen followers leave a leader as a stall does, for as long as it does not give them up.
func TestAStalledLeaderIsNamed(t *testing.T) {
	t.Parallel()
	ensemble, err := testbed.StartZooKeeper(testbed.ZooKeeperOptions{Members: 3, Quick: true, Settings: map[string]string{"syncLimit": "3000"}})
	testbed.Require(t, err)
	defer func() { assert.NoError(t, ensemble.Close()) }()
	var leader string
	for i, address := range ensemble.Addrs() {
		status, err := ensemble.Ask(i, "srvr")
		require.NoError(t, err)
		if strings.Contains(status, "Mode: leader") {
			leader = address
		} else {
			require.NoError(t, syscall.Kill(ensemble.Pid(i), syscall.SIGSTOP))
		}
	}
	backend, err := zookeeper.New(zookeeper.Config{Servers: []string{leader}})
	require.NoError(t, err)
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err = backend.Connect(brief, coordinator.Identity{Name: "waiting"})
	require.Error(t, err)

	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		facts := Machine{Coordinator: backend}.Examine(t.Context(), checkup.Request{Thorough: true})
		said := new(checkup.Report).Judge([]checkup.Machine{{Facts: &facts}}, time.Now())
		assert.Contains(c, fmt.Sprint(said), "["+leader+"] leads the ensemble but has stalled")
	}, time.Minute, 10*time.Millisecond)
}
