// Package shift serves the worker protocol to one run of a worker's command, from inside its supervisor.
//
// The worker gets numbered orders and needs no retries (calls.go). The masters give a list of its shares and take
// reports that may be repeated (upstream.go), through a socket of the agent (socket.go). book.go lies between the two.
package shift

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"serviced/internal/await"
	"serviced/internal/rpc"
	"serviced/internal/workerapi"
	"serviced/node/internal/instance"
)

// readTimeout is how long a caller may take over the headers of a request, and again over its body.
const readTimeout = 10 * time.Second

// Config describes a Shift.
type Config struct {
	instance.Worker
	// Run is the number of the command's run.
	Run     int
	Masters rpc.Relay
	// Note adds a line to the instance's output, and Changed says that State may have changed. Neither may block.
	Note    func(string)
	Changed func()
}

// Shift is one run of a worker. None of its methods waits for I/O.
type Shift struct {
	cfg     Config
	token   string
	address string
	ctx     context.Context
	cancel  context.CancelFunc
	news    await.Signal // for the masters

	mu         sync.Mutex
	book       book
	ordered    chan struct{} // closed and replaced when there is a new order
	registered bool
	calls      int       // the count under way
	heard      time.Time // when the last ended
	overflowed bool
	// listing and reporting are the two kinds of call to the masters.
	listing, reporting outage
}

// State is what a supervisor acts on.
type State struct {
	Registered bool
	// Silence is how long a registered worker has made no call.
	Silence time.Duration
	// Flushed means that the masters have all that the worker has said.
	Flushed bool
	// Problem is a lasting failure to reach the masters.
	Problem string
}

// Open listens for a command that is about to start.
func Open(cfg Config) (*Shift, error) {
	listener, err := listen(cfg.Ports)
	if err != nil {
		return nil, fmt.Errorf("listen on localhost for the worker's calls: %w", err)
	}
	s := newShift(cfg)
	s.address = listener.Addr().String()
	serve(s.ctx, listener, s.handler())
	return s, nil
}

func newShift(cfg Config) *Shift {
	s := &Shift{cfg: cfg, token: rand.Text(), news: await.NewSignal(), ordered: make(chan struct{}), book: book{shares: map[string]*share{}}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// listen takes any free port but those that the instance will want.
func listen(avoided []uint16) (net.Listener, error) {
	for {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		if address, ok := listener.Addr().(*net.TCPAddr); !ok || !slices.Contains(avoided, uint16(address.Port)) {
			return listener, nil
		}
		defer listener.Close() // until then it cannot come up again
	}
}

// serve answers in the background until ctx ends.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	// Idle connections are kept, as a worker that has no retries would fail on one that was closed under it.
	server := &http.Server{Handler: handler, ReadHeaderTimeout: readTimeout, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // it ends only with the listener, which callers notice
}

// Env is for the command alone.
func (s *Shift) Env() []string {
	return []string{workerapi.URLVariable + "=http://" + s.address, workerapi.TokenVariable + "=" + s.token}
}

// State says how the worker fares now.
func (s *Shift) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := State{Registered: s.registered, Flushed: s.book.flushed(), Problem: cmp.Or(s.reporting.problem, s.listing.problem)}
	if s.registered && s.calls == 0 {
		state.Silence = time.Since(s.heard)
	}
	return state
}

// WindDown starts no further share. The worker may still report on those that it has.
func (s *Shift) WindDown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.book.closing = true
}

// Close drops whatever is still queued.
func (s *Shift) Close() { s.cancel() }

// edit changes the book, and wakes whoever waits for that.
func (s *Shift) edit(change func(*book)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.book.lastNumber
	change(&s.book)
	if s.book.lastNumber != before {
		close(s.ordered)
		s.ordered = make(chan struct{})
	}
	if !s.book.flushed() {
		s.news.Wake()
	} else if s.book.closing {
		s.cfg.Changed()
	}
}
