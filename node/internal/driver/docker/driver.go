package docker

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/pkg/stdcopy"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/images"
	"serviced/node/internal/meter"
)

// The labels of our containers.
const (
	labelCluster = "serviced.cluster"
	labelHost    = "serviced.host"
	labelKey     = "serviced.key"
	labelService = "serviced.service"
	labelIndex   = "serviced.index"
	labelPath    = "serviced.path"
)

// Driver is the Docker runtime of one host.
type Driver struct {
	engine
	pulls
	// Peers may be nil, and images then come only from registries.
	Peers   Peers
	Options Options

	clusterID, hostID string
	root              string
	log               *slog.Logger
	sysctl            sync.Mutex
	finder            images.Finder
	cgroups           map[string]meter.Cgroup // by container ID; only Read uses it
}

// New returns the driver of a host whose instance directories lie under root. It does not call the engine.
func New(clusterID, hostID, root string, log *slog.Logger) (*Driver, error) {
	d := &Driver{clusterID: clusterID, hostID: hostID, root: root, log: log}
	if err := d.open(); err != nil {
		return nil, err
	}
	return d, nil
}

// Check implements driver.Driver.
func (d *Driver) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return d.check(ctx, d.root)
}

func (d *Driver) owns(labels map[string]string) bool {
	return labels[labelCluster] == d.clusterID && labels[labelHost] == d.hostID
}

func (d *Driver) ownFilter() filters.Args {
	return filters.NewArgs(filters.Arg("label", labelCluster+"="+d.clusterID), filters.Arg("label", labelHost+"="+d.hostID))
}

// list returns those of our containers that have all of labels.
func (d *Driver) list(ctx context.Context, labels ...string) ([]container.Summary, error) {
	if err := d.agree(ctx); err != nil {
		return nil, err
	}
	filter := d.ownFilter()
	for _, label := range labels {
		filter.Add("label", label)
	}
	found, err := d.api().ContainerList(ctx, container.ListOptions{All: true, Filters: filter})
	if err != nil {
		d.agreed.Store(false)
		return nil, d.silent(err)
	}
	return slices.DeleteFunc(found, func(c container.Summary) bool { return !mountsStatus(c.Mounts) }), nil
}

// List implements driver.Driver.
func (d *Driver) List(ctx context.Context) (map[string]driver.Unit, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	found, err := d.list(ctx)
	if err != nil {
		return nil, err
	}
	units := make(map[string]driver.Unit, len(found))
	for _, c := range found {
		// A dead container is one whose files the engine failed to delete. It can never run.
		if c.State == container.StateDead {
			continue
		}
		unit := driver.Unit{ContainerID: c.ID, Running: c.State == container.StateRunning || c.State == container.StatePaused}
		unit.Frozen = c.State == container.StatePaused
		if unit.Running && c.NetworkSettings != nil {
			unit.IP = addressIn(c.NetworkSettings.Networks)
		}
		if c.State == container.StateExited {
			unit.Exit, unit.LastWords = d.postMortem(ctx, c.ID)
		}
		units[c.Labels[labelKey]] = unit
	}
	return units, nil
}

// postMortem tells what it can of how a container ended.
func (d *Driver) postMortem(ctx context.Context, id string) (exit *domain.Exit, lastWords string) {
	c, err := d.api().ContainerInspect(ctx, id)
	if err != nil || c.State.Running {
		return nil, ""
	}
	at, err := time.Parse(time.RFC3339Nano, c.State.FinishedAt)
	if err != nil {
		return nil, ""
	}
	exit = &domain.Exit{Code: c.State.ExitCode, At: at, OutOfMemory: c.State.OOMKilled}
	if exit.Code == 0 || exit.Code > 128 {
		return exit, ""
	}
	var output bytes.Buffer
	_ = d.copyLogs(ctx, id, domain.LogOptions{Tail: 1}, io.Discard, &output) // the exit code is enough
	return exit, strings.TrimSpace(output.String())
}

// find returns the ID of the instance's container, or "" if it has none.
// It goes by label, since an operator may have renamed the container.
func (d *Driver) find(ctx context.Context, key string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	found, err := d.list(ctx, labelKey+"="+key)
	if len(found) == 0 {
		return "", err
	}
	return found[0].ID, nil
}

// Remove implements driver.Driver.
func (d *Driver) Remove(ctx context.Context, key string, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, grace+changeTimeout)
	defer cancel()
	id, err := d.find(ctx, key)
	if err != nil || id == "" {
		return err
	}
	if seconds := int(grace.Seconds()); seconds > 0 {
		err := d.api().ContainerStop(ctx, id, container.StopOptions{Timeout: &seconds})
		// A paused container refuses to stop on some engines. Only force helps there.
		if err != nil && !cerrdefs.IsNotFound(err) && !cerrdefs.IsConflict(err) {
			return fmt.Errorf("stop the container: %w", err)
		}
	}
	if err = d.delete(ctx, id, true); err != nil {
		if c, inspectErr := d.api().ContainerInspect(ctx, id); inspectErr == nil && c.State.Status == container.StateDead {
			return nil // the engine clears it away when it next starts
		}
	}
	return err
}

// Kill implements driver.Driver.
func (d *Driver) Kill(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	id, err := d.find(ctx, key)
	if err != nil {
		return err
	}
	if id != "" {
		err = d.api().ContainerKill(ctx, id, "KILL")
	}
	switch {
	case id == "", cerrdefs.IsNotFound(err), cerrdefs.IsConflict(err):
		return domain.Errorf(domain.NotFound, "it has no running container")
	case err != nil:
		return fmt.Errorf("kill the container: %w", err)
	default:
		return nil
	}
}

// delete returns once the container is gone, also if someone else is removing it.
func (d *Driver) delete(ctx context.Context, id string, force bool) error {
	for {
		err := d.api().ContainerRemove(ctx, id, container.RemoveOptions{Force: force, RemoveVolumes: true})
		if err == nil || cerrdefs.IsNotFound(err) {
			return nil
		}
		if !cerrdefs.IsConflict(err) || !strings.Contains(err.Error(), "already in progress") {
			return fmt.Errorf("remove the container: %w", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Logs implements driver.Driver.
func (d *Driver) Logs(ctx context.Context, key string, options domain.LogOptions, stdout, stderr io.Writer) error {
	id, err := d.find(ctx, key)
	if err != nil {
		return domain.Errorf(domain.Unavailable, "%v", err)
	}
	if id != "" {
		err = d.copyLogs(ctx, id, options, stdout, stderr)
	}
	if id == "" || cerrdefs.IsNotFound(err) || cerrdefs.IsConflict(err) {
		return domain.Errorf(domain.NotFound, "it has no container")
	}
	return err
}

func (d *Driver) copyLogs(ctx context.Context, id string, options domain.LogOptions, stdout, stderr io.Writer) error {
	request := container.LogsOptions{ShowStdout: true, ShowStderr: true, Follow: options.Follow, Timestamps: options.Timestamps}
	if options.Tail >= 0 {
		request.Tail = strconv.Itoa(options.Tail)
	}
	stream, err := d.api().ContainerLogs(ctx, id, request)
	if err == nil {
		defer stream.Close()
		_, err = stdcopy.StdCopy(stdout, stderr, stream)
	}
	if err != nil {
		return fmt.Errorf("read the container's output: %w", err)
	}
	return nil
}
