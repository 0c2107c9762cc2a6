package dao

import (
	"context"
	"errors"
	"math/rand/v2"
	"path"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/pki"
)

const updatePatience = 20 * time.Second

// Update makes one change, whole or not at all. It calls build on a current cache of all but the hosts'
// work and reports, and again whenever something that the change relies on was changed by another.
func (s *Store) Update(ctx context.Context, build func(*Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, updatePatience)
	defer cancel()
	s.updates.Add(1)
	defer s.updates.Add(-1)
	for attempt := 1; ; attempt++ {
		// Read before catching up, so that the cache holds at least every edit that this counts.
		tx := &Tx{store: s, edits: s.position().Edits}
		if err := s.catchUp(ctx, s.catalog); err != nil {
			return s.explain(err)
		}
		if err := build(tx); err != nil || len(tx.ops) == 0 {
			return err
		}
		err := s.commit(ctx, tx, s.commitOnce)
		if !overtaken(err) {
			return s.explain(err)
		}
		// The first refusal may be a true race, which build sees on the next attempt.
		if fault := s.faultBehind(err); fault != nil && attempt > 1 {
			return fault
		}
		if !await.Pause(ctx, rand.N(time.Duration(min(attempt, 10))*retryPause)) {
			return domain.Errorf(domain.Conflict, "other changes kept overtaking this one (%v); nothing was changed, so try again", err)
		}
	}
}

// Changing reports whether an Update is under way on this master.
func (s *Store) Changing() bool { return s.updates.Load() > 0 }

func overtaken(err error) bool {
	return errors.Is(err, coordinator.ErrBadVersion) || errors.Is(err, coordinator.ErrExists) ||
		errors.Is(err, coordinator.ErrNoNode) || errors.Is(err, coordinator.ErrNotEmpty)
}

// faultBehind finds the unreadable record, if any, that refuses a change however often it is built.
func (s *Store) faultBehind(err error) error {
	refusal, ok := errors.AsType[*coordinator.OpError](err)
	if !ok {
		return nil
	}
	culprit := refusal.Path
	if apps := s.UnreadableApps(); len(apps) > 0 && path.Dir(culprit) == deploymentsDir && errors.Is(err, coordinator.ErrExists) {
		culprit = child(appsDir, slices.Min(apps))
	}
	if fault := s.Faults()[culprit]; fault != "" {
		return domain.Errorf(domain.Conflict, "nothing was changed, as the change may concern %s, which cannot be read: %s", culprit, fault)
	}
	return nil
}

func (s *Store) commit(ctx context.Context, tx *Tx, send func(context.Context, ...coordinator.Op) error) error {
	inline, staged, err := s.prepareBlobs(ctx, tx.blobs)
	if err != nil {
		return err
	}
	edits := coordinator.AnyVersion
	if tx.alone {
		edits = tx.edits
	}
	ops := slices.Concat(inline, staged, tx.ops, []coordinator.Op{coordinator.Set(editsPath, nil, edits)}, tx.optional)
	firstOptional := len(ops) - len(tx.optional)
	for {
		err := send(ctx, ops...)
		refusal, ok := errors.AsType[*coordinator.OpError](err)
		switch {
		case ok && refusal.Index < len(inline) && errors.Is(err, coordinator.ErrExists):
			// The blob is there already. Writing it again keeps the janitor from taking it at this very moment.
			ops[refusal.Index] = coordinator.Set(refusal.Path, ops[refusal.Index].Data, coordinator.AnyVersion)
		case ok && refusal.Index >= firstOptional && errors.Is(err, coordinator.ErrNoNode):
			ops = slices.Delete(ops, refusal.Index, refusal.Index+1)
		default:
			return err
		}
	}
}

func (s *Store) prepareBlobs(ctx context.Context, blobs []blob) (inline, staged []coordinator.Op, err error) {
	room := inlineBytes
	for _, b := range blobs {
		if len(b.sealed) <= room {
			room -= len(b.sealed)
			inline = append(inline, coordinator.Create(b.path(), b.inlineNode(), s.grant))
			continue
		}
		session, err := s.awaitSession(ctx)
		if err != nil {
			return nil, nil, err
		}
		keep, err := s.stage(ctx, session, b)
		if err != nil {
			return nil, nil, err
		}
		staged = append(staged, keep...)
	}
	return inline, staged, nil
}

func (s *Store) commitOnce(ctx context.Context, ops ...coordinator.Op) error {
	receipt := coordinator.Create(child(receiptsDir, pki.RandomID(24)), nil, s.grant)
	attempts := 0
	err := coordinator.CommitOnce(ctx, func(ctx context.Context) (coordinator.Session, error) {
		attempts++
		return s.awaitSession(ctx)
	}, receipt, ops...)
	// After a lost reply an attempt may still be on its way, and the receipt must stay to refuse it.
	if err == nil && attempts == 1 {
		s.mu.Lock()
		s.receipts = append(s.receipts, receipt.Path)
		s.mu.Unlock()
		s.chores.Wake()
	}
	return err
}
