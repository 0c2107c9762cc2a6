//go:build e2e && linux && (amd || intel)

package e2e

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/internal/testbed"
)

const probeImage = "probe:1"

// A renderHost is `serviced dev` with cards that are handed over as render nodes, and an NVIDIA card beside them.
// Its probe asks their vendor's own libraries which it may use. Only the driver, its sysfs and its device nodes are stand-ins.
type renderHost struct {
	*operator
	// root holds the driver's files, as / does on a real host.
	root string
}

// installed is where make has put a vendor's libraries.
func installed(t *testing.T, name string) string {
	dir, err := filepath.Abs("../.cache/" + name)
	require.NoError(t, err)
	require.DirExists(t, dir+"/.", "run scripts/install-"+name)
	return dir
}

// startRenderHost takes the driver's part of /sys, the paths of its nodes in /dev, and the compiler's arguments for the probe.
func startRenderHost(t *testing.T, sysfs fstest.MapFS, nodes []string, probe ...string) *renderHost {
	scratch, err := testbed.NewScratch()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, scratch.Close()) })
	h := &renderHost{root: scratch.Path()}
	require.NoError(t, os.CopyFS(h.root, sysfs))
	require.NoError(t, os.CopyFS(h.root, fstest.MapFS{
		"bin/nvidia-smi": {Mode: 0o755, Data: []byte("#!/bin/sh\necho GPU-0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0, 00000000:AF:00.0, 23034, NVIDIA L4\n")},
		"dev/dri":        {Mode: fs.ModeDir},
		"dev/shm":        {Mode: fs.ModeDir},
		"sys/class":      {Mode: fs.ModeDir},
	}))
	t.Setenv("PATH", filepath.Join(h.root, "bin")+":"+os.Getenv("PATH"))
	makeNodes(t, filepath.Join(h.root, "dev"), nodes)
	require.NoError(t, testbed.Run(nil, exec.Command("cc", append(probe, "-rdynamic", "-o", h.root+"/bin/probe", `-DROOT="`+h.root+`"`)...)))

	// The later engine also starts privileged containers on a machine that withholds a capability from root.
	engine := testbed.EngineWith(t, testbed.EngineOptions{ContainerdStore: true, Behind: seeing(h.root, "/dev")})
	importProbeImage(t, engine, h.root, sysfs)
	h.operator = newOperator(t, engine.Namespace())
	h.startDevOn(engine, seeing(h.root, "/dev", "/sys/bus/pci", "/sys/class")...)
	return h
}

// makeNodes makes twins of /dev/zero that, like the real ones, only one group may open.
func makeNodes(t *testing.T, dev string, names []string) {
	require.NoError(t, testbed.Run(nil, exec.Command("cp", "-a", "/dev/null", "/dev/zero", "/dev/urandom", dev)))
	for _, name := range names {
		node := filepath.Join(dev, name)
		require.NoError(t, unix.Mknod(node, unix.S_IFCHR, int(unix.Mkdev(1, 5))))
		require.NoError(t, os.Chown(node, 0, 4321))
		require.NoError(t, os.Chmod(node, 0o660))
	}
}

func importProbeImage(t *testing.T, engine *testbed.Engine, root string, sysfs fstest.MapFS) {
	busybox, err := testbed.BusyboxFiles()
	require.NoError(t, err)
	files, err := testbed.ProgramFiles("probe", "")
	require.NoError(t, err)
	for path, file := range sysfs {
		files = append(files, testbed.ImageFile{Path: filepath.Join(root, path)[1:], Mode: 0o644, Data: file.Data})
	}
	require.NoError(t, engine.ImportImage(probeImage, slices.Concat(busybox, files)))
}

// declareCards is for the next host that starts.
func declareCards(t *testing.T, cards string) {
	file := filepath.Join(t.TempDir(), "gpus.yaml")
	require.NoError(t, os.WriteFile(file, []byte(cards), 0o644))
	t.Setenv("SERVICED_GPUS_FILE", file)
}

// A sighting is a request for cards, and the devices that the probe then prints.
type sighting struct {
	count   int
	models  []string
	devices string
}

// eachKindFinds makes each request as a container, as a privileged one and as a process.
func (h *renderHost) eachKindFinds(sightings map[string]sighting) {
	var services []keys
	says := map[string]string{}
	for kind, own := range map[string]keys{
		"container":  {"RunAs": "nobody"},
		"privileged": {"Privileged": true},
		"process":    {"ImageID": "", "Command": h.script(h.root + "/bin/probe")},
	} {
		for name, want := range sightings {
			// No container can have NVIDIA's card without the toolkit, and a privileged one that asks for none is not masked.
			if kind != "process" && slices.Contains(want.models, "nvidia") || kind == "privileged" && want.count == 0 {
				continue
			}
			name = kind + "-" + name
			service := h.service(name, 1, keys{"ImageID": probeImage, "Command": h.script("probe")})
			if maps.Copy(service, own); want.count > 0 {
				service["GPU"] = keys{"Count": want.count, "Share": 0.1, "Models": want.models}
			}
			services, says[name] = append(services, service), "has"+want.devices
		}
	}
	h.apply(services...)
	for name, want := range says {
		h.awaitOutput(name, want)
	}
}
