package gateway

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/route"
)

func TestAGatewayOutlivesItsAgentButNotItsDirectory(t *testing.T) {
	t.Parallel()
	h := newHost(t, newCA(t), "a", 1)
	h.restart(&route.Table{})
	h.SetLocal(nil)
	h.Drain(t.Context(), key)
	h.Quiesce(t.Context(), "192.0.2.1")()
	h.stop()
	assert.NoDirExists(t, h.cfg.Dir, "a host with nothing to do has no gateway")

	h.start()
	pid, conn := h.pid(), h.connect()
	info, err := os.Stat(h.dir.launchFile())
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	h.stop()
	assert.True(t, echoes(h.connect()))

	h.restart(&route.Table{}) // older than the gateway's
	assert.Equal(t, h.cfg.MeshPort, h.State().MeshPort, "the first report names the port")
	h.Quiesce(t.Context(), "192.0.2.1")() // a round trip, so whatever the agent had to say has been heard
	again, err := h.dial()
	require.NoError(t, err, "neither the instance nor the caller's host is unlisted")
	require.NoError(t, again.Close())
	h.stand(route.Leaving)
	h.Drain(t.Context(), key)
	assert.Equal(t, pid, h.pid())
	assert.True(t, echoes(conn))

	h.stop()
	require.NoError(t, os.RemoveAll(h.cfg.Dir))
	h.await("the gateway has quit", func() bool { return !running(pid) })
}

func TestAKilledGatewayIsStartedAgain(t *testing.T) {
	t.Parallel()
	h := newHost(t, newCA(t), "a", 2)
	h.start()
	pid := h.pid()
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	pid = h.awaitSuccessor(pid)
	conn := h.connect()
	assert.True(t, echoes(conn))
	assert.Len(t, h.dir.sockets(), 1)

	h.stop()
	require.NoError(t, h.Stop(t.Context()))
	assert.False(t, echoes(conn))
	assert.NoFileExists(t, h.dir.launchFile())
	h.await("the gateway has quit", func() bool { return !running(pid) })
}

func TestReplacedGatewaysLingerButNotTooMany(t *testing.T) {
	t.Parallel()
	h := newHost(t, newCA(t), "a", 3)
	h.start()
	var pids []int
	var conns []net.Conn
	for range maxLingering + 1 {
		pid := h.pid()
		pids, conns = append(pids, pid), append(conns, h.connect())
		h.cfg.HTTPPort++
		h.restart(h.table())
		assert.Equal(t, pid, h.pid(), "it stays until the agent knows its instances")
		h.stand(route.Healthy)
		h.awaitSuccessor(pid)
		assert.Equal(t, State{MeshPort: h.cfg.MeshPort}, h.State(), "the port was free for it")
	}
	h.await("the oldest has quit", func() bool { return !running(pids[0]) })
	for i := 1; i < len(pids); i++ {
		assert.True(t, echoes(conns[i]))
		require.NoError(t, conns[i].Close())
		h.await("it has ended with its connection", func() bool { return !running(pids[i]) })
	}
	assert.True(t, echoes(h.connect()))
}

func TestATakenMeshPortIsAProblemUntilItIsFree(t *testing.T) {
	t.Parallel()
	h := newHost(t, newCA(t), "a", 4)
	h.cfg.InProcess = true
	squatter := h.listen(h.address(h.cfg.MeshPort))
	h.restart(h.table())
	h.await("the port is named", func() bool { return strings.Contains(strings.Join(h.State().Problems, ""), squatter.Addr().String()) })
	assert.Zero(t, h.State().MeshPort)
	require.NoError(t, squatter.Close())
	h.await("it listens", func() bool { return h.State().MeshPort == h.cfg.MeshPort })
	assert.Empty(t, h.State().Problems)
}

func TestAGatewayThatCannotStartIsAProblem(t *testing.T) {
	t.Parallel()
	h := newHost(t, newCA(t), "a", 5)
	h.cfg.Key = []byte("damaged")
	h.restart(h.table())
	h.await("the cause is given", func() bool { return strings.Contains(strings.Join(h.State().Problems, ""), "read a private key") })
}

func TestDrainWaitsForTheEdgesOfBothHosts(t *testing.T) {
	t.Parallel()
	const publicPort = 22252
	ca := newCA(t)
	a, b := newHost(t, ca, "a", 6), newHost(t, ca, "b", 7)
	publish := func(h *host, drainSeconds int) {
		table := h.table()
		table.Served = []string{"web"}
		table.Services = map[string]*route.Service{"web": {
			ID: "web", App: "shop", DrainSeconds: drainSeconds,
			Public:   []route.Publication{{Endpoint: "echo", Ports: []domain.PublicPort{{PortAddr: ":22252", Enabled: true}}}},
			Backends: []route.Backend{{HostID: "a", Key: key, Mesh: a.address(a.cfg.MeshPort), IP: "127.0.0.1", Offers: a.offers()}},
		}}
		h.SetTable(table)
	}
	var conns []net.Conn
	for _, h := range []*host{a, b} {
		h.cfg.InProcess = true
		h.restart(nil)
		publish(h, 3600)
		a.stand(route.Healthy)
		h.await("the edge serves", func() bool {
			conn, err := net.Dial("tcp", h.address(publicPort))
			if err == nil && !echoes(conn) {
				return conn.Close() != nil
			} else if err == nil {
				conns = append(conns, conn)
			}
			return err == nil
		})
	}

	a.stand(route.Leaving)
	publish(a, 1)
	a.Drain(t.Context(), key) // gives up
	publish(a, 3600)
	drained := make(chan struct{})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	go func() {
		defer close(drained)
		a.Drain(ctx, key)
	}()
	for _, conn := range slices.Backward(conns) {
		a.Quiesce(ctx, "192.0.2.1")() // a round trip
		assert.True(t, echoes(conn))
		assert.False(t, await.Closed(drained))
		require.NoError(t, conn.Close())
	}
	<-drained
	assert.NoError(t, ctx.Err())
}
