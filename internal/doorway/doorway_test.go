package doorway

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pipes is a network in memory, so that the real limits can pass on simulated time.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

type pipe struct {
	net.Conn
	from net.Addr
}

func (p pipe) RemoteAddr() net.Addr { return p.from }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error   { p.close(); return nil }
func (p *pipes) Addr() net.Addr { return new(net.TCPAddr) }

func (p *pipes) dial(from string) net.Conn {
	near, far := net.Pipe()
	p.conns <- pipe{far, net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(from), 1))}
	return near
}

func serve(t *testing.T, rules Rules, handler http.HandlerFunc) *pipes {
	p := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	p.close = sync.OnceFunc(func() { close(p.closed) })
	server := &http.Server{Handler: handler, IdleTimeout: 24 * time.Hour, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	guarded := rules.Guard(server, p)
	go func() { _ = server.Serve(guarded) }()
	t.Cleanup(func() { _ = server.Close(); time.Sleep(time.Minute) }) // it lingers over connections that it has refused
	return p
}

func (p *pipes) client(t *testing.T, http2 bool) *http.Client {
	transport := &http.Transport{
		Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10},
		DialContext: func(context.Context, string, string) (net.Conn, error) { return p.dial("192.0.2.1"), nil },
	}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func inBothProtocols(t *testing.T, test func(t *testing.T, http2 bool)) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, http2) }) })
	}
}

func TestARequestThatTricklesIsEnded(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, http2 bool) {
		start, read := time.Now(), make(chan error, 1)
		p := serve(t, Standard(), func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			read <- err
		})
		body, trickle := io.Pipe()
		defer trickle.Close()
		go func() {
			if reply, err := p.client(t, http2).Post("http://server/", "", body); err == nil {
				reply.Body.Close()
			}
		}()
		for range 2 {
			time.Sleep(50 * time.Second)
			_, _ = trickle.Write([]byte("a"))
		}
		assert.ErrorContains(t, <-read, "timeout")
		assert.Equal(t, 2*time.Minute, time.Since(start))
	})
}

func TestAClientThatStopsReadingIsDroppedAndASlowOneIsNot(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, http2 bool) {
		written := make(chan error, 1)
		client := serve(t, Standard(), func(w http.ResponseWriter, _ *http.Request) {
			_, err := w.Write(make([]byte, 4*pieceBytes))
			written <- err
		}).client(t, http2)

		slow, err := client.Get("http://server/")
		require.NoError(t, err)
		defer slow.Body.Close()
		for range 8 {
			time.Sleep(30 * time.Second)
			_, err := io.CopyN(io.Discard, slow.Body, pieceBytes/2)
			require.NoError(t, err)
		}
		assert.NoError(t, <-written)

		start := time.Now()
		stalled, err := client.Get("http://server/")
		require.NoError(t, err)
		defer stalled.Body.Close()
		assert.Error(t, <-written)
		assert.Equal(t, 2*time.Minute, time.Since(start))
	})
}

func TestAQuietStreamOutlastsEveryLimit(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, http2 bool) {
		p := serve(t, Standard(), func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			_, _ = io.WriteString(w, "first ")
			assert.NoError(t, http.NewResponseController(w).Flush())
			time.Sleep(time.Hour)
			assert.NoError(t, r.Context().Err())
			_, _ = io.WriteString(w, "last")
		})
		reply, err := p.client(t, http2).Post("http://server/", "", bytes.NewReader([]byte("{}")))
		require.NoError(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		assert.NoError(t, err)
		assert.Equal(t, "first last", string(text))
	})
}

func isClosed(conn net.Conn) bool { return conn.SetReadDeadline(time.Time{}) != nil }

func TestStrangersPushOutOnlyThoseOfTheGreediestAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := Standard()
		rules.Strangers = 5
		p := serve(t, rules, func(_ http.ResponseWriter, r *http.Request) { Admit(r.Context()) })
		known, modest := p.dial("192.0.2.1"), p.dial("192.0.2.2")
		go func() { _, _ = io.Copy(io.Discard, known) }()
		_, err := io.WriteString(known, "GET / HTTP/1.1\r\nHost: server\r\n\r\n")
		require.NoError(t, err)
		synctest.Wait()
		var flood []net.Conn
		for range 20 {
			flood = append(flood, p.dial("192.0.2.1"))
		}
		synctest.Wait()
		assert.False(t, isClosed(known))
		assert.False(t, isClosed(modest))
		for i, conn := range flood {
			assert.Equal(t, i < 16, isClosed(conn), "connection %d", i)
		}
	})
}

func TestAStrangersStreamsCountAsConnectionsDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := Standard()
		rules.Strangers = 5
		client := serve(t, rules, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}).client(t, true)
		ended := make(chan error, rules.Strangers)
		for range rules.Strangers {
			require.Empty(t, ended)
			go func() {
				reply, err := client.Get("http://server/")
				if err == nil {
					defer reply.Body.Close()
					_, err = io.ReadAll(reply.Body)
				}
				ended <- err
			}()
			synctest.Wait()
		}
		assert.Error(t, <-ended)
	})
}
