//go:build e2e && linux && intel

package e2e

import (
	"fmt"
	"testing"
	"testing/fstest"
)

const (
	integratedAt, dg1At, serverAt = "0000:00:02.0", "0000:03:00.0", "0000:83:00.0"
	// The runtime drives the graphics of Alder Lake, and no longer those of Coffee Lake.
	alderLake, coffeeLake, dg1, serverGPU = 0x4680, 0x3e92, 0x4905, 0x4907
)

// startIntelHost has two discrete cards and integrated graphics, whose render nodes are not in the order of their addresses.
func startIntelHost(t *testing.T, integrated int) *renderHost {
	sysfs := fstest.MapFS{}
	var nodes []string
	for i, card := range []struct {
		address, model string
		chip           int
	}{{serverAt, "SG1", serverGPU}, {integratedAt, "UHD", integrated}, {dg1At, "DG1", dg1}} {
		device, node := "sys/bus/pci/devices/"+card.address, fmt.Sprint("renderD", 128+i)
		sysfs["sys/bus/pci/drivers/i915/"+card.address] = &fstest.MapFile{}
		sysfs[device+"/drm/"+node] = &fstest.MapFile{}
		sysfs[device+"/product_name"] = &fstest.MapFile{Data: []byte(card.model)}
		sysfs["cards/"+node] = &fstest.MapFile{Data: fmt.Appendf(nil, "%s %x", card.address, card.chip)}
		nodes = append(nodes, "dri/"+node)
	}
	usr := installed(t, "level-zero") + "/usr"
	lib := usr + "/lib/x86_64-linux-gnu"
	return startRenderHost(t, sysfs, nodes, "testdata/ze.c", "-I"+usr+"/include",
		"-Wl,--no-as-needed,--allow-shlib-undefined,--disable-new-dtags,-rpath,"+lib+",--dynamic-linker,"+lib+"/ld-linux-x86-64.so.2",
		lib+"/libze_loader.so.1", lib+"/libze_intel_gpu.so.1")
}

func TestIntelLibrariesFindAnInstancesCardsAndNoOthers(t *testing.T) {
	for name, integrated := range map[string]struct {
		chip    int
		address string
	}{"beside new graphics": {alderLake, " " + integratedAt}, "beside old graphics": {coffeeLake, ""}} {
		t.Run(name, func(t *testing.T) {
			startIntelHost(t, integrated.chip).eachKindFinds(map[string]sighting{
				"first":      {1, []string{"DG1"}, " " + dg1At},
				"second":     {1, []string{"SG1"}, " " + serverAt},
				"integrated": {1, []string{"UHD"}, integrated.address},
				"both":       {2, []string{"DG1", "SG1"}, " " + dg1At + " " + serverAt},
				"none":       {},
				"nvidia":     {1, []string{"nvidia"}, ""},
			})
		})
	}
}
