package mesh

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/route"
	"serviced/internal/rpc"
)

// ends are a client and an instance, with a Join between them, and the mesh too if they are far apart.
func ends(t *testing.T, far bool) (client, instance *net.TCPConn) {
	b := newBed(t)
	back, port := listen(t)
	b.request.Port = port
	b.stand(route.Healthy)
	front, _ := listen(t)
	client, err := dialTCP(t.Context(), front.Addr().String())
	require.NoError(t, err)
	accepted, err := front.Accept()
	require.NoError(t, err)
	var onward net.Conn
	if far {
		onward = b.connect(b.pass("shop", "b"))
	} else {
		onward, err = b.server.DialPublic(t.Context(), b.request)
		require.NoError(t, err)
	}
	go Join(accepted, onward)
	instance, err = back.AcceptTCP()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = client.Close(), instance.Close() })
	return client, instance
}

func sendAndReset(conn *net.TCPConn, data []byte) {
	_, _ = conn.Write(data)
	for outstanding := true; outstanding; {
		outstanding, _ = sendState(conn)
	}
	_, _ = conn.SetLinger(0), conn.Close()
}

func TestAResetArrivesAsOneAfterTheData(t *testing.T) {
	t.Parallel()
	for _, far := range []bool{false, true} {
		for _, size := range []int{4, 1 << 20} {
			client, instance := ends(t, far)
			go sendAndReset(instance, make([]byte, size))
			got, err := io.ReadAll(client)
			assert.ErrorIs(t, err, syscall.ECONNRESET, "far: %v", far)
			assert.Zero(t, size-len(got), "bytes lost; far: %v", far)
		}
	}
}

func TestAnAnswerArrivesThoughTheInputWasLeftUnread(t *testing.T) {
	t.Parallel()
	for _, far := range []bool{false, true} {
		client, instance := ends(t, far)
		uploaded := make(chan error, 1)
		go func() {
			var err error
			for chunk := make([]byte, bulkBytes); err == nil; {
				_, err = client.Write(chunk)
			}
			uploaded <- err
		}()
		_, err := io.CopyN(io.Discard, instance, 1<<20)
		require.NoError(t, err)
		answer := bytes.Repeat([]byte("no"), 100_000)
		go sendAndReset(instance, answer)
		got, err := io.ReadAll(client)
		assert.Zero(t, len(answer)-len(got), "bytes lost; far: %v", far)
		if err == nil { // the kernel tells only one of them
			err = <-uploaded
		}
		assert.ErrorIs(t, err, syscall.ECONNRESET, "far: %v", far)
	}
}

func TestALinkThatEndsWithNoGoodbyeIsBroken(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	conn := b.connect(NewDialer(b.creds(rpc.HostName("b")))).(*tls.Conn)
	require.NoError(t, conn.NetConn().(*link).CloseWrite())
	_, err := io.ReadAll(conn)
	assert.Error(t, err)
}
