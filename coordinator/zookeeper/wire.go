package zookeeper

import (
	"bufio"
	"encoding/binary"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"serviced/coordinator"
)

// The library would give each connection 3 MiB of buffers. They start small here and grow when needed.
// Its options can be applied at any time, provided that it is on the goroutine that uses the buffer.
const (
	smallBuffer   = 8 << 10
	largeBuffer   = coordinator.MaxCommitBytes + requestBytes
	requestBytes  = 64 // at least what a request takes besides its operations
	maxReplyBytes = 256 << 20

	replyHeaderBytes = 16 // the call's number, a transaction ID and an error code
)

// wire is a connection whose handshake is done, as the library sees it: the library's own handshake
// goes nowhere, and is answered with the reply that ours got.
type wire struct {
	net.Conn
	client *zk.Conn
	fail   func(error)

	lastSeen  atomic.Int64
	wantLarge atomic.Bool

	// Only the library's sending side uses these.
	greeted bool
	large   bool

	// Only its receiving side uses these.
	welcome   []byte
	reader    *bufio.Reader
	frameLeft int
}

// Write reports a failure by breaking the connection, since the library answers
// a call twice when its write fails, and can then block for good.
func (w *wire) Write(p []byte) (int, error) {
	if !w.greeted {
		w.greeted = true
		return len(p), nil
	}
	if !w.large && w.wantLarge.Load() {
		w.large = true
		zk.WithMaxConnBufferSize(largeBuffer)(w.client)
	}
	if _, err := w.Conn.Write(p); err != nil {
		w.fail(err)
	}
	return len(p), nil
}

func (w *wire) Read(p []byte) (int, error) {
	if len(w.welcome) > 0 {
		n := copy(p, w.welcome)
		w.welcome = w.welcome[n:]
		return n, nil
	}
	if w.reader == nil {
		w.reader = bufio.NewReader(w.Conn)
		// The library has now sized its buffer by the limit, and will grow it up to the new one.
		zk.WithMaxBufferSize(maxReplyBytes)(w.client)
	}
	n, err := w.readFrame(p)
	if err != nil {
		w.fail(err)
	}
	return n, err
}

// readFrame reads no further than the end of a reply, and notes the transaction that each one has seen.
func (w *wire) readFrame(p []byte) (int, error) {
	if w.frameLeft == 0 {
		head, err := w.reader.Peek(lengthBytes + replyHeaderBytes)
		if err != nil {
			return 0, err
		}
		length := binary.BigEndian.Uint32(head)
		if length < replyHeaderBytes || length > maxReplyBytes {
			return 0, errNotZooKeeper
		}
		w.frameLeft = lengthBytes + int(length)
		// Pings and notifications have negative numbers, and show the caller nothing.
		call, seen := int32(binary.BigEndian.Uint32(head[4:])), int64(binary.BigEndian.Uint64(head[8:]))
		if call >= 0 && seen > w.lastSeen.Load() {
			w.lastSeen.Store(seen)
		}
	}
	n, err := w.reader.Read(p[:min(len(p), w.frameLeft)])
	w.frameLeft -= n
	return n, err
}

// singleUse is the library's list of servers and its dialer. It hands out one connection, once.
type singleUse struct {
	conn net.Conn
	used bool
}

func (*singleUse) Init([]string) error { return nil }
func (*singleUse) Len() int            { return 1 }
func (*singleUse) Connected()          {}

// Next makes the library, once the connection is used, fail its queued calls and wait to be closed.
func (u *singleUse) Next() (server string, retryStart bool) {
	return u.conn.RemoteAddr().String(), u.used
}

func (u *singleUse) dial(string, string, time.Duration) (net.Conn, error) {
	if u.used {
		return nil, net.ErrClosed
	}
	u.used = true
	return u.conn, nil
}
