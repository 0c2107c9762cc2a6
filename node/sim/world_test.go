//go:build sim

package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"serviced/coordinator/embedded"
	"serviced/dao"
	"serviced/internal/await"
	"serviced/node/internal/selfcopy"
)

// world is one run. Only the goroutine that calls run touches it, but for the agenda and the trace.
type world struct {
	agenda
	trace *trace
	// plot picks the cluster, the faults and the users' requests, and chance all else.
	plot, chance dice

	dir     string
	copies  *selfcopy.Store
	cluster dao.Cluster
	tree    *embedded.Tree
	record  *record
	quorum  quorum

	pools    []string
	masters  []*master
	hosts    []*host
	sessions []*session
	// goroutines are the processes and the users' requests.
	goroutines sync.WaitGroup

	requests, releases int // under way, and made
	// sheltered is set while only the control plane fails, and nothing else changes.
	sheltered   bool
	unexplained map[string]time.Time
}

// violation ends a run, as a panic of the world's goroutine.
type violation struct{ promise, detail string }

// The promises.
const (
	keepsChanges  = "an acknowledged change is never lost, and is recorded whole"
	fencesLeaders = "a deposed leader writes nothing"
	keepsRunning  = "losing the control plane, or restarting an agent, stops no container"
	keepsCapacity = "a host is never given more than its pool allows"
	saysWhy       = "whatever waits says why"
	staysBounded  = "nothing grows without bound"
	neverTwice    = "an instance with a fence or a volume never runs twice"
	onlyOwn       = "an agent touches only what it was given"
	converges     = "the cluster converges once faults stop"
)

func violated(promise, format string, args ...any) {
	panic(&violation{promise: promise, detail: fmt.Sprintf(format, args...)})
}

// agenda is the events to come, in order of time and then of arrival.
type agenda struct {
	mu     sync.Mutex
	events []event
	added  await.Signal
}

type event struct {
	at time.Time
	do func()
}

// after has the world's goroutine call do. Any goroutine may call it.
func (a *agenda) after(wait time.Duration, do func()) {
	at := time.Now().Add(wait)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = slices.Insert(a.events, sort.Search(len(a.events), func(i int) bool { return a.events[i].at.After(at) }), event{at, do})
	a.added.Wake()
}

func (a *agenda) every(period time.Duration, do func()) {
	a.after(period, func() {
		a.every(period, do)
		do()
	})
}

// next takes an event that is due, or else says when to look again.
func (a *agenda) next(limit time.Time) (do func(), again time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case <-a.added:
	default:
	}
	if len(a.events) == 0 || a.events[0].at.After(limit) {
		return nil, limit
	}
	first := a.events[0]
	if first.at.After(time.Now()) {
		return nil, first.at
	}
	a.events = slices.Delete(a.events, 0, 1)
	return first.do, first.at
}

// run lets time pass. Each event comes once every other goroutine is blocked.
func (a *agenda) run(span time.Duration) {
	end, timer := time.Now().Add(span), time.NewTimer(span)
	defer timer.Stop()
	for {
		synctest.Wait()
		do, again := a.next(end)
		switch {
		case do != nil:
			do()
		case !time.Now().Before(end):
			return
		default:
			timer.Reset(time.Until(again))
			select {
			case <-timer.C:
			case <-a.added:
			}
		}
	}
}

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)+1))
}

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// trace is all that happened, with the daemons' logs.
type trace struct {
	began time.Time
	mu    sync.Mutex
	lines []string
}

func (t *trace) note(who, format string, args ...any) {
	line := fmt.Sprintf("%9.4f %-5s %s", time.Since(t.began).Seconds(), who, fmt.Sprintf(format, args...))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, line)
}

// machine is what outlasts a daemon's process.
type machine struct {
	w       *world
	name    string
	process *process // nil while none runs
	// These count the faults in force. Cut is from the coordinator, deaf is to its replies, and isolated is from the other daemons.
	cut, deaf, isolated, slow int
	trap                      *trap
}

// trap is sprung by the machine's next write below a path: when that is sent if early is set, or else between its taking effect and its reply.
type trap struct {
	below  string
	early  bool
	spring func(*session)
}

func (m *machine) latency() time.Duration {
	switch chance := m.w.chance; {
	case m.slow > 0 && chance.oneIn(3):
		return chance.between(0, 1500*time.Millisecond)
	case chance.oneIn(20):
		return chance.between(0, 40*time.Millisecond)
	default:
		return chance.between(100*time.Microsecond, 2*time.Millisecond)
	}
}

// Write takes a line of the daemon's log.
func (m *machine) Write(line []byte) (int, error) {
	_, text, _ := strings.Cut(strings.TrimSpace(string(line)), " msg=")
	m.w.trace.note(m.name, "logs %s", text)
	return len(line), nil
}

func (m *machine) log() *slog.Logger { return slog.New(slog.NewTextHandler(m, nil)) }

// process is one life of a daemon. Goroutines cannot be killed or stopped from outside, so a crash
// severs all its edges before it cancels them, and a freeze holds each at the next edge that it reaches.
type process struct {
	*machine
	cancel context.CancelFunc
	killed chan struct{}
	thawed atomic.Pointer[chan struct{}] // nil unless it is frozen
}

var errKilled = errors.New("the process was killed")

// launch starts the daemon, and calls ended once it has.
func (m *machine) launch(daemon func(context.Context, *process), ended func()) *process {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{machine: m, cancel: cancel, killed: make(chan struct{})}
	m.process = p
	m.w.trace.note(m.name, "starts")
	m.w.goroutines.Go(func() {
		daemon(ctx, p)
		m.w.after(0, func() {
			m.w.trace.note(m.name, "has ended")
			m.process = nil
			ended()
		})
	})
	return p
}

func (p *process) crashed() bool { return await.Closed(p.killed) }

func (p *process) frozen() bool { return p.thawed.Load() != nil }

func (p *process) crash() {
	if !p.crashed() {
		close(p.killed)
		p.cancel()
	}
}

func (p *process) freeze(span time.Duration) {
	thawed := make(chan struct{})
	if p.thawed.CompareAndSwap(nil, &thawed) {
		p.w.after(span, func() {
			p.w.trace.note(p.name, "thaws")
			p.thawed.Store(nil)
			close(thawed)
		})
	}
}

// awake holds one of the process's goroutines while it is frozen.
func (p *process) awake() {
	if thawed := p.thawed.Load(); thawed != nil {
		select {
		case <-*thawed:
		case <-p.killed:
		}
	}
}

type result[T any] struct {
	value T
	err   error
}

// call has the world serve a request of the process. The world may reply at any later time, or never.
func call[T any](ctx context.Context, p *process, serve func(reply func(T, error))) (none T, err error) {
	p.awake()
	defer p.awake()
	if err := ctx.Err(); err != nil {
		return none, err
	}
	replies := make(chan result[T], 1)
	p.w.after(0, func() {
		if !p.crashed() {
			serve(func(value T, err error) { replies <- result[T]{value, err} })
		}
	})
	select {
	case r := <-replies:
		return r.value, r.err
	case <-p.killed:
		return none, errKilled
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
