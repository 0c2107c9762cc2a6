//go:build e2e && linux && amd

package e2e

import (
	"fmt"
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

const rocmImage = "rocm:1"

// amdCards are as the driver shows them. The partitions of a card have its ID, and render nodes that belong to no PCI device.
var amdCards = []struct {
	model            string
	bus, partitions  int
	uniqueID, target uint64
}{
	{"MI210", 0x03, 1, 0x4a90be587de6e, 90010},
	{"MI300X", 0x05, 4, 0x8f2b6c1d93e07a54, 90402},
	{"RX 6800", 0x83, 1, 0, 100300},
}

// What every device of ROCm needs besides, in the driver's words.
const amdProperties = `simd_count 152
mem_banks_count 1
caches_count 1
max_waves_per_simd 8
lds_size_in_kb 64
wave_front_size 64
array_count 4
simd_arrays_per_engine 1
cu_per_simd_array 10
simd_per_cu 4
max_slots_scratch_cu 32
vendor_id 4098
device_id 29857
capability 8192
max_engine_clk_fcompute 2100
`

// amdSysfs is the driver's part of /sys, with the paths of its render nodes in /dev.
func amdSysfs() (files fstest.MapFS, renderNodes []string) {
	files = fstest.MapFS{}
	write := func(path, format string, args ...any) {
		files["sys/"+path] = &fstest.MapFile{Data: fmt.Appendf(nil, format+"\n", args...)}
	}
	const topology = "class/kfd/kfd/topology/"
	node := func(heap int, properties string) {
		dir := fmt.Sprint(topology, "nodes/", len(renderNodes))
		write(dir+"/gpu_id", "%d", len(renderNodes))
		write(dir+"/properties", "%s", properties)
		write(dir+"/mem_banks/0/properties", "heap_type %d\nsize_in_bytes %d", heap, 16<<30)
		write(dir+"/caches/0/properties", "level 1\nsize 16\ntype 9")
	}
	write(topology+"generation_id", "1")
	write(topology+"system_properties", "platform_rev 1")
	node(0, "cpu_cores_count 1\nsimd_count 0\nmem_banks_count 1")
	for _, card := range amdCards {
		address := fmt.Sprintf("0000:%02x:00.0", card.bus)
		write("bus/pci/drivers/amdgpu/"+address, "")
		write("bus/pci/devices/"+address+"/product_name", "%s", card.model)
		write(fmt.Sprintf("bus/pci/devices/%s/drm/renderD%d", address, 128+len(renderNodes)), "")
		for partition := range card.partitions {
			minor := 128 + len(renderNodes)
			renderNodes = append(renderNodes, fmt.Sprint("dri/renderD", minor))
			node(1, amdProperties+fmt.Sprintf("gfx_target_version %d\nlocation_id %d\ndomain 0\ndrm_render_minor %d\nunique_id %d",
				card.target, card.bus<<8|partition, minor, card.uniqueID))
		}
	}
	return files, renderNodes
}

// An amdHost is `serviced dev` with AMD's own libraries. Only the driver, its sysfs and its device nodes are stand-ins.
type amdHost struct {
	*operator
	// root holds the driver's files, as / does on a real host.
	root string
}

func startAMDHost(t *testing.T) *amdHost {
	scratch, err := testbed.NewScratch()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, scratch.Close()) })
	h := &amdHost{root: scratch.Path()}
	sysfs := installAMDDriver(t, h.root)
	// Docker 20.10 starts no privileged container unless it has every capability itself.
	engine := testbed.EngineWith(t, testbed.EngineOptions{ContainerdStore: true, Behind: seeing(h.root, "/dev")})
	importROCmImage(t, engine, h.root, sysfs)

	h.operator = newOperator(t, engine.Namespace())
	h.startDevOn(engine, seeing(h.root, "/dev", "/sys/bus/pci", "/sys/class")...)
	return h
}

// installAMDDriver lays out a driver below root. An NVIDIA card is listed beside its own.
func installAMDDriver(t *testing.T, root string) fstest.MapFS {
	sysfs, renderNodes := amdSysfs()
	require.NoError(t, os.CopyFS(root, sysfs))
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"bin/nvidia-smi": {Mode: 0o755, Data: []byte("#!/bin/sh\necho GPU-0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0, 00000000:AF:00.0, 23034, NVIDIA L4\n")},
		"dev/dri":        {Mode: fs.ModeDir},
		"dev/shm":        {Mode: fs.ModeDir},
	}))
	t.Setenv("PATH", filepath.Join(root, "bin")+":"+os.Getenv("PATH"))

	require.NoError(t, testbed.Run(nil, exec.Command("cp", "-a", "/dev/null", "/dev/zero", "/dev/urandom", filepath.Join(root, "dev"))))
	for _, name := range append(renderNodes, "kfd") { // twins of /dev/zero that, like the real ones, only one group may open
		node := filepath.Join(root, "dev", name)
		require.NoError(t, unix.Mknod(node, unix.S_IFCHR, int(unix.Mkdev(1, 5))))
		require.NoError(t, os.Chown(node, 0, 4321))
		require.NoError(t, os.Chmod(node, 0o660))
	}

	rocm, err := filepath.Abs("../.cache/rocm")
	require.NoError(t, err)
	require.NoError(t, testbed.Run(nil, exec.Command("cc", "-rdynamic", "-o", filepath.Join(root, "bin/hip"), "testdata/hip.c", `-DROOT="`+root+`"`,
		"-I"+rocm+"/include", "-L"+rocm+"/lib", "-Wl,-rpath,"+rocm+"/lib", "-lamdhip64")), "run scripts/install-rocm")
	return sysfs
}

func importROCmImage(t *testing.T, engine *testbed.Engine, root string, sysfs fstest.MapFS) {
	busybox, err := testbed.BusyboxFiles()
	require.NoError(t, err)
	files, err := testbed.ProgramFiles("hip", "")
	require.NoError(t, err)
	for path, file := range sysfs {
		files = append(files, testbed.ImageFile{Path: filepath.Join(root, path)[1:], Mode: 0o644, Data: file.Data})
	}
	require.NoError(t, engine.ImportImage(rocmImage, slices.Concat(busybox, files)))
}

func TestAMDLibrariesFindAnInstancesCardsAndNoOthers(t *testing.T) {
	h := startAMDHost(t)
	const partitions = " 0000:05:00.0 0000:05:00.1 0000:05:00.2 0000:05:00.3"
	const all = " 0000:03:00.0" + partitions + " 0000:83:00.0"
	container, privileged := keys{"RunAs": "nobody"}, keys{"Privileged": true}
	process := keys{"ImageID": "", "Command": h.script(h.root + "/bin/hip")}

	var services []keys
	has := map[string]string{}
	add := func(name string, kind keys, count int, models []string, want string) {
		service := h.service(name, 1, keys{"ImageID": rocmImage, "Command": h.script("hip")})
		if maps.Copy(service, kind); count > 0 {
			service["GPU"] = keys{"Count": count, "Share": 0.1, "Models": models}
		}
		services, has[name] = append(services, service), "has"+want
	}
	for name, kind := range map[string]keys{"container": container, "privileged": privileged, "process": process} {
		add(name+"-by-uuid", kind, 1, []string{"MI210"}, " 0000:03:00.0")
		add(name+"-partitioned", kind, 1, []string{"MI300X"}, partitions)
		add(name+"-by-place", kind, 1, []string{"RX 6800"}, " 0000:83:00.0")
		add(name+"-all", kind, 3, []string{"amd"}, all)
	}
	add("container-none", container, 0, nil, "")
	add("process-none", process, 0, nil, "")
	add("process-nvidia", process, 1, []string{"nvidia"}, "")
	add("process-mixed", process, 2, []string{"nvidia", "MI210"}, " 0000:03:00.0")
	h.apply(services...)
	for name, want := range has {
		h.awaitOutput(name, want)
	}
}
