//go:build e2e && linux

package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// holds reports whether data has the value as it is, in hex, or anywhere inside base64.
func holds(data []byte, value string) bool {
	forms := []string{value, hex.EncodeToString([]byte(value))}
	for shift := range 3 {
		whole := (len(value) - shift) / 3 * 3
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(value[shift:shift+whole])))
	}
	return slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(data, []byte(form)) })
}

// filesHolding searches a file, or all below a directory.
func filesHolding(t *testing.T, root, value string) (found []string) {
	t.Helper()
	_, err := os.Stat(root)
	require.NoError(t, err)
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && entry.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		if holds(data, value) {
			found = append(found, path)
		}
		if os.IsNotExist(err) { // its daemon has just replaced it
			return nil
		}
		return err
	}))
	return found
}

func TestSecretReachesOnlyTheHostThatRunsItsService(t *testing.T) {
	c := startCluster(t, 2)
	value := rand.Text()
	file := c.template("prod",
		c.server("db", 1, "v1", keys{
			"Constraints": "host=h2", "RunAs": "nobody",
			"Secrets": []any{"db-password", keys{"Name": "db-password", "Variable": "PASSWORD"}},
		}),
		c.server("bystander", 0, "v1", keys{"EveryHost": true}))
	assert.Contains(t, c.refused(c.network, c.cli("apply", file)), "db-password")

	set := c.cli("secret", "set", "db-password")
	set.Stdin = strings.NewReader(value + "\n")
	r := c.finish(c.network, set, patience)
	require.Zero(t, r.code, r.stderr)
	printed := r.stdout + r.stderr + c.run("apply", file, "--wait")

	db := c.awaitServing("db", "v1")[0]
	require.Equal(t, "h2", db.host)
	assert.Equal(t, value, procFile(t, db, "root/run/secrets/db-password"))
	assert.Contains(t, procFile(t, db, "environ"), "PASSWORD="+value+"\x00")
	for _, i := range c.awaitServing("bystander", "v1", "v1", "v1") {
		assert.NotContains(t, procFile(t, i, "environ"), value)
	}
	assert.Contains(t, c.refused(c.network, c.cli("secret", "remove", "db-password")), "prod/app/db")

	for _, command := range []string{"secret list", "service list db", "service status db", "service why db", "history prod 1", "status"} {
		printed += c.run(append(strings.Fields(command), "--json")...)
	}
	assert.False(t, holds([]byte(printed), value), "the CLI printed it")
	for _, i := range c.containers() {
		_, inspected, err := c.named(i.host).engine.Client().ContainerInspectWithRaw(t.Context(), i.container, false)
		require.NoError(t, err)
		assert.False(t, holds(inspected, value), "docker inspect shows it for %s", i)
	}
	for _, d := range slices.Concat(c.masters, c.agents) {
		assert.Empty(t, filesHolding(t, d.logFile(), value))
		files := filesHolding(t, d.dataDir(), value)
		assert.Equal(t, d.name == db.host, len(files) > 0, "%s has it in %q", d.name, files)
	}
	// The transaction logs have every write that there ever was.
	for member := range c.zooKeeper.Addrs() {
		assert.NotEmpty(t, filesHolding(t, c.zooKeeper.DataDir(member), "db-password"), "the search finds what is there")
		assert.Empty(t, filesHolding(t, c.zooKeeper.DataDir(member), value))
	}

	c.run("service", "stop", "db")
	c.awaitRunning("db", 0)
	eventually(t, "its host forgets it", func() error {
		files := filesHolding(t, c.named(db.host).dataDir(), value)
		return expect(len(files) == 0, "it is in %q", files)
	})
}
