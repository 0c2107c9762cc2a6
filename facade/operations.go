package facade

import (
	"context"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
)

// Operations queues long work on applications' data for their leaders, and tells how it goes.
type Operations struct{ state }

// holdings finds an application, removed or not, by its ID or that of any of its services, for a change that concerns all of it.
func (s state) holdings(ctx context.Context, id string) (*dao.Holdings, error) {
	appID := id
	if app := s.store.AppOf(id); app != nil {
		appID = app.ID
	}
	if err := s.store.DataFault(appID); err != nil {
		return nil, domain.Errorf(domain.Conflict, "%v; see `serviced status`", err)
	}
	h := s.store.Holdings(appID)
	if h == nil || !sees(CallerOf(ctx).Rights, h) {
		return nil, domain.Errorf(domain.NotFound, "application %q not found", id)
	}
	return h, checkOwned(ctx, h)
}

// enqueue adds an operation to a change, and its ID to the result.
func (s state) enqueue(tx *dao.Tx, result *api.Result, h *dao.Holdings, op domain.Operation) error {
	agenda := s.store.Agenda(h.ID)
	id, err := agenda.Add(op, now())
	if err != nil {
		return err
	}
	tx.NeedHoldings(h)
	tx.PutAgenda(agenda)
	result.IDs = append(result.IDs, id)
	return nil
}

// ask queues an operation as it is, and returns its ID.
func (o Operations) ask(ctx context.Context, appID string, op domain.Operation) (string, error) {
	result, err := o.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, err := o.holdings(ctx, appID)
		if err != nil {
			return err
		}
		return o.enqueue(tx, result, h, op)
	})
	if err != nil {
		return "", err
	}
	return result.IDs[0], nil
}

func describeOperation(h *dao.Holdings, agenda *dao.Agenda, op *domain.Operation) api.Operation {
	described := api.Operation{Operation: *op, AppID: h.ID, App: h.Label()}
	if !op.Ended() && agenda.Queue[0].ID != op.ID {
		described.Behind = agenda.Queue[0].ID
	}
	return described
}

func (o Operations) find(ctx context.Context, id string) (*dao.Holdings, *dao.Agenda, error) {
	for _, h := range o.allHoldings(ctx) {
		if agenda := o.store.Agenda(h.ID); agenda.Operation(id) != nil {
			return h, agenda, nil
		}
	}
	return nil, nil, domain.Errorf(domain.NotFound, "operation %q not found; only an application's latest are kept: see `serviced operation list`", id)
}

// List gives the operations that are queued or under way, and the latest that have ended, oldest first.
func (o Operations) List(ctx context.Context) ([]api.Operation, error) {
	if err := o.refresh(ctx); err != nil {
		return nil, err
	}
	list := []api.Operation{}
	for _, h := range o.allHoldings(ctx) {
		agenda := o.store.Agenda(h.ID)
		for i := range agenda.Ended {
			list = append(list, describeOperation(h, agenda, &agenda.Ended[i]))
		}
		for i := range agenda.Queue {
			list = append(list, describeOperation(h, agenda, &agenda.Queue[i].Operation))
		}
	}
	slices.SortStableFunc(list, func(a, b api.Operation) int { return a.AskedAt.Compare(b.AskedAt) })
	return list, nil
}

// Get gives one operation.
func (o Operations) Get(ctx context.Context, id string) (api.Operation, error) {
	if err := o.refresh(ctx); err != nil {
		return api.Operation{}, err
	}
	h, agenda, err := o.find(ctx, id)
	if err != nil {
		return api.Operation{}, err
	}
	op := describeOperation(h, agenda, agenda.Operation(id))
	if pool := o.store.Pool(h.PoolID); !op.Ended() && (pool == nil || pool.Leader == "") {
		op.Progress.Waiting = "pool " + h.PoolID + " has no leader at the moment"
	}
	return op, nil
}

// Await follows an operation, through any outage of the coordinator, until it has ended. Each may be nil.
// An operation's own failure is in its Error, and is not an error here.
func (o Operations) Await(ctx context.Context, id string, each func(api.Operation)) (api.Operation, error) {
	feed := o.store.Watch(dao.TopicData | dao.TopicSeats)
	defer feed.Close()
	for {
		op, err := o.Get(ctx, id)
		switch {
		case err == nil && op.Ended():
			return op, nil
		case err == nil && each != nil:
			each(op)
		case err != nil && domain.KindOf(err) != domain.Unavailable:
			return op, err
		}
		select {
		case <-feed.Wake():
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		if !await.Pause(ctx, awaitPause) {
			return op, context.Cause(ctx)
		}
	}
}

// Cancel drops an operation that has not begun, and has the leader undo one that has, if it still can.
func (o Operations) Cancel(ctx context.Context, id string) (api.Result, error) {
	return o.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, agenda, err := o.find(ctx, id)
		if err != nil {
			return err
		}
		if err := checkOwned(ctx, h); err != nil {
			return err
		}
		task := agenda.Task(id)
		switch {
		case task == nil:
			return domain.Errorf(domain.Conflict, "operation %s has %s already", id, agenda.Operation(id).State)
		case task.Canceled:
			return nil
		}
		if task.Canceled = true; task.State == domain.OperationQueued && task.Attempt == 0 {
			agenda.End(id, "it was canceled before it began", now())
		} else {
			result.Warnings = append(result.Warnings, "it is under way, and is undone unless it is too far on; see how it ends with `serviced operation wait "+id+"`")
		}
		tx.PutAgenda(agenda)
		result.IDs = append(result.IDs, id)
		return nil
	})
}
