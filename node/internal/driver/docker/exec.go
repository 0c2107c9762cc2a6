package docker

import (
	"context"
	"fmt"
	"io"
	"slices"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/pkg/stdcopy"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/images"
	"serviced/node/internal/instance"
)

// labelShell holds the service's path, on a container that is not an instance.
const labelShell = "serviced.shell"

// Enter implements driver.Executor.
func (d *Driver) Enter(ctx context.Context, launch driver.Launch) (*driver.Link, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	id, err := d.find(ctx, launch.Key)
	if err != nil {
		return nil, err
	}
	var c container.InspectResponse
	if id != "" {
		c, err = d.api().ContainerInspect(ctx, id)
	}
	switch {
	case id == "" || cerrdefs.IsNotFound(err) || err == nil && !c.State.Running:
		return nil, domain.Errorf(domain.NotFound, "it has no running container")
	case err != nil:
		return nil, fmt.Errorf("inspect the container: %w", err)
	}
	// The container has the copy of the binary that it was made with, which may not be the agent's.
	own := c.Config.Entrypoint
	created, err := d.api().ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd:  append(slices.Clone(own[:max(len(own)-1, 0)]), instance.ErrandWord),
		User: "0:0", AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, fmt.Errorf("enter the container: %w", err)
	}
	stream, err := d.api().ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	if err != nil {
		return nil, fmt.Errorf("enter the container: %w", err)
	}
	return linkTo(stream), nil
}

func (d *Driver) shellName(key string) string { return "serviced-shell-" + d.hostID + "-" + key }

// Open implements driver.Executor.
func (d *Driver) Open(ctx context.Context, launch driver.Launch, errand *instance.Errand) (*driver.Link, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	img, err := d.imageOf(ctx, launch.Spec)
	if err != nil {
		return nil, fmt.Errorf("inspect the image %s: %w", launch.Spec.Image, err)
	}
	spec := *launch.Spec
	spec.Args, launch.Spec = []string{instance.ErrandWord}, &spec // never run, but a plan must have a command
	if errand.Plan, err = planFor(launch, img); err != nil {
		return nil, err
	}

	config, host := d.config(launch, img), d.hostConfig(launch)
	config.Entrypoint = launch.Supervisor.Command(supervisorMount, "supervise", instance.ErrandWord)
	config.Labels = map[string]string{labelCluster: d.clusterID, labelHost: d.hostID, labelShell: spec.Path, labelImage: spec.Image}
	// If the agent dies, the engine closes the input, which ends the container, which it then removes.
	config.OpenStdin, config.StdinOnce, host.AutoRemove = true, true, true
	host.LogConfig = container.LogConfig{Type: "none"}
	// Without the status file, it is not taken for an instance.
	host.Mounts = slices.DeleteFunc(host.Mounts, func(m mount.Mount) bool { return m.Target == instance.Mount.StatusFile() })
	d.markSaved(&spec, images.IDOf(img), config, host)
	return d.runAttached(ctx, d.shellName(launch.Key), config, host)
}

// Discard implements driver.Executor.
func (d *Driver) Discard(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := d.agree(ctx); err != nil {
		return err
	}
	if kept, err := d.keepSaved(ctx, d.shellName(key)); kept || err != nil {
		return err
	}
	return d.delete(ctx, d.shellName(key), true)
}

func linkTo(stream types.HijackedResponse) *driver.Link {
	out, written := io.Pipe()
	complaint := &driver.FirstLine{}
	go func() {
		_, err := stdcopy.StdCopy(written, complaint, stream.Reader)
		written.CloseWithError(err)
	}()
	return &driver.Link{In: input{&stream}, Out: out, Complaint: complaint, Drop: func() {
		stream.Close()
		_ = out.Close()
	}}
}

// input is the sending half of a stream.
type input struct{ stream *types.HijackedResponse }

func (in input) Write(p []byte) (int, error) { return in.stream.Conn.Write(p) }
func (in input) Close() error                { return in.stream.CloseWrite() }
