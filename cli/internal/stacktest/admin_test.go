package stacktest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli/internal/conf"
	"serviced/domain"
	"serviced/domain/api"
)

func TestStatusAndCredentials(t *testing.T) {
	c := startCluster(t)
	c.await("the pool has a leader", func() bool { return read[api.Status](c, "status").Pools[0].Leader != "" })
	status := read[api.Status](c, "status")
	require.Len(t, status.Masters, 1)
	text := c.ok("status")
	for _, want := range []string{status.ClusterID, status.Masters[0].Address, status.Hosts[1].Name, "2 up", "No problems."} {
		assert.Contains(t, text, want)
	}
	assert.Contains(t, c.ok("version"), "GoVersion:")
	assert.Contains(t, c.run("cluster", "confirm").stderr, "othing")
	c.fails(1, "nobody", "master", "remove", "nobody")
	c.fails(1, status.Masters[0].Name, "master", "remove", status.Masters[0].Name)

	settings, err := conf.Read(c.config)
	require.NoError(t, err)
	settings.Token += "x"
	wrong := filepath.Join(t.TempDir(), "wrong.conf")
	require.NoError(t, conf.Write(wrong, settings))
	c.fails(1, "settings came from "+wrong, "pool", "add", "intruder", "--config-file", wrong)
	assert.Len(t, read[[]api.Pool](c, "pool", "list"), 1)

	c.stop()
	require.NoError(t, conf.Write(wrong, settings))
	c.fails(1, "no master could be used, and nothing was changed:\n  "+settings.Endpoints[0], "status", "--config-file", wrong)
}

func TestPools(t *testing.T) {
	c := startCluster(t)
	const odd = "é 100%?&;+"
	added := c.run("pool", "add", odd, "--dfs", "--description", "a\x1b[2Jb")
	assert.Equal(t, outcome{stdout: odd + "\n", stderr: "warning: the permission DFS is recorded, but does nothing: every pool may have volumes\n"}, added)
	assert.Empty(t, c.ok("pool", "set", odd, "--strategy", "pack", "--memory-ratio", "1.5", "--cpu-ratio=2"))
	assert.Empty(t, c.ok("pool", "set-conn-timeout", odd, "6.6s"))
	pool := read[api.Pool](c, "pool", "list", odd)
	assert.Equal(t, []any{"pack", 1.5, 2.0, int64(6600)}, []any{pool.Strategy, pool.MemoryRatio, pool.CPURatio, pool.ConnectionTimeout})
	assert.Contains(t, c.ok("pool", "list", "--show-fields", "id,description"), odd+`  a\x1b[2Jb`)

	c.fails(1, odd, "pool", "add", odd)
	c.fails(1, "a.b", "pool", "add", "a.b")
	c.fails(1, "a/b", "pool", "list", "a/b")
	c.fails(1, "empty name", "pool", "list", "")
	c.fails(1, "sideways", "pool", "set", odd, "--strategy", "sideways")
	c.fails(2, "name a setting", "pool", "set", odd)
	c.fails(2, `--cpu-ratio: "NaN"`, "pool", "set", odd, "--cpu-ratio", "NaN")
	c.fails(2, "not a duration", "pool", "set-conn-timeout", odd, "5")
	c.fails(2, "not a duration", "pool", "set-conn-timeout", odd, "-5s")
	c.fails(2, `no field "Colour"`, "pool", "list", "--show-fields", "Colour")
	assert.Equal(t, pool.Pool, read[api.Pool](c, "pool", "list", odd).Pool)

	removed := c.run("pool", "rm", "absent", odd, "default")
	assert.Equal(t, 1, removed.code)
	assert.Equal(t, odd+"\n", removed.stdout)
	assert.Regexp(t, `(?s)absent.*default`, removed.stderr)
	assert.Equal(t, "ID\ndefault", c.ok("pool", "list", "--show-fields", "ID"))
}

func TestHosts(t *testing.T) {
	c := startCluster(t)
	hosts := read[[]api.Host](c, "host", "list")
	require.Len(t, hosts, 2)
	first := hosts[0]
	assert.Regexp(t, first.ID+" +Y +default +"+first.Name+" .* up ", c.ok("host", "list"))

	assert.Empty(t, c.ok("host", "set-memory", first.Name, "50%"))
	assert.Equal(t, first.Memory/2, read[api.Host](c, "host", "list", first.ID).Capacity.Memory)
	c.fails(1, "plenty", "host", "set-memory", first.ID, "plenty")
	c.fails(1, "nobody", "host", "list", "nobody")
	c.fails(1, first.Name, "host", "declare-gone", first.Name)
	c.fails(1, "ZooKeeper", "host", "token", "default", "--ttl", "10m")
	c.fails(2, "--ttl", "host", "token", "default", "--ttl", "0")

	c.deployShop("--start")
	c.awaitStarted("web", 2)
	assert.Equal(t, first.ID, c.ok("host", "rm", first.Name))
	assert.Len(t, read[[]api.Host](c, "host", "list"), 1)
	for _, instance := range c.awaitStarted("web", 2) {
		assert.Equal(t, hosts[1].ID, instance.HostID)
	}
}

func TestTemplates(t *testing.T) {
	c := startCluster(t)
	assert.Equal(t, outcome{stderr: "no templates found; store one with: serviced template add FILE\n"}, c.run("template", "list"))
	assert.Equal(t, "[]", c.ok("template", "list", "-v"))

	broken := c.save("broken.yaml", "Name: x\nServices:\n  - Name: x\n    RAMCommitment: lots\n")
	c.fails(1, broken+":4", "template", "add", broken)
	c.fails(1, broken+":4", "template", "compile", broken)
	c.fails(1, "stdin is empty", "template", "add")
	c.fails(1, "no such file", "template", "add", broken+"x")
	assert.Empty(t, read[[]api.TemplateSummary](c, "template", "list"))

	file := c.save("shop.yaml", shop)
	id := c.ok("template", "add", file)
	assert.Equal(t, id+"\n", c.feed(c.ok("template", "compile", file), "template", "add").stdout, "compiling changes nothing")
	assert.Regexp(t, id+" +shop +A test", c.ok("template", "list"))
	assert.Len(t, read[domain.Template](c, "template", "list", "shop").Services[0].Services, 3)

	dir := filepath.Dir(c.save("tree/service.json", `{"ImageID": "old", "Command": "true", "Instances": 1, "Hostnam": "x"}`))
	assert.Equal(t, "new", read[domain.Template](c, "template", "compile", dir, "-map", "old,new").Services[0].ImageID)
	assert.Empty(t, read[domain.Template](c, "template", "compile", "--map", "old,", dir).Services[0].ImageID)
	tree := c.run("template", "add", dir)
	assert.Equal(t, 1, strings.Count(tree.stderr, "warning:"), tree.stderr)
	assert.Contains(t, tree.stderr, "service.json:1")

	app := c.run("template", "deploy", "shop", "default", "prod")
	assert.Equal(t, c.service("shop").ID+"\n", app.stdout)
	assert.Contains(t, app.stderr, "serviced service start "+app.stdout)
	c.fails(1, "prod", "template", "deploy", id, "default", "prod")
	c.fails(1, "nowhere", "template", "deploy", id, "nowhere", "other")
	c.fails(1, "nothing", "template", "deploy", "nothing", "default", "other")

	assert.Equal(t, id+"\n"+tree.stdout, c.run("template", "rm", "shop", "tree").stdout)
	c.fails(1, id, "template", "list", id)
	assert.Len(t, read[[]api.ServiceSummary](c, "service", "list"), 4)
}
