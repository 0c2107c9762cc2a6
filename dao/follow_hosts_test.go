package dao

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/domain"
)

// lateReports keeps mirrors from reading hosts' reports while it is locked.
type lateReports struct {
	coordinator.Backend
	sync.RWMutex
}

type lateSession struct {
	coordinator.Session
	late *lateReports
}

func (l *lateReports) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	session, err := l.Backend.Connect(ctx, as)
	if err != nil {
		return nil, err
	}
	return lateSession{session, l}, nil
}

func (s lateSession) Get(ctx context.Context, path string, watcher coordinator.Watcher) (coordinator.Node, error) {
	if watcher != nil && strings.HasPrefix(path, reportsDir+"/") {
		s.late.RLock()
		defer s.late.RUnlock()
	}
	return s.Session.Get(ctx, path, watcher)
}

func (s *site) announce(hostID string) *HostSession {
	agent, err := ConnectHost(s.ctx, s.backend, hostID, s.cluster.HostPassword(hostID))
	require.NoError(s.t, err)
	s.t.Cleanup(agent.Close)
	require.NoError(s.t, agent.Announce(s.ctx, &domain.Report{}))
	return agent
}

func TestASilentHostIsNeverSeenWithoutItsLastReport(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		late := &lateReports{Backend: s.backend}
		s.backend = late
		store := s.store()
		store.addHost("h1")
		agent := s.announce("h1")
		require.NoError(t, store.Sync(s.ctx))
		require.True(t, store.Host("h1").Alive)

		late.Lock()
		catchUp := sync.OnceFunc(late.Unlock)
		defer catchUp()
		require.NoError(t, agent.Report(s.ctx, &domain.Report{Leaving: domain.LeavingRestart}))
		agent.Close()
		eventually(t, func() bool { return !store.Host("h1").Alive })
		assert.Equal(t, domain.LeavingRestart, store.Host("h1").Report.Leaving)

		s.announce("h1")
		eventually(t, func() bool { return store.Host("h1").Alive })
		assert.Equal(t, domain.LeavingRestart, store.Host("h1").Report.Leaving, "the report went backwards")

		catchUp()
		require.NoError(t, store.Sync(s.ctx))
		assert.Empty(t, store.Host("h1").Report.Leaving)
		assert.Empty(t, store.cache.lastWords)
	})
}

func TestTheNextAgentsReportIsNotTakenForLastWords(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.store().addHost("h1")
		agent, master := s.announce("h1"), s.raw().Session
		_, err := readLastWords(s.ctx, master, "h1")
		require.ErrorIs(t, err, coordinator.ErrOutdated)

		agent.Close()
		eventually(t, func() bool {
			last, err := readLastWords(s.ctx, master, "h1")
			return err == nil && last.record != nil
		})
	})
}

func TestLastWordsEndWithTheirEpoch(t *testing.T) {
	c := newCache(Position{Epoch: 1})
	c.lastWords["h1"] = versioned[domain.Report]{record: &domain.Report{}, version: 50}
	c.enterEpoch(1)
	assert.Len(t, c.lastWords, 1)
	c.enterEpoch(2)
	assert.Empty(t, c.lastWords)
}
