package rpc_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
)

// listeningMaster takes every kind of report, and counts them.
type listeningMaster struct {
	*master
	rpc.Dispatcher
}

func (m listeningMaster) NoteUsage(string, domain.Measurement) error {
	return m.called(context.Background())
}

func (m listeningMaster) TakeShipment(ctx context.Context, _ string, _ rpc.Shipment) (*rpc.Receipt, error) {
	return new(rpc.Receipt), m.called(ctx)
}

func (m listeningMaster) ReportShare(ctx context.Context, _ string, _ rpc.ShareReport) error {
	return m.called(ctx)
}

func TestAHostsCallIsTakenAtItsLimitAndRefusedPastIt(t *testing.T) {
	c, m := newCluster(t), listeningMaster{master: &master{}}
	address, _ := serve(t, func(s *rpc.Server) { s.AddMaster(c.master, m, http.NotFoundHandler()) })
	client := &http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{
		RootCAs: c.host.Roots, Certificates: []tls.Certificate{*c.host.Certificate()}, ServerName: rpc.MasterName,
	}}}
	defer client.CloseIdleConnections()
	send := func(path string, size int) string {
		reply, err := client.Post("https://"+address+path, "", strings.NewReader("{"+strings.Repeat(" ", size-2)+"}"))
		require.NoError(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		return string(text)
	}
	for path, limit := range map[string]int{"/v1/spec": 64 << 10, "/v1/usage": 500 << 10, "/v1/share-report": 2 << 20, "/v1/ship": 8 << 20} {
		m.calls.Store(0)
		assert.Contains(t, send(path, limit+1), "request body too large", path)
		assert.Zero(t, m.calls.Load(), path)
		send(path, limit)
		assert.EqualValues(t, 1, m.calls.Load(), path)
	}
}

func TestAnOrderIsTakenNearItsLimitAndRefusedPastIt(t *testing.T) {
	c := newCluster(t)
	address, _ := serve(t, func(s *rpc.Server) { s.AddAgent(c.host, "h1", keeper{}) })
	begin := func(size int) error {
		var order rpc.SaveOrder
		order.Shelf.Indexes = []string{strings.Repeat("a", size)}
		return rpc.NewAgents(c.master).Custodian("h1", address).Begin(t.Context(), order, nil)
	}
	assert.EqualError(t, begin(16<<20-1000), "1 indexes")
	assert.ErrorContains(t, begin(16<<20), "request body too large")
}
