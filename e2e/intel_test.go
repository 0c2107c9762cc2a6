//go:build e2e && linux && intel

package e2e

import (
	"fmt"
	"testing"
	"testing/fstest"
)

// The probe knows a card by the number of its chip.
const alderLake, coffeeLake, dg1, sg1 = " 4680", " 3e92", " 4905", " 4907"

// startIntelHost has two discrete cards and integrated graphics, whose render nodes are not in the order of their addresses.
func startIntelHost(t *testing.T, debian, integrated string) *renderHost {
	sysfs := fstest.MapFS{}
	var nodes []string
	for i, card := range []struct{ address, model, chip string }{
		{"0000:83:00.0", "SG1", sg1}, {"0000:00:02.0", "UHD", integrated}, {"0000:03:00.0", "DG1", dg1},
	} {
		device, node := "sys/bus/pci/devices/"+card.address, fmt.Sprint("renderD", 128+i)
		sysfs["sys/bus/pci/drivers/i915/"+card.address] = &fstest.MapFile{}
		sysfs[device+"/drm/"+node] = &fstest.MapFile{}
		sysfs[device+"/device"] = &fstest.MapFile{Data: []byte("0x" + card.chip[1:])}
		sysfs[device+"/product_name"] = &fstest.MapFile{Data: []byte(card.model)}
		sysfs["cards/"+node] = &fstest.MapFile{Data: []byte(card.address + card.chip)}
		nodes = append(nodes, "dri/"+node)
	}
	root := installed(t, "level-zero") + "/" + debian
	lib, libc := root+"/usr/lib/x86_64-linux-gnu", root+"/usr/lib/x86_64-linux-gnu"
	probe := []string{"testdata/ze.c", "-I" + root + "/usr/include", "-Wl,--no-as-needed", lib + "/libze_loader.so.1", lib + "/libze_intel_gpu.so.1"}
	if debian == "bookworm" { // it finds no device without its compiler
		libc, probe = root+"/lib/x86_64-linux-gnu", append(probe, lib+"/libigc.so.1", lib+"/libigdfcl.so.1")
	}
	loader := libc + "/ld-linux-x86-64.so.2"
	return startRenderHost(t, sysfs, nodes, append(probe, "-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,"+lib+":"+libc+",--dynamic-linker,"+loader)...)
}

func TestIntelLibrariesFindAnInstancesCardsAndNoOthers(t *testing.T) {
	for name, host := range map[string]struct{ debian, integrated, usable string }{
		"new release":                     {"forky", alderLake, alderLake},
		"new release beside old graphics": {"forky", coffeeLake, ""},
		"old release":                     {"bookworm", alderLake, alderLake},
	} {
		t.Run(name, func(t *testing.T) {
			startIntelHost(t, host.debian, host.integrated).eachKindFinds(map[string]sighting{
				"first":      {1, []string{"DG1"}, dg1},
				"second":     {1, []string{"SG1"}, sg1},
				"integrated": {1, []string{"UHD"}, host.usable},
				"both":       {2, []string{"DG1", "SG1"}, dg1 + sg1},
				"none":       {},
				"nvidia":     {1, []string{"nvidia"}, ""},
			})
		})
	}
}

func TestIntelCardsThatAreDeclaredAreKnownByTheirNodes(t *testing.T) {
	declareCards(t, `
- {ID: a, Vendor: intel, Model: SG1, Memory: 8G, Devices: [/dev/dri/renderD128]}
- {ID: b, Vendor: intel, Model: DG1, Memory: 4G, Devices: [/dev/dri/renderD130]}`)
	startIntelHost(t, "forky", alderLake).eachKindFinds(map[string]sighting{"first": {1, []string{"DG1"}, dg1}, "second": {1, []string{"SG1"}, sg1}})
}
