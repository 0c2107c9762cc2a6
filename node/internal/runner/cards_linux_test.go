package runner

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/internal/testbed"
)

const nvidiaHook = "nvidia-container-runtime-hook"

func card(id, vendor string, devices ...string) domain.InstalledCard {
	return domain.InstalledCard{Card: domain.Card{ID: id, Vendor: vendor, Memory: 8 << 30, NUMA: -1}, Devices: devices}
}

func on(ids domain.CardIDs, milli int64, memory domain.Bytes) func(*domain.Assignment) {
	return func(a *domain.Assignment) {
		a.Cards = domain.CardGrant{IDs: ids, CardUse: domain.CardUse{Milli: milli, Memory: memory}}
	}
}

// install restarts the agent with other cards.
func (h *host) install(cards ...domain.InstalledCard) domain.Report {
	h.halt()
	h.config.Cards = cards
	return h.boot()
}

// renderNode makes a twin of /dev/zero that, like a real render node, only one group may open.
func renderNode(t *testing.T, dir, name string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, unix.Mknod(path, unix.S_IFCHR, int(unix.Mkdev(1, 5))))
	require.NoError(t, os.Chown(path, 0, 4321))
	require.NoError(t, os.Chmod(path, 0o660))
	return path
}

func TestContainerHasExactlyItsDevices(t *testing.T) {
	h, engine := dockerHost(t)
	dir := t.TempDir()
	first, second, third, shared := renderNode(t, dir, "d128"), renderNode(t, dir, "d129"), renderNode(t, dir, "d130"), renderNode(t, dir, "kfd")
	report := h.install(card("a", "amd", first, shared), card("b", "amd", second, shared), card("c", "intel", third))
	assert.Len(t, report.Cards, 3)
	look := domain.InstanceSpec{
		RunAs:   "nobody",
		Command: fmt.Sprintf(`for d in %s/*; do head -c1 $d >/dev/null 2>&1 && basename $d; done; env | grep GPU_ | sort; echo ready; %s`, dir, forever),
	}
	key, without := h.add(look, on("b,c", 250, 1<<30)), h.add(look)
	const terms = "SERVICED_GPU_IDS=b,c\nSERVICED_GPU_MEMORY=1073741824,1073741824\nSERVICED_GPU_SHARE=0.25\nready\n"
	assert.Equal(t, "d129\nd130\nkfd\n"+terms, h.awaitOutput(key, "ready"))
	assert.Equal(t, "ready\n", h.awaitOutput(without, "ready"))

	// As after a reboot, the container is dead and its card has another node.
	before := h.await(key, domain.InstanceStarted)
	h.halt()
	require.NoError(t, engine.Client().ContainerStop(t.Context(), before.ContainerID, container.StopOptions{}))
	h.install(card("a", "amd", second, shared), card("b", "amd", first, shared), card("c", "intel", third))
	assert.Equal(t, "d128\nd130\nkfd\n"+terms, h.awaitOutput(key, "d128\nd130\nkfd\n"+terms))
}

func TestContainerIsRefusedIfTheEngineCannotGiveItsCard(t *testing.T) {
	h, engine := dockerHost(t)
	report := h.install(card("a", "amd", "/dev/dri/no-such-node"), card("GPU-1", "nvidia"), card("sound", "amd", "/dev/zero"))
	assert.Contains(t, strings.Join(report.Problems, "\n"), "card a is declared with /dev/dri/no-such-node, which is not a device")
	h.await(h.add(command(forever), on("a", 1000, 0)), domain.InstanceRefused, "/dev/dri/no-such-node")
	if _, err := exec.LookPath(nvidiaHook); err != nil {
		h.await(h.add(command(forever), on("GPU-1", 1000, 0)), domain.InstanceRefused, "NVIDIA Container Toolkit")
		h.await(h.add(command(forever), on("GPU-1", 1000, 0), held), domain.InstanceRefused, "NVIDIA Container Toolkit")
	}
	h.await(h.add(command(forever), on("a", 1000, 0), held), domain.InstanceRefused, "/dev/dri/no-such-node")
	h.await(h.add(command(forever), on("sound", 1000, 0), held), domain.InstanceReady)
	assert.Empty(t, h.containers(engine))
}

func TestNVIDIAHookIsAskedForExactlyItsCards(t *testing.T) {
	// The stand-in keeps what the real hook reads: the container's configuration, in the bundle that its input names.
	dir := t.TempDir()
	script := `#!/bin/sh` + "\n" + `bundle=$(sed 's/.*"bundle":"\([^"]*\)".*/\1/'); cp "$bundle/config.json" "` + dir + `/$(basename "$bundle")"`
	require.NoError(t, os.WriteFile(filepath.Join(dir, nvidiaHook), []byte(script), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	engine := testbed.EngineForTest(t)
	t.Setenv("DOCKER_HOST", engine.Host())
	require.NoError(t, engine.ImportImage("cuda:1", busyboxFiles(t), "ENV NVIDIA_VISIBLE_DEVICES=all"))
	h := newHost(t, domain.RuntimeDocker)
	h.install(card("GPU-a", "nvidia"), card("GPU-b", "nvidia"), card("GPU-c", "nvidia"))

	spec := domain.InstanceSpec{Image: "cuda:1", Command: `echo "$NVIDIA_VISIBLE_DEVICES" ready; ` + forever}
	key, without := h.add(spec, on("GPU-b,GPU-c", 1000, 0)), h.add(spec)
	assert.Equal(t, "GPU-b,GPU-c ready\n", h.awaitOutput(key, "ready"))
	seen, err := os.ReadFile(filepath.Join(dir, h.await(key, domain.InstanceStarted).ContainerID))
	require.NoError(t, err)
	var config struct{ Process struct{ Env []string } }
	require.NoError(t, json.Unmarshal(seen, &config))
	asked := slices.DeleteFunc(config.Process.Env, func(entry string) bool { return !strings.HasPrefix(entry, "NVIDIA_VISIBLE_DEVICES=") })
	assert.Equal(t, []string{"NVIDIA_VISIBLE_DEVICES=GPU-b,GPU-c"}, slices.Compact(asked))

	assert.Equal(t, "void ready\n", h.awaitOutput(without, "ready"))
	c, err := engine.Client().ContainerInspect(t.Context(), h.await(without, domain.InstanceStarted).ContainerID)
	require.NoError(t, err)
	assert.NotContains(t, c.Config.Env, "NVIDIA_VISIBLE_DEVICES=all")
	assert.NoFileExists(t, filepath.Join(dir, c.ID))

	// Whatever the hook says when it fails, the fault is this host's. That of an image is not.
	require.NoError(t, os.WriteFile(filepath.Join(dir, nvidiaHook), []byte("#!/bin/sh\necho 'new words' >&2; exit 1"), 0o755))
	h.await(h.add(spec, on("GPU-a", 500, 0)), domain.InstanceRefused, "cannot give it its cards: new words")
	h.await(h.add(spec, on("GPU-a", 500, 0), held), domain.InstanceRefused, "cannot give it its cards: new words")
	require.NoError(t, engine.ImportImage("cramped:1", append(busyboxFiles(t), testbed.ImageFile{Path: ".serviced", Mode: 0o644})))
	h.await(h.add(domain.InstanceSpec{Image: "cramped:1", Command: forever}, on("GPU-a", 500, 0)), domain.InstanceFailed, "start the container")
}

func TestHostAdmitsOnlyWhatItsCardsBear(t *testing.T) {
	t.Parallel()
	h := newHost(t, domain.RuntimeProcess)
	cards := []domain.InstalledCard{card("GPU-a", "nvidia"), card("GPU-b", "nvidia"), card("radeon", "amd")}
	h.install(cards...)
	look := command(`echo "[$CUDA_VISIBLE_DEVICES] [${ROCR_VISIBLE_DEVICES-unset}] ready"; ` + forever)
	look.Environment = []string{"CUDA_VISIBLE_DEVICES=0,1"}
	first := h.add(look, on("GPU-b", 600, 5<<30))
	assert.Equal(t, "[GPU-b] [] ready\n", h.awaitOutput(first, "ready"))

	h.install(cards...)
	h.await(h.add(look, on("GPU-a,GPU-z", 100, 0)), domain.InstanceRefused, "has no card GPU-z")
	h.await(h.add(look, on("GPU-b", 500, 0)), domain.InstanceRefused, "GPU-b has a share of 0.4 left, and it needs 0.5")
	h.await(h.add(look, on("GPU-b", 0, 4<<30)), domain.InstanceRefused, "GPU-b has 3G of memory left, and it needs 4G")
	h.await(h.add(look, on("GPU-b", 400, 3<<30)), domain.InstanceStarted)
	assert.Equal(t, "[] [0] ready\n", h.awaitOutput(h.add(look, on("radeon", 1000, 0)), "ready"))
	h.await(h.add(look, on("radeon", 0, 1<<20)), domain.InstanceRefused, "radeon has 0 of memory left")

	h.order(first, domain.OrderStop)
	h.await(first, domain.InstanceStopped)
	last := h.add(look, on("GPU-b", 600, 5<<30))
	h.await(last, domain.InstanceStarted)
	assert.Equal(t, domain.InstanceStarted, h.install().Instances[last].State, "moving it off a lost card is for the leader")
}

func TestBestEffortYields(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		s := newSleeper()
		key := h.add(command(string(s)), func(a *domain.Assignment) { a.BestEffort = true })
		pid := h.awaitOne(s)
		score, err := os.ReadFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid))
		require.NoError(t, err)
		assert.Equal(t, "1000\n", string(score))
		started := h.await(key, domain.InstanceStarted)
		if h.runtime == domain.RuntimeProcess {
			priority, err := unix.Getpriority(unix.PRIO_PROCESS, pid)
			require.NoError(t, err)
			assert.Equal(t, 19, 20-priority, "the system call counts down from 20")
			return
		}
		c, err := dockerEngine(t).Client().ContainerInspect(t.Context(), started.ContainerID)
		require.NoError(t, err)
		assert.EqualValues(t, 2, c.HostConfig.CPUShares)
	})
}
