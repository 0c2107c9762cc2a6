package stacktest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// ledger prints what its volume holds, which it fills if that is new.
const ledger = `Name: bank
Services:
  - Name: bank
    Services:
      - Name: ledger
        Command: cd $SERVICED_INSTANCE_DIR/data; test -e balance || echo 100 > balance; echo v1 has $(cat balance); exec sleep 600
        Instances: 1
        Volumes: [{ResourcePath: books, ContainerPath: /data}]
`

func (c *cluster) awaitOutput(service, text string) {
	c.t.Helper()
	c.await(service+" says "+text, func() bool { return strings.Contains(c.run("service", "logs", service).stdout, text) })
}

// filesNamed finds files in the cluster's directory, from which some may be going.
func (c *cluster) filesNamed(name string) (paths []string) {
	_ = filepath.WalkDir(filepath.Dir(c.config), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func TestADamagedVolumeIsRolledBackMovedAndInherited(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	first, second := c.save("v1.yaml", ledger), c.save("v2.yaml", strings.Replace(ledger, "v1", "v2", 1))
	c.ok("apply", first, "--snapshot", "--wait")
	c.awaitOutput("ledger", "v1 has 100")
	assert.Empty(t, c.ok("snapshot", "list"), "a new application has nothing to save")

	good := c.ok("snapshot", "add", "ledger", "-t", "good", "-d", "all is well")
	assert.Regexp(t, `^`+c.service("bank").ID+`_\d{8}_\d{6}\.\d{3}$`, good)
	assert.Equal(t, good+" all is well", c.ok("service", "list-snapshots", "ledger"))
	c.fails(1, "has the tag", "snapshot", "add", "bank", "-t", "good")

	require.NoError(t, os.WriteFile(c.filesNamed("balance")[0], []byte("0\n"), 0o600))
	c.ok("apply", second, "--snapshot", "--wait")
	c.awaitOutput("ledger", "v2 has 0")
	assert.Equal(t, domain.OriginApply, read[[]api.Snapshot](c, "snapshot", "list")[1].Origin)

	c.fails(1, "--force-restart", "snapshot", "rollback", good)
	back := c.run("snapshot", "rollback", "bank", "good", "--force-restart")
	require.Zero(t, back.code, back.stderr)
	assert.Equal(t, good+"\n", back.stdout)
	assert.Contains(t, back.stderr, "is in snapshot "+read[[]api.Snapshot](c, "snapshot", "list")[2].ID)
	c.awaitOutput("ledger", "v1 has 100")
	c.ok("operation", "wait", c.ok("snapshot", "verify", "--no-wait"))

	from := read[[]api.Volume](c, "volume", "list", "ledger")[0].HostName
	assert.Contains(t, c.ok("host", "drain", from, "--wait"), "bank/bank:books")
	assert.NotEqual(t, from, read[[]api.Volume](c, "volume", "list")[0].HostName)
	c.awaitOutput("ledger", "v1 has 100")

	c.fails(1, "in use by bank/bank/ledger", "volume", "remove", "ledger", "--force")
	c.ok("service", "stop", "bank", "--sync")
	var removal outcome
	c.await("no reclaim is in the way", func() bool { removal = c.run("service", "remove", "bank"); return removal.code == 0 })
	assert.Contains(t, removal.stderr, "its data is kept: volume books, and 3 snapshot(s)")
	c.fails(1, "has been removed", "snapshot", "rollback", "bank", "good")
	c.fails(1, "add --force", "volume", "remove", "books")
	assert.Equal(t, "bank/bank:books", c.ok("volume", "remove", "bank:books", "--force"))
	c.await("the data is deleted", func() bool { return len(c.filesNamed("balance")) == 0 })

	assert.Contains(t, c.run("apply", second, "--wait").stderr, "takes over")
	assert.Contains(t, c.ok("volume", "restore", "ledger"), "is back at snapshot")
	c.awaitOutput("ledger", "v2 has 0")
	assert.Equal(t, good, c.ok("snapshot", "remove", "bank", "good"))
}
