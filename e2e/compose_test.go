//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
	"serviced/internal/testbed"
	"serviced/packaging/zookeeper"
)

var composeFiles = []string{"--file", "docker-compose.yml", "--file", "e2e/testdata/compose/stand-ins.yml"}

// A project is docker-compose.yml on an engine of its own, with stand-ins for the images that it would pull.
type project struct {
	*operator
	host    *machine
	program string
	env     []string
}

func newProject(t *testing.T) *project {
	t.Helper()
	program, err := testbed.Compose()
	testbed.Require(t, err)
	conda, err := testbed.OpenSearchPrefix()
	testbed.Require(t, err)
	_, err = testbed.Program("/usr/share/zookeeper/bin/zkServer.sh", "zookeeper")
	testbed.Require(t, err)
	host := loneHost(t)
	engine, err := host.engine.Client().Info(t.Context())
	require.NoError(t, err)
	p := &project{operator: newOperator(t, host.network), host: host, program: program}
	p.env = []string{
		"DOCKER_HOST=" + host.engine.Host(), "DOCKER_SOCKET=" + host.engine.Socket(), "DOCKER_ROOT=" + engine.DockerRootDir,
		"DOCKER_CONFIG=" + p.scratch.Path(), "DOCKER_BUILDKIT=0", "COMPOSE_DISABLE_ENV_FILE=1", "CONDA=" + conda,
		"GO_IMAGE=go", "BASE_IMAGE=" + testbed.BusyboxImage, "ZOOKEEPER_IMAGE=zookeeper:stand-in", "ELASTICSEARCH_IMAGE=elasticsearch:stand-in",
	}
	p.importStandIns()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.finish(nil, p.compose("ps", "--all"), patience).stdout, "\n", p.finish(nil, p.compose("logs", "--tail", "25"), patience).stdout)
		}
	})
	return p
}

func (p *project) importStandIns() {
	t := p.t
	t.Helper()
	busybox, err := testbed.BusyboxFiles()
	testbed.Require(t, err)
	with := func(program string, more ...testbed.ImageFile) []testbed.ImageFile {
		files, err := testbed.ProgramFiles(program, program)
		testbed.Require(t, err)
		return layOver(busybox, append(files, more...)...)
	}
	built, err := os.ReadFile(binary())
	require.NoError(t, err)
	require.NoError(t, p.host.engine.ImportImage("go", with("bash", scriptFile(t, "bin/go", "compose/go"),
		testbed.ImageFile{Path: "usr/bin/env", Link: "/bin/busybox"}, testbed.ImageFile{Path: "built/serviced", Mode: 0o755, Data: built})))
	// Java needs the loader that comes with any of this machine's programs.
	require.NoError(t, p.host.engine.ImportImage("zookeeper:stand-in", with("bash", scriptFile(t, "bin/start", "compose/zookeeper")), `CMD ["start"]`))
	require.NoError(t, p.host.engine.ImportImage("elasticsearch:stand-in", with("curl", scriptFile(t, "bin/start", "compose/elasticsearch"),
		testbed.ImageFile{Path: "usr/share/elasticsearch/", Mode: 0o777}, testbed.ImageFile{Path: "usr/share/elasticsearch/data/", Mode: 0o777}), `CMD ["start"]`, "USER 1000:0"))
}

func (p *project) compose(args ...string) *exec.Cmd {
	top, err := filepath.Abs("..")
	require.NoError(p.t, err)
	cmd := p.command(p.program, slices.Concat(composeFiles, args)...)
	cmd.Dir, cmd.Env = top, append(cmd.Env, p.env...)
	return cmd
}

func (p *project) do(cmd *exec.Cmd) string {
	p.t.Helper()
	began := time.Now()
	r := p.finish(nil, cmd, 4*patience) // it may wait for several servers in turn
	p.t.Logf("%s: compose %s, after %.1f s", time.Now().Format(time.TimeOnly), strings.Join(cmd.Args[1+len(composeFiles):], " "), time.Since(began).Seconds())
	require.Zero(p.t, r.code, "%s: %s\n%s", cmd, r.stdout, r.stderr)
	return r.stdout
}

// up returns the cluster's status once it is well.
func (p *project) up() (status api.Status) {
	p.t.Helper()
	p.do(p.compose("up", "--wait", "--pull", "never"))
	eventually(p.t, "the cluster is well", func() error {
		status = api.Status{}
		r := p.finish(nil, p.compose("exec", "-T", "master1", "serviced", "status", "--json"), patience)
		if err := json.Unmarshal([]byte(r.stdout), &status); err != nil {
			return fmt.Errorf("it says %v: %w", r, err)
		}
		return well(status, 2, 1)
	})
	return status
}

// await waits until a command in a service's container says the words.
func (p *project) await(words, service string, command ...string) {
	p.t.Helper()
	eventually(p.t, service+" shows "+words, func() error {
		r := p.finish(nil, p.compose(append([]string{"exec", "-T", service}, command...)...), patience)
		return expect(strings.Contains(r.stdout, words), "it says %v", r)
	})
}

func TestClusterUnderDockerCompose(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	first := p.up()

	actual := strings.Fields(p.do(p.compose("exec", "-T", "zookeeper1", "cat", "/conf/zoo.cfg")))
	for line := range strings.Lines(zookeeper.Config()) {
		if key, _, isSetting := strings.Cut(line, "="); isSetting && key[0] != '#' && key != "dataDir" && key != "clientPort" {
			assert.Contains(t, actual, strings.TrimSpace(line), "the file must keep up with zoo.cfg")
		}
	}
	readPassword := func() string { return p.do(p.compose("exec", "-T", "elasticsearch", "cat", "/password/elastic")) }
	password := readPassword()
	assert.Regexp(t, "^[0-9a-f]{48}$", password)

	template, err := os.Open(p.greeter())
	require.NoError(t, err)
	defer template.Close()
	apply := p.compose("exec", "-T", "master1", "serviced", "apply", "-", "--wait")
	apply.Stdin = template
	p.do(apply)
	awaitShop(t, p.host)
	p.do(p.compose("exec", "-T", "master2", "serviced", "service", "attach", "web/0", "true")) // a master calls the agent
	p.await("app.deployed", "master2", "serviced", "events")
	p.await("serviced-", "elasticsearch", "curl", "-sS", "127.0.0.1:9200/_cat/indices")
	for _, published := range []string{"127.0.0.1:4979", "127.0.0.1:4980"} {
		eventually(t, "a master answers at "+published, func() error {
			r := p.finish(p.network, p.command(binary(), "probe", published), patience)
			return expect(r.code == 0, "it says %v", r)
		})
	}

	p.do(p.compose("down"))
	left, err := p.containersOn(p.host)
	require.NoError(t, err)
	assert.Empty(t, left.running())

	second := p.up()
	assert.Equal(t, first.ClusterID, second.ClusterID)
	assert.Equal(t, first.Hosts[0].ID, second.Hosts[0].ID)
	assert.Equal(t, password, readPassword())
	awaitShop(t, p.host)
	p.await("app.deployed", "master2", "serviced", "events")
}
