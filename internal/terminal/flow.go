package terminal

import (
	"io"
	"sync"

	"serviced/domain"
)

const (
	// window is the most data that may be sent and not yet acknowledged.
	window = 256 << 10
	// maxData keeps a ping from waiting long behind a frame.
	maxData = 32 << 10
)

// Flow is either end of a command's frames. It always reads, and makes a sender wait for a slow consumer.
type Flow struct {
	conn   Conn
	broken chan struct{}
	// consumed is what Next has handed out and not acknowledged.
	consumed int

	mu      sync.Mutex
	changed sync.Cond
	credit  int
	queue   []Frame
	queued  int
	err     error
}

// NewFlow takes over receiving from conn, until that fails.
func NewFlow(conn Conn) *Flow {
	f := &Flow{conn: conn, credit: window, broken: make(chan struct{})}
	f.changed.L = &f.mu
	go func() {
		defer close(f.broken)
		for more := true; more; {
			more = f.take(conn.Receive())
		}
	}()
	return f
}

func (f *Flow) take(frame Frame, err error) (more bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.changed.Broadcast()
	switch {
	case err != nil:
		f.err = err
	case frame.Kind == Ack:
		var count uint32
		f.err = frame.Decode(&count)
		f.credit = min(f.credit+int(count), window)
	case f.queued > 2*window: // with room for the frames that are not data
		f.err = domain.Errorf(domain.Invalid, "more than %d bytes were sent without waiting for them to be acknowledged", window)
	default:
		f.queue, f.queued = append(f.queue, frame), f.queued+cost(frame)
	}
	return f.err == nil
}

func cost(frame Frame) int { return max(len(frame.Payload), 1) }

// Broken closes once nothing more can be received, even if frames still wait for Next.
func (f *Flow) Broken() <-chan struct{} { return f.broken }

// Err is why the flow broke, if it has.
func (f *Flow) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// Next returns the next frame, and counts the one before as consumed. Only one goroutine may call it.
func (f *Flow) Next() (Frame, error) {
	if f.consumed >= window/4 {
		_ = f.conn.Send(Encode(Ack, f.consumed)) // the sender may have finished
		f.consumed = 0
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.queue) == 0 {
		if f.err != nil {
			return Frame{}, f.err
		}
		f.changed.Wait()
	}
	frame := f.queue[0]
	f.queue, f.queued = f.queue[1:], f.queued-cost(frame)
	if frame.isData() {
		f.consumed += len(frame.Payload)
	}
	return frame, nil
}

// Writer sends data of one kind, as fast as the other end consumes it.
func (f *Flow) Writer(kind Kind) io.Writer { return dataWriter{f, kind} }

type dataWriter struct {
	flow *Flow
	kind Kind
}

func (w dataWriter) Write(data []byte) (sent int, _ error) {
	for sent < len(data) {
		size, err := w.flow.reserve(min(len(data)-sent, maxData))
		if err == nil {
			err = w.flow.conn.Send(Frame{Kind: w.kind, Payload: data[sent : sent+size]})
		}
		if err != nil {
			return sent, err
		}
		sent += size
	}
	return sent, nil
}

func (f *Flow) reserve(wanted int) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.credit == 0 && f.err == nil {
		f.changed.Wait()
	}
	size := min(wanted, f.credit)
	f.credit -= size
	return size, f.err
}
