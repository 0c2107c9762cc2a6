package terminal

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
)

// Pipe carries frames over a pair of byte streams, each after its length.
type Pipe struct {
	in    *bufio.Reader
	limit uint32
	close func()

	mu  sync.Mutex
	out io.Writer
}

// NewPipe receives frames of up to limit bytes. Its Close calls hangUp, once.
func NewPipe(in io.Reader, out io.Writer, limit uint32, hangUp func()) *Pipe {
	return &Pipe{in: bufio.NewReader(in), out: out, limit: limit, close: sync.OnceFunc(hangUp)}
}

// Send implements Conn.
func (p *Pipe) Send(frame Frame) error {
	message := binary.BigEndian.AppendUint32(nil, uint32(len(frame.Payload)))
	message = append(append(message, byte(frame.Kind)), frame.Payload...)
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.out.Write(message)
	return err
}

// Receive implements Conn.
func (p *Pipe) Receive() (Frame, error) {
	var header [5]byte
	if _, err := io.ReadFull(p.in, header[:]); err != nil {
		return Frame{}, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > p.limit {
		// An engine prints here why it could not start the other end.
		rest, _ := p.in.Peek(min(p.in.Buffered(), 500))
		return Frame{}, fmt.Errorf("it said %q", append(header[:], rest...))
	}
	frame := Frame{Kind: Kind(header[4]), Payload: make([]byte, size)}
	_, err := io.ReadFull(p.in, frame.Payload)
	return frame, err
}

// Close implements Conn.
func (p *Pipe) Close() { p.close() }
