package rpc_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
)

// dispatcher says in its answers who asked.
type dispatcher struct{ master }

func (d *dispatcher) Shares(ctx context.Context, hostID string, request rpc.SharesRequest) (*rpc.ShareList, error) {
	return &rpc.ShareList{Tag: hostID + " " + request.Worker.Key}, d.called(ctx)
}

func (d *dispatcher) ReportShare(_ context.Context, hostID string, report rpc.ShareReport) error {
	return domain.Errorf(domain.NotFound, "%s %s %d", hostID, report.Worker.Key, len(report.Error))
}

func (c cluster) serveDispatcher(d *dispatcher) (address string, stop func()) {
	return serve(c.t, func(s *rpc.Server) { s.AddMaster(c.master, d, http.NotFoundHandler()) })
}

func TestASupervisorSpeaksOnlyForItsOwnInstance(t *testing.T) {
	c := newCluster(t)
	address, _ := c.serveDispatcher(&dispatcher{})
	agent := httptest.NewServer(rpc.RelayHandler("own", c.closing(rpc.NewMasters(c.host, []string{address}))))
	defer agent.Close()
	relay := rpc.NewRelay(func(context.Context) (net.Conn, error) { return net.Dial("tcp", agent.Listener.Addr().String()) })
	other := domain.Worker{HostID: "h2", Key: "other"}

	list, err := relay.Shares(t.Context(), rpc.SharesRequest{Worker: other})
	require.NoError(t, err)
	assert.Equal(t, "h1 own", list.Tag)
	err = relay.ReportShare(t.Context(), rpc.ShareReport{Worker: other, Error: strings.Repeat("x", 1_100_000)})
	assert.Equal(t, &domain.Error{Kind: domain.NotFound, Message: "h1 own 1100000"}, err)

	_, err = c.joiner(address).Shares(t.Context(), rpc.SharesRequest{})
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(err))
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(c.joiner(address).ReportShare(t.Context(), rpc.ShareReport{})))
}

func TestAWaitForSharesMovesOnWhenItsMasterStops(t *testing.T) {
	c := newCluster(t)
	var first, second dispatcher
	one, stop := c.serveDispatcher(&first)
	two, _ := c.serveDispatcher(&second)
	masters := c.closing(rpc.NewMasters(c.host, []string{one}))
	_, err := masters.Shares(t.Context(), rpc.SharesRequest{})
	require.NoError(t, err)
	masters.SetAddresses([]string{one, two})

	first.frozen.Store(true)
	answered := make(chan error)
	go func() {
		_, err := masters.Shares(t.Context(), rpc.SharesRequest{})
		answered <- err
	}()
	require.Eventually(t, func() bool { return first.calls.Load() == 2 }, time.Minute, time.Millisecond)
	assert.Zero(t, second.calls.Load())
	stop()
	require.NoError(t, <-answered)
	assert.EqualValues(t, 1, second.calls.Load())
}

func TestARelayWithNoAgentIsUnavailable(t *testing.T) {
	relay := rpc.NewRelay(func(context.Context) (net.Conn, error) { return nil, net.ErrClosed })
	_, err := relay.Shares(t.Context(), rpc.SharesRequest{})
	assert.Equal(t, domain.Unavailable, domain.KindOf(err))
}
