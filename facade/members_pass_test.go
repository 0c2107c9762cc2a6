package facade_test

import (
	"context"
	"crypto/x509"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/pki"
	"serviced/internal/rpc"
	"serviced/internal/terminal"
)

func TestASpecComesWithAPassForItsApplicationAndHost(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", storefront, true)
	h := m.addHost("h1")
	a := h.place("web", 0)
	spec, err := m.Members.Spec(m.ctx, h.id, a.SpecRequest())
	require.NoError(t, err)
	m.checkPass(spec.Pass, a.App, h.id)
	again, err := m.store.App(a.App).Tree.Spec(a.Service, 0)
	require.NoError(t, err)
	assert.Nil(t, again.Pass, "what replies and diffs are made from has none")

	agents := &orderTaker{frames: make(chan terminal.Frame, 1)}
	_, err = facade.New(facade.Config{Store: m.store, Agents: agents}).Instances.Exec(m.ctx, a.Service, api.Exec{Mode: api.ExecShell}, mute{})
	require.ErrorContains(t, err, "lost the connection")
	var order domain.TaskOrder
	require.NoError(t, (<-agents.frames).Decode(&order))
	m.checkPass(order.Spec.Pass, a.App, h.id)
}

func (m *master) checkPass(pass *domain.Pass, appID, hostID string) {
	creds, err := pki.LoadCredentials(pass.CA, pass.Cert, pass.Key)
	require.NoError(m.t, err)
	cert, err := x509.ParseCertificate(pass.Cert)
	require.NoError(m.t, err)
	assert.Equal(m.t, []string{rpc.PassName(appID, hostID)}, cert.DNSNames)
	_, err = cert.Verify(x509.VerifyOptions{Roots: creds.Roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	assert.NoError(m.t, err)
}

// mute is a terminal that has hung up.
type mute struct{}

func (mute) Send(terminal.Frame) error        { return nil }
func (mute) Receive() (terminal.Frame, error) { return terminal.Frame{}, io.EOF }
func (mute) Close()                           {}

// orderTaker is a host that notes its order, and hangs up.
type orderTaker struct {
	echoAgents
	mute
	frames chan terminal.Frame
}

func (o *orderTaker) Exec(context.Context, string, string) (terminal.Conn, error) { return o, nil }

func (o *orderTaker) Send(frame terminal.Frame) error {
	o.frames <- frame
	return nil
}
