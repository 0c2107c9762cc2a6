package dao

import (
	"context"
	"errors"
	"fmt"

	"serviced/coordinator"
	"serviced/internal/tally"
)

// Tally is what a job's workers have measured. It is not cached, as only those who look at that job need it.
func (s *Store) Tally(ctx context.Context, jobID string) (*tally.Sheet, error) {
	session, err := s.awaitSession(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	node, err := session.Get(ctx, child(talliesDir, jobID), nil)
	if errors.Is(err, coordinator.ErrNoNode) || (err == nil && len(node.Data) == 0) {
		return &tally.Sheet{}, nil
	}
	if err != nil {
		return nil, s.explain(err)
	}
	sheet, err := decode[tally.Sheet](node.Data)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", child(talliesDir, jobID), err)
	}
	return sheet, nil
}

// UpdateTally changes a job and its tally together, and tries again if another change overtakes it. The job that change
// is given is a copy, or nil. It must leave nothing to store, and say so, if its change was made before: there is no receipt.
func (s *Store) UpdateTally(ctx context.Context, jobID string, change func(*Job, *tally.Sheet) (changed bool)) error {
	ctx, cancel := context.WithTimeout(ctx, updatePatience)
	defer cancel()
	for {
		if err := s.SyncCatalog(ctx); err != nil {
			return err
		}
		job := s.Job(jobID)
		if job != nil {
			job = job.Copy()
		}
		// A tally is written only with its job, so the job's version guards both.
		sheet, err := s.Tally(ctx, jobID)
		if err != nil || !change(job, sheet) {
			return err
		}
		session, err := s.awaitSession(ctx)
		if err == nil {
			err = session.Commit(ctx, job.setOp(), coordinator.Set(child(talliesDir, jobID), encode(sheet), coordinator.AnyVersion))
		}
		if !errors.Is(err, coordinator.ErrBadVersion) {
			return s.explain(err)
		}
	}
}
