package custody

import (
	"context"
	"fmt"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
)

const (
	loanPatience = 30 * time.Second
	loanPoll     = time.Second
)

func (a *attempt) lendForImport(ctx context.Context, r *records) error {
	store, err := a.currentStore()
	if err != nil {
		return err
	}
	if err := admissible(r.catalog, domain.Snapshot{}); err != nil {
		return err
	}
	return a.lend(ctx, store, func(e *edit, task *dao.Task) error {
		// The borrower may end the task with its work half done, so that is discarded beforehand. What is listed is never reclaimed.
		task.Store, task.Making = store, task.Snapshot
		undo(e, task)
		return e.tx.NeedSnapshotStore(store)
	})
}

// lend leaves the task to the master that asked for it, after a last decision.
func (a *attempt) lend(ctx context.Context, store string, decide func(*edit, *dao.Task) error) error {
	a.step(stepLending)
	err := a.write(ctx, func(e *edit, task *dao.Task) error {
		if task.Lent != nil {
			return nil
		}
		task.Lent, task.Progress = &dao.Loan{Store: store}, domain.Progress{Step: stepLending}
		addWarnings(task, a.warnings)
		return decide(e, task)
	})
	if err != nil {
		return err
	}
	return a.watchLoan(ctx)
}

// watchLoan returns once the task has ended or the loan has lapsed. Time without the coordinator does not count: nobody could renew it.
func (a *attempt) watchLoan(ctx context.Context) error {
	a.stepAside()
	a.hosts = nil
	heard, renewals := time.Now(), int64(-1)
	link, _ := a.Term.Link()
	for await.Pause(ctx, loanPoll) {
		if time.Since(heard) >= loanPatience {
			if _, err := a.current(ctx, a.order.App); err != nil {
				return err
			}
		}
		task := a.Store.Agenda(a.order.App).Task(a.op.ID)
		now, _ := a.Term.Link()
		switch {
		case task == nil:
			return errNotOurs
		case task.Lent == nil:
		case task.Lent.Renewals != renewals || now != link || !now.Up:
			heard, renewals, link = time.Now(), task.Lent.Renewals, now
		case time.Since(heard) >= loanPatience+loanPoll:
			return fmt.Errorf("the master that asked for it has not been heard from for %s; run the command again", loanPatience)
		}
	}
	return context.Cause(ctx)
}
