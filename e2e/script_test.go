//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestAFailedScriptGetsItsDataDefinitionsAndImageBack(t *testing.T) {
	c := startCluster(t, 1)
	host := c.lab.hosts[0]
	old, next := "team/shop:1."+c.nap, "other/shop:2."+c.nap
	first := c.build(host, old, "1")
	c.build(host, next, "2")
	c.apply(c.service("db", 1, keys{
		"ImageID": old, "Constraints": []string{"host=" + host.name}, "Volumes": []keys{{"ResourcePath": "books", "ContainerPath": "/data"}},
	}))
	c.run("service", "attach", "db", "sh", "-c", "printf 100 >/data/balance")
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

	before := mustRead[[]api.Snapshot](c.operator, "snapshot", "list")
	passed := upgrade("true")
	require.Zero(t, passed.code, passed.stderr)
	requireState(next, "2patched", "0")
	assert.Len(t, mustRead[[]api.Snapshot](c.operator, "snapshot", "list"), len(before)+1, "the snapshot of the commit is removed")
}
