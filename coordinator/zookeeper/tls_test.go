package zookeeper

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/internal/pki"
	"serviced/internal/testbed"
)

const tlsPatience = time.Minute

func backendWith(t *testing.T, server string, secure pki.ClientTLS) *Backend {
	config, err := secure.Config()
	require.NoError(t, err)
	b, err := New(Config{Servers: []string{server}, TLS: config, SessionTimeout: tlsPatience})
	require.NoError(t, err)
	return b
}

func TestTLS(t *testing.T) {
	z, good := testbed.SecureZooKeeperForTest(t)
	plain, secure := z.Addrs()[0], z.SecureAddrs()[0]

	t.Run("a session moves to it with its nodes and watches", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), tlsPatience)
		defer cancel()
		oldPort := testbed.NewProxy(t, plain)
		b := backendWith(t, oldPort.Addr(), pki.ClientTLS{})
		session, err := b.Connect(ctx, owner)
		require.NoError(t, err)
		defer session.Close()
		require.NoError(t, session.Commit(ctx, coordinator.CreateEphemeral("/alive", nil, ownerAll)))
		told := make(bell, 1)
		_, err = session.Get(ctx, "/alive", told)
		require.NoError(t, err)

		b.MoveTo(backendWith(t, secure, good))
		select {
		case <-told:
		case <-ctx.Done():
			require.FailNow(t, "the watcher was not told to read again")
		}
		oldPort.Set(testbed.BlackHole)
		large := make([]byte, coordinator.MaxCommitBytes/2)
		require.NoError(t, session.Commit(ctx, coordinator.Set("/alive", large, 0)))
		node, err := session.Get(ctx, "/alive", nil)
		require.NoError(t, err)
		assert.Len(t, node.Data, len(large))
		assert.Equal(t, secure, b.String())
	})

	other := testbed.NewZooKeeperTLS(t, "127.0.0.1", time.Hour).Client
	for _, mistake := range []struct {
		name, server string
		tls          pki.ClientTLS
		want         string
	}{
		{"a wrong CA", secure, pki.ClientTLS{CA: other.CA, Cert: good.Cert, Key: good.Key}, "which is not the CA in --zk-ca"},
		{"a wrong name", strings.Replace(secure, "127.0.0.1", "localhost", 1), good, "not for localhost, but for the names [] and addresses [127.0.0.1]"},
		{"no client certificate", secure, pki.ClientTLS{CA: good.CA}, "it demands a client certificate"},
		{"a stranger's certificate", secure, pki.ClientTLS{CA: good.CA, Cert: other.Cert, Key: other.Key}, "it refuses the certificate in --zk-cert"},
		{"TLS to the plain port", plain, good, "secureClientPort"},
		{"none to the secure port", secure, pki.ClientTLS{}, "takes only TLS"},
	} {
		t.Run(mistake.name, func(t *testing.T) {
			b := backendWith(t, mistake.server, mistake.tls)
			s := newSession(b, owner)
			s.ensemble = b.ensemble.Load()
			_, err := s.connectTo(t.Context(), mistake.server, tlsPatience)
			assert.ErrorContains(t, unreachable([]string{mistake.server}, []error{err}), mistake.want)
		})
	}
}

type bell chan struct{}

func (b bell) Notify(string) { b <- struct{}{} }
