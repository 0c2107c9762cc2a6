//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

// addNewcomer gives the lab one more host for this test, whose engine has the containerd image store, as a new Docker 29 has.
func (l *lab) addNewcomer(t *testing.T) *machine {
	t.Helper()
	m := &machine{name: "h4", ip: "10.77.0.14"}
	require.NoError(t, l.wire(m))
	t.Cleanup(func() { assert.NoError(t, errors.Join(l.network.IP("link del "+m.name), m.network.Close())) })
	m.engine = testbed.EngineWith(t, testbed.EngineOptions{Namespace: m.network, ContainerdStore: true})
	l.hosts = append(l.hosts, m)
	t.Cleanup(func() { l.hosts = l.hosts[:len(l.hosts)-1] })
	return m
}

func startMixedCluster(t *testing.T) (c *cluster, classic, newcomer *machine) {
	t.Helper()
	c = startCluster(t, 1)
	classic, newcomer = c.lab.hosts[0], c.lab.addNewcomer(t)
	c.join(newcomer, c.run("host", "token", domain.DefaultPool))
	c.awaitWell()
	return c, classic, newcomer
}

// publishForTwoPlatforms makes name a list, as most public images are. This machine's entry has that version.
func (c *cluster) publishForTwoPlatforms(name, version string) {
	c.t.Helper()
	const single, list = "application/vnd.docker.distribution.manifest.v2+json", "application/vnd.docker.distribution.manifest.list.v2+json"
	address, path, _ := strings.Cut(name, "/")
	repository, tag, _ := strings.Cut(path, ":")
	client := &http.Client{Transport: &http.Transport{DialContext: c.lab.hosts[0].network.DialContext, DisableKeepAlives: true}}
	ask := func(method, tag, mediaType, body string) (size int64, digest string) {
		url := fmt.Sprintf("http://%s/v2/%s/manifests/%s", address, repository, tag)
		request, err := http.NewRequestWithContext(c.t.Context(), method, url, strings.NewReader(body))
		require.NoError(c.t, err)
		request.Header = http.Header{"Accept": {mediaType}, "Content-Type": {mediaType}}
		reply, err := client.Do(request)
		require.NoError(c.t, err)
		defer reply.Body.Close()
		require.Less(c.t, reply.StatusCode, 300)
		return reply.ContentLength, reply.Header.Get("Docker-Content-Digest")
	}
	var entries []keys
	for architecture, version := range map[string]string{runtime.GOARCH: version, "s390x": "foreign"} {
		c.publish(name+architecture, version)
		size, digest := ask(http.MethodHead, tag+architecture, single, "")
		entries = append(entries, keys{"mediaType": single, "size": size, "digest": digest, "platform": keys{"os": "linux", "architecture": architecture}})
	}
	body, err := json.Marshal(keys{"schemaVersion": 2, "mediaType": list, "manifests": entries})
	require.NoError(c.t, err)
	ask(http.MethodPut, tag, list, string(body))
}

func (c *cluster) pull(host *machine, name string) {
	c.t.Helper()
	progress, err := host.engine.Client().ImagePull(c.t.Context(), name, image.PullOptions{})
	require.NoError(c.t, err)
	defer progress.Close()
	_, err = io.Copy(io.Discard, progress)
	require.NoError(c.t, err)
}

// forgetImages stops web, and removes the image that it ran from every host.
func (c *cluster) forgetImages(web instances) {
	c.t.Helper()
	ran := map[string]container.InspectResponse{}
	for _, i := range web {
		ran[i.host] = c.inspect(i)
	}
	c.run("service", "stop", "web", "--sync")
	for _, host := range c.lab.hosts {
		_, err := host.engine.Client().ImageRemove(c.t.Context(), ran[host.name].Image, image.RemoveOptions{Force: true})
		require.NoError(c.t, err)
	}
}

func TestAnImageThatDockerKeptOnlyPartOfIsTakenFromAnotherHost(t *testing.T) {
	c, classic, newcomer := startMixedCluster(t)
	if classic.engine.HasContainerdStore() {
		t.Skip("only the classic store compresses a layer as it pushes it")
	}
	name := c.startRegistries() + "/web:" + c.nap
	c.publish(name, "1")
	c.build(newcomer, "base:"+c.nap, "1") // the same layer, but not compressed
	service := c.service("web", 1, keys{"ImageID": name, "Constraints": []string{"host=h4"}})
	c.run("apply", c.template("prod", service))
	c.awaitReported("web", "started or refused", func(i api.Instance) bool {
		return i.State == domain.InstanceStarted || strings.Contains(i.Message, "kept only part")
	})
	assert.Contains(t, c.finish(c.network, c.cli("snapshot", "add", "app"), patience).stderr, "the snapshot lacks image")

	c.pull(classic, name)
	eventually(t, "a snapshot has the image", func() error {
		c.run("apply", c.template("prod", service))
		r := c.finish(c.network, c.cli("snapshot", "add", "app"), patience)
		return expect(r.code == 0 && !strings.Contains(r.stderr, "lacks image"), "it says %s", r.stderr)
	})
	c.awaitRunning("web", 1)
}

func TestAPoolMayMixDockersImageStores(t *testing.T) {
	c, classic, newcomer := startMixedCluster(t)
	name := "built:" + c.nap
	service := c.service("web", 4, keys{
		"ImageID": name, "HostPolicy": "REQUIRE_SEPARATE", "Update": keys{"BatchSize": 4}, "HealthChecks": keys{"up": keys{"Script": "true"}},
	})
	template := c.template("prod", service)

	first := c.build(classic, name, "1")
	c.run("apply", template, "--wait")
	c.requireVersion("1")

	if !classic.engine.HasContainerdStore() {
		require.NotEqual(t, first, c.build(newcomer, name, "1"), "the engines no longer differ, so this test shows nothing")
	}
	throughout(t, session/2, "the same image is no change", func() error {
		r := c.finish(c.network, c.cli("apply", template, "--dry-run"), patience)
		return expect(r.stdout == "Nothing changed" && !strings.Contains(r.stderr, "disagree"), "it says %+v", r)
	})

	c.awaitPlanned(template, c.build(newcomer, name, "2"))
	c.run("apply", template, "--pull", "--wait") // which no registry can answer
	c.requireVersion("2")

	// Only the newcomer pulls this one. The rest get it from there, and then all get it from the snapshot.
	name = c.startRegistries() + "/web:" + c.nap
	service["ImageID"] = name
	c.publishForTwoPlatforms(name, "3")
	c.pull(newcomer, name)
	require.NoError(t, os.RemoveAll(c.scratch.Path("registry/docker")))
	template = c.template("prod", service)
	c.awaitPlanned(template, c.imageOn(newcomer, name).ID)
	c.run("apply", template, "--wait")
	snapshot := c.run("snapshot", "add", "app")
	c.forgetImages(c.requireVersion("3"))
	c.run("snapshot", "rollback", snapshot)
	c.run("service", "start", "web")
	c.requireVersion("3")
}
