//go:build e2e && linux

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
	"serviced/internal/testbed"
)

// build gives one host an image whose /version says which it is, and returns its ID.
func (c *cluster) build(host *machine, name, version string) string {
	c.t.Helper()
	files, err := testbed.BusyboxFiles()
	require.NoError(c.t, err)
	files = append(files, testbed.ImageFile{Path: "version", Mode: 0o644, Data: []byte(version)}, testbed.ImageFile{Path: "etc/profile", Mode: 0o644})
	require.NoError(c.t, host.engine.ImportImage(name, files, "ENV OWN=yes", `CMD ["own"]`))
	return c.imageOn(host, name).ID
}

func (c *cluster) imageOn(host *machine, name string) image.InspectResponse {
	c.t.Helper()
	found, err := host.engine.Client().ImageInspect(c.t.Context(), name)
	require.NoError(c.t, err)
	return found
}

// awaitPlanned waits until applying the template would pin the image.
func (c *cluster) awaitPlanned(template, id string) {
	c.t.Helper()
	eventually(c.t, "the master knows of the new image", func() error {
		out := c.run("apply", template, "--dry-run")
		return expect(strings.Contains(out, id[len("sha256:"):][:12]), "it plans %s", out)
	})
}

func (c *cluster) requireVersion(version string) instances {
	c.t.Helper()
	web := c.awaitRunning("web", len(c.lab.hosts))
	require.Len(c.t, web.perHost(), len(c.lab.hosts))
	for _, i := range web {
		require.Equal(c.t, version, procFile(c.t, i, "root/version"), i)
	}
	return web
}

func TestAnImageOfOneHostRunsOnAllAndCanBePatched(t *testing.T) {
	c := startCluster(t, 1)
	name, hosts := "built:"+c.nap, c.lab.hosts
	c.run("secret", "set", "password", c.write("password", "hunter2"))
	template := c.template("prod", c.service("web", 3, keys{
		"ImageID": name, "HostPolicy": "REQUIRE_SEPARATE", "Environment": []string{"COLOUR=green"},
		"HealthChecks": keys{"up": keys{"Script": "true"}},
		"Secrets":      []keys{{"Name": "password", "Variable": "PASSWORD"}, {"Name": "password", "File": "/etc/password"}},
		"ConfigFiles":  keys{"conf": keys{"Filename": "/etc/web.conf", "Content": "private"}},
		"Commands":     keys{"patch": keys{"Command": `printf "$1" >/version; exit $2`, "CommitOnSuccess": true}},
	}))
	first := c.build(hosts[0], name, "1")
	c.run("apply", template, "--wait")
	web := c.requireVersion("1")
	assert.Equal(t, name, c.inspect(web[1]).Config.Labels["serviced.image"])
	assert.Empty(t, c.imageOn(hosts[1], first).RepoTags)
	c.run("apply", template, "--wait")
	assert.Equal(t, web, c.containers())

	c.run("service", "shell", "--saveas", "stale", "web", "true")
	c.awaitPlanned(template, c.build(hosts[1], name, "2"))
	assert.Contains(t, c.finish(c.network, c.cli("apply", template, "--wait"), patience).stderr, "hosts disagree")
	web = c.requireVersion("2")
	refused := func(container string) string { return c.refused(c.network, c.cli("snapshot", "commit", container)) }
	assert.Contains(t, refused("stale"), "is stale")
	assert.Contains(t, refused(web[0].container), "--saveas")

	running := c.begin("service", "shell", "--saveas", "fix", "web", "sh", "-c", "echo ready; exec sleep 600")
	running.awaitSaying("ready")
	assert.Contains(t, refused("fix"), "still runs")
	running.Kill()
	c.run("service", "shell", "--saveas", "fix", "web", "sh", "-c", "printf patched >/version; rm /bin/vi")
	snapshot := c.run("snapshot", "commit", "fix")
	assert.Contains(t, c.run("snapshot", "list"), snapshot)
	assert.Contains(t, c.run("events", "--audit", "--type", "image.commit"), "committed the saved shell fix to prod/app")
	assert.Equal(t, web, c.containers(), "a commit restarts nothing")
	c.run("apply", template, "--wait")
	c.run("service", "restart", "web", "--sync")
	web = c.requireVersion("patched")

	patched := c.imageOn(hosts[0], c.inspect(web[0]).Image)
	assert.Equal(t, c.imageOn(hosts[1], name).Config, patched.Config)
	created, err := hosts[0].engine.Client().ContainerCreate(t.Context(), &container.Config{Image: patched.ID}, nil, nil, nil, "")
	require.NoError(t, err)
	for _, path := range []string{"/bin/vi", "/.serviced", "/etc/web.conf", "/etc/password", "/etc/profile.d/controlcenter.sh"} {
		_, err := hosts[0].engine.Client().ContainerStatPath(t.Context(), created.ID, path)
		assert.Error(t, err, path)
	}
	archive, err := hosts[0].engine.Client().ImageSave(t.Context(), []string{patched.ID})
	require.NoError(t, err)
	defer archive.Close()
	content, err := io.ReadAll(archive)
	require.NoError(t, err)
	for _, private := range []string{"hunter2", "COLOUR", "CONTROLPLANE", "serviced.saved"} {
		assert.False(t, bytes.Contains(content, []byte(private)), private) // NotContains would print the whole image
	}

	assert.Equal(t, 3, c.finish(c.network, c.cli("service", "run", "web", "patch", "broken", "3"), patience).code)
	assert.Equal(t, "patched", c.run("service", "shell", "web", "cat", "/version"))
	ran := c.finish(c.network, c.cli("service", "run", "web", "patch", "again", "0"), patience)
	assert.Contains(t, ran.stderr, "saved in snapshot")
	c.run("apply", template)
	assert.Equal(t, "again", c.run("service", "shell", "web", "cat", "/version"))
}

// startRegistries gives each host the same registry on its loopback, where an engine wants no TLS.
func (c *cluster) startRegistries() (address string) {
	program, err := testbed.Program("docker-registry", "docker-registry")
	testbed.Require(c.t, err)
	address, dir := "127.0.0.1:5000", c.scratch.Path("registry")
	require.NoError(c.t, os.Mkdir(dir, 0o755))
	config := c.write("registry.yml", fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", dir, address))
	for _, host := range c.lab.hosts {
		process, err := testbed.StartLogged(host.network, exec.Command(program, "serve", config), c.scratch.Path("registry-"+host.name+".log"))
		require.NoError(c.t, err)
		c.t.Cleanup(process.Kill)
		require.NoError(c.t, process.Await(func() error {
			conn, err := host.network.DialContext(c.t.Context(), "tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		}))
	}
	return address
}

// publish leaves an image in the registry, and on no host.
func (c *cluster) publish(name, version string) {
	c.t.Helper()
	host := c.lab.hosts[0]
	c.build(host, name, version)
	progress, err := host.engine.Client().ImagePush(c.t.Context(), name, image.PushOptions{RegistryAuth: "e30="})
	require.NoError(c.t, err)
	defer progress.Close()
	said, err := io.ReadAll(progress)
	require.NoError(c.t, err)
	require.NotContains(c.t, string(said), "errorDetail")
	_, err = host.engine.Client().ImageRemove(c.t.Context(), name, image.RemoveOptions{})
	require.NoError(c.t, err)
}

func TestAnImageOfARegistryIsPinnedByItsFirstPull(t *testing.T) {
	c := startCluster(t, 1)
	name := c.startRegistries() + "/web:" + c.nap
	service := c.service("web", 1, keys{"ImageID": name, "HostPolicy": "REQUIRE_SEPARATE", "HealthChecks": keys{"up": keys{"Script": "true"}}})
	c.publish(name, "1")
	c.apply(service)

	c.publish(name, "2")
	c.run("service", "tune", "web", "--instances", "3")
	web := c.requireVersion("1")
	service["Instances"] = 3
	template := c.template("prod", service)
	assert.NotContains(t, c.run("apply", template), "ImagePin")
	assert.Equal(t, web, c.containers())

	c.run("apply", template, "--pull", "--wait")
	web = c.requireVersion("2")
	assert.NotContains(t, c.run("apply", template), "ImagePin")
	assert.Equal(t, web, c.containers())

	// An image that no host has any more comes by its digest, although its tag has moved.
	c.forgetImages(web)
	c.publish(name, "3")
	c.run("service", "start", "web")
	web = c.requireVersion("2")

	// Once it is nowhere, nothing else runs in its place.
	c.forgetImages(web)
	require.NoError(t, os.RemoveAll(c.scratch.Path("registry/docker")))
	c.publish(name, "4")
	c.run("service", "start", "web")
	failed := c.awaitReported("web", "it fails", func(i api.Instance) bool { return strings.Contains(i.Message, "a pull by name gives") })
	assert.Regexp(t, "cannot get .*apply again.*no other live host has it; .*; pull by digest", failed.Message)
	c.run("apply", template, "--wait")
	c.requireVersion("4")

	service["ImageID"] = name + "-absent"
	assert.Contains(t, c.refused(c.network, c.cli("apply", c.template("prod", service), "--pull")), "cannot pull")
}
