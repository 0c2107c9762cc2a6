package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"serviced/coordinator"
)

// closeWait bounds the wait for a server to confirm that a session is closed.
const closeWait = time.Second

// link is one connection of a session, with a client and watches of its own.
type link struct {
	wire    *wire
	client  *zk.Conn
	watches *watches
	roomy   atomic.Bool // the client can send the largest commit

	lost     func(*link)
	failOnce sync.Once
	broken   chan struct{}
	cause    error // set before broken closes
}

// newLink takes over conn, on which the server has just sent welcome. It calls lost when the connection breaks.
func newLink(conn net.Conn, welcome []byte, log *slog.Logger, lost func(*link)) (*link, error) {
	l := &link{watches: newWatches(), lost: lost, broken: make(chan struct{})}
	l.wire = &wire{Conn: conn, welcome: welcome, fail: l.fail}
	source := &singleUse{conn: l.wire}
	// The client takes its timeout from the welcome.
	_, _, err := zk.Connect([]string{conn.RemoteAddr().String()}, defaultTimeout,
		func(client *zk.Conn) { l.client, l.wire.client = client, client },
		zk.WithHostProvider(source),
		zk.WithDialer(source.dial),
		zk.WithEventCallback(l.hear),
		zk.WithMaxBufferSize(smallBuffer),
		zk.WithMaxConnBufferSize(smallBuffer),
		zk.WithLogger(slog.NewLogLogger(log.Handler(), slog.LevelDebug)),
		zk.WithLogInfo(false))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return l, nil
}

// hear runs on the goroutine that reads replies, so watchers hear of a change before any later reply is returned.
func (l *link) hear(event zk.Event) {
	data, list := watchKey{path: event.Path}, watchKey{path: event.Path, list: true}
	switch event.Type {
	case zk.EventNodeCreated, zk.EventNodeDataChanged:
		l.watches.fire(data)
	case zk.EventNodeChildrenChanged:
		l.watches.fire(list)
	case zk.EventNodeDeleted:
		l.watches.fire(data)
		l.watches.fire(list)
	case zk.EventSession:
		if event.State == zk.StateDisconnected {
			l.fail(zk.ErrConnectionClosed)
		}
	case zk.EventNotWatching:
		// The session fires what is left once it has a new link.
	}
}

func (l *link) logIn(ctx context.Context, as coordinator.Identity) error {
	stop := context.AfterFunc(ctx, func() { l.fail(errSilent) })
	user, password := credentials(as)
	err := l.client.AddAuth("digest", []byte(user+":"+password))
	if !stop() {
		return errSilent
	}
	if err != nil {
		return fmt.Errorf("log in with a digest: %w", err)
	}
	return nil
}

// hasRoom reports whether the client can send a commit of this size.
func (l *link) hasRoom(size int) bool { return size+requestBytes <= smallBuffer || l.roomy.Load() }

// makeRoom readies the client to send the largest commit.
func (l *link) makeRoom() error {
	// The buffer is replaced while the next request is written.
	l.wire.wantLarge.Store(true)
	if _, _, err := l.client.Exists("/"); err != nil {
		return err
	}
	l.roomy.Store(true)
	return nil
}

// fail breaks the connection, and returns once the session knows.
func (l *link) fail(cause error) {
	l.failOnce.Do(func() {
		l.cause = cause
		close(l.broken)
		_ = l.wire.Close()
		l.lost(l)
	})
}

// retire releases the link and leaves its session alive.
func (l *link) retire() {
	l.fail(net.ErrClosed)
	go l.client.Close() // it may wait a second for an answer that cannot come
}

// closeSession asks the server to end the session, and releases the link.
func (l *link) closeSession() {
	go l.client.Close()
	select {
	case <-l.broken: // the client hangs up once it is answered
	case <-time.After(closeWait):
	}
	l.fail(net.ErrClosed)
}
