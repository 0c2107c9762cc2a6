package stacktest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
	"serviced/internal/testbed"
)

// enrolling is a master on ZooKeeper, which is run as the original's provisioning scripts run theirs.
type enrolling struct{ *daemon }

// delegate starts a daemon that has no key.
func (e enrolling) delegate(dir, name string) *daemon {
	return startDaemon(e.t, dir, "server", "--name", name, "--allow-processes", "--hand-over")
}

// add returns the lines before the host's ID, and that.
func (e enrolling) add(args ...string) (said, id string) {
	e.t.Helper()
	printed := e.ok(args...)
	last := strings.LastIndex(printed, "\n")
	return printed[:last], printed[last+1:]
}

func (e enrolling) host(id string) api.Host { return read[api.Host](e.cluster, "host", "list", id) }

func (e enrolling) awaitUp(id string) {
	e.t.Helper()
	e.await("host "+id+" is up", func() bool { return e.host(id).State == api.HostUp })
}

func TestHostsAreEnrolledWithKeyFiles(t *testing.T) {
	zooKeeper := testbed.ZooKeeperForTest(t, 1)
	e := enrolling{startServer(t, t.TempDir(), "--zk", zooKeeper.Addrs()[0], "--session-timeout", "20s", "--name", "master")}
	t.Setenv("SERVICED_MASTER", "0")
	t.Chdir(t.TempDir())
	e.addItself(t)
	dir := t.TempDir()
	first, id := e.addAndRegister(t, dir)
	e.resetKey(t, first, dir, id)
	e.registerAtOnce(t)

	assert.Regexp(t, `^Service Name +Container Name +Container ID +Health Check +Status\ncoordinator .* answering +passed\n`, e.ok("healthcheck", "zookeeper"))
	zooKeeper.Stop(0)
	e.await("the check fails", func() bool { return e.run("healthcheck").code == 1 })
	assert.Regexp(t, `(?s)master .* running +passed.*coordinator .* answering +failed.*scheduler +default .* unknown`, e.run("healthcheck").stdout)
	e.ok("healthcheck", "master")
}

// addItself is the first step of most scripts, although a master's own host needs none.
func (e enrolling) addItself(t *testing.T) {
	own := e.host("master")
	said, id := e.add("host", "add", own.Address, "default", "--register", "--memory", "50%", "-k", "own.key")
	assert.Equal(t, "Registered host at 127.0.0.1\nWrote delegate key file to own.key", said)
	assert.Equal(t, []string{own.ID, "50%"}, []string{id, e.host(id).RAMLimit})
	assert.Empty(t, e.ok("host", "register", "own.key", "--data-dir", filepath.Dir(e.config)))
	e.fails(1, "admits no machine", "host", "register", "own.key", "--data-dir", t.TempDir())
}

func (e enrolling) addAndRegister(t *testing.T, dir string) (*daemon, string) {
	const file = "IP-127-0-0-1.delegate.key"
	first := e.delegate(dir, "first").awaitLog("waits for a key file")
	assert.Contains(t, e.run("doctor", "--data-dir", dir, "--no-docker").stdout, "is in no cluster yet")
	e.fails(1, "there is no directory", "host", "add", "127.0.0.1:1", "default", "-k", "nowhere/key")
	said, id := e.add("host", "add", "127.0.0.1:1", "default", "--memory", "75%")
	assert.Equal(t, "Wrote delegate key file to "+file, said)
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Empty(t, e.run("host", "set-memory", id, "1G").stderr)
	assert.Regexp(t, id+" +N +unregistered", e.ok("host", "list", "--show-fields", "ID,Auth,State"))
	assert.Contains(t, e.ok("status"), "has not registered")
	e.fails(1, "no key yet", "key", "list", id)

	content := string(contentOf(t, file))
	e.fails(1, "not a whole key file", "host", "register", e.save("cut", content[:len(content)/2]), "--data-dir", dir)
	assert.Equal(t, outcome{}, e.feed(content, "host", "register", "-", "--data-dir", dir))
	e.awaitUp(id)
	assert.Regexp(t, id+" +Y +first +1G", e.ok("host", "list", "--show-fields", "ID,Auth,Name,RAMLimit"))
	assert.NoFileExists(t, filepath.Join(dir, "delegate.key"))
	assert.Contains(t, e.run("host", "register", file, "--data-dir", dir).stderr, "Nothing changed")
	assert.Contains(t, e.ok("events", "--audit"), "added host "+id+" at 127.0.0.1:1 to pool default")
	return first, id
}

// resetKey changes the key under a running daemon, and then gives the host to a machine that was installed afresh.
func (e enrolling) resetKey(t *testing.T, first *daemon, dir, id string) {
	e.deployShop("--start")
	before, oldKey := e.awaitStarted("web", 2), e.ok("key", "list", id)
	assert.Contains(t, oldKey, "BEGIN PUBLIC KEY")
	said, same := e.add("key", "reset", id, "-r", "--data-dir", dir)
	assert.Equal(t, []string{"Registered host at 127.0.0.1", id}, []string{said, same})
	assert.NotEqual(t, oldKey, e.ok("key", "list", id))
	first.awaitLog("renewed the host's certificate")
	e.awaitUp(id)
	e.ok("service", "tune", "web", "--instances", "3")
	assert.Equal(t, before[0].StartedAt, e.awaitStarted("web", 3)[0].StartedAt, "a new key restarts nothing")
	assert.Contains(t, e.ok("service", "logs", "web/2"), "out 2")
	e.ok("service", "stop", "shop", "--sync")
	first.stop()

	fresh := t.TempDir()
	e.add("key", "reset", id, "-k", "fresh.key", "--nat-address", "127.0.0.2:7")
	assert.Contains(t, e.run("host", "register", "fresh.key", "--data-dir", fresh).stderr, "No daemon runs")
	defer e.delegate(fresh, "first").awaitLog("the agent is ready").stop()
	e.awaitUp(id)
	assert.Equal(t, "127.0.0.2:7", e.host(id).Address)
}

// registerAtOnce also shows that a daemon outlives a file that is refused.
func (e enrolling) registerAtOnce(t *testing.T) {
	dir := t.TempDir()
	got := e.run("host", "add", "127.0.0.1:2", "default", "-r", "-k", "second.key", "--data-dir", t.TempDir())
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "no daemon took the key file")

	defer e.delegate(dir, "second").awaitLog("waits for a key file").stop()
	e.fails(1, "used already, by first", "host", "register", "fresh.key", "--data-dir", dir)
	said, id := e.add("host", "addme", "127.0.0.1:2", "default", "--data-dir", dir)
	assert.Equal(t, "Registered host at 127.0.0.1", said)
	assert.Equal(t, "Wrote delegate key file to second.key\n"+id+"\n", got.stdout)
	e.awaitUp(id)
	e.fails(1, "this machine is host "+id+" already", "host", "register", "fresh.key", "--data-dir", dir)
}

func TestHealthcheckTellsUnwellFromUnreachable(t *testing.T) {
	dir := t.TempDir()
	c := startServer(t, dir, "--name", "alone")
	passed := c.ok("healthcheck")
	for _, row := range []string{"master +alone .* disk", "coordinator +embedded .* answering", "scheduler +default .* leader", "history +alone .* storing", "snapshot-store .* reachable"} {
		assert.Regexp(t, row+" +passed", passed)
	}
	c.fails(2, `no part "mysql"`, "healthcheck", "mysql")
	c.fails(1, "more hosts need ZooKeeper", "host", "add", "127.0.0.1:1", "default")

	require.NoError(t, os.RemoveAll(filepath.Join(dir, "snapshots")))
	got := c.run("healthcheck", "snapshot-store")
	assert.Equal(t, 1, got.code)
	assert.Regexp(t, "reachable +failed\n$", got.stdout)
	assert.Contains(t, got.stderr, "cannot use snapshot store local")

	c.stop()
	c.fails(2, "serviced: ", "healthcheck")
}
