package examine

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator/zookeeper"
	"serviced/internal/checkup"
	"serviced/internal/testbed"
)

func TestARealServerShowsItsSettingsAndItsCertificates(t *testing.T) {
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
