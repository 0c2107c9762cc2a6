package docker

import (
	"context"
	"maps"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"

	"serviced/domain"
	"serviced/node/internal/images"
)

// markSaved makes the container of a shell that has a SaveAs outlast its command.
func (d *Driver) markSaved(spec *domain.InstanceSpec, imageID string, config *container.Config, host *container.HostConfig) {
	if spec.Shell != nil && spec.Shell.SaveAs != "" {
		maps.Copy(config.Labels, d.shells().Labels(spec, imageID))
		host.AutoRemove = false
	}
}

func (d *Driver) shells() images.Shells {
	return images.Shells{ClusterID: d.clusterID, HostID: d.hostID}
}

// keepSaved stops a shell's container and reports true, if it is to be kept.
func (d *Driver) keepSaved(ctx context.Context, name string) (bool, error) {
	c, err := d.api().ContainerInspect(ctx, name)
	switch {
	case cerrdefs.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, d.silent(err)
	case !d.shells().Holds(c.Config.Labels) || c.State.Status == container.StateCreated:
		return false, nil
	}
	if err := d.api().ContainerStop(ctx, c.ID, container.StopOptions{Timeout: new(0)}); err != nil && !cerrdefs.IsNotFound(err) {
		return false, d.silent(err)
	}
	d.awaitListing(ctx, c.ID)
	return true, d.shells().Sweep(ctx)
}
