package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"serviced/internal/route"
	"serviced/node/internal/backoff"
	"serviced/node/internal/sockpath"
)

// greetPatience is for a gateway that is already running.
const greetPatience = 3 * time.Second

// session is the agent's connection to one gateway.
type session struct {
	*line[status, order]
	number int
	since  time.Time
	status *status
	sent   *wishes // nil before the first order
}

// connect does not wait for the gateway's first status. It clears away the socket of one that is gone.
func (h *Handle) connect(number int) (*session, error) {
	conn, err := sockpath.With(h.dir.socket(number), (&net.Dialer{Timeout: greetPatience}).DialContext)
	if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(h.dir.socket(number))
	}
	if err != nil {
		return nil, err
	}
	return &session{line: newLine[status, order](conn), number: number, since: time.Now()}, nil
}

var errEnded = errors.New("it ended")

// await takes in statuses until one will do.
func (s *session) await(ctx context.Context, patience time.Duration, done func(*status) bool) error {
	for timeout := time.After(patience); s.status == nil || !done(s.status); {
		select {
		case now, ok := <-s.heard:
			if !ok {
				return errEnded
			}
			s.status = &now
		case <-timeout:
			return fmt.Errorf("it has not answered for %s", patience)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func anyStatus(*status) bool { return true }

// tell sends what the gateway has yet to hear.
func (s *session) tell(want wishes) {
	var sent wishes
	if s.sent != nil {
		sent = *s.sent
	}
	var o order
	if want.recalled && s.status.Routed {
		want.table = sent.table
	}
	if want.table != sent.table {
		if o.Whole = sent.table == nil; o.Whole {
			sent.table = &route.Table{}
		}
		o.Routes = new(sent.table.Diff(want.table))
	}
	if want.locals != sent.locals {
		o.Locals = want.locals
	}
	if want.keep != sent.keep {
		o.Keep = want.keep
	}
	if want.quiet != sent.quiet {
		o.Quiet = want.quiet
	}
	if want.papers != sent.papers {
		o.Papers = want.papers
	}
	if s.sent == nil || o != (order{}) {
		s.say(o)
	}
	s.sent = &want
}

// tender is the state of Run.
type tender struct {
	*Handle
	current  *session // nil while there is no gateway
	failures backoff.Counter
	retry    <-chan time.Time // set while no gateway may be started
	problem  string

	following     sync.WaitGroup // of the gateways that linger
	stopFollowing context.CancelFunc
}

// Run keeps a gateway running, from when the host first needs one, until ctx ends. It leaves it running. Call it once.
func (h *Handle) Run(ctx context.Context) {
	t := &tender{Handle: h, stopFollowing: func() {}}
	t.adopt(ctx)
	t.publish()
	defer t.drop()
	defer t.linger(func() { t.lingering = nil })
	defer t.unfollow()
	for ctx.Err() == nil {
		if t.retry == nil {
			t.renew(ctx)
		}
		var heard <-chan status
		if t.current != nil {
			t.current.tell(t.wanted())
			heard = t.current.heard
		}
		select {
		case now, ok := <-heard:
			if ok {
				t.current.status = &now
				t.publish()
			} else {
				t.lost(ctx)
			}
		case <-h.wake:
		case <-t.retry:
			t.retry = nil
		case <-ctx.Done():
		}
	}
}

func (h *Handle) wanted() wishes {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.wishes
}

func (t *tender) publish() {
	if t.current == nil {
		t.observe(nil, t.problem)
	} else {
		t.observe(t.current.status, t.problem)
	}
}

func (t *tender) drop() {
	if t.current != nil {
		t.current.close()
		t.current = nil
	}
	t.publish()
}

// adopt finds the gateway that serves, if one does.
func (t *tender) adopt(ctx context.Context) {
	numbers := t.dir.sockets()
	if len(numbers) == 0 {
		return
	}
	found, err := t.connect(numbers[len(numbers)-1])
	if err != nil {
		return
	}
	if err := found.await(ctx, greetPatience, anyStatus); err != nil || found.status.Retired {
		found.close()
		return
	}
	t.retireBefore(ctx, found.number) // the last agent may have ended halfway through a replacement
	t.current = found
}

func (t *tender) lost(ctx context.Context) {
	was := t.current
	t.drop()
	defer t.publish()
	if t.adopt(ctx); t.current == nil && ctx.Err() == nil {
		t.cfg.Log.Warn("the gateway ended, which cut the connections through it; starting another", "pid", was.status.PID, "said", t.lastWords())
	}
	if wait := t.failures.Ended(time.Since(was.since)); wait > 0 && t.current == nil {
		t.retry = time.After(wait)
		t.problem = fmt.Sprintf("the gateway keeps ending, so nothing from outside this host reaches its instances: see %s and %s", t.dir.crashFile(), t.dir.logFile())
	}
}

// renew starts a gateway if there is none, or only one of another binary or with other settings.
func (t *tender) renew(ctx context.Context) {
	want := t.wanted()
	// A successor could not serve the host's instances before the agent has found them again.
	if t.current == nil && !want.needGateway() || t.current != nil && want.locals == nil {
		return
	}
	edition, err := t.edition()
	if err == nil && t.current != nil && t.current.status.Edition == edition {
		return
	}
	var next *session
	if err == nil {
		next, err = t.start(ctx, edition)
	}
	if err != nil {
		problem := fmt.Sprintf("cannot start the gateway, through which other hosts and clients reach instances: %v", err)
		if problem != t.problem && ctx.Err() == nil {
			t.cfg.Log.Warn(problem)
		}
		t.problem, t.retry = problem, time.After(t.failures.Failed())
		t.publish()
		return
	}
	if t.current != nil {
		t.cfg.Log.Info("replacing the gateway; the old one stays until its connections end", "old", t.current.status.PID, "new", next.status.PID)
		t.current.close()
	}
	// The new one is up but binds nothing before its first order, by when it has been sent the sockets of the old.
	t.retireBefore(ctx, next.number)
	t.current, t.problem = next, ""
	t.publish()
}

// Stop ends all of the host's gateways, and removes the key that they were given. Run must have returned.
func (h *Handle) Stop(ctx context.Context) error {
	var quitting []*session
	for _, n := range h.dir.sockets() {
		if s, err := h.connect(n); err == nil {
			s.say(order{Quit: true})
			quitting = append(quitting, s)
		}
	}
	var failures []error
	for _, s := range quitting {
		if err := s.await(ctx, answerPatience, func(*status) bool { return false }); !errors.Is(err, errEnded) {
			failures = append(failures, fmt.Errorf("stop the gateway: %w", err))
		}
		s.close()
	}
	for _, n := range h.dir.sockets() { // a gateway that missed the order quits on finding its socket gone
		failures = append(failures, os.Remove(h.dir.socket(n)))
	}
	h.inside.Wait()
	return errors.Join(append(failures, os.RemoveAll(h.dir.launchFile()))...)
}
