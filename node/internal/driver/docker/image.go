package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/images"
)

// labelImage holds the service's ImageID, since a container is made from an ID.
const labelImage = "serviced.image"

// Peers is the rest of the cluster, as a source of images.
type Peers interface {
	// Claim offers the image that this host found for a spec with no pin, and returns the one that every host is to run.
	Claim(ctx context.Context, spec *domain.InstanceSpec, id string) (string, error)
	// Copy gets the spec's pinned image from another host.
	Copy(ctx context.Context, spec *domain.InstanceSpec) error
}

// imageOf is what a spec's containers are made from. The error is domain.NotFound if the engine lacks a pinned one.
func (d *Driver) imageOf(ctx context.Context, spec *domain.InstanceSpec) (*image.InspectResponse, error) {
	if spec.ImagePin.ID != "" && spec.Image != domain.BuiltinImage {
		return d.finder.Find(ctx, d.api(), spec.ImagePin.ID, spec.Image)
	}
	return d.imageNamed(ctx, spec.Image)
}

// imageNamed refuses a hollow image: another host may pull it whole, and this one can then copy it from there.
func (e *engine) imageNamed(ctx context.Context, name string) (*image.InspectResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	found, err := e.api().ImageInspect(ctx, name)
	if err == nil && images.IsHollow(&found) {
		return nil, driver.RefusalError("the image cannot be used: " + images.Incomplete)
	}
	return &found, err
}

// Fetch implements driver.Driver. It gives a spec that has no pin the one that the cluster settles on.
func (d *Driver) Fetch(ctx context.Context, spec *domain.InstanceSpec, pulling func()) error {
	if spec.Image == domain.BuiltinImage {
		return d.fetchBuiltin(ctx)
	}
	if _, err := reference.ParseAnyReference(spec.Image); err != nil {
		return fmt.Errorf("ImageID %q is not the name of an image: %w", spec.Image, err)
	}
	if spec.ImagePin.ID == "" {
		id, err := d.byName(ctx, spec.Image, pulling)
		// A shell settles nothing for the application.
		if err != nil || d.Peers == nil || spec.Shell != nil {
			return err
		}
		if spec.ImagePin.ID, err = d.Peers.Claim(ctx, spec, id); err != nil {
			return fmt.Errorf("agree with the other hosts on which image %s is: %w", spec.Image, err)
		}
	}
	if _, err := d.imageOf(ctx, spec); err == nil {
		return nil
	} else if domain.KindOf(err) != domain.NotFound {
		return d.silent(err)
	}
	pulling()
	wanted := *spec // the transfer may outlast this call
	return d.share(ctx, spec.ImagePin.ID, func(ctx context.Context, _ string) error { return d.obtain(ctx, &wanted) })
}

// imageID is the cluster's ID of the image that has a name. It is empty if the engine has none, or a hollow one.
func (d *Driver) imageID(ctx context.Context, name string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	found, err := d.api().ImageInspect(ctx, name)
	switch {
	case cerrdefs.IsNotFound(err):
		return "", nil
	case err != nil:
		return "", d.silent(err)
	default:
		return images.IDOf(&found), nil
	}
}

func (d *Driver) byName(ctx context.Context, name string, pulling func()) (string, error) {
	if id, err := d.imageID(ctx, name); id != "" || err != nil {
		return id, err
	}
	pulling()
	return d.pullID(ctx, name)
}

func (d *Driver) pullID(ctx context.Context, name string) (string, error) {
	if err := d.share(ctx, "pull "+name, func(ctx context.Context, _ string) error { return d.pull(ctx, name) }); err != nil {
		return "", fmt.Errorf("pull %s: %w", name, err)
	}
	found, err := d.imageNamed(ctx, name)
	if err != nil {
		return "", fmt.Errorf("pull %s: %w", name, err)
	}
	return images.IDOf(found), nil
}

// obtain tries each source of a pinned image in turn.
func (d *Driver) obtain(ctx context.Context, spec *domain.InstanceSpec) error {
	pin := spec.ImagePin
	var tried []string
	kind := domain.Internal
	if d.Peers != nil {
		err := d.Peers.Copy(ctx, spec)
		if err == nil {
			return nil
		}
		tried = append(tried, err.Error())
		if domain.KindOf(err) == domain.Unavailable { // no master could say who has it
			kind = domain.Unavailable
		}
	}
	var pulls []string
	for _, name := range registryNames(spec) {
		how := "by digest"
		if name == spec.Image {
			how = "by name"
		}
		id, err := d.pullID(ctx, name)
		switch {
		case id == pin.ID:
			return nil
		case err != nil:
			pulls = append(pulls, fmt.Sprintf("pull %s: %v", how, cmp.Or(errors.Unwrap(err), err)))
		default:
			pulls = append(pulls, fmt.Sprintf("a pull %s gives another image", how))
		}
	}
	advice := "apply again to pin what the name is now"
	if pin.Base != "" {
		advice = "it was committed, so roll back to a snapshot, or revert"
	}
	// A report has room only for the start, so what tells most comes first.
	slices.Reverse(pulls)
	return domain.Errorf(kind, "cannot get %s, the pinned image of %s (%s): %s",
		pin.Short(), spec.Image, advice, strings.Join(slices.Concat(tried, pulls), "; "))
}

// registryNames are those under which a registry may have a spec's pinned image.
func registryNames(spec *domain.InstanceSpec) (names []string) {
	if digest := spec.ImagePin.Digest; digest != "" && digest != spec.Image {
		names = append(names, digest)
	}
	if ref, _ := reference.ParseAnyReference(spec.Image); spec.ImagePin.Base == "" {
		if _, named := ref.(reference.Named); named {
			names = append(names, spec.Image)
		}
	}
	return names
}

// Pull pulls an image whether or not the engine has it, and makes it the most lately tagged.
func Pull(ctx context.Context, name string) (*domain.Image, error) {
	var e engine
	if err := e.open(); err != nil {
		return nil, err
	}
	if err := e.agree(ctx); err != nil {
		return nil, err
	}
	if err := e.pull(ctx, name); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if !strings.Contains(name, "@") {
		if err := e.api().ImageTag(ctx, name, name); err != nil {
			return nil, err
		}
	}
	found, err := e.imageNamed(ctx, name)
	if err != nil {
		return nil, err
	}
	return &domain.Image{ID: images.IDOf(found), EngineID: found.ID, Tags: found.RepoTags, Digests: found.RepoDigests}, nil
}
