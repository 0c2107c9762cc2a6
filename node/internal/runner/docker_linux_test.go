package runner

import (
	"os"
	"slices"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
)

func dockerHost(t *testing.T) (*host, *testbed.Engine) {
	t.Parallel()
	engine := dockerEngine(t)
	return newHost(t, domain.RuntimeDocker), engine
}

func (h *host) containers(engine *testbed.Engine) (ids []string) {
	found, err := engine.Client().ContainerList(h.t.Context(),
		container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", "serviced.host="+h.config.HostID))})
	require.NoError(h.t, err)
	for _, c := range found {
		ids = append(ids, c.ID)
	}
	return ids
}

func busyboxFiles(t *testing.T) []testbed.ImageFile {
	files, err := testbed.BusyboxFiles()
	require.NoError(t, err)
	return files
}

func TestContainerGetsFilesUserAndLimits(t *testing.T) {
	h, engine := dockerHost(t)
	key := h.add(domain.InstanceSpec{
		Command: `{ id -u; id -g; hostname; pwd; cat /etc/app/deep/app.conf; stat -c '%u:%g %a' /etc/app/deep /etc/app/deep/app.conf /plain;
			cat /.serviced/instance/control/plan.json || echo private; echo ready; } 2>/dev/null >/dev/stdout; ` + forever,
		RunAs: "nobody:77", Hostname: "web-1",
		Files: []domain.ConfigFile{
			{Filename: "/etc/app/deep/app.conf", Content: "a = b\n", Owner: "nobody:12", Permissions: "0400"},
			{Filename: "/plain"},
		},
		MemoryLimit: 512 << 20, CPUShares: 300, OomScoreAdj: 200, Index: 4,
	}, func(a *domain.Assignment) { a.Resources = domain.Resources{Millicores: 500, Memory: 64 << 20} })
	assert.Equal(t, "65534\n77\nweb-1\n/\na = b\n0:0 755\n65534:12 400\n0:0 664\nprivate\nready\n", h.awaitOutput(key, "ready"))

	c, err := engine.Client().ContainerInspect(t.Context(), h.await(key, domain.InstanceStarted).ContainerID)
	require.NoError(t, err)
	assert.EqualValues(t, 512<<20, c.HostConfig.Memory)
	assert.EqualValues(t, 300, c.HostConfig.CPUShares)
	assert.Equal(t, 200, c.HostConfig.OomScoreAdj)
	assert.Zero(t, c.HostConfig.NanoCPUs)
	assert.False(t, c.HostConfig.Privileged)
	assert.Equal(t, map[string]string{"max-size": "10m", "max-file": "2"}, c.HostConfig.LogConfig.Config)
	assert.Regexp(t, `^/serviced-Web_Server-4-[0-9a-f]{12}$`, c.Name)
	assert.Subset(t, c.Config.Labels, map[string]string{"serviced.service": "svc1", "serviced.index": "4", "serviced.path": "test/App/Web Server"})

	h.await(h.add(domain.InstanceSpec{Command: forever, RunAs: "nemo"}), domain.InstanceFailed, "cannot run as nemo")
	h.await(h.add(domain.InstanceSpec{Command: forever, MemoryLimit: 1024}), domain.InstanceFailed, "memory limit")
	h.await(h.add(domain.InstanceSpec{Command: forever, Image: "Not An Image"}), domain.InstanceFailed, "not the name of an image")
}

func TestOutOfMemoryIsNamed(t *testing.T) {
	h, _ := dockerHost(t)
	key := h.add(domain.InstanceSpec{Command: "dd if=/dev/zero of=/dev/null bs=1900M", MemoryLimit: 256 << 20})
	report := h.await(key, domain.InstanceRestarting, "ran out of memory")
	assert.True(t, report.LastExit.OutOfMemory)
	assert.Equal(t, 137, report.LastExit.Code)
}

func TestImageWithoutShell(t *testing.T) {
	h, engine := dockerHost(t)
	files := busyboxFiles(t)
	binary := slices.MaxFunc(files, func(a, b testbed.ImageFile) int { return len(a.Data) - len(b.Data) })
	require.NoError(t, engine.ImportImage("bare:1", []testbed.ImageFile{{Path: "bin/busybox", Mode: 0o755, Data: binary.Data}}))

	works := h.add(domain.InstanceSpec{Image: "bare:1", RunAs: "1000", Command: `busybox printf '<%s>\n' "two words" a\ b '$HOME'`})
	needsShell := h.add(domain.InstanceSpec{Image: "bare:1", Command: "busybox echo $HOME"})
	missing := h.add(domain.InstanceSpec{Image: "bare:1", Command: "nginx"})
	empty := h.add(domain.InstanceSpec{Image: "bare:1"})
	h.await(needsShell, domain.InstanceFailed, "no /bin/sh")
	h.await(missing, domain.InstanceFailed, `"nginx" is not found`)
	h.await(empty, domain.InstanceFailed, "give the service a Command")
	h.awaitOutput(works, "<two words>\n<a b>\n<$HOME>\n")
}

func TestImagesOwnCommand(t *testing.T) {
	h, engine := dockerHost(t)
	files := append(busyboxFiles(t), testbed.ImageFile{Path: "etc/profile", Mode: 0o644})
	require.NoError(t, engine.ImportImage("own:0", files,
		`ENTRYPOINT ["sh", "-c"]`, "USER nobody", "WORKDIR /tmp", "ENV FLAVOUR=plain",
		`CMD ["trap 'echo got USR2; exit' USR2; id -u; pwd; env -i sh -c '. /etc/profile.d/*.sh; echo $FLAVOUR; echo $SIZE'; echo ready; while :; do sleep 0.1; done"]`))
	// An import cannot set the stop signal, but a commit can.
	model, err := engine.Client().ContainerCreate(t.Context(), &container.Config{Image: "own:0", StopSignal: "SIGUSR2"}, nil, nil, nil, "")
	require.NoError(t, err)
	_, err = engine.Client().ContainerCommit(t.Context(), model.ID, container.CommitOptions{Reference: "own:1"})
	require.NoError(t, err)

	key := h.add(domain.InstanceSpec{Image: "own:1", Environment: []string{"SIZE=it's big"}})
	output := h.follow(key)
	h.order(key, domain.OrderStop)
	require.NoError(t, <-output.done)
	assert.Equal(t, "65534\n/tmp\nplain\nit's big\nready\ngot USR2\n", output.String())
}

func TestBringsBackARemovedContainer(t *testing.T) {
	h, engine := dockerHost(t)
	key := h.add(command(forever))
	first := h.await(key, domain.InstanceStarted).ContainerID
	require.NoError(t, engine.Client().ContainerRemove(t.Context(), first, container.RemoveOptions{Force: true}))
	second := h.awaitRestart(key, 1).ContainerID
	assert.NotEqual(t, first, second)

	require.NoError(t, engine.Client().ContainerRename(t.Context(), second, "renamed-by-hand"))
	require.NoError(t, engine.Client().ContainerStop(t.Context(), second, container.StopOptions{}))
	assert.Equal(t, 143, h.awaitRestart(key, 2).LastExit.Code)
	assert.Equal(t, []string{second}, h.containers(engine))

	require.NoError(t, engine.Client().ContainerPause(t.Context(), second))
	h.order(key, domain.OrderStop)
	h.await(key, domain.InstanceStopped)
	assert.Empty(t, h.containers(engine))
}

func TestLeavesTheContainersOfOthers(t *testing.T) {
	h, engine := dockerHost(t)
	neighbour := newHost(t, domain.RuntimeDocker)
	key := h.add(command(forever))
	require.Equal(t, key, neighbour.add(command(forever)))
	theirs := neighbour.awaitHealth(key, domain.Healthy)
	h.await(key, domain.InstanceStarted)

	// As when run from an image that was committed from one of ours.
	lookalike, err := engine.Client().ContainerCreate(t.Context(), &container.Config{
		Image: testbed.BusyboxImage, Cmd: []string{"true"},
		Labels: map[string]string{"serviced.cluster": h.config.ClusterID, "serviced.host": h.config.HostID, "serviced.key": key},
	}, nil, nil, nil, "")
	require.NoError(t, err)

	// Labels alone are enough to find ours.
	h.halt()
	require.NoError(t, os.RemoveAll(h.runner.root(h.runtime)))
	h.drop(key)
	h.boot()
	h.eventually("ours is removed", func() bool { return slices.Equal(h.containers(engine), []string{lookalike.ID}) })
	h.halt()
	require.NoError(t, h.runner.StopAll(t.Context()))
	assert.Equal(t, []string{lookalike.ID}, h.containers(engine))
	assert.Equal(t, []string{theirs.ContainerID}, neighbour.containers(engine))
	assert.Equal(t, theirs, neighbour.last().Instances[key])
}

func TestContainerCannotTamperWithTheAgent(t *testing.T) {
	h, engine := dockerHost(t)
	key := h.add(command(`cd /.serviced/instance; trap go=1 USR1; echo waiting; until [ "$go" ]; do sleep 0.1; done
		ln -sf /etc/passwd status || echo no link; touch control/lease || echo no lease; touch ../bin/x || echo no binary
		head -c 100000 /dev/urandom > status; echo ready; ` + forever))
	before := h.awaitHealth(key, domain.Healthy)
	h.awaitOutput(key, "waiting")
	require.NoError(t, engine.Client().ContainerKill(t.Context(), before.ContainerID, "USR1"))
	assert.Equal(t, "waiting\nno link\nno lease\nno binary\nready\n", h.awaitOutput(key, "ready"))
	h.await(h.add(command(forever)), domain.InstanceStarted)
	assert.Equal(t, before, h.last().Instances[key])
}
