package rpc_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type cluster struct {
	t            *testing.T
	ca           pki.CA
	master, host *pki.Credentials
}

func newCluster(t *testing.T) cluster {
	ca, err := pki.NewCA("c", time.Now())
	require.NoError(t, err)
	master, err := ca.NewCredentials(rpc.MasterName, "127.0.0.1")
	require.NoError(t, err)
	host, err := ca.NewCredentials(rpc.HostName("h1"))
	require.NoError(t, err)
	return cluster{t: t, ca: ca, master: master, host: host}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func serve(t *testing.T, roles func(*rpc.Server)) (address string, stop func()) {
	server, listener := rpc.NewServer(slog.New(slog.DiscardHandler)), listen(t)
	roles(server)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Serve(ctx, listener)) })
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

func (c cluster) serveMaster(creds *pki.Credentials, m *master) string {
	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "public") })
	address, _ := serve(c.t, func(s *rpc.Server) { s.AddMaster(creds, m, api) })
	return address
}

func (c cluster) closing(masters *rpc.Masters) *rpc.Masters {
	c.t.Cleanup(masters.Close)
	return masters
}

func (c cluster) joiner(addresses ...string) *rpc.Masters {
	return c.closing(rpc.NewJoiner(pki.NewToken(c.ca.Cert, addresses)))
}

// master echoes who called, unless it is told to fail or freeze.
type master struct {
	calls  atomic.Int32
	err    error
	frozen atomic.Bool
}

func (m *master) called(ctx context.Context) error {
	m.calls.Add(1)
	if m.frozen.Load() {
		<-ctx.Done()
	}
	return m.err
}

func (m *master) JoinHost(ctx context.Context, request rpc.HostJoin) (*rpc.HostWelcome, error) {
	return &rpc.HostWelcome{HostID: request.Name}, m.called(ctx)
}

func (m *master) JoinMaster(ctx context.Context, request rpc.MasterJoin) (*rpc.MasterWelcome, error) {
	return &rpc.MasterWelcome{Key: request.Secret}, m.called(ctx)
}

func (m *master) Hello(ctx context.Context, _ string) (*rpc.Greeting, error) {
	return &rpc.Greeting{Epoch: 7}, m.called(ctx)
}

func (m *master) Spec(ctx context.Context, hostID string, request domain.SpecRequest) (*domain.InstanceSpec, error) {
	return &domain.InstanceSpec{Hostname: hostID, ServiceID: request.Service}, m.called(ctx)
}

func TestAJoinerTrustsOnlyAMasterOfItsCluster(t *testing.T) {
	ours, theirs, m := newCluster(t), newCluster(t), &master{}
	mixedUp, err := theirs.ca.NewCredentials(rpc.MasterName)
	require.NoError(t, err)
	mixedUp.Certificate().Certificate[1] = ours.ca.Cert
	for why, creds := range map[string]*pki.Credentials{"another cluster": theirs.master, "unknown authority": mixedUp, "not " + rpc.MasterName: ours.host} {
		address := ours.serveMaster(creds, m)
		_, err := ours.joiner(address).JoinMaster(t.Context(), rpc.MasterJoin{Secret: []byte("s")})
		assert.ErrorContains(t, err, why)
		_, err = ours.closing(rpc.NewMasters(ours.host, []string{address})).Hello(t.Context())
		assert.ErrorContains(t, err, "certificate")
	}
	assert.Zero(t, m.calls.Load(), "no secret was sent")

	joiner := ours.joiner(ours.serveMaster(ours.master, m))
	welcome, err := joiner.JoinHost(t.Context(), rpc.HostJoin{Name: "web1"})
	require.NoError(t, err)
	assert.Equal(t, "web1", welcome.HostID)
	_, err = joiner.JoinHost(t.Context(), rpc.HostJoin{Name: strings.Repeat("x", 100_000)})
	assert.Equal(t, domain.Invalid, domain.KindOf(err))
}

func TestOnlyAHostsCertificateGetsASpec(t *testing.T) {
	c, m := newCluster(t), &master{}
	addresses := []string{c.serveMaster(c.master, m)}
	foreign := newCluster(t).host
	foreign.Roots = c.host.Roots
	for _, client := range []*rpc.Masters{c.joiner(addresses...), c.closing(rpc.NewMasters(c.master, addresses))} {
		_, err := client.Spec(t.Context(), domain.SpecRequest{})
		assert.Equal(t, domain.Unauthenticated, domain.KindOf(err))
		_, err = client.Hello(t.Context())
		assert.Equal(t, domain.Unauthenticated, domain.KindOf(err))
	}
	_, err := c.closing(rpc.NewMasters(foreign, addresses)).Spec(t.Context(), domain.SpecRequest{})
	require.Error(t, err)

	// Any other name leads to the public API alone.
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: c.host.Roots, Certificates: []tls.Certificate{*c.host.Certificate()}}, DisableKeepAlives: true}
	reply, err := (&http.Client{Transport: transport}).Post("https://"+addresses[0]+"/v1/spec", "", strings.NewReader("{}"))
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	assert.Equal(t, "public", string(body))
	assert.Zero(t, m.calls.Load())

	spec, err := c.closing(rpc.NewMasters(c.host, addresses)).Spec(t.Context(), domain.SpecRequest{Service: "s"})
	require.NoError(t, err)
	assert.Equal(t, &domain.InstanceSpec{Hostname: "h1", ServiceID: "s"}, spec)
}

func TestFailOver(t *testing.T) {
	c := newCluster(t)
	dead, stop := serve(t, func(*rpc.Server) {})
	stop()
	cutOff := c.serveMaster(c.master, &master{err: domain.Errorf(domain.Unavailable, "no ZooKeeper")})
	first, second := &master{}, &master{}
	firstAddress, secondAddress := c.serveMaster(c.master, first), c.serveMaster(c.master, second)
	client := c.closing(rpc.NewMasters(c.host, nil))
	hello := func(addresses ...string) error {
		client.SetAddresses(addresses)
		_, err := client.Hello(t.Context())
		return err
	}

	assert.ErrorContains(t, hello(), "no master's address")
	err := hello(dead, cutOff)
	assert.Equal(t, domain.Unavailable, domain.KindOf(err))
	assert.ErrorContains(t, err, dead+": ")
	assert.ErrorContains(t, err, cutOff+": no ZooKeeper")

	mute := listen(t).Addr().String() // the kernel accepts for it, as for a stopped process
	require.NoError(t, hello(dead, cutOff, mute, firstAddress))

	first.frozen.Store(true)
	require.NoError(t, hello(firstAddress, secondAddress))
	assert.EqualValues(t, 1, second.calls.Load())
	assert.Eventually(t, func() bool { return first.calls.Load() == 2 }, time.Minute, time.Millisecond, "the last to answer is asked first")

	refusing := c.serveMaster(c.master, &master{err: domain.Errorf(domain.NotFound, "not yours")})
	assert.Equal(t, domain.Errorf(domain.NotFound, "not yours"), hello(dead, refusing), "a refusal is an answer")
}

type agent func(ctx context.Context, key string, options domain.LogOptions, stdout, stderr io.Writer) error

func (a agent) Logs(ctx context.Context, key string, options domain.LogOptions, stdout, stderr io.Writer) error {
	return a(ctx, key, options, stdout, stderr)
}

func TestLogs(t *testing.T) {
	c, left := newCluster(t), make(chan struct{}, 2)
	address, stop := serve(t, func(s *rpc.Server) {
		s.AddAgent(c.host, "h1", agent(func(ctx context.Context, key string, options domain.LogOptions, stdout, stderr io.Writer) error {
			if key != "quiet" {
				_, _ = io.WriteString(stdout, "out\xff\n")
				_, _ = io.WriteString(stderr, "err\n")
			}
			if options.Follow {
				<-ctx.Done()
				left <- struct{}{}
			}
			if key == "broken" {
				return errors.New("the engine went away")
			}
			return nil
		}))
	})
	open := func(key string, follow bool) io.ReadCloser {
		stream, err := rpc.NewAgents(c.master).Logs(t.Context(), "h1", address, key, domain.LogOptions{Follow: follow})
		require.NoError(t, err)
		t.Cleanup(func() { _ = stream.Close() })
		return stream
	}
	read := func(stream io.Reader, most int) (chunks []domain.LogChunk) {
		for decoder := json.NewDecoder(stream); len(chunks) < most; {
			var chunk domain.LogChunk
			if decoder.Decode(&chunk) != nil {
				break
			}
			chunks = append(chunks, chunk)
		}
		return chunks
	}
	out, errOut := domain.LogChunk{Data: []byte("out\xff\n")}, domain.LogChunk{Stderr: true, Data: []byte("err\n")}
	assert.Equal(t, []domain.LogChunk{out, errOut, {End: true}}, read(open("k", false), 9))
	assert.Equal(t, []domain.LogChunk{out, errOut, {Error: "the engine went away"}}, read(open("broken", false), 9))

	following := open("k", true)
	assert.Equal(t, []domain.LogChunk{out, errOut}, read(following, 2), "output comes as it is written")
	require.NoError(t, following.Close())
	<-left

	_, err := rpc.NewAgents(c.host).Logs(t.Context(), "h1", address, "k", domain.LogOptions{})
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(err), "a host's certificate is not a master's")
	_, err = rpc.NewAgents(c.master).Logs(t.Context(), "h2", address, "k", domain.LogOptions{})
	assert.Equal(t, domain.Unavailable, domain.KindOf(err), "another host has that address now")

	quiet := open("quiet", true)
	stop()
	assert.Empty(t, read(quiet, 9), "a stream that is cut off has no end mark")
}
