package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

const (
	// fillMount is where the container that fills a volume sees it.
	fillMount = "/.serviced/fill"
	// labelFill holds the volume's name on that container.
	labelFill = "serviced.fill"
)

func mountFor(m instance.Mounted) mount.Mount {
	if m.Name != "" {
		return bind(m.Source, m.ContainerPath, m.ReadOnly)
	}
	// The engine fills it from its own path, and the supervisor from any other.
	elsewhere := m.InitPath != "" && path.Clean(m.InitPath) != path.Clean(m.ContainerPath)
	return mount.Mount{Type: mount.TypeVolume, Target: m.ContainerPath, VolumeOptions: &mount.VolumeOptions{NoCopy: elsewhere}}
}

// Fill implements driver.Driver. Our binary does the copying, in a container of the image that runs nothing else.
func (d *Driver) Fill(ctx context.Context, launch driver.Launch, m domain.Mount, dir string) error {
	order, err := json.Marshal(instance.Filling{Dir: fillMount, From: cmp.Or(m.InitPath, m.ContainerPath), Owner: m.Owner, Permission: m.Permission})
	if err != nil {
		return err
	}
	name := "serviced-fill-" + d.hostID + "-" + launch.Key
	discard := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
		defer cancel()
		return d.delete(ctx, name, true)
	}
	if err := discard(); err != nil { // an earlier agent may have left one
		return err
	}
	img, err := d.imageOf(ctx, launch.Spec)
	if err != nil {
		return fmt.Errorf("inspect the image %s: %w", launch.Spec.Image, err)
	}
	config := d.config(launch, img)
	config.Entrypoint = launch.Supervisor.Command(supervisorMount, "supervise", instance.FillWord, string(order))
	config.Labels = map[string]string{labelCluster: d.clusterID, labelHost: d.hostID, labelFill: m.Name}
	config.Hostname, config.WorkingDir = "", "/"
	link, err := d.runAttached(ctx, name, config, &container.HostConfig{
		Mounts: []mount.Mount{bind(launch.Supervisor.Dir, supervisorMount, true), bind(dir, fillMount, false)},
		Init:   new(false), AutoRemove: true, NetworkMode: "none", LogConfig: container.LogConfig{Type: "none"},
	})
	if err == nil {
		defer link.Drop()
		defer context.AfterFunc(ctx, link.Drop)()
		if said, _ := io.ReadAll(io.LimitReader(link.Out, 1<<10)); string(said) != instance.FillWord {
			err = errors.New(cmp.Or(link.Complaint.String(), "the container that copies the image's files was cut off"))
		}
	}
	return errors.Join(err, discard())
}

// runAttached starts a new container, and misses none of its output.
func (d *Driver) runAttached(ctx context.Context, name string, config *container.Config, host *container.HostConfig) (*driver.Link, error) {
	// A creation that is cut off may land after the caller has cleared up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()
	config.AttachStdin, config.AttachStdout, config.AttachStderr = config.OpenStdin, true, true
	created, err := d.api().ContainerCreate(ctx, config, host, nil, nil, name)
	if err != nil {
		return nil, fmt.Errorf("create the container: %w", err)
	}
	stream, err := d.api().ContainerAttach(ctx, created.ID, container.AttachOptions{Stream: true, Stdin: config.OpenStdin, Stdout: true, Stderr: true})
	if err != nil {
		return nil, fmt.Errorf("attach to the container: %w", err)
	}
	if err := d.start(ctx, created.ID); err != nil {
		stream.Close()
		return nil, err
	}
	return linkTo(stream), nil
}
