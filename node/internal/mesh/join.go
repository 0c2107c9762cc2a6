package mesh

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	idleBytes = 2 << 10
	bulkBytes = 64 << 10
	// burst is how long a big buffer or a pipe is held before it must be earned again.
	burst = 250 * time.Millisecond
	// LastWords is how long what came before a break has to reach its reader, so that an early refusal still arrives.
	LastWords = 5 * time.Second
)

var bulkBuffers = sync.Pool{New: func() any { return new([bulkBytes]byte) }}

// Join copies both ways until both have ended, passing on half-closes, and then closes both connections.
// If one breaks, the other gets what had come and then a reset, so that a part is not taken for the whole.
func Join(a, b net.Conn) {
	j := &joint{a: side{conn: a}, b: side{conn: b}}
	for _, conn := range []net.Conn{a, b} {
		_ = conn.SetDeadline(time.Time{})
		resetOnClose(conn, true) // whoever closes it, and even if the process is killed
	}
	var other sync.WaitGroup
	other.Go(func() { j.carry(&j.a, &j.b) })
	j.carry(&j.b, &j.a)
	other.Wait()
	if j.giveUp == nil {
		_, _ = a.Close(), b.Close()
		return
	}
	AwaitDelivery(a, LastWords)
	AwaitDelivery(b, LastWords)
	j.giveUp.Stop()
	j.abort()
}

type joint struct {
	a, b   side
	broken sync.Once
	giveUp *time.Timer // set once either direction has broken
}

type side struct {
	conn net.Conn
	// complete is set once all that there was has been written to it.
	complete atomic.Bool
}

func (j *joint) carry(to, from *side) {
	if pour(to.conn, from.conn) == nil && (from.complete.Load() || !WasReset(from.conn)) && to.finish() == nil {
		return
	}
	j.broken.Do(func() { j.giveUp = time.AfterFunc(LastWords, j.abort) })
	// If it is to that broke, the other direction has yet to pass on what it said before.
	if connected(to.conn) {
		AwaitDelivery(to.conn, LastWords)
		j.abort()
	}
}

func (j *joint) abort() {
	Abort(j.a.conn)
	Abort(j.b.conn)
}

func (s *side) finish() error {
	if !connected(s.conn) {
		return net.ErrClosed
	}
	s.complete.Store(true)
	resetOnClose(s.conn, false)
	if half, ok := s.conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return s.conn.Close()
}

// pour copies until from ends. It waits with a small buffer, and turns to something bigger when that fills.
func pour(to, from net.Conn) error {
	small := make([]byte, idleBytes)
	for {
		n, err := from.Read(small)
		if n > 0 {
			if _, err := to.Write(small[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if n < len(small) {
			continue
		}
		_ = from.SetReadDeadline(time.Now().Add(burst))
		if err := pourBulk(to, from); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		_ = from.SetReadDeadline(time.Time{})
	}
}

func pourBulk(to, from net.Conn) error {
	if dst, src := plainTCP(to), plainTCP(from); dst != nil && src != nil {
		_, err := dst.ReadFrom(src) // splices
		return err
	}
	buffer, _ := bulkBuffers.Get().(*[bulkBytes]byte)
	defer bulkBuffers.Put(buffer)
	// The wrappers hide methods that would bring buffers of their own.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
	return err
}

func plainTCP(conn net.Conn) *net.TCPConn {
	if counted, ok := conn.(*countedConn); ok {
		return counted.TCPConn
	}
	tcp, _ := conn.(*net.TCPConn)
	return tcp
}
