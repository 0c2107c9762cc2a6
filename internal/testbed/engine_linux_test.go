package testbed

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runSleeper starts a container that ignores SIGTERM, and returns its ID and process ID.
func runSleeper(t *testing.T, e *Engine) (string, int) {
	t.Helper()
	created, err := e.Client().ContainerCreate(t.Context(), &container.Config{Image: BusyboxImage, Cmd: []string{"sleep", "600"}}, nil, nil, nil, "")
	require.NoError(t, err)
	require.NoError(t, e.Client().ContainerStart(t.Context(), created.ID, container.StartOptions{}))
	info, err := e.Client().ContainerInspect(t.Context(), created.ID)
	require.NoError(t, err)
	return created.ID, info.State.Pid
}

func alive(pid int) bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return err == nil
}

func assertGone(t *testing.T, dir string) {
	t.Helper()
	assert.NoDirExists(t, dir)
	mounts, err := os.ReadFile("/proc/self/mounts")
	require.NoError(t, err)
	assert.NotContains(t, string(mounts), dir)
	cgroups, err := filepath.Glob("/sys/fs/cgroup/*/" + filepath.Base(dir))
	require.NoError(t, err)
	assert.Empty(t, cgroups)
}

func TestEngineRestartsAndLeavesNothingBehind(t *testing.T) {
	e, err := StartEngine(EngineOptions{LiveRestore: true})
	Require(t, err)
	id, pid := runSleeper(t, e)

	require.NoError(t, e.Restart())
	info, err := e.Client().ContainerInspect(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, pid, info.State.Pid)

	require.NoError(t, e.Stop())
	require.True(t, alive(pid))
	require.NoError(t, e.Close())
	assert.False(t, alive(pid))
	assertGone(t, e.scratch.Path())
}

func TestAnImageHasOneIDOnEveryEngineAndIsTaggedWhenImported(t *testing.T) {
	here, there := EngineForTest(t), EngineForTest(t)
	inspect := func(e *Engine, name string) image.InspectResponse {
		found, err := e.Client().ImageInspect(t.Context(), name)
		require.NoError(t, err)
		return found
	}
	build := func(e *Engine, files []ImageFile) image.InspectResponse {
		require.NoError(t, e.ImportImage("app:1", files, "USER nobody", `CMD ["a b"]`))
		return inspect(e, "app:1")
	}
	assert.Equal(t, inspect(here, BusyboxImage).ID, inspect(there, BusyboxImage).ID)

	files := []ImageFile{{Path: "one", Mode: 0o644}, {Path: "two", Mode: 0o644}}
	first, second := build(here, files), build(here, files[:1])
	assert.Equal(t, "nobody", first.Config.User)
	assert.Equal(t, []string{"a b"}, first.Config.Cmd)
	assert.NotEqual(t, first.ID, second.ID)
	assert.True(t, second.Metadata.LastTagTime.After(first.Metadata.LastTagTime))
	assert.True(t, build(here, files).Metadata.LastTagTime.After(second.Metadata.LastTagTime))

	slices.Reverse(files)
	assert.Equal(t, first.ID, build(there, files).ID)
	assert.ErrorContains(t, here.ImportImage("app:1", files, "EXPOSE 80"), "EXPOSE is not supported")
}

func TestNamespaceIsPrivateAndHasNoRouteOut(t *testing.T) {
	ns, err := NewNamespace()
	Require(t, err)
	defer ns.Close()
	listener, err := ns.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	conn, err := ns.DialContext(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	require.NoError(t, conn.Close())

	other, err := NewNamespace()
	require.NoError(t, err)
	defer other.Close()
	_, err = other.DialContext(t.Context(), "tcp", listener.Addr().String())
	require.ErrorContains(t, err, "refused")
	assert.NoError(t, Run(ns, exec.Command("sh", "-c", `test "$(grep -cv ^Iface /proc/self/net/route)" = 0`)))
}

// The test runs itself a second time, as the run to be killed.
func TestKilledRunIsSweptByTheNext(t *testing.T) {
	const victimVariable = "TESTBED_VICTIM"
	if os.Getenv(victimVariable) != "" {
		e, err := StartEngine(EngineOptions{LiveRestore: true})
		require.NoError(t, err)
		_, pid := runSleeper(t, e)
		fmt.Println(e.scratch.Path(), pid, e.Pid(), ZooKeeperForTest(t, 1).Pid(0))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	bystander := EngineForTest(t)
	_, bystanderPid := runSleeper(t, bystander)
	_, err := zooKeeperCommand(ZooKeeperOptions{})
	Require(t, err)

	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), victimVariable+"=1")
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	victim, err := Start(nil, cmd)
	require.NoError(t, err)
	defer victim.Kill()
	var dir string
	var containerPid, enginePid, zooKeeperPid int
	_, err = fmt.Fscanln(bufio.NewReader(out), &dir, &containerPid, &enginePid, &zooKeeperPid)
	require.NoError(t, err)

	victim.Kill()
	require.Eventually(t, func() bool { return !alive(enginePid) && !alive(zooKeeperPid) }, patience, 25*time.Millisecond)

	// A run beside this one may be part of the way through the same sweep.
	require.Eventually(t, func() bool {
		sweep()
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	}, patience, 100*time.Millisecond)
	assert.False(t, alive(containerPid))
	assertGone(t, dir)
	assert.True(t, alive(bystanderPid), "a live run must be left alone")
}
