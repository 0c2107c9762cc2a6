package rpc_test

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/internal/rpc"
)

// router names the caller in a first update, and then passes on what it is fed.
type router struct {
	master
	updates chan route.Update
	open    atomic.Int32
}

func (r *router) Routes(ctx context.Context, hostID string, send func(route.Update) error) error {
	r.open.Add(1)
	defer r.open.Add(-1)
	err := r.called(ctx)
	for update, more := (route.Update{Outline: &route.Outline{Members: []string{hostID}}}), true; err == nil; {
		if !more {
			return domain.Errorf(domain.NotFound, "you were removed")
		}
		if err = send(update); err == nil {
			select {
			case update, more = <-r.updates:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	return err
}

func (c cluster) serveRouter(r *router) (address string, stop func()) {
	r.updates = make(chan route.Update)
	return serve(c.t, func(s *rpc.Server) { s.AddMaster(c.master, r, http.NotFoundHandler()) })
}

// follow returns once the first update has come.
func (c cluster) follow(addresses ...string) (updates <-chan route.Update, ended <-chan error) {
	got, end := make(chan route.Update), make(chan error, 1)
	go func() {
		end <- rpc.NewMasters(c.host, addresses).Routes(c.t.Context(), func(update route.Update) {
			select {
			case got <- update:
			case <-c.t.Context().Done():
			}
		})
	}()
	select {
	case first := <-got:
		require.Equal(c.t, []string{"h1"}, first.Outline.Members)
	case err := <-end:
		require.NoError(c.t, err)
	}
	return got, end
}

func TestRoutesComeFromAMasterThatIsCurrent(t *testing.T) {
	t.Parallel()
	c, good, frozen := newCluster(t), &router{}, &router{}
	frozen.frozen.Store(true)
	cutOff, _ := c.serveRouter(&router{master: master{err: domain.Errorf(domain.Unavailable, "no ZooKeeper")}})
	frozenAddress, _ := c.serveRouter(frozen)
	goodAddress, _ := c.serveRouter(good)
	assert.ErrorContains(t, rpc.NewMasters(c.host, []string{cutOff}).Routes(t.Context(), nil), cutOff+": no ZooKeeper")

	updates, ended := c.follow(cutOff, frozenAddress, goodAddress)
	assert.Eventually(t, func() bool { return frozen.open.Load() == 0 }, time.Minute, time.Millisecond, "only one stream stays open")
	web := &route.Service{ID: `"web"`, Backends: []route.Backend{{IP: "172.17.0.2", Standing: route.Leaving}}}
	for _, update := range []route.Update{
		{Services: map[string]*route.Service{web.ID: web, "db": nil}},
		{Services: map[string]*route.Service{web.ID: web, "db": {ID: "db"}}, Outline: &route.Outline{}},
	} {
		good.updates <- update
		assert.Equal(t, update, <-updates)
	}
	close(good.updates)
	err := <-ended
	assert.ErrorContains(t, err, "you were removed")
	assert.Equal(t, domain.NotFound, domain.KindOf(err))
}

func TestAMasterThatStopsEndsItsStreams(t *testing.T) {
	t.Parallel()
	c, r := newCluster(t), &router{}
	address, stop := c.serveRouter(r)
	_, ended := c.follow(address)
	stop()
	assert.ErrorContains(t, <-ended, "it is shutting down", "it was not cut off after the time that calls are given")
}

func TestAHostThatReadsNothingDoesNotHoldUpAMaster(t *testing.T) {
	t.Parallel()
	c, r := newCluster(t), &router{}
	address, stop := c.serveRouter(r)
	updates, ended := c.follow(address)
	r.updates <- route.Update{}
	r.updates <- route.Update{Outline: &route.Outline{Certificates: []domain.Certificate{{Chain: make([]byte, 5<<20)}}}}
	stop()
	<-updates
	assert.ErrorContains(t, <-ended, "stream error", "the stream was reset before the connection was closed")
}

// freezable passes on what a server says until it is frozen.
type freezable struct {
	io.Writer
	frozen *atomic.Bool
}

func (f freezable) Write(data []byte) (int, error) {
	if f.frozen.Load() {
		return len(data), nil
	}
	return f.Writer.Write(data)
}

func TestAHostLeavesAMasterThatFallsSilent(t *testing.T) {
	t.Parallel()
	c, relay := newCluster(t), listen(t)
	address, _ := c.serveRouter(&router{})
	var frozen atomic.Bool
	var relaying sync.WaitGroup
	defer relaying.Wait()
	relaying.Go(func() {
		near, err := relay.Accept()
		assert.NoError(t, err)
		defer near.Close()
		far, err := net.Dial("tcp", address)
		assert.NoError(t, err)
		defer far.Close()
		relaying.Go(func() { _, _ = io.Copy(freezable{near, &frozen}, far) })
		_, _ = io.Copy(far, near)
	})
	_, ended := c.follow(relay.Addr().String())
	frozen.Store(true)
	assert.ErrorContains(t, <-ended, "connection lost")
}

type probingAgent struct{ countingAgent }

func (probingAgent) Probe(_ context.Context, key string) ([]domain.Finding, error) {
	if key == "" {
		return nil, domain.Errorf(domain.NotFound, "no such instance")
	}
	return []domain.Finding{{Endpoint: key}}, nil
}

func TestOnlyMastersProbe(t *testing.T) {
	c, key := newCluster(t), rand.Text()
	address, _ := serve(t, func(s *rpc.Server) { s.AddAgent(c.host, "h1", probingAgent{}) })
	findings, err := rpc.NewAgents(c.master).Probe(t.Context(), "h1", address, key)
	require.NoError(t, err)
	assert.Equal(t, []domain.Finding{{Endpoint: key}}, findings)
	_, err = rpc.NewAgents(c.master).Probe(t.Context(), "h1", address, "")
	assert.Equal(t, domain.NotFound, domain.KindOf(err))
	_, err = rpc.NewAgents(c.host).Probe(t.Context(), "h1", address, key)
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(err))
}

func TestAPassOpensNoCall(t *testing.T) {
	c, r, ctx := newCluster(t), &router{}, t.Context()
	pass, err := c.ca.NewPass(rpc.PassName("app", "h1"))
	require.NoError(t, err)
	creds, err := pki.LoadCredentials(pass.CA, pass.Cert, pass.Key)
	require.NoError(t, err)
	address, _ := serve(t, func(s *rpc.Server) {
		s.AddMaster(c.master, r, http.NotFoundHandler())
		s.AddAgent(c.host, "h1", probingAgent{})
	})
	masters, agents := c.closing(rpc.NewMasters(creds, []string{address})), rpc.NewAgents(creds)
	refused := func(_ any, err error) {
		t.Helper()
		assert.Equal(t, domain.Unauthenticated, domain.KindOf(err), err)
	}
	refused(masters.Hello(ctx))
	refused(masters.Spec(ctx, domain.SpecRequest{}))
	refused(nil, masters.Routes(ctx, nil))
	refused(agents.Logs(ctx, "h1", address, "k", domain.LogOptions{}))
	refused(agents.Exec(ctx, "h1", address))
	refused(agents.Probe(ctx, "h1", address, "k"))
	assert.Zero(t, r.calls.Load())

	// Even under a host's own name, it is no server's certificate.
	pass, err = c.ca.NewPass(rpc.HostName("h1"))
	require.NoError(t, err)
	creds, err = pki.LoadCredentials(pass.CA, pass.Cert, pass.Key)
	require.NoError(t, err)
	address, _ = serve(t, func(s *rpc.Server) { s.AddAgent(creds, "h1", probingAgent{}) })
	_, err = rpc.NewAgents(c.master).Probe(ctx, "h1", address, "k")
	assert.ErrorContains(t, err, "incompatible key usage")
}
