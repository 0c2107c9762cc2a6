package stacktest

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"filippo.io/age"
	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli/internal/conf"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
	"serviced/internal/testbed"
	"serviced/web/client"
)

// till says what its volume and its secret hold. It would say "has new" if it ever started on an empty volume.
const till = `Name: till
Services:
  - Name: till
    Services:
      - Name: drawer
        Command: cd $SERVICED_INSTANCE_DIR/data; test -e cash || echo new > cash; touch junk; echo drawer has $(cat cash) and $PIN; exec sleep 600
        Instances: 1
        Secrets: [{Name: pin, Variable: PIN}]
        Volumes:
          - {ResourcePath: shop/drawer, ContainerPath: /data}
          - {ResourcePath: cache, ContainerPath: /cache, ExcludeFromBackups: true}
      - Name: idle
        Command: exec sleep 600
        Instances: 1
`

func (c *cluster) openTill() {
	c.t.Helper()
	c.ok("secret", "set", "pin", c.save("pin", "open-sesame"))
	c.ok("apply", c.save("till.yaml", till), "--wait")
	c.awaitOutput("drawer", "has new")
	c.write(c.filesNamed("cash")[0], "42\n")
}

func (c *cluster) backUp(flags ...string) string {
	c.t.Helper()
	dir := c.t.TempDir()
	return filepath.Join(dir, c.ok(append([]string{"backup", dir}, flags...)...))
}

func (c *cluster) admin() conf.Client {
	admin, err := conf.Read(c.config)
	require.NoError(c.t, err)
	return admin
}

func (c *cluster) client(token string) *client.Client {
	admin := c.admin()
	made, err := client.New(client.Config{Endpoints: admin.Endpoints, CA: admin.CA, Token: token})
	require.NoError(c.t, err)
	c.t.Cleanup(made.Close)
	return made
}

func contentOf(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func TestABackupRebuildsAnotherCluster(t *testing.T) {
	t.Parallel()
	old, c := startCluster(t), startCluster(t)
	ca, err := pki.NewCA("test", time.Now())
	require.NoError(t, err)
	site, err := ca.NewPass("shop.example.com")
	require.NoError(t, err)
	old.ok("cert", "add", "shop", "--cert", old.save("site.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Cert}))+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: site.Key}))))
	old.ok("pool", "add", "spare")
	old.ok("pool", "set-conn-timeout", "default", "7s")
	old.ok("snapshot", "store", "add", "nas", t.TempDir())
	old.deployShop()
	old.openTill()
	old.ok("service", "stop", "idle")
	assert.Contains(t, old.ok("backup", t.TempDir(), "--check"), "2 application(s)")

	file := old.backUp("--exclude", "shop/drawer/junk")
	assert.Regexp(t, `/backup-\d{4}-\d\d-\d\d-\d{6}\.tgz$`, file)
	written, _ := filepath.Glob(filepath.Dir(file) + "/*")
	require.Equal(t, []string{file, file + ".key"}, written)
	for _, path := range written {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode())
	}
	whole, key := contentOf(t, file), strings.TrimSpace(string(contentOf(t, file+".key")))
	zip, err := gzip.NewReader(bytes.NewReader(whole))
	require.NoError(t, err)
	plain, err := io.ReadAll(zip)
	require.NoError(t, err)
	assert.Contains(t, string(plain), "apps/till/till/shop_drawer/cash")
	for _, absent := range []string{"open-sesame", "exec sleep", key, "junk", "till/cache"} {
		assert.NotContains(t, string(plain), absent)
	}
	old.await("the backup's snapshots are gone", func() bool { return old.ok("snapshot", "list") == "" })

	flipped := slices.Clone(whole)
	flipped[len(flipped)-30] ^= 1
	c.fails(1, "cut short", "restore", c.save("short.tgz", string(whole[:len(whole)-5])), "--key-file", file+".key")
	c.fails(1, "nothing was changed", "restore", c.save("flipped.tgz", string(flipped)), "--key-file", file+".key")
	c.fails(1, "--key-file", "restore", c.save("keyless.tgz", string(whole)))
	c.fails(1, "is not that of cluster", "restore", file, "--key-file", c.backUp()+".key")
	// The master checks too, and gives the store back when its client fails.
	for _, end := range []io.Reader{strings.NewReader(""), iotest.ErrReader(errors.New("the client has died"))} {
		require.Error(t, c.client(c.admin().Token).Restore(t.Context(), api.Restore{RecoveryKey: key}, func() (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(bytes.NewReader(whole[:len(whole)-5]), end)), nil
		}, func(api.BackupEvent) error { return nil }))
	}
	assert.Empty(t, read[[]domain.Service](c, "service", "list"))
	assert.NotContains(t, c.ok("pool", "list")+c.ok("secret", "list"), "spare")

	done := c.run("restore", file)
	require.Zero(t, done.code, done.stderr)
	assert.Empty(t, done.stdout)
	assert.Contains(t, done.stderr, "snapshot store nas")
	assert.Contains(t, done.stderr, "excluded from the backup: volume cache")
	c.awaitOutput("drawer", "has 42 and open-sesame")
	assert.Equal(t, old.service("drawer").ID, c.service("drawer").ID)
	assert.Equal(t, domain.DesiredStop, c.service("idle").DesiredState)
	assert.Equal(t, old.ok("template", "list"), c.ok("template", "list"))
	assert.Equal(t, old.ok("cert", "list"), c.ok("cert", "list"))
	assert.EqualValues(t, 7000, read[api.Pool](c, "pool", "list", "default").ConnectionTimeout)
	assert.Len(t, read[[]api.Snapshot](c, "snapshot", "list"), 2, "an application that never ran has no state to save")

	_, err = c.client(old.admin().Token).Status(t.Context())
	require.NoError(t, err)
	c.ok("token", "revoke", read[[]api.Token](c, "token", "list")[0].ID)

	c.write(c.filesNamed("cash")[0], "0\n")
	c.ok("secret", "set", "pin", c.save("pin", "changed"))
	again := c.run("restore", file, "--no-credentials")
	require.Zero(t, again.code, again.stderr)
	assert.Contains(t, again.stderr, "till/till was restored from this backup before")
	assert.Contains(t, again.stderr, "secret pin differs")
	_, err = c.client(old.admin().Token).Status(t.Context())
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(err))
	assert.Contains(t, c.run("restore", file, "--force-restart").stderr, "The state of till/till that was replaced is in snapshot")
	c.awaitOutput("drawer", "has 42 and changed")

	old.fails(1, "till/till is running", "restore", file)
}

func TestARestoreKeepsAPoolsProfileAndAGroupApart(t *testing.T) {
	t.Parallel()
	old, c := startCluster(t), startCluster(t)
	old.ok("pool", "set", "default", "--preemption", "--quota-instances", "5", "--strategy", "pack")
	old.ok("apply", "--wait", old.save("db.yaml", `Name: db
Services:
  - {Name: db, Command: exec sleep 600, Instances: 2, Apart: db, Volumes: [{ResourcePath: "db-{{.InstanceID}}", ContainerPath: /data}]}
`))
	c.ok("restore", old.backUp())
	c.awaitStarted("db", 2)
	assert.Regexp(t, `default +pack +Y +5 instances`, c.ok("pool", "list", "--show-fields", "ID,Strategy,Preemption,Quota"))
}

func TestARestoreThatFailsStartsNothingAndIsFinishedByAnother(t *testing.T) {
	t.Parallel()
	old, c := startCluster(t), startCluster(t)
	old.openTill()
	file := old.backUp()
	hosts := read[[]api.Host](c, "host", "list")
	for _, host := range hosts {
		c.ok("host", "cordon", host.ID)
	}
	c.fails(1, "the same command finishes the restore", "restore", file)
	c.fails(1, "run `serviced restore` again", "service", "start", "drawer")
	c.fails(1, "empty volumes", "service", "clear-emergency", "till")

	c.ok("host", "uncordon", hosts[0].ID)
	c.ok("restore", file)
	c.awaitOutput("drawer", "has 42")
}

func TestABackupGoesToZooKeeperAndBack(t *testing.T) {
	old := startCluster(t)
	old.openTill()
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	other, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	file := old.backUp("--recipient", identity.Recipient().String())
	assert.True(t, strings.HasSuffix(file, ".tgz.age"))
	assert.NoFileExists(t, file+".key")

	c := startServer(t, t.TempDir(), "--allow-processes", "--zk", testbed.ZooKeeperForTest(t, 1).Addrs()[0]).cluster
	c.await("its host is up", func() bool { return read[[]api.Pool](c, "pool", "list")[0].HostsUp == 1 })
	c.fails(1, "it is encrypted", "restore", file)
	c.fails(1, "another key or passphrase", "restore", file, "--identity", c.save("other", other.String()))
	c.ok("restore", file, "--identity", c.save("identity", identity.String()))
	c.awaitOutput("drawer", "has 42")

	c.write(c.filesNamed("cash")[0], "43\n")
	c.ok("service", "stop", "till", "--sync")
	back := startCluster(t)
	back.ok("restore", c.backUp("--passphrase-file", c.save("phrase", "a long phrase\n")), "--passphrase-file", c.save("phrase", "a long phrase"))
	back.ok("service", "start", "till")
	back.awaitOutput("drawer", "has 43 and open-sesame")
	assert.Len(t, read[[]api.Token](back, "token", "list"), 2)
}

func TestARestoreMakesPoolsAndWaitsForTheirHosts(t *testing.T) {
	join := func(c *cluster) (stop func()) {
		agent := startDaemon(t, t.TempDir(), "agent", "--allow-processes", "--join", c.ok("host", "token", "edge"))
		c.await("the host is up", func() bool { return read[api.Pool](c, "pool", "list", "edge").HostsUp == 1 })
		return agent.stop
	}
	ensemble := testbed.ZooKeeperForTest(t, 1)
	old := startServer(t, t.TempDir(), "--zk", ensemble.Addrs()[0]).cluster
	old.ok("pool", "add", "edge")
	stopAgent := join(old)
	mount := t.TempDir()
	old.ok("pool", "set", "edge", "--shared-volumes", mount)
	old.ok("secret", "set", "pin", old.save("pin", "1"))
	old.ok("apply", old.save("till.yaml", strings.Replace(till, "echo new", "echo $$", 1)), "--pool", "edge", "--wait")
	old.awaitOutput("drawer", "has")
	file, said := old.backUp(), old.ok("service", "logs", "drawer")
	old.ok("service", "stop", "till", "--sync")
	stopAgent()
	old.stop()
	require.NoError(t, ensemble.Wipe())
	require.NoError(t, ensemble.Start())

	c := startServer(t, t.TempDir(), "--zk", ensemble.Addrs()[0]).cluster
	c.fails(1, "only the pools were restored, as there is no live host for the volumes of pool edge", "restore", file)
	c.fails(1, "nothing was changed", "restore", file)
	join(c)
	c.ok("restore", file)
	c.awaitOutput("drawer", said)
	assert.Equal(t, mount, read[api.Pool](c, "pool", "list", "edge").Shared.Path)
	c.ok("service", "stop", "till", "--sync")
}
