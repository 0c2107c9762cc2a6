package docker

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"

	"serviced/node/internal/driver"
	"serviced/node/internal/gpu"
)

// giveCards names each card, since a Count would give every container the same first ones.
func giveCards(cards gpu.Access, to *container.Resources) {
	for _, device := range cards.Devices() {
		to.Devices = append(to.Devices, container.DeviceMapping{PathOnHost: device, PathInContainer: device, CgroupPermissions: "rw"})
	}
	if hooked := cards.Hooked(); len(hooked) > 0 {
		to.DeviceRequests = []container.DeviceRequest{{Driver: "nvidia", DeviceIDs: hooked, Capabilities: [][]string{{"gpu"}}}}
	}
}

// hasOtherCards reports whether a container was made with devices that are no longer its cards', as when a reboot has renumbered them.
func (d *Driver) hasOtherCards(ctx context.Context, id string, cards gpu.Access) (bool, error) {
	var wanted container.Resources
	if giveCards(cards, &wanted); len(wanted.Devices)+len(wanted.DeviceRequests) == 0 {
		return false, nil
	}
	c, err := d.api().ContainerInspect(ctx, id)
	if err != nil || c.State.Running {
		return false, err
	}
	sameIDs := func(a, b container.DeviceRequest) bool { return slices.Equal(a.DeviceIDs, b.DeviceIDs) }
	return !slices.Equal(c.HostConfig.Devices, wanted.Devices) || !slices.EqualFunc(c.HostConfig.DeviceRequests, wanted.DeviceRequests, sameIDs), nil
}

// blameCards turns a failure to start that lies with this host's cards into a refusal. The engine gives nothing but text.
func blameCards(err error, cards gpu.Access) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if strings.Contains(text, "could not select device driver") {
		return driver.RefusalError("the Docker engine cannot hand out NVIDIA cards: install the NVIDIA Container Toolkit, and then restart the engine")
	}
	if _, cause, found := strings.Cut(text, "nvidia-container-cli: "); found && len(cards.Hooked()) > 0 {
		return driver.RefusalError("NVIDIA's hook cannot give it its cards: " + cause)
	}
	if _, cause, found := strings.Cut(text, "while adding custom device "); found {
		return driver.RefusalError("the Docker engine cannot give it its card's device " + cause)
	}
	return err
}
