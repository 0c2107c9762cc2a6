package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/mount"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// supervisorMount is where a container sees our binary.
const supervisorMount = "/.serviced/bin"

// nobody needs no /etc/passwd.
const nobody = "65534:65534"

// leastCPUShares is the lowest weight that the kernel takes.
const leastCPUShares = 2

// mountsStatus tells our containers from those of an image that was committed from one, which inherit the labels.
func mountsStatus(mounts []container.MountPoint) bool {
	return slices.ContainsFunc(mounts, func(m container.MountPoint) bool { return m.Destination == instance.Mount.StatusFile() })
}

// Start implements driver.Driver.
func (d *Driver) Start(ctx context.Context, launch driver.Launch) (driver.Unit, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	id, err := d.revive(ctx, launch)
	if err == nil && id == "" {
		if id, err = d.create(ctx, launch); err == nil {
			err = d.startPublished(ctx, id, launch.Published)
		}
	}
	if err != nil {
		return driver.Unit{}, cmp.Or(d.TryCards(ctx, launch), err)
	}
	unit := driver.Unit{ContainerID: id, Running: true}
	if c, err := d.api().ContainerInspect(ctx, id); err == nil && c.NetworkSettings != nil { // or else the next List tells
		unit.IP = addressIn(c.NetworkSettings.Networks)
	}
	return unit, nil
}

// revive starts the container that the instance had, which keeps its files and its logs.
// It returns "" if a new one is needed.
func (d *Driver) revive(ctx context.Context, launch driver.Launch) (string, error) {
	id, err := d.find(ctx, launch.Key)
	if err != nil || id == "" {
		return "", err
	}
	outdated, err := d.hasOtherCards(ctx, id, launch.Cards)
	if err != nil {
		return "", fmt.Errorf("inspect the container: %w", err)
	}
	if _, err := launch.Dir.ReadPlan(); err == nil && !outdated && d.startPublished(ctx, id, launch.Published) == nil {
		return id, nil
	}
	// Without force, this spares a container that started although the reply was lost.
	return "", d.delete(ctx, id, false)
}

func (d *Driver) start(ctx context.Context, id string) error {
	err := d.api().ContainerStart(ctx, id, container.StartOptions{})
	if err == nil {
		return nil
	}
	if c, inspectErr := d.api().ContainerInspect(ctx, id); inspectErr == nil && c.State.Running {
		return nil
	}
	return fmt.Errorf("start the container: %w", err)
}

func (d *Driver) create(ctx context.Context, launch driver.Launch) (string, error) {
	img, err := d.imageOf(ctx, launch.Spec)
	if err != nil {
		return "", fmt.Errorf("inspect the image %s: %w", launch.Spec.Image, err)
	}
	plan, err := planFor(launch, img)
	if err != nil {
		return "", err
	}
	if err := launch.Dir.WritePlan(plan); err != nil {
		return "", err
	}
	name, config, host := d.name(launch), d.config(launch, img), d.hostConfig(launch)
	publish(launch.Published, config, host)
	created, err := d.api().ContainerCreate(ctx, config, host, nil, nil, name)
	if err == nil {
		return created.ID, nil
	}
	// The engine may have made it all the same, for this call or an earlier one.
	if c, inspectErr := d.api().ContainerInspect(ctx, name); inspectErr == nil && d.owns(c.Config.Labels) && c.Config.Labels[labelKey] == launch.Key {
		return c.ID, nil
	}
	if cerrdefs.IsConflict(err) {
		return "", fmt.Errorf("create the container: the name %s is taken; if it stays so, remove or rename the container that has it", name)
	}
	return "", fmt.Errorf("create the container: %w", err)
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// name reads well in `docker ps`, and is the same at every try, so the engine refuses a second container.
func (d *Driver) name(launch driver.Launch) string {
	service := notInName.ReplaceAllString(path.Base(launch.Spec.Path), "_")
	sum := sha256.Sum256([]byte(d.clusterID + "/" + d.hostID + "/" + launch.Key))
	return fmt.Sprintf("serviced-%.40s-%d-%x", service, launch.Spec.Index, sum[:6])
}

func planFor(launch driver.Launch, img *image.InspectResponse) (*instance.Plan, error) {
	spec := launch.Spec
	plan := launch.Plan(domain.RuntimeDocker)
	plan.Names = true
	plan.Login = spec.RunAs != "" && spec.RunAs != "root"
	plan.WorkDir = cmp.Or(spec.WorkingDir, "/")
	plan.Argv = slices.Concat(spec.Entrypoint, spec.Args)
	if own := img.Config; own != nil {
		plan.Env = slices.Concat(own.Env, launch.Env)
		if spec.Command == "" {
			plan.User = cmp.Or(spec.RunAs, own.User)
			plan.WorkDir = cmp.Or(spec.WorkingDir, own.WorkingDir, "/")
			plan.StopSignal = own.StopSignal
			switch { // as in Docker, the image's cmd is meant for its own entrypoint
			case len(spec.Entrypoint) > 0:
			case len(spec.Args) > 0:
				plan.Argv = slices.Concat(own.Entrypoint, spec.Args)
			default:
				plan.Argv = slices.Concat(own.Entrypoint, own.Cmd)
			}
		}
	}
	if spec.LoadWorker {
		launch.RunLoadWorker(plan, supervisorMount, nobody)
	}
	if plan.Command == "" && len(plan.Argv) == 0 {
		return nil, errors.New("neither the service nor its image " + spec.Image + " has a command: give the service a Command")
	}
	return plan, nil
}

func (d *Driver) config(launch driver.Launch, img *image.InspectResponse) *container.Config {
	spec := launch.Spec
	return &container.Config{
		Image:      img.ID,
		Hostname:   spec.Hostname,
		WorkingDir: spec.WorkingDir, // which the engine makes if the image lacks it
		Env:        launch.Env,
		Entrypoint: launch.Supervisor.Command(supervisorMount, "supervise", string(instance.Mount)),
		// The supervisor needs root to write files, and switches to the command's user itself.
		User:        "0:0",
		StopSignal:  "SIGTERM",
		StopTimeout: new(int(instance.Grace(spec.StopSeconds).Seconds()) + 2),
		// The image's own check would run as root, and nothing reads its result.
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Labels: map[string]string{
			labelCluster: d.clusterID,
			labelHost:    d.hostID,
			labelKey:     launch.Key,
			labelService: spec.ServiceID,
			labelIndex:   strconv.Itoa(spec.Index),
			labelPath:    spec.Path,
			labelImage:   spec.Image,
		},
	}
}

func (d *Driver) hostConfig(launch driver.Launch) *container.HostConfig {
	spec := launch.Spec
	config := &container.HostConfig{
		Mounts: []mount.Mount{
			bind(launch.Supervisor.Dir, supervisorMount, true),
			bind(launch.Dir.Control(), instance.Mount.Control(), true),
			bind(launch.Dir.StatusFile(), instance.Mount.StatusFile(), false),
			bind(launch.Dir.AnswerFile(), instance.Mount.AnswerFile(), false),
			bind(launch.Dir.Journal(), instance.Mount.Journal(), false),
		},
		// An engine's default init would take the supervisor's place as PID 1.
		Init:        new(false),
		LogConfig:   d.Options.logConfig(),
		DNS:         d.Options.DNS,
		CapAdd:      []string{"NET_ADMIN"}, // see instance.Plan.Names
		Privileged:  spec.Privileged,
		OomScoreAdj: spec.OomScoreAdj,
		Resources:   container.Resources{Memory: max(int64(spec.MemoryLimit), 0), CPUShares: max(spec.CPUShares, 0)},
	}
	if slices.ContainsFunc(spec.Secrets, func(s domain.Secret) bool { return s.File != "" }) {
		config.Mounts = append(config.Mounts, mount.Mount{Type: mount.TypeTmpfs, Target: instance.SecretsDir, TmpfsOptions: &mount.TmpfsOptions{Mode: 0o755}})
	}
	for _, m := range launch.Mounts {
		config.Mounts = append(config.Mounts, mountFor(m))
	}
	if spec.OomKillDisable {
		config.OomKillDisable = new(true)
	}
	if launch.BestEffort {
		config.OomScoreAdj, config.OomKillDisable, config.CPUShares = instance.BestEffortOOMScore, nil, leastCPUShares
	}
	giveCards(launch.Cards, &config.Resources)
	return config
}
