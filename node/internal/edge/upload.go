package edge

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"serviced/internal/await"
)

const (
	// continueWait is how long an instance has to answer Expect: 100-continue. Some never do.
	continueWait = time.Second
	// linger is how long a client may go on sending a body that nobody wants. To close on it might lose it the response.
	linger = time.Second
)

// An upload sends the body of a request while the response is awaited or under way.
type upload struct {
	r       *http.Request
	control *http.ResponseController
	link    *link
	wanted  await.Signal
	stopped chan struct{}
	done    chan struct{}
	sent    bool // valid after done
	// broken is set if the client's side failed.
	broken atomic.Bool

	mu    sync.Mutex
	stall time.Duration // 0 once the response has begun: then the two may talk at their leisure
	left  int64         // of a known length
	whole bool          // all of it has been read
}

func startUpload(x *exchange) *upload {
	_ = x.control.EnableFullDuplex()
	u := &upload{
		r: x.r, control: &x.control, link: x.link, stall: x.client.edge.patience.stall, left: x.r.ContentLength,
		wanted: await.NewSignal(), stopped: make(chan struct{}), done: make(chan struct{}),
	}
	go func() {
		defer close(u.done)
		if u.r.Header["Expect"] != nil {
			select {
			case <-u.wanted:
			case <-time.After(continueWait):
			case <-u.stopped:
				return
			}
		}
		u.sent = u.send() == nil
	}()
	return u
}

func (u *upload) send() error {
	if u.r.ContentLength > 0 {
		_, err := io.Copy(struct{ io.Writer }{u.link.conn}, u)
		return err
	}
	buffered := bufio.NewWriterSize(u.link.conn, smallBody+64)
	chunks, chunk := httputil.NewChunkedWriter(buffered), make([]byte, smallBody)
	for {
		n, err := u.Read(chunk)
		_, _ = chunks.Write(chunk[:n]) // Flush reports any error
		if errors.Is(err, io.EOF) {
			_ = chunks.Close()
			_, _ = buffered.Write(append(appendFields(nil, u.r.Trailer, nil), "\r\n"...))
			return buffered.Flush()
		}
		if err := errors.Join(err, buffered.Flush()); err != nil {
			return err
		}
	}
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	if u.stall > 0 {
		_ = u.control.SetReadDeadline(time.Now().Add(u.stall))
	}
	u.mu.Unlock()
	n, err := u.r.Body.Read(p)

	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stall > 0 {
		_ = u.control.SetReadDeadline(time.Time{}) // a wait for the instance is not the client's fault
	}
	if u.left -= int64(n); u.left == 0 && u.r.ContentLength > 0 {
		err = io.EOF
	}
	if u.whole = errors.Is(err, io.EOF); err != nil && !u.whole {
		u.broken.Store(true)
		u.link.close()
	}
	return n, err
}

// answered notes that the response begins, and reports whether all of the body has been read.
func (u *upload) answered() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stall = 0
	_ = u.control.SetReadDeadline(time.Time{})
	return u.whole
}

// stop returns once the upload has ended, and reports whether the instance was sent all of it.
func (u *upload) stop() bool {
	close(u.stopped)
	if u.answered() {
		_ = u.link.conn.SetWriteDeadline(time.Now().Add(linger))
		<-u.done
		return u.sent && u.link.conn.SetWriteDeadline(time.Time{}) == nil
	}
	u.link.close()
	_ = u.control.SetReadDeadline(time.Now().Add(-time.Second))
	<-u.done
	_ = u.control.SetReadDeadline(time.Now().Add(linger))
	return false
}
