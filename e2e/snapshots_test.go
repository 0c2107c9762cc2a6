//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
)

func TestFieldFailure08RollbackRestoresOneMoment(t *testing.T) {
	c := startCluster(t, 2)
	c.loadTools()
	s3 := testbed.S3ForTest(t, c.lab.network, switchIP)
	c.run("snapshot", "store", "add", "bucket", "s3://"+testbed.S3Bucket+"/prod", "--encrypt", "--s3-endpoint", s3.Endpoint(),
		"--access-key", testbed.S3AccessKey, "--secret-key-file", c.write("s3.key", testbed.S3SecretKey))
	c.apply(c.books("v1")...)
	first := c.during("snapshot", "add", "app", "--tag", "good")
	c.run("snapshot", "verify", first.id)

	c.apply(c.books("v2")...)
	c.awaitPage(c.writer(), "http://writer/", "v2")
	c.damage()
	assert.Contains(t, c.refused(c.network, c.cli("snapshot", "rollback", first.id)), "--force-restart")
	c.run("snapshot", "rollback", first.id, "--force-restart")
	c.requireBackAt(first)
	c.awaitPage(c.writer(), "http://writer/", "v1")
	assert.Contains(t, c.run("snapshot", "list"), "before the rollback to "+first.id)

	// Without its store, nothing is taken or touched.
	s3.Stop()
	before := c.containers()
	r := c.finish(c.network, c.cli("snapshot", "rollback", first.id, "--force-restart"), patience)
	assert.Equal(t, 1, r.code)
	assert.Contains(t, r.stderr, "bucket")
	assert.Equal(t, before, c.containers())
	require.NoError(t, s3.Start())

	second := c.during("snapshot", "add", "app")
	lost := c.named(c.only("redis").host)
	lost.kill()
	lost.killGateways()
	require.NoError(t, lost.engine.RemoveContainers())
	require.NoError(t, os.RemoveAll(lost.dataDir()))
	c.awaitHost(lost.name, "silent")
	c.run("host", "declare-gone", lost.name)
	assert.Contains(t, c.refused(c.network, c.cli("host", "remove", lost.name)), "redis")
	c.run("host", "remove", lost.name, "--force")
	c.awaitWaiting("redis", "volume")
	require.Empty(t, c.containers().of("redis"), "it must not start afresh")
	c.run("snapshot", "rollback", second.id, "--force-restart")
	c.requireBackAt(second)
}

func TestDrainMovesAVolume(t *testing.T) {
	c := startCluster(t, 1)
	c.loadTools()
	books := append(c.books("v1"), c.service("notes", 2, keys{
		"Constraints": "host!=h1", "Volumes": []keys{{"ResourcePath": "notes/{{.InstanceID}}", "ContainerPath": "/data"}},
	}))
	c.apply(books...)
	before, from := c.awaitWriting(), c.only("redis").host
	require.NotEmpty(t, c.containers().of("notes").on(from))

	// A shell holds the move up, and what it writes last comes along.
	shell := c.begin("service", "shell", "redis", "--", "sh", "-c", "echo open; until [ -e /tmp/go ]; do sleep 0.1; done; echo last >/data/word")
	shell.awaitSaying("open")
	drain := c.begin("host", "drain", from, "--wait")
	eventually(t, "the move waits for the shell", func() error {
		list, err := c.try("operation", "list", "--json")
		return errors.Join(err, expect(strings.Contains(list, "service shell"), "the operations are %s", list))
	})
	left, err := c.named(from).engine.Client().ContainerList(t.Context(), container.ListOptions{Filters: filters.NewArgs(filters.Arg("name", "shell"))})
	require.NoError(t, err)
	require.Len(t, left, 1)
	c.touch(instance{service: "shell", host: from, container: left[0].ID}, "/tmp/go")
	shell.awaitSuccess()
	drain.awaitSuccess()
	require.NotEqual(t, from, c.only("redis").host)
	c.awaitWriting()
	assert.Equal(t, "last", c.run("service", "attach", "redis", "--", "cat", "/data/word"))
	assert.Greater(t, c.awaitWriting().Entries, before.Entries)
	eventually(t, "the old copy is deleted", func() error {
		left := c.finish(nil, exec.Command("find", c.named(from).dataDir(), "-name", "appendonly*"), prompt).stdout
		return expect(left == "", "there is %s", left)
	})

	// The data outlives its application, and comes back with it.
	kept := c.awaitWriting()
	c.run("service", "stop", "app", "--sync")
	eventually(t, "it can be removed", func() error { _, err := c.try("service", "remove", "app"); return err })
	assert.Contains(t, c.run("volume", "list"), "ledger")
	c.apply(c.books("v1")...)
	assert.GreaterOrEqual(t, c.awaitWriting().Found, kept.Entries)
}

func TestBackupRebuildsANewCluster(t *testing.T) {
	c := startCluster(t, 1)
	c.loadTools()
	const password = "correct-horse-battery"
	c.run("pool", "add", "spare")
	c.run("secret", "set", "password", c.write("password", password))
	books := c.books("v1")
	books[1]["Secrets"] = []string{"password"}
	c.apply(books...)
	dir := t.TempDir()
	saved := c.during("backup", dir)
	archive := filepath.Join(dir, saved.id)
	assert.Contains(t, c.finish(nil, exec.Command("tar", "-tf", archive), prompt).stdout, "ledger")
	assert.NotContains(t, c.finish(nil, exec.Command("gzip", "-dc", archive), prompt).stdout, password)

	// Nothing is left of the cluster, not even the image.
	c.destroy()
	for _, host := range c.lab.hosts {
		_, err := host.engine.Client().ImageRemove(t.Context(), toolsImage, image.RemoveOptions{Force: true})
		require.NoError(t, err)
	}
	c.found(1)

	whole, err := os.ReadFile(archive)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(archive, whole[:len(whole)-100], 0o600))
	r := c.finish(c.network, c.cli("restore", archive), patience)
	require.Equal(t, 1, r.code)
	assert.NotContains(t, c.run("pool", "list"), "spare", "a truncated archive must change nothing")
	require.NoError(t, os.WriteFile(archive, whole, 0o600))

	c.run("restore", archive)
	c.requireBackAt(saved)
	assert.Contains(t, c.run("pool", "list"), "spare")
	assert.Equal(t, password, c.run("service", "attach", "writer", "--", "cat", "/run/secrets/password"))
}

func TestRollbackBringsBackAnImageThatNoHostHas(t *testing.T) {
	c := startCluster(t, 1)
	name := fmt.Sprint("local:", c.nap)
	build := func(version string) {
		files, err := testbed.BusyboxFiles()
		require.NoError(t, err)
		require.NoError(t, c.lab.hosts[1].engine.ImportImage(name, append(files, testbed.ImageFile{Path: "www/index.html", Mode: 0o644, Data: []byte(version)})))
	}
	web := c.server("web", 3, "", keys{"ImageID": name, "Command": c.script("httpd -p 8080 -h /www"), "HostPolicy": "PREFER_SEPARATE", "Update": keys{"BatchSize": 3}})
	awaitApplied := func(version string) {
		eventually(t, "an apply finds "+version, func() error {
			_, err := c.try("apply", c.template("prod", web), "--wait")
			if err != nil {
				return err
			}
			return c.serves("web", version, version, version)
		})
	}
	build("one")
	awaitApplied("one")
	require.Len(t, c.containers().perHost(), 3)
	snapshot := c.run("snapshot", "add", "app")

	build("two")
	c.run("service", "restart", "web/0", "--sync")
	c.awaitServing("web", "one", "one", "one")
	awaitApplied("two")

	for _, host := range c.lab.hosts {
		_, err := host.engine.Client().ImagesPrune(t.Context(), filters.Args{})
		require.NoError(t, err)
	}
	c.run("snapshot", "rollback", snapshot, "--force-restart")
	c.awaitServing("web", "one", "one", "one")
}

// The steps are as the leader logs them.
var (
	snapshotSteps = []string{"storing", "pausing", "capturing", "resuming", `"storing changes"`, "recording"}
	rollbackSteps = []string{"restoring", "storing", "stopping", "capturing", "recording", "switching"}
)

// killAt runs a command, kills a daemon as soon as the leader begins a step of its operation, and starts it again once the
// operation has dealt with that. It says whether the operation succeeded.
func (c *cluster) killAt(kind domain.OperationKind, step string, victim *daemon, args ...string) (succeeded bool) {
	c.t.Helper()
	leader, line := c.masters[0], regexp.MustCompile(fmt.Sprintf(` operation=(\w+) kind=%s step=%s\n`, kind, step))
	earlier, err := os.ReadFile(leader.logFile())
	require.NoError(c.t, err)
	command := c.begin(args...)
	var found [][]byte
	for began := time.Now(); found == nil; {
		require.Less(c.t, time.Since(began), patience, "the step %s never began: %s", step, command.said())
		time.Sleep(time.Millisecond)
		log, err := os.ReadFile(leader.logFile())
		require.NoError(c.t, err)
		found = line.FindSubmatch(log[len(earlier):])
	}
	victim.kill()
	if victim != leader || kind == domain.OperationSnapshot && step == "capturing" {
		c.awaitUnpaused()
	}
	victim.start()
	c.awaitWell()
	eventually(c.t, "the command ends", func() error { return expect(!command.Running(), "it has said: %s", command.said()) })
	c.awaitIdle()

	_, failure := c.try("operation", "wait", string(found[1]))
	// The leader may begin before the request is answered, and then the answer dies with it.
	if unanswered := victim == leader && strings.Contains(command.said(), "may or may not have been made"); unanswered {
		c.t.Log(command.said())
	} else {
		assert.Equal(c.t, failure == nil, command.Wait() == nil, "the operation ended with %v, and the command said: %s", failure, command.said())
	}
	return failure == nil
}

func (c *cluster) awaitUnpaused() {
	c.t.Helper()
	eventually(c.t, "no process is stopped", c.unpaused)
}

// unpaused checks that the kernel shows no stopped process in any container.
func (c *cluster) unpaused() error {
	all, err := c.listContainers()
	stopped := processes(func(dir string) bool {
		if status, _ := os.ReadFile(dir + "/status"); !strings.Contains(string(status), "State:\tT") {
			return false
		}
		cgroups, _ := os.ReadFile(dir + "/cgroup")
		return len(all.where(func(i instance) bool { return strings.Contains(string(cgroups), i.container) })) > 0
	})
	return errors.Join(err, expect(len(stopped) == 0, "the processes %v are stopped", stopped))
}

func (c *cluster) awaitIdle() {
	c.t.Helper()
	eventually(c.t, "no operation is under way", c.idle)
}

func (c *cluster) idle() error {
	operations, err := read[[]domain.Operation](c.operator, "operation", "list")
	for _, o := range operations {
		if !o.Ended() {
			return fmt.Errorf("an operation is under way: %+v", o)
		}
	}
	return err
}

func TestKillsLeaveNothingPausedOrMixed(t *testing.T) {
	t.Parallel()
	victims := map[string]func(*cluster) *daemon{
		"the leader": func(c *cluster) *daemon { return c.masters[0] },
		"an agent":   func(c *cluster) *daemon { return c.named(c.only("redis").host) },
	}
	for name, victim := range victims {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, 1)
			c.loadTools()
			c.apply(c.books("v1")...)
			good := c.during("snapshot", "add", "app", "--tag", "good")
			for _, step := range snapshotSteps {
				t.Log("snapshot,", step, "succeeded:", c.killAt(domain.OperationSnapshot, step, victim(c), "snapshot", "add", "app"))
				c.awaitWriting()
			}
			// Whatever is listed is whole, and the last of them is one moment.
			c.run("snapshot", "verify", "app")
			listed := strings.Split(c.run("snapshot", "list", "app"), "\n")
			c.run("snapshot", "rollback", strings.Fields(listed[len(listed)-1])[0], "--force-restart")

			for _, step := range rollbackSteps {
				before := c.awaitWriting()
				if c.killAt(domain.OperationRollback, step, victim(c), "snapshot", "rollback", good.id, "--force-restart") {
					c.requireBackAt(good)
				} else {
					assert.Greater(t, c.awaitWriting().Entries, before.Entries, "a rollback that failed at %s must leave the data as it was", step)
				}
			}
			c.run("snapshot", "verify", "app")
		})
	}
}
