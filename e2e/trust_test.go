//go:build e2e && linux

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/pki"
)

func TestOnlyAGoodTokenJoins(t *testing.T) {
	c := startCluster(t, 1)
	good := c.run("host", "token", domain.DefaultPool)
	expired := c.run("host", "token", domain.DefaultPool, "--ttl", "1s")
	expiry := time.After(2 * time.Second)
	unknown, err := pki.ParseToken(good)
	require.NoError(t, err)
	unknown.Secret[0]++
	foreign := pki.NewToken([]byte("another cluster's CA"), unknown.Masters)
	<-expiry

	newcomer := c.lab.masters[2]
	join := func(args ...string) string {
		dir, err := os.MkdirTemp(c.scratch.Path(), "newcomer")
		require.NoError(t, err)
		return c.refused(newcomer.network, c.command(binary(), append(args, "--data-dir", dir, "--listen", newcomer.ip+":4979")...))
	}
	assert.Contains(t, join("agent"), "token")
	assert.Contains(t, join("agent", "--join", "hello"), "not a join token")
	assert.Contains(t, join("agent", "--join", good[:len(good)-10]), "cut short")
	assert.Contains(t, join("agent", "--join", unknown.String()), "token")
	assert.Contains(t, join("agent", "--join", foreign.String()), "token")
	assert.Contains(t, join("agent", "--join", expired), "expired")
	zooKeeper := strings.Join(c.zooKeeper.Addrs(), ",")
	assert.Contains(t, join("server", "--no-agent", "--zk", zooKeeper, "--join", good), "--master", "a host's token makes no master")
	assert.Contains(t, join("server", "--no-agent", "--zk", zooKeeper), "--join", "nor does knowing where ZooKeeper is")
	c.awaitWell()
}

func TestNobodyGetsInWithoutACredential(t *testing.T) {
	c := startCluster(t, 1)
	token := c.adminSetting("SERVICED_TOKEN")
	info, err := os.Stat(c.config)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	call := func(method, path, body, authorization string) int {
		status, _ := c.call(method, path, body, authorization)
		return status
	}
	assert.Equal(t, http.StatusOK, call(http.MethodGet, "status", "", "Bearer "+token))
	for _, authorization := range []string{"", "Bearer", "Bearer " + token[:len(token)-1], "Bearer " + c.run("host", "token", domain.DefaultPool)} {
		assert.Equal(t, http.StatusUnauthorized, call(http.MethodGet, "status", "", authorization))
		assert.Equal(t, http.StatusUnauthorized, call(http.MethodPost, "pools", `{"ID":"intruder"}`, authorization))
	}
	assert.NotContains(t, c.run("pool", "list"), "intruder")

	config, err := os.ReadFile(c.config)
	require.NoError(t, err)
	mistaken := *c.operator
	mistaken.config = c.scratch.Path("mistaken.conf")
	require.NoError(t, os.WriteFile(mistaken.config, []byte(strings.ReplaceAll(string(config), token, "wrong")), 0o600))
	assert.Contains(t, c.refused(c.network, mistaken.cli("status")), "token")

	stranger := c.stranger()
	work := "/serviced/work/" + c.awaitWell().Hosts[0].ID
	_, _, err = stranger.Get(work)
	assert.ErrorIs(t, err, zk.ErrNoAuth)
	_, err = stranger.Set(work, []byte("{}"), -1)
	assert.ErrorIs(t, err, zk.ErrNoAuth)
	assert.ErrorIs(t, stranger.Delete(work, -1), zk.ErrNoAuth)
}
