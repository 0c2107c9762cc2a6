package compose

import (
	"slices"

	"github.com/compose-spec/compose-go/v2/types"
)

// gpuCapabilities are those that only a GPU has: Docker's own, and NVIDIA's.
var gpuCapabilities = []string{"gpu", "nvidia", "compute", "utility", "graphics", "video", "display", "compat32"}

// gpus makes a request for whole cards of the first request for GPUs, wherever that is written.
func (c *converter) gpus() {
	for i, device := range c.from.Gpus {
		at := index("gpus", i)
		if _, listed := lookUp(c.project.written, "services", c.from.Name, "gpus").([]any); !listed {
			at = "gpus"
		}
		c.gpu(at, device)
	}
	if c.from.Deploy == nil || c.from.Deploy.Resources.Reservations == nil {
		return
	}
	for i, device := range c.from.Deploy.Resources.Reservations.Devices {
		at := index("deploy.resources.reservations.devices", i)
		if slices.ContainsFunc(device.Capabilities, func(name string) bool { return slices.Contains(gpuCapabilities, name) }) {
			c.gpu(at, device)
		} else {
			c.ignore(at, "only devices with the capability gpu can be requested")
		}
	}
}

func (c *converter) gpu(at string, device types.DeviceRequest) {
	if c.to.GPU.Count > 0 {
		c.ignore(at, "a service makes one request for GPUs, and an earlier one is taken")
		return
	}
	switch count := int(device.Count); {
	case len(device.IDs) > 0:
		c.to.GPU.Count = len(device.IDs)
		c.warn(c.key(at+".device_ids"), "only says how many cards are needed, which is %d: serviced chooses the host, and the cards on it", len(device.IDs))
	case count < 0:
		c.to.GPU.Count = 1
		c.warn(c.key(at), "asks for all GPUs, but a host's cards are shared out, so each instance gets one: set count for more")
	case count == 0:
		return
	default:
		c.to.GPU.Count = count
	}
	switch device.Driver {
	case "":
	case "nvidia", "amd":
		c.to.GPU.Models = []string{device.Driver}
	default:
		c.ignore(at+".driver", "only nvidia and amd name a vendor, so a card of any vendor will do")
	}
}
