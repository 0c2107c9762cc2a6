// Package loadworker is the built-in worker of load tests. It sends HTTP requests to its one import, and to nothing else.
package loadworker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/workerapi"
)

// targetVariable holds the port on localhost of the import domain.LoadImportName.
const targetVariable = "SERVICED_IMPORT_TARGET"

// limits are a worker's bounds and periods.
type limits struct {
	// inFlight is the most requests of one share that may await their reply. Each has a connection.
	inFlight int
	// renewal is the least that a connection is used for, and half the most.
	renewal time.Duration
	// lag is how late a request may still be sent, and overtime the same after the last should have been.
	lag, overtime time.Duration
	// listen is how long a share waits for the import, and parting how long a stop waits for replies.
	listen, parting time.Duration
	reports         time.Duration
}

func defaultLimits() limits {
	return limits{
		inFlight: 1000, renewal: 3 * time.Second, lag: 2 * time.Second, overtime: 500 * time.Millisecond,
		listen: 10 * time.Second, parting: time.Second, reports: 500 * time.Millisecond,
	}
}

// Main runs a worker until its context ends, and returns the exit status.
func Main(ctx context.Context, getenv func(string) string, stderr io.Writer) int {
	log := slog.New(slog.NewTextHandler(stderr, nil))
	w, err := newWorker(getenv, log)
	if err == nil {
		err = w.run(ctx)
	}
	if err != nil {
		log.Error("the load worker cannot go on", "error", err)
		return 1
	}
	return 0
}

type worker struct {
	limits
	supervisor *supervisor
	// target is the only address that requests go to.
	target string
	log    *slog.Logger
	// stops holds a way to stop each running share, by its ID.
	stops sync.Map
}

func newWorker(getenv func(string) string, log *slog.Logger) (*worker, error) {
	url, token, port := getenv(workerapi.URLVariable), getenv(workerapi.TokenVariable), getenv(targetVariable)
	if url == "" || token == "" {
		return nil, errors.New("only a supervisor can start it: use `serviced loadtest`")
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil, fmt.Errorf("%s must be a port, not %q", targetVariable, port)
	}
	return &worker{limits: defaultLimits(), supervisor: newSupervisor(url, token), target: net.JoinHostPort("127.0.0.1", port), log: log}, nil
}

// run follows orders, and returns once every share has made its last report.
func (w *worker) run(ctx context.Context) error {
	defer w.supervisor.client.CloseIdleConnections()
	var shares sync.WaitGroup
	defer shares.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()
	err := w.supervisor.register(ctx)
	for after := 0; err == nil; {
		var orders []workerapi.Order
		orders, err = w.supervisor.orders(ctx, after)
		for _, order := range orders {
			after = order.Number
			w.obey(ctx, order, &shares)
		}
	}
	if ctx.Err() != nil {
		return nil // it was told to end
	}
	return err
}

var errStopped = errors.New("the share was stopped")

func (w *worker) obey(ctx context.Context, order workerapi.Order, shares *sync.WaitGroup) {
	switch id := order.Share.ID; order.Type {
	case workerapi.Start:
		ctx, stop := context.WithCancelCause(ctx)
		w.stops.Store(id, stop)
		shares.Go(func() {
			defer stop(nil)
			defer w.stops.Delete(id)
			w.work(ctx, order.Share)
		})
	case workerapi.Stop:
		running, _ := w.stops.Load(id)
		if stop, ok := running.(context.CancelCauseFunc); ok {
			stop(errStopped)
		}
	}
}

// work does a share, and finishes it. One that the worker's own end cuts short is left unfinished, so that another gets the rest.
func (w *worker) work(ctx context.Context, order domain.ShareOrder) {
	log := w.log.With("share", order.ID)
	log.Info("starting a share", "rate", order.Amount, "seconds", order.Seconds)
	finish := workerapi.Finish{Share: order.ID}
	switch err := w.attack(ctx, order, log); {
	case errors.Is(err, context.Canceled):
		return
	case err != nil && !errors.Is(err, errStopped):
		finish.Error = err.Error()
	}
	if err := w.supervisor.report(ctx, workerapi.FinishPath, finish); err != nil {
		log.Error("cannot finish a share", "error", err)
	}
}
