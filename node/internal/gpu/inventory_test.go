package gpu

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

const (
	a100 = "GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77"
	l4   = "GPU-0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
	// sayA100 and sayBoth are bodies of a stand-in for nvidia-smi.
	sayA100 = "echo '" + a100 + ", 00000000:3B:00.0, 40960, NVIDIA A100-PCIE-40GB'\n"
	sayBoth = "echo '" + l4 + ", 00000000:AF:00.0, 23034, NVIDIA L4'\n" + sayA100
)

// machine is a made-up host.
type machine struct {
	t     *testing.T
	dir   string
	files fstest.MapFS
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, dir: t.TempDir(), files: fstest.MapFS{}}
	m.plug("nvidia", "0000:3b:00.0", "numa_node=0", "drm/renderD128/dev=226:128")
	m.plug("nvidia", "0000:af:00.0", "numa_node=1")
	return m
}

func (m *machine) write(path, content string) {
	m.files[path] = &fstest.MapFile{Data: []byte(content + "\n")}
}

func (m *machine) plug(driver, bus string, files ...string) {
	m.write(pciDrivers+"/"+driver+"/"+bus, "")
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		m.write(pciDevices+"/"+bus+"/"+name, content)
	}
}

func (m *machine) smi(body string) {
	draft := filepath.Join(m.dir, "draft")
	require.NoError(m.t, os.WriteFile(draft, []byte("#!/bin/sh\n"+body), 0o755))
	require.NoError(m.t, os.Rename(draft, filepath.Join(m.dir, "nvidia-smi")))
}

func (m *machine) boot() *Inventory {
	inv := &Inventory{
		cfg: Config{Find: true, File: filepath.Join(m.dir, "cards.json"), Log: slog.New(slog.DiscardHandler)},
		sys: sysfs{m.files}, smi: smi{program: filepath.Join(m.dir, "nvidia-smi"), patience: time.Minute}, every: 10 * time.Millisecond,
	}
	require.NoError(m.t, inv.open())
	return inv
}

func (m *machine) look(inv *Inventory) *Stock {
	inv.askNVIDIA(m.t.Context())
	inv.takeStock()
	return inv.Stock()
}

func TestMixedHost(t *testing.T) {
	m := newMachine(t)
	m.smi(sayBoth)
	m.plug("ast", "0000:02:00.0", "drm/card0/dev=226:0")
	m.plug("amdgpu", "0000:04:00.0", "drm/card6/dev=226:6")
	m.plug("amdgpu", "0000:c3:00.0", "drm/renderD129/dev=226:129", "numa_node=1", "mem_info_vram_total=68702699520", "product_name=AMD Instinct MI210")
	m.plug("amdgpu", "0000:83:00.0", "drm/renderD130/dev=226:130", "numa_node=-1", "mem_info_vram_total=8589934592", "vendor=0x1002", "device=0x73ff")
	m.plug("xe", "0000:18:00.0", "drm/renderD131/dev=226:131", "numa_node=0", "vendor=0x8086", "device=0x0bd5",
		"tile0/physical_vram_size_bytes=0x1000000000", "tile1/physical_vram_size_bytes=0x1000000000")
	m.plug("i915", "0000:00:02.0", "drm/renderD132/dev=226:132", "vendor=0x8086", "device=0x73ff")
	m.plug("i915", "0000:4d:00.0", "drm/renderD133/dev=226:133", "drm/card5/lmem_total_bytes=17179869184", "vendor=0x8086", "device=0x56c0")
	m.write(kfdNodes+"/0/properties", "cpu_cores_count 64\nsimd_count 0\ndrm_render_minor 0")
	m.write(kfdNodes+"/1/properties", "simd_count 416\ndrm_render_minor 129\nunique_id 1311768467463790")
	m.write(kfdNodes+"/2/properties", "simd_count 64\ndrm_render_minor 130\nunique_id 0")
	m.write("usr/share/hwdata/pci.ids", "1002  AMD\n# a remark\n\t73ff  Navi 23\n\t\t1458 2405  A board\n8086  Intel\n\t56c0  Data Center GPU Flex 170")

	stock := m.boot().Stock()
	assert.Empty(t, stock.Problems)
	assert.Equal(t, []domain.Card{
		{ID: a100, Vendor: nvidia, Model: "NVIDIA A100-PCIE-40GB", Memory: 40 << 30, NUMA: 0},
		{ID: l4, Vendor: nvidia, Model: "NVIDIA L4", Memory: 23034 << 20, NUMA: 1},
		{ID: "0000:83:00.0", Vendor: amd, Model: "Navi 23", Memory: 8 << 30, NUMA: -1},
		{ID: "0000:c3:00.0", Vendor: amd, Model: "AMD Instinct MI210", Memory: 68702699520, NUMA: 1},
		{ID: "0000:00:02.0", Vendor: intel, Model: "8086:73ff", NUMA: -1},
		{ID: "0000:18:00.0", Vendor: intel, Model: "8086:0bd5", Memory: 128 << 30, NUMA: 0},
		{ID: "0000:4d:00.0", Vendor: intel, Model: "Data Center GPU Flex 170", Memory: 16 << 30, NUMA: -1},
	}, stock.Reported())

	access, err := stock.Admit(domain.CardGrant{IDs: l4 + ",0000:83:00.0,0000:c3:00.0,0000:4d:00.0", CardUse: domain.CardUse{Milli: 500}}, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{l4}, access.Hooked())
	assert.Equal(t, []string{"/dev/dri/renderD129", "/dev/dri/renderD130", "/dev/dri/renderD133", "/dev/kfd"}, access.Devices())
	masks := []string{
		"CUDA_VISIBLE_DEVICES=" + l4, "ROCR_VISIBLE_DEVICES=1,GPU-0004a90be587de6e", "HIP_VISIBLE_DEVICES=0,1", "ZE_AFFINITY_MASK=2",
		"CUDA_DEVICE_ORDER=PCI_BUS_ID", "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1", "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE",
	}
	assert.Subset(t, stock.Environment(nil, access, domain.RuntimeProcess, false), masks)
	assert.Subset(t, stock.Environment(nil, access, domain.RuntimeDocker, true), masks)
	assert.NotContains(t, stock.Environment(nil, access, domain.RuntimeDocker, false), masks[1], "a container numbers its own cards")
	assert.Empty(t, stock.Environment(nil, Access{}, domain.RuntimeDocker, true), "a privileged monitor may ask for every card")
}

// given is the environment of a process that has some cards whole.
func given(t *testing.T, stock *Stock, ids domain.CardIDs) []string {
	access, err := stock.Admit(domain.CardGrant{IDs: ids, CardUse: domain.CardUse{Milli: domain.WholeCard}}, nil)
	require.NoError(t, err)
	return stock.Environment(nil, access, domain.RuntimeProcess, false)
}

func TestOldGraphicsShiftNoIntelCard(t *testing.T) {
	for devices, want := range map[string]struct{ order, discrete, integrated string }{
		"0x4680 0x4c8a 0x64a0 0x7d55 0x9a49 0xa780":                      {"1", "1", "0"},
		"0x0412 0x1912 0x3e92 0x4571 0x4e61 0x5912 0x5a85 0x8a52 0x9bc5": {"0", "0", "1"},
	} {
		for device := range strings.FieldsSeq(devices) {
			m := newMachine(t)
			m.plug("i915", integratedBus, "drm/renderD131/dev=226:131", "device="+device)
			m.plug("xe", "0000:03:00.0", "drm/renderD130/dev=226:130", "device=0x0bd5")
			stock := m.boot().Stock()
			assert.Subset(t, given(t, stock, "0000:03:00.0"), []string{"ZE_AFFINITY_MASK=" + want.discrete, "ZE_ENABLE_PCI_ID_DEVICE_ORDER=" + want.order}, device)
			assert.Contains(t, given(t, stock, integratedBus), "ZE_AFFINITY_MASK="+want.integrated, device)
			assert.Equal(t, []string{"ZE_AFFINITY_MASK=9999"}, given(t, stock, ""))
		}
	}
}

func TestDeclaredCardIsSelectedByItsNodesBeforeItsIDOrPlace(t *testing.T) {
	m := newMachine(t)
	m.plug("xe", "0000:03:00.0", "drm/renderD131/dev=226:131")
	m.plug("xe", "0000:04:00.0", "drm/renderD132/dev=226:132")
	for i := range 3 {
		m.write(fmt.Sprintf("%s/%d/properties", kfdNodes, i), fmt.Sprint("simd_count 152\ndrm_render_minor ", 140+i))
	}
	card := func(id, vendor string, devices ...string) domain.InstalledCard {
		return domain.InstalledCard{Card: domain.Card{ID: id, Vendor: vendor}, Devices: devices}
	}
	stock := &Stock{Cards: sysfs{m.files}.declared([]domain.InstalledCard{
		card("0", intel, "/dev/dri/renderD132"),
		card("half", amd, "/dev/dri/renderD141", "/dev/kfd", "/dev/dri/renderD142"),
		card(a100, nvidia),
		card("second", nvidia, "/dev/nvidia7"),
	})}
	for id, want := range map[domain.CardIDs]string{
		"0": "ZE_AFFINITY_MASK=1", "half": "ROCR_VISIBLE_DEVICES=1,2", a100: "CUDA_VISIBLE_DEVICES=" + a100, "second": "CUDA_VISIBLE_DEVICES=1",
	} {
		assert.Contains(t, given(t, stock, id), want)
	}
}

func TestPartitionedCardIsHandedOverWhole(t *testing.T) {
	m := newMachine(t)
	m.plug("amdgpu", "0000:05:00.0", "drm/renderD128/dev=226:128")
	m.plug("amdgpu", "0000:05:00.1", "drm/renderD136/dev=226:136") // a virtual function, whose address looks like a partition's
	m.plug("amdgpu", "0001:05:00.0", "drm/renderD144/dev=226:144")
	for i, node := range []struct{ domain, location, minor, id int }{
		{0, 0x500, 128, 7},
		{0, 0x501, 129, 7},
		{0, 0x501, 136, 8},
		{1, 0x500, 144, 9},
		{1, 0x501, 145, 10},
		{2, 0x500, 152, 11}, // of no card that is listed
	} {
		m.write(fmt.Sprintf("%s/%d/properties", kfdNodes, i),
			fmt.Sprintf("simd_count 152\ndomain %d\nlocation_id %d\ndrm_render_minor %d\nunique_id %d", node.domain, node.location, node.minor, node.id))
	}
	stock := m.boot().Stock()
	require.Len(t, stock.Cards, 3)

	for id, want := range map[domain.CardIDs]struct {
		mask    string
		devices []string
	}{
		"0000:05:00.0": {"0,1", []string{"/dev/dri/renderD128", "/dev/dri/renderD129", "/dev/kfd"}},
		"0000:05:00.1": {"GPU-0000000000000008", []string{"/dev/dri/renderD136", "/dev/kfd"}},
		"0001:05:00.0": {"GPU-0000000000000009,GPU-000000000000000a", []string{"/dev/dri/renderD144", "/dev/dri/renderD145", "/dev/kfd"}},
	} {
		access, err := stock.Admit(domain.CardGrant{IDs: id, CardUse: domain.CardUse{Milli: domain.WholeCard}}, nil)
		require.NoError(t, err)
		assert.Equal(t, want.devices, access.Devices())
		own := []string{"HIP_VISIBLE_DEVICES=1"}
		assert.Subset(t, stock.Environment(own, access, domain.RuntimeProcess, false), append(own, "ROCR_VISIBLE_DEVICES="+want.mask))
	}
}

func TestCardsOutlastAFailingNvidiaSMI(t *testing.T) {
	for body, cause := range map[string]string{
		"echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18":        "version mismatch",
		"echo 'WARNING: infoROM is corrupted at gpu 0000:AF:00.0'\n" + sayA100:              "infoROM",
		"echo '" + l4 + ", 00000000:AF:00.0, [Unknown Error], [Unknown Error]'\n" + sayA100: "Unknown Error",
		"exit 9":         "exit status 9",
		"exec sleep 600": "does not answer",
	} {
		t.Run(cause, func(t *testing.T) {
			m := newMachine(t)
			m.smi(sayBoth)
			before := m.boot().Stock()
			require.Len(t, before.Cards, 2)

			m.smi(body)
			inv := m.boot()
			assert.Equal(t, before, inv.Stock(), "a new agent does not wait for it")
			if cause == "does not answer" {
				inv.smi.patience = 50 * time.Millisecond
			}
			after := m.look(inv)
			assert.Equal(t, before.Cards, after.Cards)
			require.Len(t, after.Problems, 1)
			assert.Contains(t, after.Problems[0], cause)

			m.smi(sayBoth)
			inv.smi.patience = time.Minute
			assert.Equal(t, before, m.look(inv))
		})
	}
}

// These are the answers of nvidia-smi 535 when the driver fails for one card, and for all.
func TestBrokenCardGoesUntilItWorksAgain(t *testing.T) {
	for cause, test := range map[string]struct {
		body string
		left int
	}{
		"GPU is lost":    {"echo 'Unable to determine the device handle for GPU0000:AF:00.0: GPU is lost.  Reboot the system to recover this GPU'; exit 15", 1},
		"Unknown Error":  {"echo 'Unable to determine the device handle for GPU0000:AF:00.0: Unknown Error'; exit 255", 1},
		"requires reset": {sayA100 + "echo '[GPU requires reset], 00000000:AF:00.0, [GPU requires reset], [GPU requires reset]'", 1},
		"[GPU is lost]":  {sayA100 + "echo '[GPU is lost], [GPU is lost], [GPU is lost], [GPU is lost]'", 1},
		"reset], NVIDIA": {sayA100 + "echo '" + l4 + ", 00000000:AF:00.0, [GPU requires reset], NVIDIA L4'", 1},
		"No devices":     {"echo 'No devices were found'; exit 6", 0},
	} {
		t.Run(cause, func(t *testing.T) {
			m := newMachine(t)
			m.smi(sayBoth)
			inv := m.boot()
			before := inv.Stock()

			m.smi(test.body)
			after := m.look(inv)
			assert.ElementsMatch(t, before.Cards[:test.left], after.Cards)
			require.Len(t, after.Problems, 1)
			assert.Contains(t, after.Problems[0], cause)
			assert.Equal(t, after, m.look(m.boot()), "a new agent agrees")

			m.smi(sayBoth)
			assert.Equal(t, before, m.look(inv))
		})
	}
}

func TestCardGoesWithItsSlot(t *testing.T) {
	m := newMachine(t)
	m.smi(sayBoth)
	inv := m.boot()
	m.smi("exit 9")
	delete(m.files, pciDevices+"/0000:af:00.0/numa_node")
	cards := m.look(inv).Cards
	require.Len(t, cards, 1)
	assert.Equal(t, a100, cards[0].ID)
}

func TestHostWithNoCardsHasNoProblem(t *testing.T) {
	m := &machine{t: t, dir: t.TempDir(), files: fstest.MapFS{}}
	assert.Equal(t, &Stock{}, m.boot().Stock())
	assert.NoFileExists(t, filepath.Join(m.dir, "cards.json"))
}

func TestRunNoticesThatACardHasGone(t *testing.T) {
	m := newMachine(t)
	m.smi(sayBoth)
	inv := m.boot()
	m.smi("[ -e $0.asked ] || { touch $0.asked; " + sayBoth + "exit; }\n" + sayA100)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	inv.Run(ctx, cancel)
	assert.Len(t, inv.Stock().Cards, 1)
	assert.Len(t, m.boot().Stock().Cards, 1)
}
