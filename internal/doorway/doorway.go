// Package doorway keeps slow, idle and unknown clients from using up a server. docs/limits.md states its limits.
package doorway

import (
	"context"
	"net"
	"net/http"
	"time"
)

const (
	maxHeaderBytes = 64 << 10
	// maxFrameBytes is a buffer that any HTTP/2 client can make the server allocate.
	maxFrameBytes = 64 << 10
)

// Rules are what a server allows its clients.
type Rules struct {
	// Request is the time to send a whole request. A handler that expects more sets its own read deadline.
	Request time.Duration
	// Stall is the time to take each piece of a reply. A handler that sets a write deadline decides from then on.
	Stall time.Duration
	// Strangers is how many connections and requests there may be of clients that have yet to show a credential.
	Strangers int
}

// Standard is the rules of a daemon's port. They leave strangers a quarter of the files that the process may open.
func Standard() Rules {
	return Rules{Request: 2 * time.Minute, Stall: 2 * time.Minute, Strangers: int(min(2048, openFiles()/4))}
}

// Guard applies the rules to a server that has its Handler, and returns the listener for it to serve.
// Whatever wraps that listener's connections must give them back through NetConn, as tls.Conn does.
func (rules Rules) Guard(server *http.Server, listener net.Listener) net.Listener {
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
			// Daemons ping each other, and pass on streams whose pace is another's.
			Admit(r.Context())
			next.ServeHTTP(w, r)
			return
		}
		if g := guestOf(r.Context()); g != nil {
			defer g.request()()
		}
		reply := &impatient{ResponseWriter: w, control: http.NewResponseController(w), stall: rules.Stall}
		next.ServeHTTP(reply, r)
		reply.arm() // for what the server has yet to flush
	})
	server.ConnContext = withGuest
	server.ReadTimeout, server.MaxHeaderBytes = rules.Request, maxHeaderBytes
	if server.HTTP2 == nil {
		server.HTTP2 = new(http.HTTP2Config)
	}
	server.HTTP2.MaxReadFrameSize, server.HTTP2.WriteByteTimeout = maxFrameBytes, rules.Stall
	return &lobby{Listener: listener, room: rules.Strangers, origins: map[string]*origin{}}
}

// Admit notes that a request has shown a good credential, so that its connection is never closed to make room.
func Admit(ctx context.Context) {
	if g := guestOf(ctx); g != nil {
		g.leave()
	}
}

type guestKey struct{}

func withGuest(ctx context.Context, conn net.Conn) context.Context {
	for {
		switch c := conn.(type) {
		case *guest:
			return context.WithValue(ctx, guestKey{}, c)
		case interface{ NetConn() net.Conn }:
			conn = c.NetConn()
		default:
			return ctx
		}
	}
}

func guestOf(ctx context.Context) *guest {
	g, _ := ctx.Value(guestKey{}).(*guest)
	return g
}
