package coordinator_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// weather is how a proxy treats all traffic.
type weather int

const (
	fair      weather = iota
	refusing          // it hangs up on everyone
	blackHole         // it accepts connections, and carries nothing on them or on the old ones
)

// mishap is what a proxy does to one commit. Each ends with the client's connection cut.
type mishap struct {
	kind mishapKind
	// meanwhile runs before the cut. For a late request, deliver sends it on and waits for the server's answer.
	meanwhile func(deliver func())
}

type mishapKind int

const (
	lostReply mishapKind = iota
	lostRequest
	lateRequest
)

// proxy stands between clients and one ZooKeeper server, and breaks things on demand.
type proxy struct {
	listener net.Listener
	target   string
	wg       sync.WaitGroup
	accepted atomic.Int64

	mu      sync.Mutex
	weather weather
	mishaps []mishap
	conns   []net.Conn
	stopped bool
}

func newProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{listener: listener, target: target}
	p.wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.accepted.Add(1)
			p.wg.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.mu.Lock()
		p.stopped = true
		p.mu.Unlock()
		p.set(refusing)
		p.wg.Wait()
	})
	return p
}

func (p *proxy) addr() string { return p.listener.Addr().String() }

// set changes the weather. Connections outlast only a change to a black hole.
func (p *proxy) set(w weather) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.weather = w
	if w != blackHole {
		for _, conn := range p.conns {
			_ = conn.Close()
		}
		p.conns = nil
	}
}

// plan queues mishaps for the next commits, one each.
func (p *proxy) plan(mishaps ...mishap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mishaps = append(p.mishaps, mishaps...)
}

func (p *proxy) pending() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.mishaps)
}

func (p *proxy) nextMishap() (m mishap, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ok = len(p.mishaps) > 0; ok {
		m, p.mishaps = p.mishaps[0], p.mishaps[1:]
	}
	return m, ok
}

func (p *proxy) carries() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.weather == fair
}

func (p *proxy) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.weather == refusing || p.stopped {
		_ = conn.Close()
		return false
	}
	p.conns = append(p.conns, conn)
	return true
}

func (p *proxy) serve(client net.Conn) {
	if !p.admit(client) {
		return
	}
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil || !p.admit(server) {
		return
	}
	r := &relay{proxy: p, client: client, server: server, answered: make(chan struct{})}
	p.wg.Go(r.replies)
	r.requests()
}

// relay is one connection through a proxy.
type relay struct {
	*proxy
	client, server net.Conn
	doomed         atomic.Uint32 // the number of the call whose reply goes no further
	answered       chan struct{}
}

func (r *relay) requests() {
	const commitOpcode = 14
	for greeted := false; ; greeted = true {
		frame, err := readFrame(r.client)
		if err != nil {
			_ = r.server.Close()
			return
		}
		if !r.carries() {
			continue
		}
		if greeted && binary.BigEndian.Uint32(frame[8:]) == commitOpcode {
			if m, ok := r.nextMishap(); ok {
				r.suffer(m, frame)
				return
			}
		}
		_, _ = r.server.Write(frame)
	}
}

func (r *relay) suffer(m mishap, request []byte) {
	deliver := func() {
		r.doomed.Store(binary.BigEndian.Uint32(request[4:]))
		_, _ = r.server.Write(request)
		<-r.answered
		_ = r.server.Close()
	}
	switch m.kind {
	case lostReply:
		deliver()
	case lostRequest:
		_ = r.server.Close()
	case lateRequest:
	}
	if m.meanwhile != nil {
		m.meanwhile(deliver)
	}
}

func (r *relay) replies() {
	defer close(r.answered)
	for {
		frame, err := readFrame(r.server)
		if err != nil {
			if r.carries() && !errors.Is(err, net.ErrClosed) { // the server hung up
				_ = r.client.Close()
			}
			return
		}
		if doomed := r.doomed.Load(); doomed != 0 && doomed == binary.BigEndian.Uint32(frame[4:]) {
			return
		}
		if r.carries() {
			_, _ = r.client.Write(frame)
		}
	}
}

// readFrame returns a request or a reply, with the length that leads it.
func readFrame(conn net.Conn) ([]byte, error) {
	var length uint32
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	frame := make([]byte, 4+length)
	binary.BigEndian.PutUint32(frame, length)
	_, err := io.ReadFull(conn, frame[4:])
	return frame, err
}
