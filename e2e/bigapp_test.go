//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
)

// znodeSizes returns the bytes of each of serviced's nodes, by path.
func (c *cluster) znodeSizes() map[string]int {
	c.t.Helper()
	conn := c.stranger()
	defer conn.Close()
	require.NoError(c.t, conn.AddAuth("digest", []byte(superUser+":"+superPassword)))
	sizes := map[string]int{}
	var walk func(dir string)
	walk = func(dir string) {
		children, stat, err := conn.Children(dir)
		if err != nil {
			require.ErrorIs(c.t, err, zk.ErrNoNode)
			return
		}
		sizes[dir] = int(stat.DataLength)
		for _, name := range children {
			walk(path.Join(dir, name))
		}
	}
	walk("/serviced")
	return sizes
}

// noise is text that cannot be compressed by more than a quarter.
func noise(size int) string {
	raw := make([]byte, size*3/4)
	rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

// The lab's ZooKeeper has the default limit of 1 MB on a request. All the services are started, but only one has a host that suits it.
func TestFieldFailure05ThousandsOfServicesFitADefaultZooKeeper(t *testing.T) {
	count := 300
	if long {
		count = 5000
	}
	const configBytes = 4 << 20 // of all services together
	c := startCluster(t, 2)
	version := func(name string) (file, lastConfig string) {
		services := []keys{c.server("keeper", 1, name, keys{"Volumes": []keys{{"ResourcePath": "data", "ContainerPath": "/data"}}})}
		for i := 1; i < count; i++ {
			lastConfig = noise(configBytes / count)
			services = append(services, c.service(fmt.Sprint(name, "-", i), 1, keys{
				"Constraints": "rack=unbuilt", "ConfigFiles": keys{"/etc/own": keys{"Content": lastConfig}},
			}))
		}
		return c.template("prod", services...), lastConfig
	}
	requireStored := func(name, lastConfig string) {
		t.Helper()
		c.awaitServing("keeper", name)
		last := fmt.Sprint(name, "-", count-1)
		c.awaitWaiting(last, "3 of 3 not labelled to meet rack=unbuilt")
		for _, master := range c.masters {
			through := *c.operator
			through.config = master.adminFile()
			all := mustRead[[]api.ServiceSummary](&through, "service", "list")
			assert.Len(t, slices.DeleteFunc(all, func(s api.ServiceSummary) bool { return !strings.HasPrefix(s.Name, name+"-") }), count-1)
			assert.Equal(t, lastConfig, through.run("service", "config", "list", last, "/etc/own"))
		}
	}
	write := func(word string) { c.run("service", "attach", "keeper", "--", "sh", "-c", "echo "+word+" >/data/word") }

	first, firstConfig := version("v1")
	c.run("apply", first)
	requireStored("v1", firstConfig)
	total := 0
	for _, size := range c.znodeSizes() {
		total += size
	}
	require.Greater(t, total, 2<<20, "the application must be too large for one request")
	write("saved")
	snapshot := c.run("snapshot", "add", "app")

	// Each replaces all the services but one, and the history remembers those that it dropped.
	for _, name := range []string{"v2", "v3"} {
		file, config := version(name)
		c.run("apply", file)
		requireStored(name, config)
	}
	write("spoilt")
	c.run("snapshot", "rollback", snapshot, "--force-restart")
	requireStored("v1", firstConfig)
	assert.Equal(t, "saved", c.run("service", "attach", "keeper", "--", "cat", "/data/word"))

	before, revisions := c.snapshot(), len(c.states("prod"))
	oversized := c.template("prod", c.service("keeper", 1, keys{"ConfigFiles": keys{"/etc/own": keys{"Content": strings.Repeat("x", 33<<20)}}}))
	assert.Regexp(t, `prod\.json.*\b32 ?M`, c.refused(c.network, c.cli("apply", oversized)))
	assert.Len(t, c.states("prod"), revisions)
	c.requireUndisturbed(before, 0)
}
