//go:build e2e && linux

package e2e

// These follow docs/recovery.md, command by command.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

// keeper is a service with a volume, in which note and noted keep a word.
func (o *operator) keeper(name string) keys {
	return o.service(name, 1, keys{"Volumes": []keys{{"ResourcePath": name, "ContainerPath": "/data"}}, "StopSeconds": 1})
}

func (o *operator) note(service, word string) {
	o.t.Helper()
	o.run("service", "attach", service+"/0", "--", "sh", "-c", "echo "+word+" >/data/note")
}

func (o *operator) awaitNoted(word string) {
	o.t.Helper()
	eventually(o.t, "db finds "+word+" in its volume", func() error {
		found, err := o.try("service", "attach", "db/0", "--", "cat", "/data/note")
		return errors.Join(err, expect(found == word, "it finds %q", found))
	})
}

// notesOnDisk gives the word in every copy of every volume.
func (c *cluster) notesOnDisk() (words []string) {
	c.t.Helper()
	files, err := filepath.Glob(c.scratch.Path("h?") + "/agent/volumes/*/*/*/data/note")
	require.NoError(c.t, err)
	for _, file := range files {
		word, err := os.ReadFile(file)
		require.NoError(c.t, err)
		words = append(words, strings.TrimSpace(string(word)))
	}
	return words
}

func (c *cluster) awaitCopied() {
	c.t.Helper()
	eventually(c.t, "a master's copy of the state is current", func() error {
		r := c.finish(c.network, c.cli("cluster", "recover"), prompt)
		return expect(r.code == 0 && strings.Contains(r.stderr, "is current"), "it says: %s", r.stderr)
	})
}

// awaitManaged waits until the status has no errors, and every host follows the cluster again.
func (c *cluster) awaitManaged() {
	c.t.Helper()
	c.awaitStatus("the cluster is managed", func(s api.Status) error {
		managed := s.Stale == "" && len(s.Hosts) == len(c.agents)
		for _, p := range s.Problems {
			managed = managed && p.Level != domain.LevelError
		}
		return expect(managed, "it has %d hosts, and says: %s", len(s.Hosts), complaints(s))
	})
}

func TestWipedZooKeeperIsRecoveredWithNoRestart(t *testing.T) {
	c := startCluster(t, 2)
	c.apply(c.service("web", 3, nil), c.keeper("db"))
	c.note("db", "saved")
	saved := c.run("snapshot", "add", "app")
	c.note("db", "live")
	// The master that will be asked has an old copy.
	c.masters[0].kill()
	c.deploy("later", c.service("worker", 1, nil))
	c.awaitRunning("worker", 1)
	eventually(t, "the other master's copy is current", func() error {
		said := c.finish(c.network, c.cli("cluster", "recover"), prompt).stderr
		return expect(strings.Contains(said, "on master m2") && !strings.Contains(said, "lacks"), "it says: %s", said)
	})
	before := c.snapshot()

	require.NoError(t, c.zooKeeper.Wipe())
	require.NoError(t, c.zooKeeper.Start())
	c.awaitComplaint("cluster recover")
	assert.Contains(t, c.refused(c.network, c.cli("cluster", "recover")), "master m1 may have a newer one")
	assert.Contains(t, c.refused(c.network, c.cli("cluster", "confirm")), "nothing was changed")

	// These now know of the cluster only what they kept on disk.
	for _, d := range []*daemon{c.masters[0], c.masters[1], c.agents[0]} {
		d.kill()
		d.start()
		d.awaitLogged("is empty")
	}
	c.requireUndisturbed(before, session)
	found, _, err := c.stranger().Exists("/serviced/work")
	require.NoError(t, err)
	require.False(t, found, "no master may found a new cluster in its place")

	eventually(t, "the cluster is recovered", func() error {
		_, err := c.try("--endpoint", c.masters[0].ip+":4979", "cluster", "recover")
		return err
	})
	c.awaitManaged()
	c.requireUndisturbed(before, settle)
	c.awaitNoted("live")
	c.run("service", "tune", "web", "--instances", "4")
	assert.Equal(t, before.of("web"), c.awaitRunning("web", 4)[:3])
	c.run("snapshot", "rollback", saved, "--force-restart")
	c.awaitNoted("saved")
}

func TestOlderZooKeeperIsRecoveredOrConfirmedAndNoDataIsDeleted(t *testing.T) {
	c := startCluster(t, 2)
	c.apply(c.service("web", 3, nil), c.keeper("db"))
	c.note("db", "saved")
	saved := c.run("snapshot", "add", "app")
	backup, err := c.zooKeeper.Backup()
	require.NoError(t, err)
	require.NoError(t, c.zooKeeper.Start())
	c.awaitManaged()

	// The backup knows neither the copy that this makes live, nor the new application.
	c.run("snapshot", "rollback", saved, "--force-restart")
	c.awaitNoted("saved")
	c.note("db", "newest")
	c.deploy("new", c.keeper("ledger"))
	c.awaitRunning("ledger", 1)
	c.note("ledger", "unknown")
	c.awaitRunning("web", 3)
	c.awaitIdle()
	c.awaitCopied()
	before := c.snapshot()
	goBack := func() {
		require.NoError(t, c.zooKeeper.Restore(backup))
		require.NoError(t, c.zooKeeper.Start())
		c.awaitComplaint("older")
	}

	goBack()
	c.run("cluster", "recover", "--force") // the leader's own chores may have come after the copy
	c.awaitManaged()
	c.requireUndisturbed(before, session)
	c.awaitRunning("ledger", 1)

	warnings := func(d *daemon) int {
		log, err := os.ReadFile(d.logFile())
		require.NoError(t, err)
		return strings.Count(string(log), "holds older work")
	}
	earlier := map[*daemon]int{}
	for _, d := range c.agents {
		earlier[d] = warnings(d)
	}
	goBack()
	for _, d := range c.agents {
		eventually(t, d.name+" has met the older data", func() error { return expect(warnings(d) > earlier[d], "it has not said so") })
	}
	c.run("cluster", "confirm", "--force")
	eventually(t, "what the older state lacks is stopped", func() error { return c.containers().of("ledger").are(0) })
	c.awaitComplaint("lost+found")
	var spare string
	for _, v := range mustRead[[]api.Volume](c.operator, "volume", "list") {
		if v.Name == "db" && v.Generation > 0 {
			spare = fmt.Sprintf("prod/app:db@%d", v.Generation)
		}
	}
	c.run("volume", "restore", spare)
	c.awaitNoted("newest")
	c.run("snapshot", "rollback", saved, "--force-restart")
	c.awaitNoted("saved")
	assert.Contains(t, c.notesOnDisk(), "unknown")
}

func TestEveryMasterIsLostWithItsDisk(t *testing.T) {
	c := startCluster(t, 2)
	c.apply(c.service("web", 3, nil), c.keeper("db"))
	c.note("db", "live")
	lost := c.run("snapshot", "add", "app")
	before := c.snapshot()
	lose := func(master, heir *daemon, kept ...string) {
		master.kill()
		wreck := master.dataDir() + ".lost"
		require.NoError(t, errors.Join(os.Rename(master.dataDir(), wreck), os.Mkdir(heir.dataDir(), 0o700)))
		for _, file := range kept {
			require.NoError(t, os.Rename(filepath.Join(wreck, file), filepath.Join(heir.dataDir(), file)))
		}
	}
	c.masters[1].kill()

	// No agent knows this machine's address.
	heir := c.newMaster(c.lab.masters[2])
	lose(c.masters[0], heir, "master.json")
	heir.start()
	heir.awaitAdminFile()
	c.masters, c.config = []*daemon{heir}, heir.adminFile()
	c.awaitComplaint("master m2: is down")
	c.run("master", "remove", "m2")
	c.awaitComplaint("snapshot store local is not in")
	require.NoError(t, os.Mkdir(c.scratch.Path("store"), 0o700))
	c.run("snapshot", "store", "add", "new", c.scratch.Path("store"))
	c.run("snapshot", "remove", lost)
	c.run("snapshot", "store", "remove", "local")
	c.awaitManaged()
	c.run("snapshot", "add", "app")
	c.awaitCopied()

	// Now ZooKeeper goes too, and the two files are all that is left.
	heir.stop(syscall.SIGTERM)
	lose(heir, heir, "master.json", "state-copy.db")
	require.NoError(t, c.zooKeeper.Wipe())
	require.NoError(t, c.zooKeeper.Start())
	heir.start()
	heir.awaitAdminFile()
	c.awaitComplaint("cluster recover")
	assert.Contains(t, c.refused(c.network, c.cli("cluster", "recover")), "no master remembers")
	c.run("cluster", "recover", "--force")
	c.awaitManaged()
	c.requireUndisturbed(before, session)
	c.awaitNoted("live")
	c.run("service", "tune", "web", "--instances", "4")
	assert.Equal(t, before.of("web"), c.awaitRunning("web", 4)[:3])
}

// fill leaves no room on the disk of a directory, until the function that it returns is called.
func fill(t *testing.T, dir string) (makeRoom func()) {
	t.Helper()
	file, err := os.Create(dir + "/ballast")
	require.NoError(t, err)
	defer file.Close()
	syscall.Sync()
	var size int64
	for step := int64(64 << 20); step >= 4096; {
		if err := syscall.Fallocate(int(file.Fd()), 0, size, step); err == nil {
			size += step
		} else {
			require.ErrorIs(t, err, syscall.ENOSPC)
			step /= 2
		}
	}
	return func() { require.NoError(t, os.Remove(file.Name())) }
}

// ownDisk puts a stopped daemon's data directory on a small disk.
func (d *daemon) ownDisk(size int64) {
	t, old := d.operator.t, d.dataDir()+".old"
	t.Helper()
	d.killGateways()
	require.NoError(t, os.Rename(d.dataDir(), old))
	_, err := d.operator.scratch.Disk(d.name, testbed.Ext4, size)
	testbed.Require(t, err)
	require.NoError(t, testbed.Run(nil, exec.Command("cp", "-a", old+"/.", d.dataDir())))
}

func TestFullDataDirectoriesStopNothing(t *testing.T) {
	c := startCluster(t, 1)
	m1, h1 := c.masters[0], c.agents[0]
	for _, d := range []*daemon{m1, h1} {
		d.stop(syscall.SIGTERM)
		d.ownDisk(512 << 20)
		d.start()
	}
	t.Cleanup(func() { h1.kill(); assert.NoError(t, h1.engine.RemoveContainers()) })
	c.awaitWell()
	c.apply(c.service("web", 3, nil), c.service("fenced", 1, keys{"Constraints": "host=h1", "OnDisconnect": "fence", "FenceSeconds": 15}))
	before := c.snapshot()

	roomOnMaster, roomOnHost := fill(t, m1.dataDir()), fill(t, h1.dataDir())
	for _, d := range []*daemon{m1, h1} {
		d.kill()
		d.start()
	}
	c.awaitComplaint(m1.dataDir() + " is out of space")
	c.awaitComplaint(h1.dataDir() + "/agent is out of space")
	c.requireUndisturbed(before, settle)

	c.run("service", "tune", "web", "--instances", "9")
	assert.Equal(t, before.of("web").on("h1"), c.awaitRunning("web", 9).on("h1"), "what the full host cannot start goes elsewhere")

	roomOnMaster()
	roomOnHost()
	c.deploy("later", c.service("worker", 1, keys{"Constraints": "host=h1"}))
	c.awaitRunning("worker", 1)
	c.awaitWell()
	c.awaitCopied()
	assert.Equal(t, before.of("fenced"), c.containers().of("fenced"))
}

func TestOneMachineOutlivesFullDisks(t *testing.T) {
	t.Parallel()
	engineDisk := testbed.Disk(t, testbed.Ext4, 128<<20)
	engine, err := testbed.StartEngine(testbed.EngineOptions{DataRoot: engineDisk + "/docker"})
	testbed.Require(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.Close()) })
	o, only := newOperator(t, engine.Namespace()), &machine{name: "only", network: engine.Namespace(), engine: engine}
	_, err = o.scratch.Disk(only.name, testbed.Ext4, 512<<20)
	testbed.Require(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.RemoveContainers()) })
	server := o.daemon(only, "server", "--name", only.name, "--listen", "127.0.0.1:4979")
	server.start()
	server.awaitAdminFile()
	o.config = server.adminFile()
	o.apply(o.service("web", 2, nil))
	running := func(n int) (all instances) {
		eventually(t, fmt.Sprint(n, " run"), func() (err error) {
			all, err = o.containersOn(only)
			return errors.Join(err, expect(len(all.running()) == n, "there are %v", all))
		})
		return all.running()
	}
	before := running(2)

	// The coordinator is on this disk, so a change may be refused. If so, it is refused whole.
	makeRoom := fill(t, server.dataDir())
	o.awaitComplaint(server.dataDir() + " is out of space")
	big := o.write("big", strings.Repeat("x", domain.MaxSecretBytes))
	assert.Contains(t, o.refused(o.network, o.cli("secret", "set", "big", big)), "out of space")
	server.kill()
	server.start()
	o.awaitComplaint(server.dataDir() + " is out of space")
	makeRoom()
	o.awaitWell(1, 1)
	assert.NotContains(t, o.run("secret", "list"), "big")
	o.run("secret", "set", "big", big)
	assert.ElementsMatch(t, before, running(2))

	makeRoom = fill(t, engineDisk)
	o.awaitComplaint(engineDisk + "/docker is out of space")
	require.NoError(t, syscall.Kill(before[0].pid, syscall.SIGKILL))
	o.awaitReported("web", "started again", func(i api.Instance) bool { return i.Restarts == 1 && i.State == domain.InstanceStarted })
	o.deploy("later", o.service("worker", 1, nil))
	o.awaitWaiting("worker", "a disk is full")
	o.run("service", "stop", "worker") // or the leader would try it again only in a minute
	makeRoom()
	o.run("service", "tune", "web", "--instances", "3")
	o.awaitWell(1, 1)
	assert.Contains(t, running(3), before[1])
}
