package dao

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestOneMachineAtATimeIsAHost(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.store().addHost("h1")
		announce := func(machine string) (*HostSession, error) {
			session, err := ConnectHost(t.Context(), s.backend, "h1", s.cluster.HostPassword("h1"))
			require.NoError(t, err)
			t.Cleanup(session.Close)
			return session, session.Announce(t.Context(), &domain.Report{Machine: machine})
		}
		first, err := announce("original")
		require.NoError(t, err)
		assert.False(t, first.TookOver())
		require.NoError(t, first.Announce(t.Context(), &domain.Report{Machine: "original"}))

		restarted, err := announce("original")
		require.NoError(t, err, "a restarted agent need not wait for its old session to expire")
		assert.False(t, restarted.TookOver())

		_, err = announce("copy")
		require.ErrorIs(t, err, ErrTwin)

		first.Close()
		restarted.Close()
		successor, err := announce("copy")
		require.NoError(t, err)
		assert.True(t, successor.TookOver())
	})
}
