package facade

import (
	"context"
	"fmt"
	"io"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/archive"
	"serviced/internal/filetree"
	"serviced/internal/vault"
)

// borrowFor gets an application's part of the current store. One that is not here yet has only an owner for its data.
func (r *restore) borrowFor(ctx context.Context, app *returningApp) error {
	at := now()
	app.loan = &loan{appID: app.ID, label: app.Label()}
	app.manifest = vault.Manifest{ID: domain.SnapshotID(app.ID, at), TakenAt: at, App: app.ID, Label: app.Label()}
	err := r.store.Update(ctx, func(tx *dao.Tx) (err error) {
		if h := r.store.Holdings(app.ID); h != nil {
			tx.NeedHoldings(h)
		} else {
			// Hosts and shared mounts may still have the old cluster's copies, which go by the same application and low generations.
			tx.AddRemains(app.ID, app.Deployment, app.Name, domain.Data{Generation: at.Unix()})
		}
		agenda := r.store.Agenda(app.ID)
		app.loan.operation, err = agenda.Add(domain.Operation{Kind: domain.OperationImport, Snapshot: app.manifest.ID}, at)
		tx.PutAgenda(agenda)
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", app.Label(), err)
	}
	return r.loans.await(ctx, app.loan, "preparing "+app.Label(), r.report)
}

// importAll reads the rest of the archive into the store.
func (r *restore) importAll(ctx context.Context) error {
	r.OnProgress(r.report.counter("reading the archive", r.Index.Size()))
	for _, image := range r.Index.Images {
		if err := r.importImage(ctx, image); err != nil {
			return fmt.Errorf("image %s: %w", domain.ShortImageID(image.ID), err)
		}
	}
	for _, app := range r.apps {
		if err := r.importVolumes(ctx, app); err != nil {
			return fmt.Errorf("%s: %w", app.Label(), err)
		}
	}
	return r.Finish()
}

// store adds to the application's part of the store, durably.
func (a *returningApp) store(ctx context.Context, add func(*vault.Writer) error) error {
	repo, err := a.loan.repo(ctx)
	if err != nil {
		return err
	}
	w := repo.NewWriter(ctx)
	defer w.Close()
	if err := add(w); err != nil {
		return err
	}
	index, added, err := w.Flush()
	if index != "" {
		a.indexes, a.loan.shelf.Indexes, a.added = append(a.indexes, index), append(a.loan.shelf.Indexes, index), a.added+domain.Bytes(added)
	}
	return err
}

func (a *returningApp) storeImage(ctx context.Context, id string, content io.Reader) (ref vault.Ref, err error) {
	err = a.store(ctx, func(w *vault.Writer) (err error) {
		var size int64
		ref, size, err = w.Stream(content)
		a.manifest.Images = append(a.manifest.Images, vault.Image{ID: id, Archive: ref, Size: domain.Bytes(size)})
		return err
	})
	return ref, err
}

// importImage gives an image to the first application that needs it, and copies it from there for the others.
func (r *restore) importImage(ctx context.Context, image archive.Image) error {
	users := slices.DeleteFunc(slices.Clone(r.apps), func(a *returningApp) bool { return a.loan == nil || !slices.Contains(a.Images, image.ID) })
	if len(users) == 0 {
		return r.Image(image, nil)
	}
	var ref vault.Ref
	err := r.Image(image, func(content io.Reader) (err error) {
		ref, err = users[0].storeImage(ctx, image.ID, content)
		return err
	})
	if err != nil || len(users) == 1 {
		return err
	}
	source, err := users[0].loan.repo(ctx)
	if err != nil {
		return err
	}
	for _, user := range users[1:] {
		content, err := source.Stream(ctx, ref)
		if err != nil {
			return err
		}
		_, err = user.storeImage(ctx, image.ID, content)
		if _ = content.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (r *restore) importVolumes(ctx context.Context, app *returningApp) error {
	each := func(read func(archive.Volume) error) error {
		for _, volume := range app.Volumes {
			if err := read(volume); err != nil {
				return fmt.Errorf("volume %s: %w", volume.Name, err)
			}
		}
		return nil
	}
	if app.loan == nil {
		return each(func(volume archive.Volume) error { return r.Volume(volume, nil) })
	}
	return app.store(ctx, func(w *vault.Writer) error {
		return each(func(volume archive.Volume) error {
			importer := filetree.NewImporter(w)
			defer importer.Close()
			if err := r.Volume(volume, importer.Add); err != nil {
				return err
			}
			tree, size, err := importer.Finish()
			app.manifest.Volumes = append(app.manifest.Volumes, vault.Volume{Copy: domain.Copy{Name: volume.Name, PoolID: volume.PoolID}, Tree: tree, Size: domain.Bytes(size)})
			return err
		})
	})
}

func (r *restore) putManifest(ctx context.Context, app *returningApp) (err error) {
	if app.manifest.Services, err = r.store.SealServices(app.Services); err != nil {
		return err
	}
	repo, err := app.loan.repo(ctx)
	if err != nil {
		return err
	}
	app.manifest.Indexes = app.loan.shelf.Indexes
	return repo.PutManifest(ctx, &app.manifest)
}

// list enters what was imported in the application's catalog.
func (r *restore) list(tx *dao.Tx, app *returningApp) error {
	catalog, store := r.store.Catalog(app.ID), app.loan.shelf.Store
	entry := domain.Snapshot{
		ID: app.manifest.ID, Description: r.description(app), Origin: domain.OriginRestore, TakenAt: app.manifest.TakenAt,
		ImportedAt: now(), Store: store, Added: app.added, Missing: app.Excluded,
	}
	for _, volume := range app.manifest.Volumes {
		entry.Size += volume.Size
	}
	catalog.Snapshots, catalog.Indexes[store] = append(catalog.Snapshots, entry), slices.Concat(catalog.Indexes[store], app.indexes)
	tx.PutCatalog(catalog)
	return tx.NeedSnapshotStore(store)
}
