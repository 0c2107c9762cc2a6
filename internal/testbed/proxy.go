package testbed

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Weather is how a proxy treats all traffic.
type Weather int

// The kinds of weather.
const (
	Fair      Weather = iota
	Refusing          // it hangs up on everyone
	BlackHole         // it accepts connections, and carries nothing on them or on the old ones
)

// Mishap is what a proxy does to one commit. Each ends with the client's connection cut.
type Mishap struct {
	Kind MishapKind
	// Meanwhile runs before the cut. For a late request, deliver sends it on and waits for the server's answer.
	Meanwhile func(deliver func())
}

// MishapKind is what is lost, or late.
type MishapKind int

// The kinds of mishap.
const (
	LostReply MishapKind = iota
	LostRequest
	LateRequest
)

// Proxy stands between clients and one ZooKeeper server, and breaks things on demand.
type Proxy struct {
	listener net.Listener
	target   string
	wg       sync.WaitGroup
	accepted atomic.Int64

	mu      sync.Mutex
	weather Weather
	mishaps []Mishap
	conns   []net.Conn
	stopped bool
}

// NewProxy starts a proxy on loopback that lasts for the test.
func NewProxy(t testing.TB, target string) *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Require(t, err)
	p := &Proxy{listener: listener, target: target}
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
		p.Set(Refusing)
		p.wg.Wait()
	})
	return p
}

// Accepted counts the connections that clients have made.
func (p *Proxy) Accepted() int64 { return p.accepted.Load() }

// RefuseNew is Set(Refusing), except that the open connections stay open.
func (p *Proxy) RefuseNew() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.weather = Refusing
}

// Addr is the HOST:PORT for clients.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Set changes the weather. Connections outlast only a change to a black hole.
func (p *Proxy) Set(w Weather) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.weather = w
	if w != BlackHole {
		for _, conn := range p.conns {
			_ = conn.Close()
		}
		p.conns = nil
	}
}

// Plan queues mishaps for the next commits, one each.
func (p *Proxy) Plan(mishaps ...Mishap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mishaps = append(p.mishaps, mishaps...)
}

// Pending counts the mishaps that have yet to happen.
func (p *Proxy) Pending() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.mishaps)
}

func (p *Proxy) nextMishap() (m Mishap, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ok = len(p.mishaps) > 0; ok {
		m, p.mishaps = p.mishaps[0], p.mishaps[1:]
	}
	return m, ok
}

func (p *Proxy) carries() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.weather == Fair
}

func (p *Proxy) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.weather == Refusing || p.stopped {
		_ = conn.Close()
		return false
	}
	p.conns = append(p.conns, conn)
	return true
}

func (p *Proxy) serve(client net.Conn) {
	if !p.admit(client) {
		return
	}
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil || !p.admit(server) {
		return
	}
	r := &relay{Proxy: p, client: client, server: server, answered: make(chan struct{})}
	p.wg.Go(r.replies)
	r.requests()
}

// relay is one connection through a proxy.
type relay struct {
	*Proxy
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

func (r *relay) suffer(m Mishap, request []byte) {
	deliver := func() {
		r.doomed.Store(binary.BigEndian.Uint32(request[4:]))
		_, _ = r.server.Write(request)
		<-r.answered
		_ = r.server.Close()
	}
	switch m.Kind {
	case LostReply:
		deliver()
	case LostRequest:
		_ = r.server.Close()
	case LateRequest:
	}
	if m.Meanwhile != nil {
		m.Meanwhile(deliver)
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
