package stacktest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAServerRemembersItsVolumesDirectoryAndMissesItsDisk(t *testing.T) {
	dir, volumes := t.TempDir(), filepath.Join(t.TempDir(), "disk")
	server := startServer(t, dir, "--volumes-dir", volumes, "--allow-processes", "--hand-over")
	server.ok("apply", "--wait", server.save("app.yaml", `Name: shop
Services:
- {Name: db, Command: "echo kept >> data/file; sleep 1000", Instances: 1, Launch: auto,
  Volumes: [{ResourcePath: db, ContainerPath: /data}]}`))
	server.await("its size is known", func() bool { return strings.Contains(server.ok("volume", "list", "--json"), `"Size"`) })
	server.stop()
	found, err := filepath.Glob(filepath.Join(volumes, "*/*/db.0/data"))
	require.NoError(t, err)
	assert.Len(t, found, 1)

	require.NoError(t, os.Rename(volumes, volumes+".away"))
	server = startServer(t, dir, "--hand-over")
	server.await("it misses the disk", func() bool {
		return strings.Contains(server.ok("volume", "status", "--json"), volumes+" has held volumes")
	})
	assert.NoDirExists(t, volumes)
}
