//go:build e2e && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

// A system is a container that runs this machine's systemd and dpkg. It shares its engine's network and the operator's files.
type system struct {
	*operator
	host   *machine
	docker string
}

func bootSystem(t *testing.T) *system {
	t.Helper()
	docker, err := testbed.Program("docker", "docker.io")
	testbed.Require(t, err)
	files, err := testbed.BusyboxFiles()
	testbed.Require(t, err)
	for debianPackage, programs := range map[string][]string{
		"systemd": {"systemd", "systemctl", "systemd-analyze"}, "dpkg": {"dpkg", "dpkg-deb", "dpkg-split"}, "tar": {"tar"}, "bash": {"bash"},
	} {
		for _, program := range programs {
			more, err := testbed.ProgramFiles(program, debianPackage)
			testbed.Require(t, err)
			files = layOver(files, more...)
		}
	}
	host := loneHost(t)
	s := &system{operator: newOperator(t, host.network), host: host, docker: docker}
	require.NoError(t, host.engine.ImportImage("system", layOver(files, scriptFile(t, "bin/boot", "package/boot")), `CMD ["boot"]`))
	made, err := host.engine.Client().ContainerCreate(t.Context(), &container.Config{Image: "system", Tty: true, StopSignal: "SIGKILL"}, &container.HostConfig{
		NetworkMode: "host", CgroupnsMode: container.CgroupnsModePrivate, CapAdd: []string{"SYS_ADMIN"}, SecurityOpt: []string{"apparmor=unconfined"},
		Tmpfs: map[string]string{"/run": ""},
		Binds: []string{s.scratch.Path() + ":" + s.scratch.Path(), host.engine.Socket() + ":" + host.engine.Socket()},
	}, nil, nil, "system")
	require.NoError(t, err)
	require.NoError(t, host.engine.Client().ContainerStart(t.Context(), made.ID, container.StartOptions{}))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.finish(nil, s.command(docker, "--host", host.engine.Host(), "logs", "system"), patience), s.attempt("tail -n 60 /var/log/serviced"))
		}
		assert.NoError(t, host.engine.RemoveContainers())
	})
	s.await("systemctl is-system-running", "running")
	return s
}

// loneHost is a machine with an engine, and no network but its own.
func loneHost(t *testing.T) *machine {
	t.Helper()
	engine := testbed.EngineForTest(t)
	return &machine{name: "lone", network: engine.Namespace(), engine: engine}
}

// layOver adds files to an image's, in place of any of the same path.
func layOver(files []testbed.ImageFile, more ...testbed.ImageFile) []testbed.ImageFile {
	return append(slices.DeleteFunc(slices.Clone(files), func(file testbed.ImageFile) bool {
		return slices.ContainsFunc(more, func(m testbed.ImageFile) bool { return m.Path == file.Path })
	}), more...)
}

func scriptFile(t *testing.T, path, inTestdata string) testbed.ImageFile {
	t.Helper()
	script, err := os.ReadFile(filepath.Join("testdata", inTestdata))
	require.NoError(t, err)
	return testbed.ImageFile{Path: path, Mode: 0o755, Data: script}
}

func (s *system) attempt(script string) result {
	s.t.Helper()
	return s.finish(nil, s.command(s.docker, "--host", s.host.engine.Host(), "exec", "system", "bash", "-ec", script), patience)
}

// do requires that a script succeeds, and returns its standard output.
func (s *system) do(script string) string {
	s.t.Helper()
	r := s.attempt(script)
	require.Zero(s.t, r.code, "%s: %s\n%s", script, r.stdout, r.stderr)
	return r.stdout
}

func (s *system) await(script, output string) {
	s.t.Helper()
	eventually(s.t, script+" says "+output, func() error {
		r := s.attempt(script)
		return expect(r.stdout == output, "it says %v", r)
	})
}

// awaitShop waits until the virtual host of greeter answers on a host.
func awaitShop(t *testing.T, host *machine) {
	t.Helper()
	eventually(t, "the application serves", func() error {
		page, err := visit(host.network, "127.0.0.1:80").get("http://shop.test/")
		return expect(strings.Contains(page, "welcome"), "it says %q (%v)", page, err)
	})
}

// greeter is a template whose two instances serve a virtual host.
func (o *operator) greeter() string {
	return o.template("prod", o.server("web", 2, "welcome", keys{
		"Endpoints": []keys{{"Name": "http", "Purpose": "export", "Application": "web", "PortNumber": 8080, "VHosts": []string{"shop.test"}}},
	}))
}

func TestDebianPackage(t *testing.T) {
	t.Parallel()
	s := bootSystem(t)
	pack := exec.Command("../scripts/package", binary(), s.scratch.Path(), "deb")
	pack.Env = append(os.Environ(), "VERSION=1.2.3", "DEB_GZIP_LEVEL=0")
	require.NoError(t, testbed.Run(nil, pack))
	const (
		dpkg  = "dpkg --force-bad-path " // the system has no ldconfig
		state = "systemctl show --value -p ActiveState -p UnitFileState serviced | xargs"
		pid   = "systemctl show --value -p MainPID serviced"
	)
	install := dpkg + "--install " + s.scratch.Path("serviced_1.2.3-1_*.deb")

	assert.Contains(t, s.do(install), "systemctl enable --now serviced")
	s.do(install)
	assert.Equal(t, "inactive disabled", s.do(state), "neither an install nor an upgrade may start it")
	assert.Empty(t, s.do("systemd-analyze verify --man=no serviced.service 2>&1"))
	assert.Equal(t, "600", s.do("stat -c %a /etc/default/serviced"))
	assert.Contains(t, s.do("zcat /usr/share/man/man1/serviced.1.gz"), ".SS serviced apply")
	for _, work := range []string{"github.com/docker/docker@", "/NOTICE", "Go Authors", "react-dom", "Open Font License"} {
		s.do("grep -qF '" + work + "' /usr/share/doc/serviced/NOTICES")
	}
	s.do("grep -q Apache /usr/share/doc/serviced/copyright; grep -q tickTime /usr/share/serviced/zookeeper/zoo.cfg")

	data := s.scratch.Path("data") // where the engine sees it too
	s.do("printf 'SERVICED_DATA_DIR=" + data + "\\nDOCKER_HOST=" + s.host.engine.Host() + "\\n' >>/etc/default/serviced; systemctl enable --now serviced")
	s.await("serviced pool list --show-fields ID | tail -n 1", "default")
	s.do("serviced apply --wait " + s.greeter())
	awaitShop(t, s.host)
	for typed, want := range map[string]string{
		"serviced serv":                   "server service",
		"serviced service logs w":         "web",
		"serviced apply f --pool=d":       "default",
		"serviced apply f --dry":          "--dry-run",
		"serviced service stop prod/app/": "prod/app/web",
	} {
		assert.Equal(t, want, s.do(". /usr/share/bash-completion/completions/serviced; COMP_LINE='"+typed+"' COMP_POINT=99 _serviced serviced; echo ${COMPREPLY[@]}"), typed)
	}

	running := func() instances {
		all, err := s.containersOn(s.host)
		require.NoError(t, err)
		require.Len(t, all.running(), 2)
		return all
	}
	before, daemon := running(), s.do(pid)
	s.do(install)
	assert.NotContains(t, []string{daemon, "0"}, s.do(pid), "an upgrade restarts the daemon")
	s.await("serviced probe", "ready")
	s.do("serviced apply --wait " + s.greeter())
	assert.ElementsMatch(t, before, running())

	daemon = s.do(pid)
	s.do("kill -9 " + daemon)
	s.await("serviced probe", "ready")

	s.do(dpkg + "--purge serviced")
	assert.Equal(t, "inactive", s.do(state))
	s.do("test ! -e /usr/bin/serviced; test ! -L /etc/systemd/system/multi-user.target.wants/serviced.service")
	assert.FileExists(t, filepath.Join(data, "master.json"))
	assert.ElementsMatch(t, before, running())
	awaitShop(t, s.host) // so the gateway has outlived the unit
}
