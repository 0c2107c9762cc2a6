package doorway

import (
	"container/list"
	"net"
	"sync"
)

// lobby counts the connections of strangers, and their requests. When it is full it closes the oldest connection
// of the address that has the most. Refusing newcomers instead would let one client lock everybody out.
type lobby struct {
	net.Listener
	room int

	mu      sync.Mutex
	load    int
	guests  list.List // oldest first
	origins map[string]*origin
}

// origin is an address that strangers come from.
type origin struct {
	address string
	load    int
}

// guest is a connection. The lobby's lock guards its fields.
type guest struct {
	net.Conn
	lobby  *lobby
	origin *origin
	seat   *list.Element // nil once it has been admitted or closed
	load   int
}

func (l *lobby) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	address, _, _ := net.SplitHostPort(conn.RemoteAddr().String()) // without a port, all are of one origin
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.origins[address] == nil {
		l.origins[address] = &origin{address: address}
	}
	g := &guest{Conn: conn, lobby: l, origin: l.origins[address]}
	g.seat = l.guests.PushBack(g)
	l.weigh(g, 1)
	return g, nil
}

func (l *lobby) weigh(g *guest, change int) {
	if g.seat == nil {
		return
	}
	g.load += change
	g.origin.load += change
	if l.load += change; l.load > l.room {
		evicted := l.greediest()
		l.unseat(evicted)
		go evicted.Conn.Close() // which waits for whoever reads it
	}
}

func (l *lobby) greediest() (found *guest) {
	for seat := l.guests.Front(); seat != nil; seat = seat.Next() {
		if g, _ := seat.Value.(*guest); found == nil || g.origin.load > found.origin.load {
			found = g
		}
	}
	return found
}

func (l *lobby) unseat(g *guest) {
	if g.seat == nil {
		return
	}
	l.guests.Remove(g.seat)
	g.seat = nil
	l.load -= g.load
	if g.origin.load -= g.load; g.origin.load == 0 {
		delete(l.origins, g.origin.address)
	}
}

// request counts one until done is called.
func (g *guest) request() (done func()) {
	weigh := func(change int) {
		g.lobby.mu.Lock()
		defer g.lobby.mu.Unlock()
		g.lobby.weigh(g, change)
	}
	weigh(1)
	return func() { weigh(-1) }
}

func (g *guest) leave() {
	g.lobby.mu.Lock()
	defer g.lobby.mu.Unlock()
	g.lobby.unseat(g)
}

func (g *guest) Close() error {
	g.leave()
	return g.Conn.Close()
}
