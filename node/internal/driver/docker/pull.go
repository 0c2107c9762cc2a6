package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"

	"serviced/domain"
)

// pullPatience is how long a pull may go without progress.
const pullPatience = 5 * time.Minute

// Fetch implements driver.Driver.
func (d *Driver) Fetch(ctx context.Context, spec *domain.InstanceSpec, pulling func()) error {
	if _, err := reference.ParseAnyReference(spec.Image); err != nil {
		return fmt.Errorf("ImageID %q is not the name of an image: %w", spec.Image, err)
	}
	brief, cancel := context.WithTimeout(ctx, readTimeout)
	_, err := d.api().ImageInspect(brief, spec.Image)
	cancel()
	if err == nil {
		return nil
	}
	if !cerrdefs.IsNotFound(err) {
		return d.silent(err)
	}
	pulling()
	if err := d.share(ctx, spec.Image, d.pull); err != nil {
		return fmt.Errorf("pull %s: %w", spec.Image, err)
	}
	return nil
}

func (d *Driver) pull(ctx context.Context, name string) error {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return err
	}
	// A public image needs no credentials, so trouble with them matters only if the pull fails.
	auth, authErr := registryAuth(ctx, configDir(), reference.Domain(named))

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(pullPatience, func() { cancel(fmt.Errorf("no progress for %s", pullPatience)) })
	defer stalled.Stop()
	stream, err := d.api().ImagePull(ctx, name, image.PullOptions{RegistryAuth: auth})
	if err == nil {
		defer stream.Close()
		err = readProgress(stream, func() { stalled.Reset(pullPatience) })
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case authErr != nil:
		return fmt.Errorf("%w; without credentials: %w", authErr, err)
	default:
		return err
	}
}

// readProgress reads to the end, because a pull that fails late says so inside a successful reply.
func readProgress(stream io.Reader, progressed func()) error {
	for decoder := json.NewDecoder(stream); ; progressed() {
		var message struct{ ErrorDetail *struct{ Message string } }
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.ErrorDetail != nil:
			return errors.New(message.ErrorDetail.Message)
		}
	}
}

// pulls lets the instances that need one image wait for one pull.
type pulls struct {
	mu      sync.Mutex
	running map[string]*sharedPull
}

type sharedPull struct {
	waiters int
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
}

// share joins the pull of an image, or starts it. A pull ends early when nobody waits for it.
func (p *pulls) share(ctx context.Context, name string, pull func(context.Context, string) error) error {
	p.mu.Lock()
	shared := p.running[name]
	if shared == nil {
		pullCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		shared = &sharedPull{cancel: cancel, done: make(chan struct{})}
		if p.running == nil {
			p.running = map[string]*sharedPull{}
		}
		p.running[name] = shared
		go func() {
			shared.err = pull(pullCtx, name)
			close(shared.done)
		}()
	}
	shared.waiters++
	p.mu.Unlock()

	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if shared.waiters--; shared.waiters == 0 {
			shared.cancel()
			delete(p.running, name)
		}
	}()
	select {
	case <-shared.done:
		return shared.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
