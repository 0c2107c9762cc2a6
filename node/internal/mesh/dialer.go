package mesh

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const (
	// answerTimeout leaves the far gateway the time to say that it could not connect.
	answerTimeout = connectTimeout + time.Second
	keptSessions  = 64
)

// Dialer connects to instances on other hosts.
type Dialer struct {
	creds    *pki.Credentials
	sessions tls.ClientSessionCache
}

// NewDialer makes a dialer that shows a host's certificate or an instance's pass.
func NewDialer(creds *pki.Credentials) *Dialer {
	return &Dialer{creds: creds, sessions: tls.NewLRUClientSessionCache(keptSessions)}
}

// Dial returns once the gateway at address has connected to the instance, so after an error
// nothing was sent and another may be tried. The connection has CloseWrite.
func (d *Dialer) Dial(ctx context.Context, address, hostID string, r Request) (net.Conn, error) {
	tcp, err := dialTCP(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("reach the gateway: %w", err)
	}
	config := clientTLS(d.creds, rpc.HostName(hostID))
	config.ClientSessionCache = d.sessions
	conn := tls.Client(newLink(tcp, silence), config)

	stop := context.AfterFunc(ctx, func() { _ = tcp.Close() })
	err = ask(conn, r)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = tcp.Close()
		return nil, fmt.Errorf("the gateway at %s: %w", address, err)
	}
	return conn, nil
}

func ask(conn *tls.Conn, r Request) error {
	_ = conn.SetDeadline(time.Now().Add(answerTimeout))
	if err := send(conn, r); err != nil {
		return err
	}
	var got answer
	if err := receive(conn, &got); err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Time{})
	return got.err()
}

func dialTCP(ctx context.Context, address string) (*net.TCPConn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	tcp, _ := conn.(*net.TCPConn)
	return tcp, nil
}
