package edge

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
)

func TestQuiesceGetsClientsOffAnAddressAndFailsNoRequest(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig, client *http.Client, url string) {
		r.shop(r.app("a", nil).Backend)
		progress, stop := load(t, client, url)
		progress()
		before := r.clients.all()
		resume := r.Quiesce(t.Context(), r.ip)
		assert.NotEmpty(t, before)
		assert.Empty(t, r.clients.all())
		resume()
		progress() // once their SYNs are sent again
		stop()
	})
}

func TestQuiesceClosesTheIdleAndCutsTheRestAtItsEnd(t *testing.T) {
	r := newRig(t)
	r.Update(tableOf(named("shop", r.app("a", nil).Backend), ported("tcp", domain.PublicPort{PortAddr: r.at(r.spare[0])}, r.rawApp(echoAtEnd))))
	idle, tcp := r.dial(r.plain()), r.dial(r.at(r.spare[0]))
	idle.get("shop")
	eventually(t, "both are accepted", func() bool { return len(r.clients.all()) == 2 })
	r.Quiesce(t.Context(), "127.45.0.1")()
	assert.False(t, idle.get("shop").last, "another address is not disturbed")

	ctx, cancel := context.WithCancel(t.Context())
	resumes := make(chan func())
	go func() { resumes <- r.Quiesce(ctx, r.ip) }()
	assert.Empty(t, idle.rest())
	cancel()
	resume := <-resumes
	assert.Empty(t, tcp.rest())
	_, err := net.DialTimeout("tcp", r.plain(), 100*time.Millisecond)
	assert.True(t, os.IsTimeout(err), "neither accepted nor refused, but %v", err)
	resume()
	assert.False(t, r.dial(r.plain()).get("shop").last)
}

// The edge listens on every address here, so the test runs itself again in a namespace.
func TestAnEdgeOnEveryAddressServesAVirtualIP(t *testing.T) {
	t.Parallel()
	const vip, inside = "192.0.2.9", "EDGE_TEST_INSIDE"
	if os.Getenv(inside) == "" {
		ns, err := testbed.NewNamespace()
		testbed.Require(t, err)
		defer ns.Close()
		again := exec.Command(os.Args[0], "-test.run", t.Name())
		again.Env = append(os.Environ(), inside+"=1")
		require.NoError(t, testbed.Run(ns, again))
		return
	}
	t.Run("inside", func(t *testing.T) {
		r := newRig(t)
		r.cfg.BindIP = ""
		a := r.app("a", nil).Backend
		r.Update(tableOf(named("shop", a), ported("fixed", domain.PublicPort{PortAddr: vip + ":81", Protocol: "http"}, a)))
		require.Empty(t, r.Problems(), "although the host lacks the address")
		require.NoError(t, testbed.Run(nil, exec.Command(ipProgram(t), "addr", "add", vip+"/32", "dev", "lo")))
		assert.Equal(t, "a", r.dial(vip+":81").get("any").body)

		resume := r.Quiesce(ended(), vip)
		onVIP := fmt.Sprint(vip, ":", r.cfg.HTTPPort)
		_, err := net.DialTimeout("tcp", onVIP, 100*time.Millisecond)
		assert.True(t, os.IsTimeout(err), "neither accepted nor refused, but %v", err)
		assert.Equal(t, "a", r.dial(r.plain()).get("shop").body)
		resume()
		assert.Equal(t, "a", r.dial(onVIP).get("shop").body)
	})
}

func ipProgram(t *testing.T) string {
	path, err := testbed.Program("ip", "iproute2")
	testbed.Require(t, err)
	return path
}

func TestShutdownFreesThePortsAndFinishesRequests(t *testing.T) {
	r := newRig(t)
	arrived, proceed, down := make(chan struct{}), make(chan struct{}), make(chan struct{})
	a := r.app("a", func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-proceed
	})
	r.shop(a.Backend)
	w := r.dial(r.plain()).ask("shop")
	<-arrived
	go func() {
		r.Shutdown(t.Context())
		close(down)
	}()
	eventually(t, "the client is dismissed", r.clients.all()[0].dismissed.Load)
	r.shop(a.Backend)
	successor, err := net.Listen("tcp", r.plain())
	require.NoError(t, err)
	defer successor.Close()
	close(proceed)
	got := w.reply()
	assert.Equal(t, http.StatusOK, got.status)
	assert.True(t, got.last)
	<-down
	eventually(t, "no link is left", func() bool { return a.open.Load() == 0 })
}
