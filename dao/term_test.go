package dao

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/domain"
)

func TestADeposedTermWritesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, b, tree := s.store(), s.store(), s.raw()
		a.addHost("h1")
		a.do(func(tx *Tx) error { tx.AddToken("expired", JoinToken{}); return nil })
		// A term that has been refused once stops by itself, so each write gets one that does not know yet.
		for name, write := range map[string]func(*Term) error{
			"work":    func(old *Term) error { return a.assign(old, Premises{}, domain.Assignment{Service: "x"}) },
			"backlog": func(old *Term) error { return old.SetBacklog(s.ctx, domain.Backlog{Notes: []string{"x"}}) },
			"removal": func(old *Term) error { return old.RemoveHost(s.ctx, a.Host("h1"), 0) },
			"sweep":   func(old *Term) error { return old.Janitor().Sweep(s.ctx, a.Pools()[0].CreatedAt) },
		} {
			old := a.lead()
			_, err := b.Claim(s.ctx, domain.DefaultPool)
			require.ErrorIs(t, err, coordinator.ErrHeld)
			tree.do(coordinator.Delete(child(leadersDir, domain.DefaultPool), coordinator.AnyVersion))
			successor := b.lead()
			require.ErrorIs(t, write(old), coordinator.ErrDeposed, name)
			a.ready()
			assert.Equal(t, b.Self().ID, a.Pool(domain.DefaultPool).Leader)
			require.NoError(t, old.Resign(s.ctx))
			require.NoError(t, successor.Resign(s.ctx))
		}
		assert.Zero(t, a.Host("h1").Work.Version)
		assert.Empty(t, a.Pool(domain.DefaultPool).Backlog.Notes)
		assert.Len(t, tree.list(tokensDir), 1)
	})
}

func TestWorkIsRefusedOnceItsPremisesChange(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a := s.store()
		a.addHost("h1")
		a.setApp("app", "one")
		term, apps, hosts := a.lead(), a.Apps(), a.Hosts()
		a.setApp("app", "two")
		require.NoError(t, s.agent().Report(s.ctx, &domain.Report{}))
		require.ErrorIs(t, a.assign(term, Premises{Apps: apps}), coordinator.ErrBadVersion)
		require.ErrorIs(t, a.assign(term, Premises{Reports: hosts}), coordinator.ErrBadVersion)
		a.ready()
		require.NoError(t, a.assign(term, Premises{Apps: a.Apps(), Reports: a.Hosts()}))
	})
}

func TestAHugeBacklogKeepsEveryReason(t *testing.T) {
	s := onEmbedded(t)
	a := s.store()
	backlog := domain.Backlog{Waits: []domain.Wait{{Reason: "full"}, {Reason: "rare", Subjects: []string{"one"}}}}
	for i := range 40_000 {
		backlog.Waits[0].Subjects = append(backlog.Waits[0].Subjects, strings.Repeat("s", 25)+strconv.Itoa(i))
	}
	require.NoError(t, a.lead().SetBacklog(s.ctx, backlog))
	a.ready()
	stored := a.Pool(domain.DefaultPool).Backlog.Waits
	assert.NotEmpty(t, stored[0].Subjects)
	assert.Equal(t, backlog.Waits[1], stored[1])
	assert.Len(t, backlog.Waits[0].Subjects, 40_000, "the caller's is left whole")
}

// agent is a session of host h1.
func (s *site) agent() *HostSession {
	const id = "h1"
	session, err := ConnectHost(s.ctx, s.backend, id, s.cluster.HostPassword(id))
	require.NoError(s.t, err)
	s.t.Cleanup(session.Close)
	return session
}

func TestAHostsLife(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a := s.store()
		a.addHost("h1")
		term, agent := a.lead(), s.agent()
		for cores := range 2 {
			require.NoError(t, agent.Announce(s.ctx, &domain.Report{Name: "web1", Cores: cores}))
		}
		require.NoError(t, a.assign(term, Premises{}, domain.Assignment{Service: "x"}))
		a.ready()
		assert.True(t, a.Host("h1").Alive)
		assert.Equal(t, 1, a.Host("h1").Report.Cores)

		require.NoError(t, agent.Confirm(s.ctx, 1))
		require.ErrorIs(t, agent.Confirm(s.ctx, 0), coordinator.ErrBadVersion)
		stored, err := agent.Work(s.ctx, nil)
		require.NoError(t, err)
		work, stamp, err := stored.Read()
		require.NoError(t, err)
		assert.Equal(t, "x", work.Assignments[0].Service)
		assert.Equal(t, a.Stamp(), stamp)

		require.NoError(t, term.RemoveHost(s.ctx, a.Host("h1"), 1))
		a.ready()
		assert.Empty(t, a.Hosts())
		require.ErrorIs(t, agent.Announce(s.ctx, &domain.Report{}), ErrNoHost)
	})
}

func TestAHostReadsItsWorkAndWritesItsReportAndNothingElse(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, tree := s.store(), s.raw()
		a.addHost("h1")
		a.addHost("h2")
		a.setApp("app", "x")
		a.do(func(tx *Tx) error { tx.AddToken("t", JoinToken{}); return nil })
		a.lead()
		eventually(t, func() bool { return len(tree.list(receiptsDir)) == 0 })
		host := s.connect(hostIdentity("h1", s.cluster.HostPassword("h1")))

		var read, written, extended []string
		var visit func(path string)
		visit = func(path string) {
			for _, name := range tree.list(path) {
				visit(path + "/" + name)
			}
			note := func(allowed *[]string, err error) {
				if err == nil {
					*allowed = append(*allowed, path)
				}
			}
			_, err := host.Get(s.ctx, path, nil)
			note(&read, err)
			note(&written, host.Commit(s.ctx, coordinator.Set(path, tree.node(path).Data, coordinator.AnyVersion)))
			note(&extended, host.Commit(s.ctx, coordinator.CreateEphemeral(path+"/x", nil, masterGrant(s.cluster.Key))))
			if path != rootDir { // which is up to ZooKeeper's own root
				require.ErrorIs(t, host.Commit(s.ctx, coordinator.Delete(path, coordinator.AnyVersion)), coordinator.ErrDenied, path)
			}
		}
		visit(rootDir)
		assert.ElementsMatch(t, []string{workDir + "/h1", reportsDir + "/h1", stocksDir + "/h1", aliveDir + "/h1"}, read)
		assert.ElementsMatch(t, []string{reportsDir + "/h1", stocksDir + "/h1"}, written)
		assert.Equal(t, []string{aliveDir + "/h1"}, extended)

		mixedUp, err := ConnectHost(s.ctx, s.backend, "h2", s.cluster.HostPassword("h1"))
		require.NoError(t, err)
		defer mixedUp.Close()
		_, err = mixedUp.Work(s.ctx, nil)
		require.ErrorIs(t, err, ErrNoHost)
	})
}
