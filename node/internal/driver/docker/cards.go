package docker

import (
	"context"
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

// TryCards implements driver.Driver. The engine tells only at a start, and in words that differ with each vendor's hook and each release.
// So the cards are to blame if a container starts without them, and neither before nor after that with them.
func (d *Driver) TryCards(ctx context.Context, launch driver.Launch) error {
	starts := func(cards gpu.Access) bool { return d.trial(ctx, launch, cards) == nil }
	if len(launch.Cards.Devices())+len(launch.Cards.Hooked()) == 0 || starts(launch.Cards) || !starts(gpu.Access{}) {
		return nil // any other fault is for the start to report
	}
	if err := d.trial(ctx, launch, launch.Cards); err != nil && ctx.Err() == nil {
		return cardRefusal(err.Error())
	}
	return nil
}

// trial starts a container in which our binary ends at once.
func (d *Driver) trial(ctx context.Context, launch driver.Launch, cards gpu.Access) error {
	img, err := d.imageOf(ctx, launch.Spec)
	if err != nil {
		return err
	}
	host := &container.HostConfig{
		Mounts:     []mount.Mount{bind(launch.Supervisor.Dir, supervisorMount, true)},
		AutoRemove: true, NetworkMode: "none", LogConfig: container.LogConfig{Type: "none"},
	}
	giveCards(cards, &host.Resources)
	config := d.config(launch, img)
	config.Entrypoint = launch.Supervisor.Command(supervisorMount, "supervise") // with nothing to supervise
	config.Labels = map[string]string{labelCluster: d.clusterID, labelHost: d.hostID}
	config.Hostname, config.WorkingDir, config.Env = "", "/", append(hookSettings(launch.Spec.Environment), cards.HookOrder())

	// A creation that is cut off may land after it has been cleared up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()
	name := "serviced-cards-" + d.hostID + "-" + launch.Key
	_, err = d.api().ContainerCreate(ctx, config, host, nil, nil, name)
	if err == nil {
		err = d.start(ctx, name)
	}
	_ = d.delete(ctx, name, true) // the engine may be at it already
	return err
}

// hookSettings are the variables that NVIDIA's hook reads, such as NVIDIA_DISABLE_REQUIRE, but for the choice of cards.
func hookSettings(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return !strings.HasPrefix(entry, "NVIDIA_") || strings.HasPrefix(entry, "NVIDIA_VISIBLE_DEVICES=")
	})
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

// cardRefusal picks the cause out of an engine's error, in which each layer has wrapped it.
func cardRefusal(text string) driver.RefusalError {
	if strings.Contains(text, "could not select device driver") {
		return "the Docker engine cannot hand out NVIDIA cards: install the NVIDIA Container Toolkit, and then restart the engine"
	}
	for _, wrapping := range []string{"from daemon: ", "OCI runtime create failed: ", "stderr: ", "nvidia-container-cli: "} {
		if _, cause, found := strings.Cut(text, wrapping); found {
			text = cause
		}
	}
	return driver.RefusalError("the Docker engine cannot give it its cards: " + strings.TrimSuffix(strings.ReplaceAll(text, "\n", "; "), ": unknown"))
}
