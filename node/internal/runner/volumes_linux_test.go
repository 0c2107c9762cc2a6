package runner

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
)

// mounting adds a mount, and the first generation of its volume.
func mounting(spec domain.InstanceSpec, mounts ...domain.Mount) domain.InstanceSpec {
	spec.AppID, spec.Mounts, spec.Volumes = "app", mounts, map[string]domain.LiveVolume{}
	for _, m := range mounts {
		if m.Name != "" {
			spec.Volumes[m.Name] = domain.LiveVolume{Copy: domain.Copy{Name: m.Name}}
		}
	}
	return spec
}

// withData runs a command that has the volume db at ./data, in either runtime.
func withData(text string) domain.InstanceSpec {
	return mounting(command(text), domain.Mount{Name: "db", ContainerPath: "/data"})
}

func (h *host) path(name string, below ...string) string {
	dir, err := h.disk.Path("app", domain.Copy{Name: name})
	require.NoError(h.t, err)
	return filepath.Join(append([]string{dir}, below...)...)
}

func (h *host) read(file string) string {
	content, _ := os.ReadFile(h.path("db", file))
	return string(content)
}

func TestFillsVolumesFromTheImage(t *testing.T) {
	t.Parallel()
	engine := dockerEngine(t)
	files, err := testbed.BusyboxFiles()
	require.NoError(t, err)
	require.NoError(t, engine.ImportImage("seeded:1", append(files,
		testbed.ImageFile{Path: "seed/", Mode: 0o750},
		testbed.ImageFile{Path: "seed/sub/", Mode: 0o700},
		testbed.ImageFile{Path: "seed/sub/file", Mode: 0o4640, Data: []byte("seeded\n")},
		testbed.ImageFile{Path: "seed/out", Link: "/etc/passwd"},
	)))
	h := newHost(t, domain.RuntimeDocker)
	spec := mounting(command(`stat -c '%n %U %a' seed owned empty scratch scratch/sub/file owned/sub; readlink owned/out; cat seed/sub/file
		touch seed/x 2>/dev/null || echo refused; echo ready; `+forever),
		domain.Mount{Name: "plain", ContainerPath: "/seed", ReadOnly: true},
		domain.Mount{Name: "owned", ContainerPath: "/owned", InitPath: "/seed", Owner: "nobody:nogroup", Permission: "0711"},
		domain.Mount{Name: "empty", ContainerPath: "/empty"},
		domain.Mount{ContainerPath: "/scratch", InitPath: "/seed", Owner: "nobody", Permission: "1777"})
	spec.Image = "seeded:1"
	key := h.add(spec, held)
	h.await(key, domain.InstanceReady)
	assert.NoDirExists(t, h.path("plain"), "a hold fills nothing")
	h.order(key, domain.OrderRun)
	assert.Equal(t, "seed root 750\nowned nobody 711\nempty root 755\nscratch nobody 1777\nscratch/sub/file root 4640\nowned/sub root 700\n"+
		"/etc/passwd\nseeded\nrefused\nready\n", h.awaitOutput(key, "ready"))

	bad := h.add(mounting(command(forever), domain.Mount{Name: "bad", ContainerPath: "/data", Owner: "nosuch"}))
	h.await(bad, domain.InstanceFailed, "volume bad", "nosuch")
	assert.NoDirExists(t, h.path("bad"))
}

func TestVolumesOutliveInstances(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		first, later := domain.Copy{Name: "db"}, domain.Copy{Name: "db", Generation: 1}
		s := newSleeper()
		spec := withData("cat data/app.conf data/keys/key; echo kept > data/file; echo ready; " + string(s))
		spec.Files = []domain.ConfigFile{{Filename: "/data/app.conf", Content: "conf "}}
		spec.Secrets = []domain.Secret{{SecretUse: domain.SecretUse{Name: "key", File: "/data/keys/key"}, Value: []byte("hush ")}}
		key := h.add(spec)
		assert.Equal(t, "conf hush ready\n", h.awaitOutput(key, "ready"))
		target, err := os.Readlink(h.path("db", "keys/key"))
		require.NoError(t, err, "the volume has only a link to the secret")
		assert.False(t, strings.HasPrefix(target, h.path("db")))
		assert.True(t, h.runner.Uses("app", first))
		assert.False(t, h.runner.Uses("app", later))
		assert.Equal(t, "kept\n", h.shell(withData(""), domain.Task{Script: "cat data/file"}).exits(0))

		// A disk that is missing after a reboot does not become an empty volume.
		h.halt()
		assert.True(t, h.runner.Uses("app", later), "a runner that does not run knows nothing")
		h.signalSupervisor(s, syscall.SIGKILL)
		h.awaitNone(s)
		copyDir := filepath.Dir(h.path("db"))
		require.NoError(t, os.Rename(copyDir, copyDir+".away"))
		h.boot()
		h.await(key, domain.InstanceFailed, "volume db", "missing")
		require.NoError(t, os.Rename(copyDir+".away", copyDir))
		h.awaitOne(s)

		next := withData(forever)
		next.Volumes["db"] = domain.LiveVolume{Copy: later}
		successor := h.add(next)
		h.await(successor, domain.InstanceStarting, "another copy of the volume db")
		h.order(key, domain.OrderStop)
		h.await(successor, domain.InstanceStarted)
		assert.False(t, h.runner.Uses("app", first))
		assert.Equal(t, "kept\n", h.read("file"))
	})
}

func TestStopsWritersBeforeTheDiskIsFull(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		writer := h.add(withData(`trap "echo flushed > data/last; exit" TERM; echo ready; while :; do sleep 0.1; done`))
		reader := h.add(mounting(command(forever), domain.Mount{Name: "db", ContainerPath: "/data", ReadOnly: true}))
		h.awaitOutput(writer, "ready")
		before := h.await(reader, domain.InstanceStarted)
		h.disk.full.Store(true)
		h.await(writer, domain.InstanceFailed, "volume db is about to be full")
		assert.Equal(t, "flushed\n", h.read("last"))
		h.disk.full.Store(false)
		h.await(writer, domain.InstanceStarted)
		assert.Equal(t, before.StartedAt, h.last().Instances[reader].StartedAt)
	})
}
