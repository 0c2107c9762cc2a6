//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
)

func TestFieldFailure09WritersStopBeforeTheDiskIsFull(t *testing.T) {
	disk := testbed.Disk(t, testbed.Ext4, 128<<20)
	c := startCluster(t, 1)
	h1 := c.agents[0]
	h1.stop(syscall.SIGTERM)
	h1.start("--volumes-dir", filepath.Join(disk, "volumes"))
	t.Cleanup(func() { h1.kill(); assert.NoError(t, h1.engine.RemoveContainers()) })
	user := func(name string, level int, script string) keys {
		return c.service(name, 1, keys{
			"Command": c.script(script), "Constraints": "host=h1", "EmergencyShutdownLevel": level, "StopSeconds": 1,
			"Volumes": []keys{{"ResourcePath": name, "ContainerPath": "/data"}}, "ConfigFiles": keys{"/etc/edited": keys{"Content": "original"}},
		})
	}
	c.apply(
		user("feed", 1, "(until [ -e /tmp/go ]; do sleep 0.1; done; while head -c 500000 /dev/urandom >>/data/pile; do sleep 0.1; done; touch /data/full) & true"),
		user("db", 2, "true"), c.service("bystander", 1, nil))
	edit := c.cli("service", "config", "edit", "feed", "/etc/edited")
	edit.Stdin = strings.NewReader("by hand")
	r := c.finish(c.network, edit, patience)
	require.Zero(t, r.code, r.stderr)
	specs := func() (all []domain.Service) {
		for _, name := range []string{"app", "feed", "db", "bystander"} {
			all = append(all, mustRead[domain.Service](c.operator, "service", "list", name))
		}
		return all
	}
	before, specsBefore := c.snapshot(), specs()

	c.touch(c.only("feed"), "/tmp/go")
	onlyBystander := func() error {
		now := c.containers()
		return expect(assert.ObjectsAreEqual(before.of("bystander"), now), "there are %v", now)
	}
	eventually(t, "only the bystander runs", onlyBystander)
	var space syscall.Statfs_t
	require.NoError(t, syscall.Statfs(disk, &space))
	assert.Positive(t, space.Bavail)
	c.awaitComplaint("clear-emergency")
	_, _ = c.try("service", "start", "app")
	throughout(t, session, "only the bystander runs", onlyBystander)

	piles, err := filepath.Glob(disk + "/volumes/*/*/*/data/pile")
	require.NoError(t, err)
	require.Len(t, piles, 1)
	require.NoFileExists(t, filepath.Join(filepath.Dir(piles[0]), "full"))
	require.NoError(t, os.Remove(piles[0]))
	eventually(t, "the emergency can be cleared", func() error { _, err := c.try("service", "clear-emergency", "app"); return err })
	c.run("service", "start", "app")
	assert.Equal(t, "by hand", procFile(t, c.awaitRunning("feed", 1)[0], "root/etc/edited"))
	c.awaitRunning("db", 1)
	assert.Equal(t, specsBefore, specs())
}

func TestASharedMountPinsNothing(t *testing.T) {
	c := startCluster(t, 1)
	mount := c.scratch.Path("nfs")
	assert.Contains(t, c.refused(c.network, c.cli("pool", "set", domain.DefaultPool, "--shared-volumes", mount)), mount)
	require.NoError(t, os.Mkdir(mount, 0o755))
	c.run("pool", "set", domain.DefaultPool, "--shared-volumes", mount)
	c.apply(c.server("web", 3, "", keys{
		"Command": c.script("httpd -p 8080 -h /www"), "HostPolicy": "REQUIRE_SEPARATE", "HealthChecks": keys{"port": keys{"TCP": 8080, "Interval": 0.25}},
		"Volumes": []keys{{"ResourcePath": "pages", "ContainerPath": "/www"}},
	}))
	publish := func(text string) {
		c.run("service", "attach", "web/1", "--", "sh", "-c", "echo "+text+" >/www/index.html")
		c.awaitServing("web", text, text, text)
	}
	publish("first")
	snapshot := c.run("snapshot", "add", "app")
	publish("second")
	c.run("snapshot", "rollback", snapshot, "--force-restart")
	c.awaitServing("web", "first", "first", "first")

	// An empty mount point is not taken for an empty volume.
	require.NoError(t, os.Rename(mount, mount+".away"))
	require.NoError(t, os.Mkdir(mount, 0o755))
	c.run("service", "restart", "web/0")
	c.awaitComplaint(mount)
	entries, err := os.ReadDir(mount)
	require.NoError(t, err)
	assert.Empty(t, entries)
}
