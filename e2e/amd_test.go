//go:build e2e && linux && amd

package e2e

import (
	"fmt"
	"testing"
	"testing/fstest"
)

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

func startAMDHost(t *testing.T) *renderHost {
	sysfs, renderNodes := amdSysfs()
	rocm := installed(t, "rocm")
	return startRenderHost(t, sysfs, append(renderNodes, "kfd"),
		"testdata/hip.c", "-I"+rocm+"/include", "-L"+rocm+"/lib", "-Wl,-rpath,"+rocm+"/lib", "-lamdhip64")
}

func TestAMDLibrariesFindAnInstancesCardsAndNoOthers(t *testing.T) {
	const partitions = " 0000:05:00.0 0000:05:00.1 0000:05:00.2 0000:05:00.3"
	startAMDHost(t).eachKindFinds(map[string]sighting{
		"by-uuid":     {1, []string{"MI210"}, " 0000:03:00.0"},
		"partitioned": {1, []string{"MI300X"}, partitions},
		"by-place":    {1, []string{"RX 6800"}, " 0000:83:00.0"},
		"all":         {3, []string{"amd"}, " 0000:03:00.0" + partitions + " 0000:83:00.0"},
		"none":        {},
		"nvidia":      {1, []string{"nvidia"}, ""},
		"mixed":       {2, []string{"nvidia", "MI210"}, " 0000:03:00.0"},
	})
}

func TestAMDCardsThatAreDeclaredAreKnownByTheirNodes(t *testing.T) {
	declareCards(t, `
- {ID: a, Vendor: amd, Model: Radeon, Devices: [/dev/dri/renderD133, /dev/kfd]}
- {ID: b, Vendor: amd, Model: Half, Devices: [/dev/dri/renderD131, /dev/dri/renderD132, /dev/kfd]}
- {ID: c, Vendor: amd, Model: Quarter, Devices: [/dev/dri/renderD130, /dev/kfd]}`)
	startAMDHost(t).eachKindFinds(map[string]sighting{
		"whole":   {1, []string{"Radeon"}, " 0000:83:00.0"},
		"half":    {1, []string{"Half"}, " 0000:05:00.2 0000:05:00.3"},
		"quarter": {1, []string{"Quarter"}, " 0000:05:00.1"},
	})
}
