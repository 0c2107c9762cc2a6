package facade

import (
	"context"
	"fmt"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
	"serviced/internal/vault"
)

const (
	// renewPause is well within a leader's patience with a loan.
	renewPause = 5 * time.Second
	loanPoll   = 50 * time.Millisecond
)

// loans are the applications' parts of the stores that this master has asked to borrow.
// Whoever needs several must await each before asking for the next, in order of ID, or two borrowers could wait for one another.
type loans struct {
	state
	// mu is held through each write, so that a renewal never finds a loan gone that was given back.
	mu      sync.Mutex
	open    map[*loan]struct{}
	stop    context.CancelCauseFunc
	renewer sync.WaitGroup
}

type loan struct {
	appID, label, operation string
	// These are set once it has been lent.
	snapshot string
	shelf    *dao.Shelf
}

// borrow returns a context that ends if a loan is lost. The loans must be closed.
func (s state) borrow(ctx context.Context) (context.Context, *loans) {
	l := &loans{state: s, open: map[*loan]struct{}{}}
	ctx, l.stop = context.WithCancelCause(ctx)
	l.renewer.Go(func() {
		for await.Pause(ctx, renewPause) {
			for _, each := range l.list() {
				l.renew(ctx, each)
			}
		}
	})
	return ctx, l
}

func (l *loans) list() (all []*loan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for each := range l.open {
		all = append(all, each)
	}
	return all
}

// renew passes over a coordinator that is away: the leader does not count that time.
func (l *loans) renew(ctx context.Context, which *loan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.open[which]; !open {
		return
	}
	_ = l.store.Update(ctx, func(tx *dao.Tx) error {
		agenda := l.store.Agenda(which.appID)
		switch task := agenda.Task(which.operation); {
		case task == nil:
			l.stop(which.lost(agenda))
		case task.Lent != nil:
			task.Lent = &dao.Loan{Store: task.Lent.Store, Renewals: task.Lent.Renewals + 1}
			tx.PutAgenda(agenda)
		}
		return nil
	})
}

func (l *loan) lost(agenda *dao.Agenda) error {
	if op := agenda.Operation(l.operation); op != nil && op.Error != "" {
		return domain.Errorf(domain.Conflict, "the %s of %s failed: %s", op.Kind, l.label, op.Error)
	}
	return domain.Errorf(domain.Conflict, "operation %s on %s has ended too soon; see `serviced operation list`", l.operation, l.label)
}

// await holds an operation that has been queued, and returns once its leader has lent the store.
func (l *loans) await(ctx context.Context, which *loan, step string, report Report) error {
	l.mu.Lock()
	l.open[which] = struct{}{}
	l.mu.Unlock()
	for {
		op, err := Operations{l.state}.Get(ctx, which.operation)
		agenda := l.store.Agenda(which.appID)
		switch task := agenda.Task(which.operation); {
		case domain.KindOf(err) == domain.Unavailable:
		case err != nil:
			return err
		case op.Ended():
			return which.lost(agenda)
		case task != nil && task.Lent != nil:
			report.warnAbout(which.label, task.Warnings)
			if which.snapshot, err = task.Snapshot, l.sync(ctx); err == nil { // the catalog may have come later than the agenda
				which.shelf, err = l.store.OpenShelf(ctx, task.Lent.Store, which.appID)
			}
			return err
		default:
			report.follow(step, op)
		}
		if !await.Pause(ctx, loanPoll) {
			return context.Cause(ctx)
		}
	}
}

// repo is opened for each use, so that only one or two indexes are in memory however many applications there are.
func (l *loan) repo(ctx context.Context) (*vault.Repo, error) {
	repo, err := vault.Open(ctx, l.shelf.Backend, l.shelf.Access)
	if err != nil {
		return nil, fmt.Errorf("cannot open snapshot store %s: %w", l.shelf.Store, err)
	}
	return repo, nil
}

// end gives a loan back as a success, in one write with whatever also adds, if that is not nil. It stores the agenda.
func (l *loans) end(ctx context.Context, which *loan, also func(*dao.Tx, *dao.Agenda) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.store.Update(ctx, func(tx *dao.Tx) error {
		agenda := l.store.Agenda(which.appID)
		if task := agenda.Task(which.operation); task == nil || task.Canceled {
			return which.lost(agenda)
		}
		if agenda.End(which.operation, "", now()); also != nil {
			if err := also(tx, agenda); err != nil {
				return err
			}
		}
		tx.PutAgenda(agenda)
		return nil
	})
	if err == nil {
		delete(l.open, which)
	}
	return err
}

// close gives up the loans that are left, and returns the true cause of a failure. What it cannot give up lapses.
func (l *loans) close(ctx context.Context, failure error) error {
	if failure != nil && ctx.Err() != nil {
		failure = context.Cause(ctx)
	}
	l.stop(nil)
	l.renewer.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), syncPatience)
	defer cancel()
	for _, which := range l.list() {
		_ = l.store.Update(ctx, func(tx *dao.Tx) error {
			agenda := l.store.Agenda(which.appID)
			switch task := agenda.Task(which.operation); {
			case task == nil:
				return nil
			case task.Lent != nil:
				agenda.End(task.ID, "the command that asked for it failed or was interrupted; live data is untouched", now())
			default:
				task.Canceled = true
			}
			tx.PutAgenda(agenda)
			return nil
		})
	}
	return failure
}

// Report is told how a backup or a restore goes.
type Report func(api.BackupEvent)

func (r Report) warn(format string, args ...any) {
	r(api.BackupEvent{Warning: fmt.Sprintf(format, args...)})
}

func (r Report) note(format string, args ...any) {
	r(api.BackupEvent{Note: fmt.Sprintf(format, args...)})
}

func (r Report) warnAbout(label string, warnings []string) {
	for _, warning := range warnings {
		r.warn("%s: %s", label, warning)
	}
}

func (r Report) follow(step string, op api.Operation) {
	progress := op.Progress
	if op.Behind != "" {
		progress.Waiting = "waiting for operation " + op.Behind + " to end"
	}
	if progress.Step != "" {
		step += ": " + progress.Step
	}
	progress.Step = step
	r(api.BackupEvent{Progress: progress})
}

func (r Report) counter(step string, total domain.Bytes) func(done int64) {
	return func(done int64) {
		r(api.BackupEvent{Progress: domain.Progress{Step: step, Done: min(domain.Bytes(done), total), Total: total}})
	}
}
