package custody

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/vault"
)

// survey gathers the blobs that some snapshots need.
type survey struct {
	shelf *shelf
	blobs map[vault.ID]struct{}
	// walked has the outcome for each tree and image, of which most are in many snapshots.
	walked map[vault.Ref]error
}

func newSurvey(s *shelf) *survey {
	return &survey{shelf: s, blobs: map[vault.ID]struct{}{}, walked: map[vault.Ref]error{}}
}

// add goes on past damage, and then returns the manifest too if it could read that.
func (s *survey) add(ctx context.Context, id string) (m *vault.Manifest, damage error) {
	m, err := s.shelf.repo.Manifest(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, it := range items(m) {
		err, known := s.walked[it.ref]
		if !known {
			err = s.shelf.walk(ctx, it, func(id vault.ID) { s.blobs[id] = struct{}{} })
			s.walked[it.ref] = err
		}
		if err != nil && !errors.Is(err, vault.ErrDamaged) {
			return nil, err
		}
		damage = cmp.Or(damage, err)
	}
	return m, damage
}

func (s *survey) has(id vault.ID) bool {
	_, ok := s.blobs[id]
	return ok
}

func (a *attempt) reclaim(ctx context.Context, r *records) (failure error) {
	stores := littered(r.catalog)
	if len(stores) == 0 { // a user has asked
		stores = sortedKeys(r.catalog.Indexes)
	}
	for _, store := range stores {
		if err := a.reclaimStore(ctx, r.catalog, store); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("cannot reclaim space in snapshot store %s: %w", store, err))
		}
	}
	if failure != nil {
		return failure
	}
	return a.conclude(ctx, func(*edit, *dao.Task) error { return nil })
}

func (a *attempt) reclaimStore(ctx context.Context, catalog *dao.Catalog, store string) error {
	listed, discarded := inStore(catalog.Snapshots, store), catalog.Discarded[store]
	s, err := a.open(ctx, catalog, store)
	if domain.KindOf(err) == domain.NotFound && len(listed) == 0 {
		return a.write(ctx, func(e *edit, _ *dao.Task) error {
			if a.Store.SnapshotStore(store) != nil {
				return err
			}
			delete(e.catalog.Indexes, store)
			delete(e.catalog.Discarded, store)
			return nil
		})
	} else if err != nil {
		return err
	}
	a.step(stepSurveying)
	needed := newSurvey(s)
	for _, id := range listed {
		if _, err := needed.add(ctx, id); errors.Is(err, vault.ErrDamaged) {
			return fmt.Errorf("what snapshot %s needs is not known: %w; mend the store, or give that up with `serviced snapshot remove`", id, err)
		} else if err != nil {
			return err
		}
	}
	stored, err := s.repo.Manifests(ctx)
	if err != nil {
		return err
	}
	var dead, spared []string
	for _, id := range stored {
		switch {
		case slices.Contains(listed, id):
		case slices.Contains(discarded, id):
			dead = append(dead, id)
		default:
			// Its blobs may be in indexes that the catalog has lost too, so those are spared whole.
			m, err := needed.add(ctx, id)
			if m == nil {
				return fmt.Errorf("it has a snapshot %s that the cluster has no record of, and what that needs is not known: %w", id, err)
			}
			spared = append(spared, m.Indexes...)
			a.warn("snapshot store %s has a snapshot %s that the cluster has no record of; its space is kept", store, id)
		}
	}
	a.step(stepCompacting)
	compaction, err := s.repo.Compact(ctx, needed.has, a.meter.part(0), vault.Spare(union(spared)...))
	if err != nil {
		return err
	}
	err = a.write(ctx, func(e *edit, _ *dao.Task) error {
		if slices.ContainsFunc(inStore(e.catalog.Snapshots, store), func(id string) bool { return !slices.Contains(listed, id) }) {
			return void("a snapshot was added meanwhile")
		}
		if !slices.Contains(e.catalog.Discarded[store], litter) {
			e.catalog.Discard(store, litter) // so that a sweep that is cut short is made up for
		}
		// One that was imported again after its removal is not discarded, unless it has been removed once more.
		e.catalog.Discarded[store] = without(e.catalog.Discarded[store], inStore(e.catalog.Snapshots, store))
		return s.replaceIndexes(e.catalog, compaction.Indexes)
	})
	if err != nil {
		return err
	}
	return a.sweep(ctx, s, dead, compaction.Garbage, append(without(discarded, listed), litter))
}

// sweep deletes what the committed catalog does not need, and then forgets what was discarded.
func (a *attempt) sweep(ctx context.Context, s *shelf, manifests, garbage, discarded []string) error {
	a.step(stepSweeping)
	for _, id := range manifests {
		if err := s.repo.DeleteManifest(ctx, id); err != nil {
			return err
		}
	}
	if err := s.repo.Sweep(ctx, garbage); err != nil {
		return err
	}
	return a.write(ctx, func(e *edit, _ *dao.Task) error {
		setOrDelete(e.catalog.Discarded, s.Store, without(e.catalog.Discarded[s.Store], discarded))
		return nil
	})
}

func without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(id string) bool { return slices.Contains(unwanted, id) })
}
