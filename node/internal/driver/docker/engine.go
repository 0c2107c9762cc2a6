// Package docker runs supervisors in containers, on the engine in DOCKER_HOST.
package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/client"
)

// The client sets no timeouts of its own.
const (
	probeTimeout  = 5 * time.Second
	readTimeout   = 10 * time.Second
	changeTimeout = 2 * time.Minute
)

// engine is a client that is replaced whenever the API version has to be agreed anew.
// The client's own negotiation happens only once, and races with its other calls.
type engine struct {
	current atomic.Pointer[client.Client]
	// agreed is cleared when the engine goes away, since it may come back as another release.
	agreed atomic.Bool
}

func (e *engine) api() *client.Client { return e.current.Load() }

// open checks the settings, without calling the engine.
func (e *engine) open() error {
	api, err := newClient()
	e.current.Store(api)
	return err
}

func newClient() (*client.Client, error) {
	// An engine that is shutting down refuses new connections but serves the old. Over one of those,
	// the agent would revive each container as the engine stops it, and leave them half made.
	api, err := client.NewClientWithOpts(client.FromEnv, client.WithHTTPHeaders(map[string]string{"Connection": "close"}))
	if err != nil {
		return nil, fmt.Errorf("cannot use the Docker engine: %w; check DOCKER_HOST and DOCKER_CERT_PATH", err)
	}
	return api, nil
}

// agree makes sure that the client speaks a version that the engine does.
func (e *engine) agree(ctx context.Context) error {
	if e.agreed.Load() {
		return nil
	}
	api, err := newClient()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	ping, err := api.Ping(ctx)
	if err != nil {
		return e.silent(err)
	}
	api.NegotiateAPIVersionPing(ping)
	e.current.Store(api)
	e.agreed.Store(true)
	return nil
}

// silent words the failure of a call that any working engine answers.
func (e *engine) silent(err error) error {
	host := e.api().DaemonHost()
	switch {
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("this user may not open the Docker engine's socket at %s: "+
			"check the socket's rights and the docker group, or set DOCKER_HOST", host)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the Docker engine at %s does not answer in time: check its log and its load, and DOCKER_HOST", host)
	case client.IsErrConnectionFailed(err):
		return fmt.Errorf("the Docker engine at %s does not answer: check that it runs, DOCKER_HOST, and the socket's rights", host)
	default:
		return fmt.Errorf("the Docker engine at %s does not answer as it should; check its log, and DOCKER_HOST: %w", host, err)
	}
}

// check finds out whether the engine can run our binary from path.
func (e *engine) check(ctx context.Context, path string) error {
	if err := e.agree(ctx); err != nil {
		return err
	}
	api := e.api()
	version, err := api.ServerVersion(ctx)
	if err != nil {
		return e.silent(err)
	}
	if version.Os != runtime.GOOS || version.Arch != runtime.GOARCH {
		return fmt.Errorf("the Docker engine at %s runs %s/%s containers, which cannot run this %s/%s binary as their supervisor: "+
			"run serviced on the engine's machine, or use the process runtime",
			api.DaemonHost(), version.Os, version.Arch, runtime.GOOS, runtime.GOARCH)
	}
	// The engine checks mounts before it looks for the image, and no image has this ID, so nothing is made.
	_, err = api.ContainerCreate(ctx,
		&container.Config{Image: "sha256:" + strings.Repeat("0", 64)},
		&container.HostConfig{Mounts: []mount.Mount{bind(path, supervisorMount, true)}}, nil, nil, "")
	if cerrdefs.IsInvalidArgument(err) && strings.Contains(err.Error(), path) {
		return fmt.Errorf("the Docker engine at %s cannot see %s, so it cannot mount the supervisor into containers: "+
			"check that DOCKER_HOST names an engine on this machine, and that it sees that path under the same name",
			api.DaemonHost(), path)
	}
	return nil
}

// Probe returns why containers cannot be run from this binary, if they cannot.
func Probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var e engine
	if err := e.open(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this binary: %w", err)
	}
	return e.check(ctx, self)
}

func bind(source, target string, readOnly bool) mount.Mount {
	return mount.Mount{Type: mount.TypeBind, Source: source, Target: target, ReadOnly: readOnly}
}
