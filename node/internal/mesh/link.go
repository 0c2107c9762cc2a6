package mesh

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// silence is how long a host may leave a connection unanswered before that ends.
const silence = 15 * time.Second

// link is a connection between hosts that ends when the far one is cut off. Keep-alive sees to that while it is idle,
// and a look at the socket while data is outstanding. TCP_USER_TIMEOUT would do the latter, but also ends
// a connection whose reader merely pauses, as a pager or a broker under back-pressure does.
type link struct {
	*net.TCPConn
	patience time.Duration
	watching atomic.Bool
}

func newLink(conn *net.TCPConn, patience time.Duration) *link {
	_ = conn.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: patience / 3, Interval: patience / 6, Count: 4})
	return &link{TCPConn: conn, patience: patience}
}

var errNoGoodbye = errors.New("the connection to the other host broke off")

// Read has no EOF, which crypto/tls would pass on as a clean end. After a real one it reads no further.
func (l *link) Read(p []byte) (int, error) {
	n, err := l.TCPConn.Read(p)
	if errors.Is(err, io.EOF) {
		err = errNoGoodbye
	}
	return n, err
}

func (l *link) Write(p []byte) (int, error) {
	l.watch() // before, since the write may block
	defer l.watch()
	return l.TCPConn.Write(p)
}

func (l *link) watch() {
	if !l.watching.Load() && !l.watching.Swap(true) {
		time.AfterFunc(l.patience/10, l.look)
	}
}

func (l *link) look() {
	l.watching.Store(false)
	switch outstanding, unanswered := sendState(l.TCPConn); {
	case unanswered >= l.patience:
		_ = l.SetLinger(0)
		_ = l.Close()
	case outstanding:
		l.watch()
	}
}
