package mesh

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

const (
	idleBytes = 2 << 10
	bulkBytes = 64 << 10
	// burst is how long a big buffer or a pipe is held before it must be earned again.
	burst = 250 * time.Millisecond
	// lastWords is how long one direction may go on after the other broke, so that an early refusal still arrives.
	lastWords = time.Second
)

var bulkBuffers = sync.Pool{New: func() any { return new([bulkBytes]byte) }}

// Join copies both ways until both have ended, passing on half-closes, and then closes both connections.
func Join(a, b net.Conn) {
	closeBoth := sync.OnceFunc(func() { _, _ = a.Close(), b.Close() })
	defer closeBoth()
	_, _ = a.SetDeadline(time.Time{}), b.SetDeadline(time.Time{})
	carry := func(to, from net.Conn) {
		err := pour(to, from)
		if err != nil {
			time.AfterFunc(lastWords, closeBoth)
		}
		if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		} else {
			_ = to.Close()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { carry(a, b) })
	carry(b, a)
	other.Wait()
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
