package edge

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestAResponseThatBreaksOffEndsInAReset(t *testing.T) {
	r := newRig(t)
	broken := r.rawApp(func(w *wire) {
		_, _ = http.ReadRequest(w.in)
		w.say("HTTP/1.0 200 OK\r\n\r\npart")
		_ = w.Conn.(*net.TCPConn).SetLinger(0)
	})
	r.Update(tableOf(named("shop", broken), ported("tcp", domain.PublicPort{PortAddr: r.at(r.spare[0])}, broken)))
	secure, _ := r.dialTLS(r.secure(), "shop")
	for name, w := range map[string]*wire{"http": r.dial(r.plain()), "https": secure, "tcp": r.dial(r.at(r.spare[0]))} {
		got, err := io.ReadAll(w.say("GET / HTTP/1.0\r\nHost: shop\r\n\r\n").in)
		assert.ErrorIs(t, err, syscall.ECONNRESET, name)
		assert.True(t, strings.HasSuffix(string(got), "\r\n\r\npart"), "%s: %q", name, got)
	}
}

func TestQuiesceResetsAClientThatHasYetToTakeItsResponse(t *testing.T) {
	r := newRig(t)
	a := r.app("a", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 512<<10)) })
	r.shop(a.Backend)
	w := r.dial(r.plain()).ask("shop")
	_, err := w.in.Peek(1)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	defer r.Quiesce(ctx, r.ip)()
	_, err = io.ReadAll(w.in)
	assert.ErrorIs(t, err, syscall.ECONNRESET, "the rest could not be sent once the address has gone")
}
