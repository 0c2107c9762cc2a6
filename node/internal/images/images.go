// Package images lists, saves and loads the images of the engine in DOCKER_HOST.
package images

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"serviced/domain"
	"serviced/internal/await"
)

const (
	readTimeout = 30 * time.Second
	// maxListBytes keeps a list, which is some 500 images, well within one coordinator request.
	maxListBytes = 168 << 10
)

// Engine is the images of one engine. Its zero value is ready, and outlasts the engine's restarts.
type Engine struct {
	finder Finder

	mu sync.Mutex
	// tagged spares List an inspection of each image. It is keyed by the engine's ID.
	tagged map[string]tagging
}

type tagging struct {
	id, tags string
	size     int64 // see holding
	at       time.Time
}

// connect returns a client for one job, since the engine may have become another release since the last.
func connect() (*client.Client, error) {
	api, err := client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation(), client.WithHTTPHeaders(map[string]string{"Connection": "close"}))
	if err != nil {
		return nil, fmt.Errorf("cannot use the Docker engine: %w", err)
	}
	return api, nil
}

func inspect(ctx context.Context, api *client.Client, name string) (*image.InspectResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	found, err := api.ImageInspect(ctx, name)
	return &found, err
}

// Has reports whether the engine answers, and has the image.
func (e *Engine) Has(ctx context.Context, id string) bool {
	api, err := connect()
	if err != nil {
		return false
	}
	_, err = e.finder.Find(ctx, api, id, "")
	return err == nil
}

// List gives the images, the most lately tagged first, as far as they fit in a Stock.
func (e *Engine) List(ctx context.Context) ([]domain.Image, error) {
	api, err := connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	found, err := api.ImageList(ctx, image.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the images: %w", err)
	}
	list, tagged := make([]domain.Image, 0, len(found)), make(map[string]tagging, len(found))
	for _, summary := range found {
		one := domain.Image{EngineID: summary.ID, Tags: named(summary.RepoTags), Digests: named(summary.RepoDigests)}
		known, ok := e.tagged[summary.ID]
		if tags := strings.Join(one.Tags, " "); !ok || known.tags != tags || known.size != summary.Size {
			details, err := api.ImageInspect(ctx, summary.ID)
			if cerrdefs.IsNotFound(err) || err == nil && IsHollow(&details) {
				continue
			} else if err != nil {
				return nil, fmt.Errorf("inspect the image %s: %w", summary.ID, err)
			}
			known = tagging{id: IDOf(&details), tags: tags, size: summary.Size, at: details.Metadata.LastTagTime.UTC()}
			if known.at.IsZero() { // some engines note no time for a pull or a load
				known.at = time.Unix(summary.Created, 0).UTC()
			}
		}
		one.ID, one.TaggedAt = known.id, known.at
		list, tagged[summary.ID] = append(list, one), known
	}
	e.tagged = tagged
	return newest(list, maxListBytes), nil
}

// named drops the placeholders that older engines list for an image with no name.
func named(names []string) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return strings.HasPrefix(name, "<none>") })
}

// newest sorts a list and cuts it to about that size. Images with no name are the first to go.
func newest(list []domain.Image, room int) []domain.Image {
	slices.SortFunc(list, func(a, b domain.Image) int {
		return cmp.Or(cmp.Compare(min(len(b.Tags), 1), min(len(a.Tags), 1)), b.TaggedAt.Compare(a.TaggedAt), cmp.Compare(a.EngineID, b.EngineID))
	})
	const framing = 96
	for i, one := range list {
		if room -= framing + len(one.ID) + len(one.EngineID) + len(strings.Join(slices.Concat(one.Tags, one.Digests), `","`)); room < 0 {
			return list[:i]
		}
	}
	return list
}

// Watch calls changed whenever List may have news, until ctx ends. It outlasts any failure.
func (e *Engine) Watch(ctx context.Context, changed func()) {
	for {
		_ = e.follow(ctx, changed) // List finds out what is wrong
		if !await.Pause(ctx, time.Second) {
			return
		}
	}
}

func (e *Engine) follow(ctx context.Context, changed func()) error {
	api, err := connect()
	if err != nil {
		return err
	}
	if _, err := api.Ping(ctx); err != nil {
		return err
	}
	filter := filters.NewArgs(filters.Arg("type", string(events.ImageEventType)))
	messages, failed := api.Events(ctx, events.ListOptions{Filters: filter})
	// The engine answers before it has subscribed, and may drop events in a burst, so a second look follows.
	again := time.NewTimer(time.Second)
	defer again.Stop()
	for {
		changed()
		select {
		case message := <-messages:
			e.forget(message.Actor.ID) // giving an image the tag that it has already makes it the latest
			again.Reset(time.Second)
		case <-again.C:
		case err := <-failed:
			return err
		}
	}
}

func (e *Engine) forget(id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.tagged, id)
}
