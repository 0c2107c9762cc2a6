package custody

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
)

const (
	// A void attempt is followed by another until there have been maxVoid. Changes of leader may take that to maxTries.
	maxVoid, maxTries = 3, 5
	voidPause         = time.Second
	abandonPatience   = 2 * time.Second
)

var errCanceled = errors.New("it was canceled")

// voidError spoils an attempt, and is no reason for the next to fail.
type voidError struct{ error }

func (v voidError) Unwrap() error { return v.error }

func void(format string, args ...any) error { return voidError{fmt.Errorf(format, args...)} }

// attempt is one leader's go at a task.
type attempt struct {
	*loop
	op    domain.Operation
	order rpc.Order
	tries int
	lent  bool
	// hosts may have work of this attempt or of an earlier one.
	hosts []string
	// loose is set if an attempt that succeeds still leaves work on hosts.
	loose    bool
	warnings []string
	meter    meter
	news     await.Signal
	// stepAside gives the attempt's slot to another application.
	stepAside func()
	log       *slog.Logger
}

// work sees an application's first task through.
func (l *loop) work(ctx context.Context, appID string, news await.Signal) error {
	id, slot, err := l.awaitTurn(ctx, appID, news)
	if err != nil {
		return err
	}
	stepAside := func() {}
	if slot != nil {
		stepAside = sync.OnceFunc(slot.give)
	}
	defer stepAside()
	for {
		a := &attempt{loop: l, order: rpc.Order{App: appID, Operation: id}, news: news, stepAside: stepAside}
		if err := a.takeUp(ctx); err != nil {
			return err
		}
		err := a.supervise(ctx)
		if err != nil || a.loose {
			a.abandon(ctx, a.order)
		}
		_, isVoid := errors.AsType[voidError](err)
		switch {
		case err == nil, ctx.Err() != nil, errors.Is(err, errNotOurs), errors.Is(err, coordinator.ErrDeposed):
			return nil
		case !isVoid || a.tries >= maxVoid:
			return a.fail(ctx, err)
		}
		a.log.Info("an operation starts again", "cause", err)
		await.Pause(ctx, voidPause)
	}
}

// awaitTurn takes a slot for the first task. One that an earlier leader began needs none: its application may be standing still.
func (l *loop) awaitTurn(ctx context.Context, appID string, news await.Signal) (id string, taken slots, err error) {
	for {
		r, err := l.current(ctx, appID)
		if err != nil {
			return "", nil, err
		}
		if len(r.agenda.Queue) == 0 {
			return "", nil, errNotOurs
		}
		first, slot := r.agenda.Queue[0], l.routine
		if first.State == domain.OperationRunning {
			return first.ID, nil, nil
		}
		if slices.ContainsFunc(r.agenda.Queue, func(t dao.Task) bool { return t.Kind != domain.OperationReclaim && t.Origin != domain.OriginSchedule }) {
			slot = l.asked
		}
		select {
		case slot <- struct{}{}:
			return first.ID, slot, nil
		default:
		}
		if first.Progress.Waiting == "" {
			r.agenda.Queue[0].Progress.Waiting = fmt.Sprintf("the leader of pool %s is busy with %d other applications", l.PoolID, cap(slot))
			_ = l.Term.SetProgress(ctx, r.agenda) // what overtakes this is news
		}
		select {
		case slot <- struct{}{}:
			return first.ID, slot, nil
		case <-news:
		case <-ctx.Done():
			return "", nil, ctx.Err()
		}
	}
}

// takeUp makes the task this attempt's, and tidies what the last one left. A loan is taken over as it stands.
func (a *attempt) takeUp(ctx context.Context) error {
	var earlier rpc.Order
	err := a.change(ctx, a.order.App, func(e *edit) error {
		if len(e.agenda.Queue) == 0 || e.agenda.Queue[0].ID != a.order.Operation {
			return errNotOurs
		}
		task := &e.agenda.Queue[0]
		if earlier.App == "" {
			earlier = rpc.Order{App: a.order.App, Operation: task.ID, Attempt: task.Attempt}
		}
		if task.Lent == nil {
			undo(e, task)
			e.agenda.Attempts++
			task.State, task.Attempt, task.Progress = domain.OperationRunning, e.agenda.Attempts, domain.Progress{Step: stepChecking}
			task.Tries++
		}
		a.op, a.order.Attempt, a.tries, a.hosts, a.lent = task.Operation, task.Attempt, task.Tries, task.Hosts, task.Lent != nil
		a.log = a.Log.With("application", e.holdings.Label(), "operation", task.ID, "kind", task.Kind)
		return nil
	})
	if err == nil && !a.lent {
		a.abandon(ctx, earlier)
	}
	return err
}

// abandon only spares the hosts a wait: what they are not told of lapses.
func (a *attempt) abandon(ctx context.Context, order rpc.Order) {
	ctx, cancel := within(context.WithoutCancel(ctx), abandonPatience)
	defer cancel()
	reachable := slices.DeleteFunc(slices.Clone(a.hosts), func(id string) bool { return standingOf(a.Store, id).lost() })
	_ = a.callEvery(ctx, reachable, "abandon its work", func(ctx context.Context, c rpc.Custodian) error { return c.Abandon(ctx, order) })
}

// supervise performs the task for as long as it is this attempt's, and wanted.
func (a *attempt) supervise(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel(nil)
	a.meter.begin(stepChecking)
	helpers.Go(func() { a.report(ctx) })
	helpers.Go(func() {
		for {
			select {
			case <-a.news:
				if err := a.interruption(); err != nil {
					cancel(err)
				}
			case <-ctx.Done():
				return
			}
		}
	})
	err := a.perform(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// interruption goes by the cache, which may not have the attempt's own writes yet.
func (a *attempt) interruption() error {
	holdings, task := a.Store.Holdings(a.order.App), a.Store.Agenda(a.order.App).Task(a.op.ID)
	switch {
	case task == nil, task.Attempt > a.order.Attempt, holdings != nil && holdings.PoolID != a.PoolID:
		return errNotOurs
	case task.Canceled:
		return errCanceled
	default:
		return nil
	}
}

func (a *attempt) perform(ctx context.Context) error {
	switch {
	case a.op.Canceled:
		return errCanceled
	case a.lent:
		return a.watchLoan(ctx)
	case a.tries > maxTries:
		return fmt.Errorf("it was begun %d times, and cut short each time; see why the leader of pool %s keeps changing", maxTries, a.PoolID)
	}
	a.step(stepChecking)
	r, err := a.current(ctx, a.order.App)
	if err != nil {
		return err
	}
	switch a.op.Kind {
	case domain.OperationSnapshot, domain.OperationBackup:
		return a.snapshot(ctx, r)
	case domain.OperationRollback, domain.OperationRestore:
		if a.op.Spare != nil {
			return a.reinstate(ctx, r)
		}
		return a.goBack(ctx, r)
	case domain.OperationMove:
		return a.move(ctx, r)
	case domain.OperationVerify:
		return a.verify(ctx, r)
	case domain.OperationReclaim:
		return a.reclaim(ctx, r)
	case domain.OperationImport:
		return a.lendForImport(ctx, r)
	default:
		return fmt.Errorf("master %s does not know what a %q is; upgrade it", a.Store.Self().Name, a.op.Kind)
	}
}
