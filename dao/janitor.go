package dao

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"serviced/coordinator"
)

// Janitor deletes what nothing needs: unreferenced blobs, old receipts and expired tokens and tickets.
// Blobs and receipts go only when two sweeps in a row find them, so sweeps must be further apart than a change takes.
type Janitor struct {
	term *Term
	// suspects holds what the last sweep found, with the version of each blob.
	suspects map[string]int32
}

// Janitor makes a janitor whose deletions the term fences.
func (t *Term) Janitor() *Janitor { return &Janitor{term: t} }

// Succeed takes over what the janitor of an earlier term suspected, if there was one.
func (j *Janitor) Succeed(earlier *Janitor) *Janitor {
	if earlier != nil {
		j.suspects = earlier.suspects
	}
	return j
}

// Sweep makes one round.
func (j *Janitor) Sweep(ctx context.Context, now time.Time) error {
	found := map[string]int32{}
	err := errors.Join(j.sweepBlobs(ctx, found), j.sweepReceipts(ctx, found), j.sweepTokens(ctx, now), j.sweepTickets(ctx, now))
	j.suspects = found
	return err
}

// sweepBlobs deletes a blob only at the version that it had before the references were last read.
// Whatever starts to refer to a blob writes it in the same transaction, and so saves it.
func (j *Janitor) sweepBlobs(ctx context.Context, found map[string]int32) error {
	session := j.term.session
	names, err := session.Children(ctx, blobsDir, nil)
	if err != nil {
		return err
	}
	used, err := j.term.store.usedBlobs(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if used[name] {
			continue
		}
		path := blobsDir + "/" + name
		if version, suspect := j.suspects[path]; suspect {
			err = j.deleteTree(ctx, path, version)
		} else {
			var node coordinator.Node
			if node, err = session.Get(ctx, path, nil); err == nil {
				found[path] = node.Version
			}
		}
		if err != nil && !overtaken(err) {
			return err
		}
	}
	return nil
}

func (s *Store) usedBlobs(ctx context.Context) (map[string]bool, error) {
	if err := s.Sync(ctx); err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, t := range s.Templates() {
		used[t.Blob] = true
	}
	for _, app := range s.Apps() {
		used[app.annex] = true
		for i := range app.History {
			used[app.History[i].Revision] = true
		}
	}
	for _, job := range s.ActiveJobs() {
		if job.Revision != nil {
			used[job.Revision.Name] = true
		}
	}
	// Work is written only from a current revision. Catching up again finds all that was written from one just seen to be replaced.
	if err := s.Sync(ctx); err != nil {
		return nil, err
	}
	if unreadable := len(s.UnreadableApps()) + len(s.UnreadableHosts()) + len(s.UnreadableJobs()) + len(s.unreadable(templatesDir)); unreadable > 0 {
		return nil, fmt.Errorf("old revisions are kept while %d records cannot be read", unreadable)
	}
	for _, host := range s.Hosts() {
		work, _, err := host.Work.Read()
		if err != nil {
			return nil, err
		}
		for i := range work.Assignments {
			used[work.Assignments[i].Revision] = true
		}
	}
	return used, nil
}

func (j *Janitor) deleteTree(ctx context.Context, path string, version int32) error {
	chunks, err := j.term.session.Children(ctx, path, nil)
	if err != nil {
		return err
	}
	var ops []coordinator.Op
	for _, chunk := range chunks {
		ops = append(ops, coordinator.Delete(path+"/"+chunk, coordinator.AnyVersion))
	}
	return j.term.term.Commit(ctx, append(ops, coordinator.Delete(path, version))...)
}

func (j *Janitor) sweepReceipts(ctx context.Context, found map[string]int32) error {
	return j.sweepDir(ctx, receiptsDir, func(path string) (bool, error) {
		found[path] = 0
		_, old := j.suspects[path]
		return old, nil
	})
}

func (j *Janitor) sweepTokens(ctx context.Context, now time.Time) error {
	return j.sweepDir(ctx, tokensDir, func(path string) (bool, error) {
		token, err := read[JoinToken](ctx, j.term.session, path)
		return token != nil && token.Expires.Before(now), err
	})
}

func (j *Janitor) sweepDir(ctx context.Context, dir string, dead func(path string) (bool, error)) error {
	names, err := j.term.session.Children(ctx, dir, nil)
	if err != nil {
		return err
	}
	var ops []coordinator.Op
	var skipped error // one node that cannot be read keeps no other
	for _, name := range names {
		path := dir + "/" + name
		isDead, err := dead(path)
		if coordinator.Unanswered(err) {
			return err
		}
		skipped = cmp.Or(skipped, err)
		if isDead {
			ops = append(ops, coordinator.Delete(path, coordinator.AnyVersion))
		}
	}
	return cmp.Or(j.deleteAll(ctx, ops), skipped)
}

func (j *Janitor) deleteAll(ctx context.Context, ops []coordinator.Op) error {
	for _, batch := range coordinator.Batches(ops, coordinator.FenceBytes) {
		if err := j.term.term.Commit(ctx, batch...); err != nil && !overtaken(err) {
			return err
		}
	}
	return nil
}
