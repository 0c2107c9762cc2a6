package rpc_test

import (
	"context"
	"crypto/x509"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const day = 24 * time.Hour

// certifier renews whoever it is asked to.
type certifier struct {
	master
	ca pki.CA
}

func (c *certifier) Renew(_ context.Context, hostID string, holder pki.Applicant) (*rpc.Renewal, error) {
	cert, err := c.ca.Issue(holder, rpc.HostName(hostID))
	return &rpc.Renewal{Cert: cert}, err
}

// newOldCluster has a CA that was made years ago.
func newOldCluster(t *testing.T) cluster {
	ca, err := pki.NewCA("c", time.Now().AddDate(-5, 0, 0))
	require.NoError(t, err)
	c := cluster{t: t, ca: ca}
	c.master = c.issuedAt(0, rpc.MasterName)
	return c
}

// issuedAt gives credentials from a clock that stands that far from this machine's.
func (c cluster) issuedAt(offset time.Duration, name string) *pki.Credentials {
	ca, at := c.ca, time.Now().Add(offset)
	ca.Clock = func() time.Time { return at }
	made, err := ca.NewCredentials(name)
	require.NoError(c.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(made.Certificate().PrivateKey)
	require.NoError(c.t, err)
	creds, err := pki.LoadCredentials(ca.Cert, made.Certificate().Leaf.Raw, key) // which cannot renew themselves
	require.NoError(c.t, err)
	return creds
}

func TestALapsedCertificateIsGoodOnlyForGettingAnother(t *testing.T) {
	c := newOldCluster(t)
	address, _ := serve(t, func(s *rpc.Server) { s.AddMaster(c.master, &certifier{ca: c.ca}, http.NotFoundHandler()) })
	client := func(creds *pki.Credentials) *rpc.Masters { return c.closing(rpc.NewMasters(creds, []string{address})) }
	lapsed := c.issuedAt(-365*day, rpc.HostName("h1"))
	host := client(lapsed)
	_, err := host.Spec(t.Context(), domain.SpecRequest{})
	require.Equal(t, domain.Unavailable, domain.KindOf(err))
	_, err = host.Hello(t.Context())
	require.NoError(t, err, "so that it can learn that it was removed")

	renewal, err := host.Renew(t.Context())
	require.NoError(t, err)
	require.NoError(t, lapsed.Replace(renewal.Cert))
	spec, err := host.Spec(t.Context(), domain.SpecRequest{})
	require.NoError(t, err, "the same client shows the new one")
	assert.Equal(t, "h1", spec.Hostname)
	assert.ErrorContains(t, c.master.Replace(renewal.Cert), "another key")

	_, err = client(c.issuedAt(0, rpc.PassName("app", "h1"))).Renew(t.Context())
	assert.Equal(t, domain.Unauthenticated, domain.KindOf(err), "an instance is not its host")
	foreign := newCluster(t).host
	foreign.Roots = c.master.Roots
	for _, stranger := range []*rpc.Masters{client(foreign), c.joiner(address)} {
		_, err = stranger.Renew(t.Context())
		assert.Equal(t, domain.Unavailable, domain.KindOf(err), "the handshake fails")
	}
	_, err = c.closing(rpc.NewMasters(lapsed, []string{c.serveMaster(lapsed, &master{})})).Renew(t.Context())
	assert.ErrorContains(t, err, "not "+rpc.MasterName, "a host cannot pose as a master")
}

func TestAMasterRenewsItselfAndAWrongClockIsNamed(t *testing.T) {
	c := newOldCluster(t)
	var offset atomic.Int64
	ca := c.ca
	ca.Clock = func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }
	creds, err := ca.NewCredentials(rpc.MasterName)
	require.NoError(t, err)
	address, host := c.serveMaster(creds, &master{}), c.issuedAt(0, rpc.HostName("h1"))

	for _, step := range []struct {
		masterAhead time.Duration
		want        string
	}{
		{40 * day, "this machine's clock is behind"},
		{0, ""},
		{-100 * day, "this machine's clock is ahead"},
		{day, ""},
	} {
		offset.Store(int64(step.masterAhead))
		_, helloErr := c.closing(rpc.NewMasters(host, []string{address})).Hello(t.Context())
		_, joinErr := c.joiner(address).JoinHost(t.Context(), rpc.HostJoin{})
		for _, err := range []error{helloErr, joinErr} {
			if step.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, step.want)
			}
		}
	}
}
