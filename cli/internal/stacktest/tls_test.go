package stacktest

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli/internal/conf"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

func TestAClusterOnTLSComesBackAfterItsCertificatesHaveLapsed(t *testing.T) {
	const life = 4 * time.Second
	z, secure := testbed.SecureZooKeeperForTest(t)
	zk, files := z.SecureAddrs()[0], t.TempDir()
	file := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(files, name), []byte(text), 0o600))
		return filepath.Join(files, name)
	}
	ca, client := file("ca.pem", secure.CA), file("client.pem", secure.Cert+secure.Key)
	wrongCA := file("wrong.pem", testbed.NewZooKeeperTLS(t, "127.0.0.1", time.Hour).Client.CA)
	for cause, flags := range map[string][]string{
		"--zk-ca needs --zk":      {"--zk-ca", ca},
		"--zk-cert needs --zk-ca": {"--zk", zk, "--zk-cert", client},
		"key.pem: it holds no ce": {"--zk", zk, "--zk-ca", file("key.pem", secure.Key)},
		"ca.pem: it holds no pri": {"--zk", zk, "--zk-ca", ca, "--zk-cert", ca},
	} {
		startDaemon(t, t.TempDir(), append([]string{"server"}, flags...)...).requireFailure(1, cause)
	}
	startDaemon(t, t.TempDir(), "server", "--cert-life", "1s").requireFailure(2, "--cert-life must be")

	masterDir, keptDir, removedDir := t.TempDir(), t.TempDir(), t.TempDir()
	first := startServer(t, t.TempDir(), "--no-agent", "--zk", zk, "--zk-ca", ca, "--zk-cert", client, "--cert-life", life.String())
	master := startServer(t, masterDir, "--no-agent", "--join", first.ok("host", "token", "default", "--master"))
	first.stop()
	assert.Regexp(t, `(?s)certificate in --zk-cert ends at .* the server at 127.0.0.1 ends at `, master.run("status").stdout)
	token := master.ok("host", "token", "default")
	kept := startDaemon(t, keptDir, "agent", "--join", token, "--name", "kept", "--allow-processes")
	removed := startDaemon(t, removedDir, "agent", "--join", token, "--name", "removed")
	removed.awaitLog("the agent is ready").stop()
	kept.awaitLog("renewed the host's certificate")
	master.ok("host", "remove", "removed")
	kept.stop()
	master.stop()

	off := time.Now()
	slip := startDaemon(t, masterDir, "server", "--zk-ca", wrongCA).awaitLog("which is not the CA in --zk-ca")
	slip.stop()
	master.await("every certificate has lapsed", func() bool { return time.Since(off) > life })

	kept = startDaemon(t, keptDir, "agent", "--hand-over").awaitLog("cannot renew the host's certificate")
	master = startServer(t, masterDir) // with what it learnt by joining, and not the slip
	assert.Equal(t, zk, read[api.Status](master.cluster, "status").Coordinator)
	kept.awaitLog("renewed the host's certificate")
	master.deployShop("--start")
	master.awaitStarted("web", 2)
	master.await("the master calls the host", func() bool { return strings.Contains(master.run("service", "logs", "web/0").stdout, "out 0") })
	master.await("the host's certificate for metrics is in date", func() bool {
		return master.trusts(read[api.Host](master.cluster, "host", "list", "kept").Address, api.AgentName)
	})

	// It needs the master's new address, and this token is too old to let it join again.
	expired := master.ok("host", "token", "default", "--ttl", "1s")
	made := time.Now()
	master.await("the token has expired", func() bool { return time.Since(made) > time.Second })
	removed = startDaemon(t, removedDir, "agent", "--join", expired)
	removed.requireFailure(3, "was removed from the cluster")
	assert.NotContains(t, removed.log.String(), "renewed")

	master.stop()
	master = startServer(t, masterDir, "--zk", z.Addrs()[0], "--zk-ca", "")
	master.await("the host refuses to give up TLS", func() bool { return strings.Contains(master.run("status").stdout, "never gives it up unasked") })
	kept.stop()
	startDaemon(t, keptDir, "agent", "--zk-ca", "", "--hand-over").awaitLog("moving to ZooKeeper with the masters' new TLS settings")
}

// trusts reports whether a client that has the cluster's CA accepts the certificate that is shown at an address.
func (c *cluster) trusts(address, name string) bool {
	admin, err := conf.Read(c.config)
	require.NoError(c.t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: name}
	require.True(c.t, config.RootCAs.AppendCertsFromPEM(admin.CA))
	conn, err := (&tls.Dialer{Config: config}).DialContext(c.t.Context(), "tcp", address)
	return err == nil && conn.Close() == nil
}
