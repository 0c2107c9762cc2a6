package custody

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/clip"
	"serviced/internal/vault"
)

// maxDamageBytes keeps a catalog within one request, however much is damaged.
const maxDamageBytes = 300

func (a *attempt) verify(ctx context.Context, r *records) error {
	byStore := map[string][]string{}
	for _, s := range r.catalog.Snapshots {
		if a.op.Snapshot == "" || a.op.Snapshot == s.ID {
			byStore[s.Store] = append(byStore[s.Store], s.ID)
		}
	}
	if len(byStore) == 0 && a.op.Snapshot != "" {
		return fmt.Errorf("snapshot %s has been removed", a.op.Snapshot)
	}
	var failure error
	damage := map[string]string{}
	for _, store := range sortedKeys(byStore) {
		found, err := a.verifyStore(ctx, r.catalog, store, byStore[store])
		maps.Copy(damage, found)
		failure = cmp.Or(failure, err) // a store that cannot be reached keeps no other from being verified
	}
	ids := sortedKeys(damage)
	if len(ids) > 0 {
		more := ""
		if len(ids) > 1 {
			more = fmt.Sprintf(", as are %d more that `serviced snapshot list` marks", len(ids)-1)
		}
		failure = errors.Join(fmt.Errorf("snapshot %s is damaged%s: %s", ids[0], more, damage[ids[0]]), failure)
	}
	if failure != nil {
		return failure
	}
	return a.conclude(ctx, func(*edit, *dao.Task) error { return nil })
}

// verifyStore reads every byte of some snapshots, and records and returns what is wrong with each.
func (a *attempt) verifyStore(ctx context.Context, catalog *dao.Catalog, store string, ids []string) (damage map[string]string, err error) {
	s, err := a.open(ctx, catalog, store)
	if err != nil {
		return nil, err
	}
	a.step(stepSurveying)
	found, manifests, damage := newSurvey(s), map[string]*vault.Manifest{}, map[string]string{}
	for _, id := range ids {
		if manifests[id], err = found.add(ctx, id); errors.Is(err, vault.ErrDamaged) {
			damage[id] = err.Error()
		} else if err != nil {
			return nil, fmt.Errorf("cannot read snapshot %s: %w", id, err)
		}
	}
	a.step(stepVerifying)
	bad, err := s.repo.Check(ctx, maps.Keys(found.blobs), a.meter.part(0))
	if err != nil {
		return nil, err
	}
	indexes := s.Indexes
	if len(bad) > 0 {
		if err := s.blame(ctx, manifests, bad, damage); err != nil {
			return nil, err
		}
		if mended, err := s.repo.Compact(ctx, func(vault.ID) bool { return true }, nil, vault.DropDamaged(bad)); err == nil {
			indexes = mended.Indexes
		} else {
			a.warn("new snapshots in store %s may share the damage until it is verified again: %v", store, err)
		}
	}
	a.step(stepRecording)
	now := time.Now().UTC()
	return damage, a.write(ctx, func(e *edit, _ *dao.Task) error {
		for _, id := range ids {
			if entry := e.catalog.Snapshot(id); entry != nil {
				entry.Damage, entry.VerifiedAt = clip.Marked(damage[id], maxDamageBytes), now
				settleSpares(&e.data, entry)
			}
		}
		return s.replaceIndexes(e.catalog, indexes)
	})
}

// blame names, for each snapshot that has one of the bad blobs, the first volume or image that does.
func (s *shelf) blame(ctx context.Context, manifests map[string]*vault.Manifest, bad map[vault.ID]error, damage map[string]string) error {
	causes := map[vault.Ref]error{}
	for id, m := range manifests {
		if damage[id] != "" {
			continue
		}
		for _, it := range items(m) {
			cause, known := causes[it.ref]
			if !known {
				if err := s.walk(ctx, it, func(blob vault.ID) { cause = cmp.Or(cause, bad[blob]) }); err != nil && cause == nil {
					return err
				}
				causes[it.ref] = cause
			}
			if cause != nil {
				damage[id] = fmt.Sprintf("%s: %v", it.name, cause)
				break
			}
		}
	}
	return nil
}

// replaceIndexes puts the outcome of a compaction in place of the indexes that it was made from.
func (s *shelf) replaceIndexes(catalog *dao.Catalog, indexes []string) error {
	if present := catalog.Indexes[s.Store]; !slices.Equal(present, s.Indexes) && !slices.Equal(present, indexes) {
		return void("snapshot store %s was changed meanwhile", s.Store)
	}
	setOrDelete(catalog.Indexes, s.Store, indexes)
	return nil
}

func setOrDelete(lists map[string][]string, key string, list []string) {
	if lists[key] = list; len(list) == 0 {
		delete(lists, key)
	}
}

func inStore(snapshots []domain.Snapshot, store string) (ids []string) {
	for _, s := range snapshots {
		if s.Store == store {
			ids = append(ids, s.ID)
		}
	}
	return ids
}
