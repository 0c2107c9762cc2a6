//go:build e2e && linux && nvidia

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

// These are the cards of testdata/nvml.c.
const (
	a100 = "GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77"
	l4   = "GPU-0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
)

const (
	driverVersion = "535.261.03"
	cudaImage     = "cuda:1"
)

// nvidiaByDefault is what `nvidia-ctk runtime configure --set-as-default` tells an engine.
func nvidiaByDefault() keys {
	return keys{"default-runtime": "nvidia", "runtimes": keys{"nvidia": keys{"path": "nvidia-container-runtime"}}}
}

// An nvidiaHost is `serviced dev` with NVIDIA's own nvidia-smi and Container Toolkit. Only the driver and its sysfs are stand-ins.
type nvidiaHost struct {
	*operator
	dev *daemon
	// root holds the driver's files, as / does on a real host.
	root string
}

func startNVIDIAHost(t *testing.T, engineSettings keys) *nvidiaHost {
	h := &nvidiaHost{root: t.TempDir()}
	installDriver(t, h.root)
	engine := testbed.EngineWith(t, testbed.EngineOptions{Settings: engineSettings})
	importCUDAImage(t, engine)

	h.operator = newOperator(t, engine.Namespace())
	h.configureToolkit("auto")
	h.dev = h.startDevOn(engine, seeing(h.root, "/sys/bus/pci/devices")...)
	return h
}

// installDriver lays out a driver below root, and leads every program that the test starts to it.
func installDriver(t *testing.T, root string) {
	programs, err := filepath.Abs("../.cache/nvidia/bin")
	require.NoError(t, err)
	lib, dev := filepath.Join(root, "usr/lib64"), filepath.Join(root, "dev")
	require.NoError(t, os.CopyFS(filepath.Join(root, "usr/bin"), os.DirFS(programs)), "run scripts/install-nvidia")
	require.NoError(t, os.Mkdir(lib, 0o755))
	for _, name := range []string{"libnvidia-ml.so.", "libcuda.so."} { // the toolkit finds the driver's libraries by the second
		build := exec.Command("cc", "-shared", "-fPIC", "-Wl,-soname,"+name+"1", `-DVERSION="`+driverVersion+`"`,
			"-o", filepath.Join(lib, name+driverVersion), "testdata/nvml.c")
		require.NoError(t, testbed.Run(nil, build))
		require.NoError(t, os.Symlink(name+driverVersion, filepath.Join(lib, name+"1")))
	}
	require.NoError(t, os.Mkdir(dev, 0o755))
	for _, name := range []string{"nvidia0", "nvidia1", "nvidiactl"} { // twins of /dev/zero
		require.NoError(t, unix.Mknod(filepath.Join(dev, name), unix.S_IFCHR, int(unix.Mkdev(1, 5))))
		require.NoError(t, os.Chmod(filepath.Join(dev, name), 0o666))
	}
	require.NoError(t, os.CopyFS(filepath.Join(root, "sys/bus/pci/devices"), fstest.MapFS{
		"0000:3b:00.0/numa_node": {Data: []byte("0\n")},
		"0000:af:00.0/numa_node": {Data: []byte("1\n")},
	}))
	t.Setenv("PATH", filepath.Join(root, "usr/bin")+":"+os.Getenv("PATH"))
	t.Setenv("LD_LIBRARY_PATH", lib)
	t.Setenv("NVML_DEV", dev)
	t.Setenv("NVIDIA_CTK_CONFIG_FILE_PATH", filepath.Join(root, "toolkit.toml"))
}

// importCUDAImage makes an image that, like NVIDIA's, has a C library, and asks for every card and a new driver.
func importCUDAImage(t *testing.T, engine *testbed.Engine) {
	busybox, err := testbed.BusyboxFiles()
	require.NoError(t, err)
	smi, err := testbed.ProgramFiles("nvidia-smi", "nvidia-smi")
	require.NoError(t, err)
	libraries := slices.DeleteFunc(smi, func(f testbed.ImageFile) bool { return f.Path == "bin/nvidia-smi" })
	require.NoError(t, engine.ImportImage(cudaImage, slices.Concat(busybox, libraries), "ENV NVIDIA_VISIBLE_DEVICES=all", "ENV NVIDIA_REQUIRE_CUDA=cuda>=12.8"))
}

func (h *nvidiaHost) configureToolkit(mode string) {
	settings := fmt.Sprintf(`
[nvidia-container-cli]
root = %[1]q
path = "%[1]s/nvidia-container-cli"
[nvidia-container-runtime]
mode = %[2]q
[nvidia-ctk]
path = "%[1]s/usr/bin/nvidia-cdi-hook"
`, h.root, mode)
	require.NoError(h.t, os.WriteFile(filepath.Join(h.root, "toolkit.toml"), []byte(settings), 0o644))
}

// standInForCLI replaces nvidia-container-cli, to which the hook leaves its last step. Neither Debian nor conda-forge has it.
func (h *nvidiaHost) standInForCLI(script string) {
	require.NoError(h.t, os.WriteFile(filepath.Join(h.root, "nvidia-container-cli"), []byte("#!/bin/sh\n"+script), 0o755))
}

func (h *nvidiaHost) cards() []api.Card {
	return mustRead[[]api.Host](h.operator, "host", "list")[0].Cards
}

// looker is a service that says which cards it has.
func (h *nvidiaHost) looker(name string, more keys) keys {
	service := h.service(name, 1, more)
	service["ImageID"], service["RunAs"] = cudaImage, "nobody"
	service["Command"] = h.script("echo has $(ls /dev | grep nvidia) $(nvidia-smi --query-gpu=name --format=csv,noheader 2>/dev/null)")
	return service
}

func TestNVIDIARuntimeGivesEachContainerItsCardsAndNoOthers(t *testing.T) {
	h := startNVIDIAHost(t, nvidiaByDefault())
	assert.ElementsMatch(t, []api.Card{
		{Card: domain.Card{ID: a100, Vendor: "nvidia", Model: "NVIDIA A100-PCIE-40GB", Memory: 40 << 30, NUMA: 0}},
		{Card: domain.Card{ID: l4, Vendor: "nvidia", Model: "NVIDIA L4", Memory: 23034 << 20, NUMA: 1}},
	}, h.cards())

	h.apply(
		h.looker("small", keys{"GPU": keys{"Share": 0.25, "Models": "L4"}}),
		h.looker("large", keys{"GPU": keys{"Memory": "30G"}}),
		h.looker("both", keys{"GPU": keys{"Count": 2, "Share": 0.25}, "Gang": keys{}}),
		h.looker("none", nil),
	)
	h.awaitOutput("small", "has nvidia1 nvidiactl NVIDIA L4")
	h.awaitOutput("large", "has nvidia0 nvidiactl NVIDIA A100-PCIE-40GB")
	h.awaitOutput("both", "has nvidia0 nvidia1 nvidiactl NVIDIA A100-PCIE-40GB NVIDIA L4")
	h.awaitOutput("none", "has")
}

func TestNVIDIAHookIsAskedForTheChosenCard(t *testing.T) {
	h := startNVIDIAHost(t, nil)
	asked := filepath.Join(h.root, "asked")
	h.standInForCLI(`printf '%s\n' "$@" >>` + asked)
	// A gang's cards are tried beforehand, and that too must be as the service asks.
	small := h.looker("small", keys{"GPU": keys{"Models": "L4"}, "Gang": keys{}, "Environment": []string{"NVIDIA_DISABLE_REQUIRE=1"}})
	h.apply(small, h.looker("none", nil))
	text, err := os.ReadFile(asked)
	require.NoError(t, err)
	arguments := strings.Fields(string(text))
	assert.Subset(t, arguments, []string{"--compute", "--utility"})
	assert.NotContains(t, string(text), "--require")
	devices := slices.DeleteFunc(arguments, func(a string) bool { return !strings.HasPrefix(a, "--device=") })
	assert.Equal(t, []string{"--device=" + l4}, slices.Compact(devices))
}

func TestNVIDIAToolkitsFaultIsARefusalThatSparesThePredecessor(t *testing.T) {
	for cause, test := range map[string]struct {
		engineSettings keys
		spoil          func(*nvidiaHost)
	}{
		"driver not loaded": {nil, func(h *nvidiaHost) {
			h.standInForCLI("echo 'nvidia-container-cli: initialization error: nvml error: driver not loaded' >&2; exit 1")
		}},
		"invoking the NVIDIA Container Runtime Hook directly": {nil, func(h *nvidiaHost) { h.configureToolkit("cdi") }},
		"failed to get device handle": {nvidiaByDefault(), func(h *nvidiaHost) {
			require.NoError(h.t, os.Remove(filepath.Join(h.root, "dev/nvidia1")))
		}},
	} {
		t.Run(cause, func(t *testing.T) {
			h := startNVIDIAHost(t, test.engineSettings)
			h.standInForCLI("")
			card := keys{"GPU": keys{"Share": 0.25, "Models": "L4"}}
			old := h.looker("old", card)
			h.apply(old)
			eventually(t, "it runs", func() error { return expect(len(h.sleepers()) == 1, "there are %v", h.sleepers()) })
			before := h.sleepers()

			test.spoil(h)
			old["Environment"] = []string{"EDITION=2"}
			h.run("apply", h.template("prod", old, h.looker("new", card)))
			t.Log(h.awaitWaiting("new", cause))
			throughout(t, session, "the old instance runs on", func() error {
				return expect(slices.Equal(before, h.sleepers()), "there were %v, and now there are %v", before, h.sleepers())
			})
		})
	}
}

func TestNVIDIACardThatFallsOffTheBusLosesItsWork(t *testing.T) {
	h := startNVIDIAHost(t, nvidiaByDefault())
	h.apply(h.looker("job", keys{"GPU": keys{"Share": 0.5}}))
	h.awaitOutput("job", "has nvidia1 nvidiactl NVIDIA L4")

	h.dev.kill() // a new agent looks at once
	h.dev.env = append(h.dev.env, "NVML_LOST=1")
	h.dev.start()
	h.awaitComplaint("GPU is lost")
	h.awaitOutput("job", "has nvidia0 nvidiactl NVIDIA A100-PCIE-40GB")
}
