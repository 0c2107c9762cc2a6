package images

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"serviced/domain"
)

// A Finder finds an engine's images by the cluster's IDs. Its zero value is ready.
type Finder struct {
	scanning sync.Mutex
	last     atomic.Pointer[scan]
}

// A scan is what an engine had when it began. It does not change.
type scan struct {
	began time.Time
	ids   map[holding]string
	// engineIDs is keyed by the cluster's IDs.
	engineIDs map[string]string
}

// A holding is an image as an engine lists it. In the containerd store an ID may name several platforms, so its content changes as they are pulled.
type holding struct {
	engineID string
	size     int64
}

func holdingOf(summary *image.Summary) holding { return holding{summary.ID, summary.Size} }

// Find takes a name that the image may have, or none. The error is domain.NotFound if the engine lacks the image.
func (f *Finder) Find(ctx context.Context, api *client.Client, id, likelyName string) (*image.InspectResponse, error) {
	for _, name := range []string{f.latest().engineIDs[id], likelyName} {
		found, err := inspect(ctx, api, name)
		if err == nil && IDOf(found) == id {
			return found, nil
		} else if isSilence(err) {
			return nil, err
		}
	}
	if err := f.rescan(ctx, api); err != nil {
		return nil, err
	}
	found, err := inspect(ctx, api, f.latest().engineIDs[id])
	if cerrdefs.IsNotFound(err) || err == nil && IDOf(found) != id {
		return nil, domain.Errorf(domain.NotFound, "its engine has no image %s", domain.ShortImageID(id))
	}
	return found, err
}

func (f *Finder) latest() *scan {
	if last := f.last.Load(); last != nil {
		return last
	}
	return &scan{}
}

// rescan inspects only the images that are new. Those who wait for one scan share the next.
func (f *Finder) rescan(ctx context.Context, api *client.Client) error {
	asked := time.Now()
	f.scanning.Lock()
	defer f.scanning.Unlock()
	last := f.latest()
	if last.began.After(asked) {
		return nil
	}
	next := &scan{began: time.Now(), ids: map[holding]string{}, engineIDs: map[string]string{}}
	listing, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	all, err := api.ImageList(listing, image.ListOptions{All: true}) // with those that others were built on
	if err != nil {
		return fmt.Errorf("list the images: %w", err)
	}
	for _, summary := range all {
		id, known := last.ids[holdingOf(&summary)]
		if !known {
			found, err := inspect(ctx, api, summary.ID)
			if isSilence(err) {
				return fmt.Errorf("inspect the image %s: %w", domain.ShortImageID(summary.ID), err)
			} else if err != nil || IsHollow(found) {
				continue
			}
			id = IDOf(found)
		}
		next.ids[holdingOf(&summary)], next.engineIDs[id] = id, summary.ID
	}
	f.last.Store(next)
	return nil
}

// isSilence tells an engine that does not answer from one that lacks an image, or cannot read it: that must not hide the others.
func isSilence(err error) bool {
	return err != nil && !cerrdefs.IsNotFound(err) && !cerrdefs.IsInternal(err) && !cerrdefs.IsInvalidArgument(err)
}
