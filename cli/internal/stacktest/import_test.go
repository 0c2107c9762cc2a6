package stacktest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestImports(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	export := c.save("services.json", `[{"ID": "till1", "Name": "till", "PoolID": "default", "DeploymentID": "prod", "ImageID": "till1/core", "Instances": 1,
		"Startup": "echo has $(cat $SERVICED_INSTANCE_DIR/data/balance); exec sleep 600", "Volumes": [{"ResourcePath": "books/{{.InstanceID}}", "ContainerPath": "/data"}]}]`)
	assert.Equal(t, "prod/till: 1 service would be imported\n+ prod/till", c.ok("import", export, "--dry-run"))
	c.ok("import", export, "--map", "core,")
	loaded := c.run("import", export, "--loader")
	assert.Equal(t, "Nothing changed\n", loaded.stdout)
	assert.Contains(t, loaded.stderr, "-- books/0 | serviced service shell prod/till/loader-1 tar")
	c.ok("service", "start", "--sync", "loader-1")
	require.Zero(t, c.feed("100", "service", "shell", "loader-1", "sh", "-c", "cat > $SERVICED_INSTANCE_DIR/volumes/books/0/balance").code)
	c.ok("service", "stop", "--sync", "loader-1")
	c.ok("service", "remove", "loader-1")
	c.ok("service", "start", "till1")
	c.awaitOutput("till1", "has 100")
	assert.NotContains(t, loaded.stderr, "has volumes here already")
	assert.Contains(t, c.run("import", export, "--loader").stderr, "prod/till has volumes here already")

	pack := filepath.Join(t.TempDir(), "service_definition")
	c.write(pack+"/poll.json", `{"servicePath": "/", "serviceDefinition": {"Name": "poll", "Command": "poll", "Instances": 1,
		"ConfigFiles": {"conf": {"FileName": "/etc/poll.conf", "Permissions": "rw"}}}}`)
	c.write(pack+"/-CONFIGS-/etc/poll.conf", "every 5")
	c.fails(1, "--parent", "import", pack+"/poll.json")
	c.fails(1, "poll.json:2:", "import", filepath.Dir(pack), "--parent", "till")
	c.write(pack+"/poll.json", `{"servicePath": "/", "serviceDefinition": {"Name": "poll", "Command": "poll", "Instances": 1, "ConfigFiles": {"conf": {"FileName": "/etc/poll.conf"}}}}`)
	c.ok("import", filepath.Dir(pack), "--parent", "till")
	assert.Equal(t, "every 5", c.service("poll").ConfigFiles["conf"].Content)
	c.await("it is audited", func() bool {
		return strings.Contains(c.ok("events", "--audit", "--type", "app.import"), "imported 1 service(s) of prod/till")
	})

	t.Run("corpus", func(t *testing.T) {
		const corpus = "../../../../shared/corpus/serviced/"
		if _, err := os.Stat(corpus); err != nil {
			t.Skipf("the corpus of real templates is not at %s", corpus)
		}
		c := &cluster{t: t, config: c.config}
		app := read[api.Imported](c, "import", corpus+"service-migration/v1.0.0.json").Apps[0]
		var services, instances int
		var memory domain.Bytes
		for _, s := range read[[]api.ServiceStatus](c, "service", "status", app.ID) {
			services, instances, memory = services+1, instances+s.Instances, memory+s.Request.Memory
			assert.Equal(t, api.ServiceStopped, s.CurrentState)
		}
		assert.Equal(t, []any{34, 31, domain.Bytes(13153337344)}, []any{services, instances, memory})

		c.ok("template", "deploy", c.ok("template", "add", corpus+"zenoss-service/Zenoss.core"), "default", "newer")
		for parent, collector := range map[string]string{app.Path: "/localhost/localhost/", "newer/Zenoss.core": "/Zenoss/Collection/localhost/localhost/"} {
			added := read[api.Imported](c, "import", "--parent", parent, corpus+"zenpack-openstackinfrastructure", corpus+"zenpack-pythoncollector").Apps[0].Added
			assert.Equal(t, []string{parent + collector + "proxy-zenopenstack", parent + collector + "zenopenstack"}, added, "it has zenpython already")
		}
	})
}
