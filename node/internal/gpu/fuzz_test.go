package gpu

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// FuzzSMI checks that each line is a card or a complaint, and that a card's bus is one name in sysfs.
func FuzzSMI(f *testing.F) {
	f.Add("GPU-1a, 00000000:3B:00.0, 81559, NVIDIA H100, PCIe\r\n\nGPU-2b, [N/A], [N/A], Orin\n")
	f.Add("Unable to determine the device handle\nGPU-3c, 0:1:2.3, 5, [Unknown Error]\n")
	f.Add("[GPU is lost], 00000000:AF:00.0, [GPU is lost], [GPU is lost]\nNo devices were found\n")
	f.Add("GPU-4d, 0:/../x, 99999999999, a\n")
	f.Fuzz(func(t *testing.T, output string) {
		said := parseSMI(output)
		lines := 0
		for line := range strings.Lines(output) {
			if strings.TrimSpace(line) != "" {
				lines++
			}
		}
		require.Equal(t, len(said.cards) < lines, said.failure != nil)
		require.NotContains(t, said.broken, "", "it would stand for every card that has no address")
		for _, card := range said.cards {
			require.Contains(t, output, card.ID)
			require.Less(t, card.Memory, domain.Bytes(1<<50))
			require.NotContains(t, card.Bus, "/")
		}
	})
}

// FuzzSysfs checks that nothing in a card's files loses the card.
func FuzzSysfs(f *testing.F) {
	f.Add("0x400000000\n", "1\n", "simd_count 4\nunique_id 7\ndrm_render_minor 128\n", "1002  AMD\n# a remark\n\t740f  MI210\n")
	f.Add("-1", "-7", "", "")
	f.Fuzz(func(t *testing.T, memory, numa, properties, list string) {
		const bus = "0000:03:00.0"
		root := fstest.MapFS{}
		for name, content := range map[string]string{
			pciDrivers + "/amdgpu/" + bus: "", pciDevices + "/" + bus + "/drm/renderD128": "",
			pciDevices + "/" + bus + "/vendor": "0x1002", pciDevices + "/" + bus + "/device": "0x740f",
			pciDevices + "/" + bus + "/mem_info_vram_total": memory, pciDevices + "/" + bus + "/numa_node": numa,
			kfdNodes + "/0/properties": properties, "usr/share/misc/pci.ids": list,
		} {
			root[name] = &fstest.MapFile{Data: []byte(content)}
		}
		cards := sysfs{root}.amdCards()
		require.Len(t, cards, 1)
		require.GreaterOrEqual(t, cards[0].Memory, domain.Bytes(0))
		require.GreaterOrEqual(t, cards[0].NUMA, -1)
		require.NotEmpty(t, cards[0].Model)
		require.Regexp(t, `^(|0|GPU-[0-9a-f]{16})$`, cards[0].Selector)
	})
}
