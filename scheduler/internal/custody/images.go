package custody

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/vault"
)

// holders lists the live hosts that say they have an image.
func holders(w world, imageID string) (hostIDs []string) {
	for _, host := range w.Hosts() {
		if host.Alive && slices.ContainsFunc(w.Stock(host.ID).Images, func(image domain.Image) bool { return image.ID == imageID }) {
			hostIDs = append(hostIDs, host.ID)
		}
	}
	return hostIDs
}

// runners lists the live hosts that run one of some services.
func runners(instances []instance, services []*domain.Service) (hostIDs []string) {
	for _, i := range instances {
		if i.host.Alive && slices.ContainsFunc(services, func(s *domain.Service) bool { return s.ID == i.Service }) {
			hostIDs = append(hostIDs, i.host.ID)
		}
	}
	return union(hostIDs)
}

// byImage groups the services that have an image by its ID, which is empty if it is not known.
func byImage(services []domain.Service) map[string][]*domain.Service {
	users := map[string][]*domain.Service{}
	for i := range services {
		if s := &services[i]; s.ImageID != "" {
			users[s.ImagePin.ID] = append(users[s.ImagePin.ID], s)
		}
	}
	return users
}

// storeImages finds what the snapshot can reuse, and stores the images that it cannot. That comes first, as it may take long.
func (d *draft) storeImages(ctx context.Context, catalog *dao.Catalog) error {
	users := byImage(d.services)
	for _, s := range users[""] {
		d.warn("the snapshot lacks image %s, which no host has pulled yet", s.ImageID)
	}
	delete(users, "")
	earlier := d.shelf.inherit(ctx, catalog.Snapshots, sortedKeys(d.volumes), sortedKeys(users))
	d.parents = earlier.trees
	if len(earlier.images) < len(users) {
		d.step(stepImages)
	}
	for _, id := range sortedKeys(users) {
		image := earlier.images[id]
		if image.ID == "" {
			var err error
			if image, err = d.storeImage(ctx, id, users[id]); err != nil {
				return err
			}
		}
		if image.ID == "" {
			d.warn("the snapshot lacks image %s (%s), which no live host has in full", users[id][0].ImageID, users[id][0].ImagePin.Short())
		} else {
			d.images = append(d.images, image)
		}
	}
	return nil
}

// maxImageSources is how many hosts may fail to give an image before it is taken that the fault is not theirs.
const maxImageSources = 3

// storeImage gives a blank if no host has it. A host's list may be cut short, so those that run its services are asked too.
func (d *draft) storeImage(ctx context.Context, id string, users []*domain.Service) (image vault.Image, failure error) {
	instances, err := d.instances(ctx, &records{holdings: &dao.Holdings{ID: d.app.ID}, app: d.app})
	if err != nil {
		return image, err
	}
	listed := holders(d.Store, id)
	sources := slices.Concat(listed, slices.DeleteFunc(runners(instances, users), func(hostID string) bool { return slices.Contains(listed, hostID) }))
	progress := d.meter.part(0)
	for _, hostID := range sources[:min(len(sources), maxImageSources)] {
		if err := d.enlist(ctx, d.shelf.Store, []string{hostID}); err != nil {
			return image, err
		}
		err := d.call(ctx, hostID, "store image "+users[0].ImageID, func(ctx context.Context, host rpc.Custodian) error {
			saved, err := host.SaveImage(ctx, rpc.ImageOrder{Order: d.order, Shelf: d.shelf.forHosts(), Image: vault.Image{ID: id}}, progress)
			if err == nil && saved.Image != nil {
				d.shelf.note(saved)
				image = *saved.Image
			}
			return err
		})
		if image.ID != "" {
			return image, nil
		}
		if domain.KindOf(err) != domain.NotFound {
			failure = cmp.Or(failure, err)
		}
	}
	return image, failure
}

// planLoads says which hosts are to load which images: those that are likely to run them, or else any one, from which the others will get it.
func planLoads(w world, revision *dao.Revision, images []vault.Image, instances []instance, targets []target) (loads map[string][]vault.Image, warnings []string) {
	loads = map[string][]vault.Image{}
	users, homes := byImage(revision.CopyServices()), map[string]string{}
	for _, t := range targets {
		homes[t.Name] = t.HostID
	}
	for _, id := range sortedKeys(users) {
		have, first := holders(w, id), users[id][0]
		wanted := runners(instances, users[id])
		for _, s := range users[id] {
			for _, name := range volumesOf(revision, s) {
				wanted = append(wanted, homes[name])
			}
		}
		wanted = slices.DeleteFunc(union(wanted), func(hostID string) bool { return !runsDocker(w.Host(hostID)) })
		if len(wanted) == 0 { // a host's list may be behind, and one that does have the image loads nothing
			wanted = have[:min(len(have), 1)]
		}
		if hosts := w.Hosts(); len(wanted) == 0 {
			if i := slices.IndexFunc(hosts, func(h *dao.Host) bool { return runsDocker(h) && h.PoolID == first.PoolID }); i >= 0 {
				wanted = []string{hosts[i].ID}
			}
		}
		switch i := slices.IndexFunc(images, func(image vault.Image) bool { return image.ID == id }); {
		case id == "":
		case i >= 0 && len(wanted) > 0:
			for _, hostID := range wanted {
				loads[hostID] = append(loads[hostID], images[i])
			}
		case i >= 0:
			warnings = append(warnings, fmt.Sprintf("image %s was not loaded, as pool %s has no live host with Docker; roll back again when it has", first.ImageID, first.PoolID))
		case len(have) == 0:
			warnings = append(warnings, fmt.Sprintf("neither the snapshot nor any live host has image %s (%s), so it must come from a registry", first.ImageID, first.ImagePin.Short()))
		}
	}
	return loads, warnings
}

func runsDocker(host *dao.Host) bool {
	return host != nil && host.Alive && slices.Contains(host.Report.Runtimes, domain.RuntimeDocker)
}

func (a *attempt) loadImages(ctx context.Context, from *shelf, loads map[string][]vault.Image) error {
	if len(loads) == 0 {
		return nil
	}
	a.step(stepLoading)
	if err := a.enlist(ctx, "", sortedKeys(loads)); err != nil {
		return err
	}
	return a.callAll(ctx, sortedKeys(loads), "load an image", func(ctx context.Context, hostID string, host rpc.Custodian) error {
		for _, image := range loads[hostID] {
			if err := host.LoadImage(ctx, rpc.ImageOrder{Order: a.order, Shelf: from.forHosts(), Image: image}, a.meter.part(image.Size)); err != nil {
				return fmt.Errorf("%s: %w", image.ID, err)
			}
		}
		return nil
	})
}
