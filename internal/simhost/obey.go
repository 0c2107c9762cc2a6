package simhost

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"time"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
)

// These are an agent's.
const (
	retryPause     = 100 * time.Millisecond
	reconnectPause = time.Second
)

// watch hears of changes to the host's work, and counts them.
type watch struct {
	changed await.Signal
	wakes   atomic.Int64
}

func (w *watch) Notify(string) {
	w.wakes.Add(1)
	w.changed.Wake()
}

// Tally is what a host has done so far.
type Tally struct {
	// Wakes counts the times that its watch has fired.
	Wakes int
	// Running counts the instances that it last reported as running, and Starts all that it ever did.
	Running, Starts int
	// InTouch is whether it is connected, and has read its work and reported on that connection.
	InTouch bool
}

// Tally may be called while the host obeys.
func (h *Host) Tally() Tally {
	h.mu.Lock()
	defer h.mu.Unlock()
	link, _ := h.session.Link()
	return Tally{Wakes: int(h.watch.wakes.Load()), Running: len(h.running), Starts: h.starts, InTouch: link.Up && link == h.reportedOn}
}

// Obey watches the host's work, fetches each spec and reports every order and claim as carried out, until ctx ends or the
// host is closed or removed. Like an agent, it announces itself on each new connection, and replaces a session that ends.
func (h *Host) Obey(ctx context.Context) error {
	masters, err := h.Masters()
	if err != nil {
		return err
	}
	defer masters.Close()
	for {
		err := h.follow(ctx, masters)
		if errors.Is(err, dao.ErrNoHost) || ctx.Err() != nil || h.isClosed() {
			return nil
		}
		if !errors.Is(err, coordinator.ErrSessionEnded) {
			return fmt.Errorf("simulated host %s: %w", h.report.Name, err)
		}
		for h.connect(ctx) != nil {
			if !await.Pause(ctx, reconnectPause/2+rand.N(reconnectPause)) || h.isClosed() {
				return nil
			}
		}
	}
}

func (h *Host) isClosed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.closed
}

// follow obeys for the life of one session.
func (h *Host) follow(ctx context.Context, masters *rpc.Masters) error {
	for {
		link, linkChanged := h.session.Link()
		var again <-chan time.Time
		if link.Up {
			if err := h.obeyOnce(ctx, masters); errors.Is(err, coordinator.ErrUnavailable) || errors.Is(err, coordinator.ErrUncertain) {
				again = time.After(retryPause)
			} else if err != nil {
				return err
			}
		}
		select {
		case <-h.watch.changed:
		case <-again:
		case <-linkChanged:
		case <-h.session.Done():
			return coordinator.ErrSessionEnded
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (h *Host) obeyOnce(ctx context.Context, masters *rpc.Masters) error {
	if err := h.announce(ctx); err != nil {
		return err
	}
	work, err := h.readWork(ctx)
	if err != nil {
		return err
	}
	h.forgetOutcomes(work)
	running, states, starts := map[string]*domain.InstanceSpec{}, map[string]domain.InstanceReport{}, 0
	for _, a := range work.Assignments {
		key := a.Key()
		state, spec := h.carryOut(ctx, masters, a)
		if states[key] = state; spec != nil {
			if running[key] = spec; h.running[key] == nil {
				starts++
			}
		}
	}
	report := h.report
	report.Instances, report.Network.Held = states, hold(work.Claims)
	h.mu.Lock()
	h.running, h.starts = running, h.starts+starts
	h.mu.Unlock()
	if err := h.send(ctx, report); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reportedOn = h.announcedOn
	return nil
}

// send stores a report, unless it is the last one again.
func (h *Host) send(ctx context.Context, report domain.Report) error {
	if reflect.DeepEqual(report, h.report) {
		return nil
	}
	err := h.session.Report(ctx, &report)
	if err == nil {
		h.report = report
	}
	return err
}

func (h *Host) readWork(ctx context.Context) (*domain.Work, error) {
	stored, err := h.session.Work(ctx, &h.watch)
	if err != nil {
		return nil, err
	}
	work, _, err := stored.Read()
	if err != nil {
		return nil, err
	}
	for _, a := range work.Assignments {
		if a.Serial > h.lastSerial {
			h.heard(a)
		}
	}
	h.lastSerial = work.LastSerial
	return work, nil
}

// carryOut gives an assignment's state, and its spec if it runs.
func (h *Host) carryOut(ctx context.Context, masters *rpc.Masters, a domain.Assignment) (domain.InstanceReport, *domain.InstanceSpec) {
	outcome := h.outcomes[a.Key()]
	switch {
	case a.Order == domain.OrderStop:
		return domain.InstanceReport{State: domain.InstanceStopped, Outcome: outcome}, nil
	case outcome != nil:
		return finished(outcome), nil
	}
	spec, err := h.spec(ctx, masters, a)
	switch {
	case err != nil:
		return domain.InstanceReport{State: domain.InstanceFailed, Message: err.Error()}, nil
	case a.Order == domain.OrderHold:
		return domain.InstanceReport{State: domain.InstanceReady}, nil
	case h.finish(a):
		return finished(h.outcomes[a.Key()]), nil
	}
	return started(spec), spec
}

func (h *Host) spec(ctx context.Context, masters *rpc.Masters, a domain.Assignment) (*domain.InstanceSpec, error) {
	if spec := h.running[a.Key()]; spec != nil {
		return spec, nil
	}
	if h.blankSpec != nil {
		return h.blankSpec, nil
	}
	return masters.Spec(ctx, a.SpecRequest())
}
