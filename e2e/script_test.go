//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// takeOver imports an application of the original, and copies its data by the commands that the import prints.
func (c *cluster) takeOver(export string) {
	imported := c.finish(c.network, c.cli("import", c.write("services.json", export), "--loader"), patience)
	require.Zero(c.t, imported.code, imported.stderr)
	require.NotContains(c.t, imported.stderr, "no host of pool default has it")
	_, steps, _ := strings.Cut(imported.stderr, "run as root:")
	copied := c.finish(c.network, c.command("sh", "-ec", fmt.Sprintf(`serviced() { %q --config-file %q "$@"; }
		mkdir -p old/books; cd old; printf 100 >books/balance; chown -R 27:28 books; chmod 750 books
		%s`, binary(), c.config, steps)), patience)
	require.Zero(c.t, copied.code, copied.stderr)
}

func TestAnImportedApplicationSurvivesAFailedScript(t *testing.T) {
	c := startCluster(t, 1)
	host := c.lab.hosts[0]
	old, next := "localhost:5000/app1/shop:"+c.nap, "team/shop:"+c.nap
	c.build(host, next, "2")
	first := c.build(host, old, "1")
	eventually(t, "the master knows of the image", func() error {
		export := fmt.Sprintf(`[{"ID": "app1", "Name": "app", "DeploymentID": "prod", "ImageID": %q}]`, old)
		said := c.finish(c.network, c.cli("import", c.write("probe.json", export), "--dry-run"), patience).stderr
		return expect(said == "This was a dry run.", "it says %s", said)
	})
	c.takeOver(fmt.Sprintf(`[{"ID": "app1", "Name": "app", "DeploymentID": "prod", "PoolID": "default"},
		{"ID": "db1", "ParentServiceID": "app1", "Name": "db", "PoolID": "default", "Instances": 1, "ImageID": "app1/shop:%s", "Startup": %q,
		 "Volumes": [{"ResourcePath": "books", "ContainerPath": "/data"}]}]`, c.nap, c.script("true")))
	c.run("service", "start", "app1")
	c.awaitRunning("db", 1)
	upgrade := func(last string) result {
		file := c.write("upgrade.txt", fmt.Sprintf(`REQUIRE_SVC
SNAPSHOT
SVC_USE %s
SVC_EXEC COMMIT app/db sh -c 'printf patched >>/version; printf 0 >/data/balance'
SVC_RESTART app auto
SVC_WAIT app started 60 recursive
SVC_EXEC NO_COMMIT app/db sh -c 'cat /version /data/balance; %s'
`, next, last))
		return c.finish(c.network, c.cli("script", "run", file, "--service", "db", "--log-dir", c.scratch.Path("log")), 2*patience)
	}
	requireState := func(image, version, balance string) instance {
		db := c.awaitRunning("db", 1)[0]
		require.Equal(t, image, mustRead[domain.Service](c.operator, "service", "list", "db").ImageID)
		require.Equal(t, version, procFile(t, db, "root/version"))
		require.Equal(t, balance, procFile(t, db, "root/data/balance"))
		return db
	}

	failed := upgrade("exit 3")
	require.Equal(t, 1, failed.code, failed.stderr)
	require.Equal(t, "2patched0", failed.stdout, failed.stderr)
	assert.Contains(t, failed.stderr, "upgrade.txt:7: SVC_EXEC: the command exited with status 3\nprod/app is back at snapshot")
	assert.Equal(t, first, c.inspect(requireState(old, "1", "100")).Image)

	assert.Equal(t, "27 28 750", c.run("service", "shell", "db", "stat", "-c", "%u %g %a", "/data"))

	before := mustRead[[]api.Snapshot](c.operator, "snapshot", "list")
	passed := upgrade("true")
	require.Zero(t, passed.code, passed.stderr)
	requireState(next, "2patched", "0")
	assert.Len(t, mustRead[[]api.Snapshot](c.operator, "snapshot", "list"), len(before)+1, "the snapshot of the commit is removed")
}
