package zookeeper

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

const (
	lengthBytes = 4 // every frame starts with its length
	// maxWelcomeBytes is far above a real reply to a handshake, and far below what another protocol's greeting reads as.
	maxWelcomeBytes = 256
)

var (
	errExpired      = errors.New("it has expired")
	errNotZooKeeper = errors.New("what answers there is not ZooKeeper's client port")
	errHungUp       = errors.New("it hung up: it may have no quorum, have too many clients (maxClientCnxns), or have lost data")
	errSilent       = errors.New("it accepts connections but does not answer")
)

// ticket is what a client shows to open a session or, once it has an id, to resume it.
type ticket struct {
	id       int64
	password [16]byte
	timeout  time.Duration
	// lastSeen is the newest transaction seen. A server that is behind it refuses us, so reads never go back in time.
	lastSeen int64
}

// hello and welcome are the handshake's frames, as they are on the wire.
type (
	hello struct {
		Length        int32
		Protocol      int32
		LastSeen      int64
		TimeoutMillis int32
		ID            int64
		PasswordBytes int32
		Password      [16]byte
		ReadOnly      bool
	}
	welcome struct {
		Length        int32
		Protocol      int32
		TimeoutMillis int32
		ID            int64
		PasswordBytes int32
		Password      [16]byte
	}
)

// handshake opens or resumes a session on conn. It returns the ticket as the server granted it, and the reply's frame.
func handshake(ctx context.Context, conn net.Conn, t ticket) (ticket, []byte, error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	frame, err := exchange(conn, t)
	switch {
	case !stop():
		return t, nil, errSilent
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return t, nil, errHungUp
	case err != nil:
		return t, nil, err
	}
	var reply welcome
	if _, err := binary.Decode(frame, binary.BigEndian, &reply); err != nil || int(reply.PasswordBytes) != len(reply.Password) {
		return t, nil, errNotZooKeeper
	}
	if reply.TimeoutMillis <= 0 || reply.ID == 0 || (t.id != 0 && reply.ID != t.id) {
		return t, nil, errExpired
	}
	t.id, t.password, t.timeout = reply.ID, reply.Password, time.Duration(reply.TimeoutMillis)*time.Millisecond
	return t, frame, nil
}

func exchange(conn net.Conn, t ticket) ([]byte, error) {
	request := hello{
		LastSeen:      t.lastSeen,
		TimeoutMillis: int32(t.timeout.Milliseconds()),
		ID:            t.id,
		PasswordBytes: int32(len(t.password)),
		Password:      t.password,
	}
	request.Length = int32(binary.Size(request) - lengthBytes)
	if err := binary.Write(conn, binary.BigEndian, request); err != nil {
		return nil, err
	}
	frame := make([]byte, lengthBytes+maxWelcomeBytes)
	if _, err := io.ReadFull(conn, frame[:lengthBytes]); err != nil {
		return nil, err
	}
	if frame[0] == tlsAlert && frame[1] == tlsMajorVersion {
		return nil, errWantsTLS
	}
	length := binary.BigEndian.Uint32(frame)
	if length > maxWelcomeBytes {
		return nil, errNotZooKeeper
	}
	frame = frame[:lengthBytes+length]
	_, err := io.ReadFull(conn, frame[lengthBytes:])
	return frame, err
}
