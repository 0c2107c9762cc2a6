package loadworker

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"serviced/domain"
	"serviced/internal/tally"
	"serviced/internal/workerapi"
)

// attack sends a share's requests and reports on them. If its context cuts it short, the error is that context's cause.
func (w *worker) attack(ctx context.Context, order domain.ShareOrder, log *slog.Logger) error {
	if order.Amount < 1 || !(order.Seconds > 0 && order.Seconds <= domain.MaxLoadSeconds) {
		return fmt.Errorf("cannot send %d requests a second for %g seconds", order.Amount, order.Seconds)
	}
	r, err := readRequest(order.Params, w.target)
	if err != nil {
		return err
	}
	if err := awaitListener(ctx, w.target, w.listen); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// Replies get a moment after a stop, so that the target and the report agree on the count.
	alive, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	context.AfterFunc(ctx, func() { time.AfterFunc(w.parting, abandon) })
	connections := &spreader{fewest: connectionsFor(order.Amount), renewal: w.renewal, target: w.target, tls: r.tls, timeout: r.timeout, alive: alive}
	defer connections.close()

	plan := newSchedule(order.Amount, order.Seconds)
	sending, cancel := context.WithTimeout(ctx, plan.due(plan.total)+w.overtime)
	defer cancel()
	pace := newPacer(sending, plan, w.lag)
	// With no Location in the spreader's replies, the client has no redirect to follow.
	attacker := vegeta.NewAttacker(vegeta.Client(&http.Client{Transport: connections}), vegeta.MaxWorkers(uint64(w.inFlight)), vegeta.MaxBody(0))
	context.AfterFunc(sending, func() { attacker.Stop() })

	book := &ledger{pace: pace, connections: connections}
	send := func(m domain.Metrics) {
		if err := w.supervisor.report(ctx, workerapi.MetricsPath, workerapi.Metrics{Share: order.ID, Metrics: m}); err != nil {
			fail(err)
		}
	}
	book.follow(attacker.Attack(vegeta.NewStaticTargeter(r.Target), pace, 0, ""), w.reports, send)
	if cause := context.Cause(ctx); cause != nil {
		send(book.take())
		return cause
	}
	if unsent := plan.total - book.results; unsent > 0 {
		log.Warn("could not keep the pace: the worker is short of CPU, or too many requests awaited their reply",
			"unsent", unsent, "of", plan.total, "most_in_flight", w.inFlight)
	}
	last := book.take()
	last.Elapsed = order.Seconds
	return w.supervisor.report(ctx, workerapi.MetricsPath, workerapi.Metrics{Share: order.ID, Metrics: last})
}

// ledger accounts for the requests of a share.
type ledger struct {
	pace        *pacer
	connections *spreader
	batch       tally.Batch
	results     int64
}

// follow counts results until there are no more, and sends them now and then. Sending never holds up the counting,
// on which the pace depends; while it is slow, the batch just grows.
func (l *ledger) follow(results <-chan *vegeta.Result, every time.Duration, send func(domain.Metrics)) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	sending := make(chan struct{}, 1)
	for {
		select {
		case result, more := <-results:
			if !more {
				sending <- struct{}{}
				return
			}
			if r, counts := outcome(result); counts {
				l.results++
				l.batch.Add(r)
			}
		case <-ticker.C:
			if len(sending) == 0 {
				sending <- struct{}{}
				go func(m domain.Metrics) {
					send(m)
					<-sending
				}(l.take())
			}
		}
	}
}

// take gives what is new. Requests in flight are not in its Elapsed, so a successor makes up for them if the worker is lost.
func (l *ledger) take() domain.Metrics {
	m := l.batch.Take(l.pace.covered(l.results + l.pace.skipped.Load()))
	m.BytesIn = l.connections.bytesIn.Swap(0)
	return m
}
