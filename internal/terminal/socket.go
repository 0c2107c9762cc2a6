package terminal

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"serviced/domain"
)

const (
	dialPatience = 10 * time.Second
	pingInterval = 5 * time.Second
	pingPatience = 25 * time.Second
	// requestPatience is how long a socket may stay open without saying what to run.
	requestPatience = 30 * time.Second
)

// Protocol is the subprotocol that a server chooses if it is offered. A browser that offers any needs one to be chosen.
const Protocol = "serviced.terminal"

var errSilent = errors.New("it stopped answering")

// Socket carries frames over a WebSocket, one to a message. It closes itself if the other side goes silent.
type Socket struct {
	conn   *websocket.Conn
	frames chan Frame
	ctx    context.Context
	end    context.CancelCauseFunc
}

func newSocket(ctx context.Context, conn *websocket.Conn, limit int64) *Socket {
	conn.SetReadLimit(limit + 1)
	// The buffer lets pings be answered while a few early frames wait for the command to start.
	s := &Socket{conn: conn, frames: make(chan Frame, 64)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, func() { _ = conn.CloseNow() })
	go s.read()
	go s.ping()
	return s
}

func (s *Socket) read() {
	defer close(s.frames)
	for {
		_, message, err := s.conn.Read(s.ctx)
		if err != nil {
			s.end(err)
			return
		}
		if len(message) == 0 {
			continue
		}
		select {
		case s.frames <- Frame{Kind: Kind(message[0]), Payload: message[1:]}:
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Socket) ping() {
	deadline := time.AfterFunc(pingPatience, func() { s.end(errSilent) })
	defer deadline.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(pingInterval):
		}
		// A closed connection is left to read, which may yet have the last frames to deliver.
		if s.conn.Ping(s.ctx) == nil {
			deadline.Reset(pingPatience)
		}
	}
}

// Send implements Conn.
func (s *Socket) Send(frame Frame) error {
	return s.conn.Write(s.ctx, websocket.MessageBinary, frame.bytes())
}

// Receive implements Conn.
func (s *Socket) Receive() (Frame, error) {
	frame, open := <-s.frames
	if !open {
		return Frame{}, context.Cause(s.ctx)
	}
	return frame, nil
}

// Close implements Conn.
func (s *Socket) Close() { s.end(nil) }

// Dial opens a socket that lasts until ctx ends. A refusal is returned as the domain.Error that the server sent.
func Dial(ctx context.Context, transport *http.Transport, url string, header http.Header) (*Socket, error) {
	transport = transport.Clone()
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	transport.TLSNextProto, transport.TLSClientConfig.NextProtos = nil, nil
	transport.DisableKeepAlives = true
	conn, reply, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPHeader: header, HTTPClient: &http.Client{
		Transport: transport, Timeout: dialPatience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err == nil {
		return newSocket(ctx, conn, MaxRequest), nil
	}
	if reply != nil && reply.Body != nil {
		defer reply.Body.Close()
		var refusal domain.Error
		if json.NewDecoder(reply.Body).Decode(&refusal) == nil && refusal.Kind != "" {
			return nil, &refusal
		}
	}
	return nil, err
}

// Serve accepts a socket, and has run carry out its request. Run's context ends if the client goes away.
// An unknown key is refused as a user's slip, but not in an order, whose master may have been upgraded first.
func Serve[In any](w http.ResponseWriter, r *http.Request, limit int64, run func(context.Context, In, Conn) (code int, err error)) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{Protocol}})
	if err != nil {
		return // Accept has answered
	}
	s := newSocket(r.Context(), conn, limit)
	defer s.Close()
	var request In
	var code int
	idle := time.AfterFunc(requestPatience, s.Close)
	err = readRequest(s, &request, limit != MaxOrder)
	if idle.Stop(); err == nil {
		code, err = run(s.ctx, request, s)
	}
	if err != nil {
		s.finish(Failed(err))
	} else {
		s.finish(Encode(Exit, code))
	}
}

// finish closes only once the client has read everything: an earlier close could discard what is on its way.
func (s *Socket) finish(last Frame) {
	go func() {
		for range s.frames { //nolint:revive // a pong may lie behind frames that nobody wants
		}
	}()
	if s.Send(last) == nil && s.conn.Ping(s.ctx) == nil {
		_ = s.conn.Close(websocket.StatusNormalClosure, "")
	}
}
