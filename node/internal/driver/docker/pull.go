package docker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"

	"serviced/node/internal/images"
)

// pullPatience is how long a pull may go without progress.
const pullPatience = 5 * time.Minute

func (e *engine) pull(ctx context.Context, name string) error {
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
	stream, err := e.api().ImagePull(ctx, name, image.PullOptions{RegistryAuth: auth})
	if err == nil {
		defer stream.Close()
		err = images.ReadProgress(stream, func(string) { stalled.Reset(pullPatience) })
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
