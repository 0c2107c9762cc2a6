package mesh

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

const shortSilence = time.Second

func linked(t *testing.T) (ns *testbed.Namespace, near *link, far net.Conn) {
	ns, err := testbed.NewNamespace()
	testbed.Require(t, err)
	listener, err := ns.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	conn, err := ns.DialContext(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	far, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _, _, _ = conn.Close(), far.Close(), listener.Close(), ns.Close() })
	near = newLink(conn.(*net.TCPConn), shortSilence)
	require.NoError(t, near.SetKeepAlive(false))
	return ns, near, far
}

func TestALinkEndsWhenItsDataGoesUnanswered(t *testing.T) {
	t.Parallel()
	ns, near, _ := linked(t)
	require.NoError(t, ns.IP("link set lo down"))
	_, err := near.Write([]byte("anyone?"))
	require.NoError(t, err)
	require.NoError(t, near.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = near.Read(make([]byte, 1))
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestALinkOutlastsAReaderThatPauses(t *testing.T) {
	t.Parallel()
	_, near, far := linked(t)
	const size = 32 << 20
	go func() {
		_, _ = near.Write(make([]byte, size))
		_ = near.CloseWrite()
	}()
	time.Sleep(2 * shortSilence) // the pause is what is tested
	got, err := io.Copy(io.Discard, far)
	require.NoError(t, err)
	assert.EqualValues(t, size, got)
}
