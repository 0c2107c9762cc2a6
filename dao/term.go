package dao

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/coordinator"
	"serviced/domain"
)

const (
	// maxBacklogBytes leaves a backlog well inside one request.
	maxBacklogBytes = 600_000
	batchesInFlight = 3
	// manyHosts are likely to fill a batch.
	manyHosts = 200
)

// Term is this master's leadership of one pool. Every write through it is fenced.
type Term struct {
	store   *Store
	poolID  string
	session coordinator.Session
	term    *coordinator.Term
}

// Claim tries to become a pool's leader. It fails with coordinator.ErrHeld if there is one.
func (s *Store) Claim(ctx context.Context, poolID string) (*Term, error) {
	session, err := s.awaitSession(ctx)
	if err != nil {
		return nil, err
	}
	election := coordinator.Election{Path: child(leadersDir, poolID), TermDir: termsDir, Grants: []coordinator.Grant{s.grant}}
	term, err := election.Claim(ctx, session, encode(seatRecord{Master: s.self.ID}))
	if err != nil {
		return nil, err
	}
	return &Term{store: s, poolID: poolID, session: session, term: term}, nil
}

// Done closes when the term is known to be over.
func (t *Term) Done() <-chan struct{} { return t.term.Done() }

// Resign ends the term.
func (t *Term) Resign(ctx context.Context) error { return t.term.Resign(ctx) }

// Link is the state of the term's connection, and a channel that closes when that changes.
func (t *Term) Link() (coordinator.Link, <-chan struct{}) { return t.session.Link() }

// SessionTimeout is how long the coordinator takes to notice a silent session.
func (t *Term) SessionTimeout() time.Duration { return t.session.Timeout() }

// Update makes one attempt at a change, which is built on the cache as it is. Whatever it writes must depend on a
// cached record's version: it leaves no receipt, and only that keeps it from being made twice.
func (t *Term) Update(ctx context.Context, build func(*Tx) error) error {
	tx := &Tx{store: t.store, edits: t.store.position().Edits}
	if err := build(tx); err != nil {
		return err
	}
	return t.store.commit(ctx, tx, t.term.Commit)
}

// WorkChange replaces the given version of a host's work. The assignments must not change afterwards.
type WorkChange struct {
	HostID  string
	Version int32
	Work    *domain.Work
}

// Premises are the cached records that a change of work relies on.
type Premises struct {
	Apps    []*App
	Reports []*Host
}

// SetWork writes the changes in as few transactions as they fit. After a failure, any of them may have been written.
func (t *Term) SetWork(ctx context.Context, stamp Stamp, changes []WorkChange, premises Premises) error {
	common := []coordinator.Op{coordinator.Set(plansPath, nil, coordinator.AnyVersion)}
	for _, app := range premises.Apps {
		common = append(common, coordinator.Check(child(appsDir, app.ID), app.version))
	}
	for _, host := range premises.Reports {
		if !host.Abandoned { // or it could hold up every plan by writing its report
			common = append(common, coordinator.Check(child(reportsDir, host.ID), host.reportVersion))
		}
	}
	reserve := coordinator.FenceBytes
	for _, op := range common {
		reserve += op.Size()
	}
	// A few batches are in flight at once. They take turns at as many buffers, as a large plan takes tens of megabytes.
	var sending errgroup.Group
	var failed atomic.Bool
	buffers := make(chan []byte, batchesInFlight)
	for range batchesInFlight {
		buffers <- nil
	}
	for encoder := newWorkEncoder(); len(changes) > 0; {
		buffer := <-buffers
		if failed.Load() {
			break
		}
		ops, buffer := t.fillBatch(encoder, stamp, changes, buffer[:0], coordinator.MaxCommitBytes-reserve)
		changes = changes[len(ops):]
		sending.Go(func() error {
			err := t.term.Commit(ctx, slices.Concat(common, ops)...)
			failed.CompareAndSwap(false, err != nil)
			buffers <- buffer
			return err
		})
	}
	return sending.Wait()
}

// fillBatch encodes into a buffer the first changes that fit some room, and at least one.
func (t *Term) fillBatch(encoder *workEncoder, stamp Stamp, changes []WorkChange, buffer []byte, room int) (ops []coordinator.Op, grown []byte) {
	if len(changes) >= manyHosts {
		buffer = slices.Grow(buffer, max(room, 0))
	}
	for _, change := range changes {
		record := &workRecord{Stamp: stamp, Work: *change.Work}
		record.Claims, record.Evicted = slices.Clone(record.Claims), slices.Clone(record.Evicted)
		op := coordinator.Set(child(workDir, change.HostID), encoder.encode(record), change.Version)
		if room -= op.Size(); room < 0 && len(ops) > 0 {
			break
		}
		t.store.sent.note(change.HostID, op.Data, record)
		buffer = append(buffer, op.Data...)
		op.Data = buffer[len(buffer)-len(op.Data):]
		ops = append(ops, op)
	}
	return ops, buffer
}

// SetBacklog records what waits in the pool, or as much of it as fits.
func (t *Term) SetBacklog(ctx context.Context, backlog domain.Backlog) error {
	data := encode(backlog)
	for len(data) > maxBacklogBytes && len(backlog.Waits) > 0 {
		backlog.Waits = halve(backlog.Waits)
		data = encode(backlog)
	}
	return t.term.Commit(ctx, coordinator.Set(child(backlogsDir, t.poolID), data, coordinator.AnyVersion))
}

// halve drops subjects before it drops reasons.
func halve(waits []domain.Wait) []domain.Wait {
	if !slices.ContainsFunc(waits, func(w domain.Wait) bool { return len(w.Subjects) > 1 }) {
		return waits[:len(waits)/2]
	}
	waits = slices.Clone(waits)
	for i, wait := range waits {
		waits[i].Subjects = wait.Subjects[:(len(wait.Subjects)+1)/2]
	}
	return waits
}

// RemoveHost deletes a host whose work, at the given version, is empty.
func (t *Term) RemoveHost(ctx context.Context, host *Host, workVersion int32) error {
	records := []coordinator.Op{
		coordinator.Delete(child(reportsDir, host.ID), coordinator.AnyVersion),
		coordinator.Delete(child(stocksDir, host.ID), coordinator.AnyVersion),
		coordinator.Delete(child(workDir, host.ID), workVersion),
		coordinator.Delete(child(hostsDir, host.ID), host.version),
		coordinator.Set(plansPath, nil, coordinator.AnyVersion),
	}
	alive := child(aliveDir, host.ID)
	err := t.term.Commit(ctx, append(records, deletePresences(alive, host.presences)...)...)
	refusal, refused := errors.AsType[*coordinator.OpError](err)
	if !errors.Is(err, coordinator.ErrTooLarge) && (!refused || !strings.HasPrefix(refusal.Path, alive)) {
		return err
	}
	// The host makes the nodes there itself, and can make some that no master may delete. That must not keep it a member.
	if err := t.term.Commit(ctx, records...); err != nil {
		return err
	}
	presences, err := t.session.Children(ctx, alive, nil)
	if err == nil {
		err = t.term.Commit(ctx, deletePresences(alive, presences)...)
	}
	if err != nil {
		t.store.log.Warn("a removed host has left nodes in the coordinator that cannot be deleted", "path", alive, "error", err)
	}
	return nil
}

func deletePresences(dir string, names []string) (ops []coordinator.Op) {
	for _, name := range names {
		ops = append(ops, coordinator.Delete(dir+"/"+name, coordinator.AnyVersion))
	}
	return append(ops, coordinator.Delete(dir, coordinator.AnyVersion))
}
