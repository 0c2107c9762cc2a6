package docker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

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

// TryCards implements driver.Driver. The engine tells only at a start, so it starts a container in which our binary ends at once.
func (d *Driver) TryCards(ctx context.Context, launch driver.Launch) error {
	host := &container.HostConfig{
		Mounts:     []mount.Mount{bind(launch.Supervisor.Dir, supervisorMount, true)},
		AutoRemove: true, NetworkMode: "none", LogConfig: container.LogConfig{Type: "none"},
	}
	if giveCards(launch.Cards, &host.Resources); len(host.Devices)+len(host.DeviceRequests) == 0 {
		return nil
	}
	config := d.config(launch)
	config.Entrypoint = launch.Supervisor.Command(supervisorMount, "supervise") // with nothing to supervise
	config.Labels = map[string]string{labelCluster: d.clusterID, labelHost: d.hostID}
	config.Hostname, config.WorkingDir = "", "/"

	// A creation that is cut off may land after it has been cleared up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()
	name := "serviced-cards-" + d.hostID + "-" + launch.Key
	_, err := d.api().ContainerCreate(ctx, config, host, nil, nil, name)
	if err == nil {
		err = d.start(ctx, name)
	}
	_ = d.delete(ctx, name, true) // the engine may be at it already
	if refusal, ok := errors.AsType[driver.RefusalError](blameCards(err, launch.Cards)); ok {
		return refusal
	}
	return nil // any other fault is for the start to report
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
