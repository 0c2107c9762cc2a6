package gateway

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
	"serviced/internal/rpc"
)

func TestARunningGatewayTakesNewPapers(t *testing.T) {
	t.Parallel()
	h := newHost(t, newCA(t), "a", 40)
	h.start()
	pid, established := h.pid(), h.connect()
	creds, err := pki.LoadCredentials(h.cfg.CA, h.cfg.Cert, h.cfg.Key)
	require.NoError(t, err)
	renewed, err := h.ca.Issue(pki.Holder(creds.Certificate().Leaf), rpc.HostName("a"))
	require.NoError(t, err)

	h.SetPapers(Papers{Cert: renewed, Horizon: time.Now().Add(2 * pki.DefaultLife)})
	h.Quiesce(t.Context(), "192.0.2.1")() // a round trip
	_, err = h.dial()
	assert.ErrorContains(t, err, "lapsed")
	conn, err := tls.Dial("tcp", h.address(h.cfg.MeshPort), &tls.Config{RootCAs: creds.Roots, ServerName: rpc.HostName("a")})
	require.NoError(t, err)
	defer conn.Close()
	assert.Equal(t, renewed, conn.ConnectionState().PeerCertificates[0].Raw)
	assert.True(t, echoes(established))
	assert.Equal(t, pid, h.pid())
}
