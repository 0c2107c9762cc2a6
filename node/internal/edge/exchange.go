package edge

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	maxAttempts = 3
	// smallBody is the most that is read ahead, and sent with its head in one write.
	smallBody = 16 << 10
)

var errBadBody = errors.New("the body of the request broke off")

// An exchange is one request and its response. It runs on the handler's goroutine, unless it has an upload.
type exchange struct {
	client  *client
	w       http.ResponseWriter
	control http.ResponseController
	r       *http.Request
	upgrade string

	link *link
	// unwatch stops the end of the request from closing the link, and reports whether it was in time.
	unwatch func() bool
	upload  *upload
	// unread is set while the body has not been taken from the client, and no upload is at it.
	unread bool
	// unflushed is set while some of the response may not have been sent.
	unflushed bool
	buffer    []byte
}

// exchanges spares each request a buffer's allocation.
var exchanges = sync.Pool{New: func() any { return &exchange{buffer: make([]byte, 2*smallBody)} }}

func (c *client) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := exchanges.Get().(*exchange)
	*x = exchange{client: c, w: w, control: *http.NewResponseController(w), r: r, unread: r.ContentLength != 0, buffer: x.buffer}
	defer func() {
		x.finish(false)
		*x = exchange{buffer: x.buffer}
		exchanges.Put(x)
	}()

	found, target := c.listener.site.Load().find(r.Host, c.local.Addr()), requestTarget(r)
	switch {
	case r.Method == http.MethodConnect:
		x.refuse(http.StatusMethodNotAllowed, "this is not a forward proxy")
	case target == "":
		x.refuse(http.StatusBadRequest, "the method, path or host is malformed")
	case found.target == nil:
		x.refuse(http.StatusNotFound, "no service has this host name")
	case found.httpsOnly && !c.listener.tls:
		w.Header().Set("Location", secureURL(r.Host, c.edge.cfg.HTTPSPort, target))
		x.refuse(http.StatusPermanentRedirect, "this host name is served over HTTPS")
	default:
		x.forward(found.target, target)
	}
}

func secureURL(host string, port uint16, target string) string {
	if host = withoutPort(host); port != 443 {
		host += fmt.Sprint(":", port)
	}
	return "https://" + host + target
}

func (x *exchange) refuse(status int, reason string) {
	x.prepareHead()
	x.expectProgress()
	http.Error(x.w, reason, status)
}

// prepareHead makes the response the last of its connection, if that is dismissed or may still hold some of the request.
func (x *exchange) prepareHead() {
	partlyRead := x.unread || (x.upload != nil && !x.upload.answered())
	if x.client.dismissed.Load() || (partlyRead && x.r.ProtoMajor == 1) {
		x.w.Header().Set("Connection", "close") // HTTP/2 turns it into GOAWAY
	}
	if x.unread {
		_ = x.control.SetReadDeadline(time.Now().Add(linger))
	}
}

func (x *exchange) forward(t *target, target string) {
	r := x.r
	x.upgrade = upgradeOf(r)
	message := appendHead(x.buffer[:0], r, target, x.client.forwarded, x.upgrade)
	if r.ContentLength > 0 && r.ContentLength <= smallBody && r.Header["Expect"] == nil {
		head := len(message)
		message = slices.Grow(message, int(r.ContentLength))[:head+int(r.ContentLength)]
		if err := x.readAhead(message[head:]); err != nil {
			x.refuse(http.StatusBadRequest, errBadBody.Error())
			return
		}
	}
	mayRepeat, maxIdle := repeatable(r) && !x.unread, brieflyIdle
	if mayRepeat {
		maxIdle = longIdle
	}
	for attempt := 1; ; attempt++ {
		l, err := t.connect(r.Context(), maxIdle, x.client.edge.patience.handover)
		if err != nil {
			x.refuse(http.StatusServiceUnavailable, err.Error())
			return
		}
		response, reached, err := x.ask(l, message) //nolint:bodyclose // it would read to the end; finish sees to the link
		if err == nil {
			x.answer(response)
			return
		}
		// A new link that breaks may have been broken by this very request, which should not go round all the instances.
		stale := !l.idleSince.IsZero() || l.upstream.isRemoved()
		again := reached == reachedNothing || (reached == reachedSocket && mayRepeat && stale)
		if !again || attempt == maxAttempts || r.Context().Err() != nil {
			x.fail(t, err)
			return
		}
		x.finish(false)
		if attempt == maxAttempts-1 {
			maxIdle = neverReuse
		}
	}
}

func (x *exchange) readAhead(body []byte) error {
	_ = x.control.SetReadDeadline(time.Now().Add(x.client.edge.patience.stall))
	if _, err := io.ReadFull(x.r.Body, body); err != nil {
		return err
	}
	x.unread = false
	return x.control.SetReadDeadline(time.Time{})
}

func (x *exchange) fail(t *target, err error) {
	if x.upload != nil && x.upload.broken.Load() {
		x.refuse(http.StatusBadRequest, errBadBody.Error())
		return
	}
	x.client.edge.cfg.Log.Debug("a request failed", "service", t.name(), "error", err)
	x.refuse(http.StatusBadGateway, "the service gave no valid response")
}

// progress is how far a request got.
type progress int

const (
	reachedNothing progress = iota
	reachedSocket
	reachedInstance
)

// ask sends the request, and reads up to the head of the final response.
func (x *exchange) ask(l *link, message []byte) (*http.Response, progress, error) {
	x.link, x.unwatch = l, context.AfterFunc(x.r.Context(), l.close)
	if l.reader == nil {
		l.reader = bufio.NewReader(l)
	}
	l.headLeft, l.waiting = maxHead, nil
	if n, err := l.conn.Write(message); err != nil {
		if n == 0 {
			return nil, reachedNothing, err
		}
		return nil, reachedSocket, err
	}
	if x.unread {
		x.upload, x.unread = startUpload(x), false
	}
	if _, err := l.reader.Peek(1); err != nil {
		return nil, reachedSocket, err
	}
	for {
		response, err := http.ReadResponse(l.reader, x.r)
		switch {
		case err != nil:
			return nil, reachedInstance, err
		case response.StatusCode < 100:
			return nil, reachedInstance, fmt.Errorf("the status is %d", response.StatusCode)
		case response.StatusCode >= http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols:
			return response, reachedInstance, nil
		}
		x.inform(response)
	}
}

// finish lets go of the link, and keeps it for another request if it is clean and nothing else is wrong with it.
func (x *exchange) finish(clean bool) {
	l := x.link
	if l == nil {
		return
	}
	x.link, l.waiting = nil, nil
	if x.upload != nil {
		clean = x.upload.stop() && clean
	}
	if x.unwatch() && clean && l.reader.Buffered() == 0 {
		l.release()
	} else {
		l.close()
	}
}
