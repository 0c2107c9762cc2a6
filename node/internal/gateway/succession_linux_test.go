package gateway

import (
	"context"
	"io"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/route"
)

const echoPublicPort = 22253

// published is a table that gives the instance a public port.
func (h *host) published() *route.Table {
	table := h.table()
	table.Served = []string{"web"}
	table.Services = map[string]*route.Service{"web": {
		ID: "web", App: "shop", DrainSeconds: 3600,
		Public:   []route.Publication{{Endpoint: "echo", Ports: []domain.PublicPort{{PortAddr: h.address(echoPublicPort), Enabled: true}}}},
		Backends: []route.Backend{{HostID: h.cfg.HostID, Key: key, IP: "127.0.0.1", Offers: h.offers()}},
	}}
	return table
}

// visit returns a client of the public port.
func (h *host) visit() (conn net.Conn) {
	h.SetTable(h.published())
	h.await("the edge listens", func() bool { conn, _ = net.Dial("tcp", h.address(echoPublicPort)); return conn != nil })
	h.t.Cleanup(func() { _ = conn.Close() })
	require.True(h.t, echoes(conn))
	return conn
}

func (h *host) replace() {
	pid := h.pid()
	h.cfg.HTTPPort++
	h.restart(h.published())
	h.stand(route.Healthy)
	h.awaitSuccessor(pid)
}

func TestQuiesceResetsTheBusyClientsOfEveryGateway(t *testing.T) {
	t.Parallel()
	h := newHost(t, newCA(t), "a", 8)
	h.start()
	old := h.visit()
	h.replace()
	conns := []net.Conn{old, h.visit()}
	ctx, cancel := context.WithTimeout(t.Context(), patience/6)
	defer cancel()
	defer h.Quiesce(ctx, h.cfg.BindIP)()
	require.NoError(t, ctx.Err())
	for _, conn := range conns {
		_, err := io.ReadAll(conn)
		assert.ErrorIs(t, err, syscall.ECONNRESET)
	}
}

func TestDrainWaitsForAReplacedGateway(t *testing.T) {
	t.Parallel()
	h := newHost(t, newCA(t), "a", 9)
	h.start()
	conn := h.visit()
	imported := h.connect() // keeps the old gateway running
	h.replace()
	h.restart(h.published()) // the next agent must find it too

	h.stand(route.Leaving)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		h.Drain(ctx, key)
	}()
	h.Quiesce(ctx, "192.0.2.1")() // a round trip
	assert.True(t, echoes(conn))
	assert.False(t, await.Closed(drained))
	require.NoError(t, conn.Close())
	<-drained
	assert.NoError(t, ctx.Err())
	assert.True(t, echoes(imported))
}

func TestAReplacementRefusesNoConnection(t *testing.T) {
	t.Parallel()
	h := newHost(t, newCA(t), "a", 10)
	h.start()
	require.NoError(t, h.visit().Close())
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer cancel()
	public, meshAddress := h.address(echoPublicPort), h.address(h.cfg.MeshPort)
	for _, address := range []string{public, meshAddress} {
		callers.Go(func() {
			for await.Pause(ctx, time.Millisecond) {
				conn, err := net.Dial("tcp", address)
				if !assert.NoError(t, err) {
					return
				}
				assert.True(t, address != public || echoes(conn))
				_ = conn.Close()
			}
		})
	}
	h.replace()
	h.replace()
	assert.Empty(t, h.State().Problems)

	pid := h.pid()
	cancel()
	callers.Wait()
	h.cfg.MeshPort += 10
	h.replace()
	h.await("the old gateway has ended", func() bool { return !running(pid) })
	_, err := net.Dial("tcp", meshAddress)
	assert.ErrorIs(t, err, syscall.ECONNREFUSED, "a port that is no longer wanted is freed")
}
