package facade

import (
	"cmp"
	"context"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/vault"
)

const searchPatience = 30 * time.Second

// Restore queues the return of one volume to a snapshot or a spare copy. Services and images stay as they are.
func (v Volumes) Restore(ctx context.Context, id string, request api.VolumeRestore) (api.Result, error) {
	if request.Name == "" {
		return api.Result{}, domain.Errorf(domain.Invalid, "no volume was named")
	}
	if err := v.sync(ctx); err != nil {
		return api.Result{}, err
	}
	h, err := v.holdings(ctx, id)
	if err != nil {
		return api.Result{}, err
	}
	if h.App == nil {
		return api.Result{}, removedApp(h)
	}
	if request.Spare != nil {
		return v.reinstate(ctx, id, request)
	}
	if request.Snapshot == "" {
		if request.Snapshot, err = v.search(ctx, h, request.Name); err != nil {
			return api.Result{}, err
		}
	}
	return v.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, err := v.holdings(ctx, id)
		if err != nil {
			return err
		}
		catalog := v.store.Catalog(h.ID)
		chosen := cmp.Or(catalog.Snapshot(request.Snapshot), tagged(catalog, request.Snapshot))
		if chosen == nil {
			return domain.Errorf(domain.NotFound, "%s has no snapshot or tag %q; see `serviced snapshot list`", h.Label(), request.Snapshot)
		}
		if err := checkUndamaged(chosen); err != nil {
			return err
		}
		hostID, err := v.destination(ctx, request.ToHost)
		if err != nil {
			return err
		}
		tx.NeedCatalog(catalog)
		return v.enqueue(tx, result, h, domain.Operation{Kind: domain.OperationRestore, Snapshot: chosen.ID, Volumes: []string{request.Name}, ToHost: hostID})
	})
}

// reinstate queues the making live of a spare copy. Whether its host has it is for the leader to see.
func (v Volumes) reinstate(ctx context.Context, id string, request api.VolumeRestore) (api.Result, error) {
	if request.Snapshot != "" || request.ToHost != "" {
		return api.Result{}, domain.Errorf(domain.Invalid, "a spare copy is made live where it lies, so neither a snapshot nor a host can be named with it")
	}
	return v.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, err := v.holdings(ctx, id)
		if err != nil {
			return err
		}
		i, err := findSpare(h, request.Name, *request.Spare)
		if err != nil {
			return err
		}
		if spare := h.Data.Spares[i]; spare.Doomed {
			return domain.Errorf(domain.Conflict, "the spare copy %s@%d is being deleted (%s)", spare.Name, spare.Generation, spare.Why)
		}
		return v.enqueue(tx, result, h, domain.Operation{Kind: domain.OperationRestore, Volumes: []string{request.Name}, Spare: request.Spare})
	})
}

// search finds the best snapshot that has a volume, which only its manifest can say. It does not pass over one that cannot be read.
func (v Volumes) search(ctx context.Context, h *dao.Holdings, name string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	read := v.manifestReader(ctx, h.ID)
	for _, s := range sources(v.store.Catalog(h.ID), name) {
		manifest, err := read(s)
		if err != nil {
			return "", domain.Errorf(domain.Conflict, "cannot read snapshot %s: %v; to use another, name it with --snapshot", s.ID, err)
		}
		if slices.ContainsFunc(manifest.Volumes, func(v vault.Volume) bool { return v.Name == name && v.Tree != "" }) {
			return s.ID, nil
		}
	}
	return "", domain.Errorf(domain.NotFound, "%s has no undamaged snapshot with volume %s; see `serviced snapshot list --long`", h.Label(), name)
}

// manifestReader reads an application's snapshots' manifests, and opens each store once.
func (s state) manifestReader(ctx context.Context, appID string) func(domain.Snapshot) (*vault.Manifest, error) {
	repos := map[string]*vault.Repo{}
	return func(snapshot domain.Snapshot) (*vault.Manifest, error) {
		if repos[snapshot.Store] == nil {
			shelf, err := s.store.OpenShelf(ctx, snapshot.Store, appID)
			if err != nil {
				return nil, err
			}
			shelf.Indexes = nil // manifests are read without them
			if repos[snapshot.Store], err = vault.Open(ctx, shelf.Backend, shelf.Access); err != nil {
				return nil, err
			}
		}
		return repos[snapshot.Store].Manifest(ctx, snapshot.ID)
	}
}

// sources lists the undamaged snapshots that may have a volume, newest first. Those of a state that was rolled back from come last.
func sources(catalog *dao.Catalog, name string) []domain.Snapshot {
	var chosen, rejected []domain.Snapshot
	for _, s := range slices.Backward(catalog.Snapshots) {
		switch {
		case s.Damage != "" || slices.Contains(s.Missing, name):
		case s.Origin == domain.OriginRollback:
			rejected = append(rejected, s)
		default:
			chosen = append(chosen, s)
		}
	}
	return append(chosen, rejected...)
}

// lastResort says what a volume could be restored from.
func lastResort(catalog *dao.Catalog, live domain.LiveVolume) string {
	for _, s := range sources(catalog, live.Name) {
		if !s.TakenAt.Before(live.CreatedAt) {
			return "its newest snapshot is " + s.ID
		}
	}
	return "no snapshot was taken since it was made"
}
