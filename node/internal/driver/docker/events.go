package docker

import (
	"context"
	"time"

	"github.com/docker/docker/api/types/events"

	"serviced/internal/await"
)

// Watch implements driver.Driver.
func (d *Driver) Watch(ctx context.Context, changed func()) {
	const shortest, longest = 100 * time.Millisecond, 2 * time.Second
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		_ = d.followEvents(ctx, changed) // List finds out what is wrong
		changed()
		if time.Since(began) > readTimeout {
			pause = shortest
		}
		if !await.Pause(ctx, pause) {
			return
		}
	}
}

// followEvents returns when the stream breaks.
func (d *Driver) followEvents(ctx context.Context, changed func()) error {
	if err := d.agree(ctx); err != nil {
		return err
	}
	filter := d.ownFilter()
	filter.Add("type", string(events.ContainerEventType))
	for _, action := range []events.Action{events.ActionStart, events.ActionDie, events.ActionDestroy, events.ActionPause, events.ActionUnPause} {
		filter.Add("event", string(action))
	}
	messages, failed := d.api().Events(ctx, events.ListOptions{Filters: filter})
	// The engine answers before it has subscribed, and may drop events in a burst, so a second look follows.
	again := time.NewTimer(time.Second)
	defer again.Stop()
	for {
		changed()
		select {
		case message := <-messages:
			if message.Action != events.ActionStart && message.Action != events.ActionDestroy {
				d.awaitListing(ctx, message.Actor.ID)
			}
			again.Reset(time.Second)
		case <-again.C:
		case err := <-failed:
			return err
		}
	}
}

// awaitListing returns once List shows a container's death or pause. The engine announces
// that first, while it holds a lock that an inspection has to wait for.
func (d *Driver) awaitListing(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = d.api().ContainerInspect(ctx, id)
}
