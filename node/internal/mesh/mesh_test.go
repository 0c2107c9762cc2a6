package mesh

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/internal/rpc"
)

// bed is the gateway of host a, which has one instance that echoes.
type bed struct {
	t       testing.TB
	ca      pki.CA
	server  *Server
	address string
	request Request
	drained await.Signal
}

func listen(t testing.TB) (*net.TCPListener, uint16) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

func newBed(t testing.TB) *bed {
	ca, err := pki.NewCA("cluster", time.Now())
	require.NoError(t, err)
	b := &bed{t: t, ca: ca, drained: await.NewSignal()}
	echo, port := listen(t)
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	listener, _ := listen(t)
	b.address, b.request = listener.Addr().String(), Request{Key: "web-0-1", Port: port}
	b.server = NewServer(b.creds(rpc.HostName("a")), "a", b.drained.Wake, slog.New(slog.DiscardHandler))
	b.stand(route.Healthy)
	go b.server.Serve(t.Context(), listener)
	return b
}

func (b *bed) creds(name string) *pki.Credentials {
	creds, err := b.ca.NewCredentials(name)
	require.NoError(b.t, err)
	return creds
}

func (b *bed) stand(standing route.Standing) {
	b.server.Update(&route.Table{
		Services: map[string]*route.Service{"web": {Public: []route.Publication{{Endpoint: "http"}}}},
		Outline:  route.Outline{Members: []string{"a", "b"}},
	}, []route.Local{{
		Key: b.request.Key, App: "shop", Service: "web", IP: "127.0.0.1", Standing: standing, Offers: []domain.Offer{{Name: "http", Port: b.request.Port}},
	}})
}

func (b *bed) pass(app, hostID string) *Dialer {
	pass, err := b.ca.NewPass(rpc.PassName(app, hostID))
	require.NoError(b.t, err)
	creds, err := pki.LoadCredentials(pass.CA, pass.Cert, pass.Key)
	require.NoError(b.t, err)
	return NewDialer(creds)
}

func (b *bed) dial(d *Dialer) (net.Conn, error) {
	return d.Dial(b.t.Context(), b.address, "a", b.request)
}

func (b *bed) connect(d *Dialer) net.Conn {
	conn, err := b.dial(d)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// requireEcho sends in two bursts with a pause between, so that each way of copying is used, and then half-closes.
func requireEcho(t *testing.T, conn net.Conn) {
	sent := make([]byte, 4<<20)
	_, _ = rand.Read(sent)
	go func() {
		_, _ = conn.Write(sent[:len(sent)/2])
		time.Sleep(burst + burst/4)
		_, _ = conn.Write(sent[len(sent)/2:])
		_ = conn.(interface{ CloseWrite() error }).CloseWrite()
	}()
	got, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.True(t, bytes.Equal(sent, got), "%d of %d bytes came back, or they differ", len(got), len(sent))
}

func TestAPassReachesItsApplicationAndResumesItsSession(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	dialer := b.pass("shop", "b")
	requireEcho(t, b.connect(dialer))
	assert.True(t, b.connect(dialer).(*tls.Conn).ConnectionState().DidResume)

	b.server.Update(&route.Table{Outline: route.Outline{Members: []string{"a"}}}, nil)
	_, err := b.dial(dialer)
	assert.ErrorContains(t, err, "not a member", "a session outlives no membership")
}

func TestOthersAreRefused(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	stranger := newBed(t).creds(rpc.HostName("b"))
	stranger.Roots = b.creds("any").Roots
	for refusal, dialer := range map[string]*Dialer{
		"no such instance": b.pass("blog", "b"), "not a member": b.pass("shop", "gone"), "certificate": NewDialer(stranger),
	} {
		_, err := b.dial(dialer)
		assert.ErrorContains(t, err, refusal)
	}
	_, err := b.pass("shop", "b").Dial(t.Context(), b.address, "b", b.request)
	assert.ErrorContains(t, err, rpc.HostName("b"), "another host has the address")
}

func TestDrainingWaitsForPublicConnectionsOnly(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	edge := NewDialer(b.creds(rpc.HostName("b")))
	imported, far := b.connect(b.pass("shop", "b")), b.connect(edge)
	near, err := b.server.DialPublic(t.Context(), b.request)
	require.NoError(t, err)

	b.stand(route.Unready)
	_, err = b.dial(edge)
	assert.ErrorIs(t, err, ErrUnready)
	b.stand(route.Leaving)
	_, err = b.dial(edge)
	assert.ErrorIs(t, err, ErrLeaving)

	require.NoError(t, near.Close())
	assert.Empty(t, b.server.Drained())
	requireEcho(t, far)
	<-b.drained
	assert.Equal(t, []string{b.request.Key}, b.server.Drained())
	requireEcho(t, imported)
}

func TestPublicConnectionsLeaveRoomForServices(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.server.quota.Limit = 1
	near, err := b.server.DialPublic(t.Context(), b.request)
	require.NoError(t, err)
	edge := NewDialer(b.creds(rpc.HostName("b")))
	_, err = b.dial(edge)
	assert.ErrorContains(t, err, errFull.Error())
	b.connect(b.pass("shop", "b"))
	require.NoError(t, near.Close())
	b.connect(edge)
}

func TestDialSaysThatNothingListensAndCountsNothing(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	closed, port := listen(t)
	require.NoError(t, closed.Close())
	b.request.Port = port
	b.stand(route.Healthy)
	_, err := b.dial(NewDialer(b.creds(rpc.HostName("b"))))
	assert.ErrorContains(t, err, "connection refused")
	b.stand(route.Leaving)
	assert.NotEmpty(t, b.server.Drained())
}

func TestDialEndsWithItsContext(t *testing.T) {
	t.Parallel()
	mute, _ := listen(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		conn, err := mute.Accept()
		cancel()
		if err == nil {
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	_, err := newBed(t).pass("shop", "b").Dial(ctx, mute.Addr().String(), "a", Request{})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestJoinSplicesPlainConnections(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	front, _ := listen(t)
	client, err := net.Dial("tcp", front.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	accepted, err := front.Accept()
	require.NoError(t, err)
	instance, err := b.server.DialPublic(t.Context(), b.request)
	require.NoError(t, err)
	b.stand(route.Leaving)
	go Join(accepted, instance)
	requireEcho(t, client)
	<-b.drained
}

// Supervisors of old releases go on sending these bytes.
func TestWireFormatStands(t *testing.T) {
	var wire bytes.Buffer
	require.NoError(t, send(&wire, Request{Key: "k", Port: 80}))
	assert.Equal(t, "\x01\x00\x15"+`{"Key":"k","Port":80}`, wire.String())

	var got answer
	newer := bytes.NewBufferString("\x01\x00\x1a" + `{"Code":"leaving","New":1}` + "data")
	require.NoError(t, receive(newer, &got))
	assert.ErrorIs(t, got.err(), ErrLeaving)
	assert.Equal(t, "data", newer.String())
	assert.ErrorContains(t, receive(bytes.NewBufferString("\x02\x00\x00"), &got), "upgrade serviced")
	assert.ErrorContains(t, receive(bytes.NewBufferString("\x01\xff\xff"), &got), "too long")
}

func BenchmarkDial(b *testing.B) {
	bed := newBed(b)
	dialer := bed.pass("shop", "b")
	for b.Loop() {
		conn, err := bed.dial(dialer)
		require.NoError(b, err)
		require.NoError(b, conn.Close())
	}
}
