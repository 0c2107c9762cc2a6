package dao

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/domain"
)

func (s *site) sweep(janitor *Janitor, times int) {
	s.t.Helper()
	for range times {
		require.NoError(s.t, janitor.Sweep(s.ctx, time.Now()))
	}
}

// age pushes earlier revisions towards the end of the history.
func (r running) age(id, command string, revisions int) (name string) {
	for range revisions {
		name = r.setApp(id, command)
	}
	return name
}

func TestTheJanitorCollectsOnlyWhatNothingNeeds(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, tree := s.store(), s.raw()
		term := a.lead()
		janitor := term.Janitor()
		a.addHost("h1")
		assigned := a.setApp("app", "assigned")
		require.NoError(t, a.assign(term, Premises{}, domain.Assignment{App: "app", Revision: assigned}))
		chunked := a.setApp("app", noise(600<<10))
		remembered := a.setApp("app", "remembered")
		current := a.age("app", "current", MaxHistory-1)
		a.do(func(tx *Tx) error {
			tx.AddToken("expired", JoinToken{Expires: time.Now().Add(-time.Minute)})
			tx.AddToken("valid", JoinToken{Expires: time.Now().Add(time.Hour)})
			require.NoError(t, tx.AddTemplate(&domain.Template{ID: "kept", Name: "kept"}))
			return tx.AddTemplate(&domain.Template{ID: "removed", Name: "removed"})
		})
		a.do(func(tx *Tx) error { tx.RemoveTemplate("removed"); return nil })
		tree.do(s.cluster.create(child(receiptsDir, "left"), nil))

		s.sweep(janitor, 1)
		assert.Len(t, tree.list(blobsDir), 6, "a change may be about to use any of them")
		assert.Contains(t, tree.list(receiptsDir), "left")
		assert.Equal(t, []string{"valid"}, tree.list(tokensDir))
		eventually(t, func() bool { return janitor.Sweep(s.ctx, time.Now()) == nil && len(tree.list(receiptsDir)) == 0 })
		assert.ElementsMatch(t, []string{assigned, remembered, current, a.Templates()[0].Blob}, tree.list(blobsDir))

		b := s.store()
		revision, err := b.Revision(s.ctx, "app", assigned)
		require.NoError(t, err)
		assert.Equal(t, "assigned", revision.Root().Startup)
		revision, err = b.Revision(s.ctx, "app", chunked)
		require.NoError(t, err)
		assert.Nil(t, revision)

		require.NoError(t, a.assign(term, Premises{}))
		s.sweep(janitor, 1)
		require.Contains(t, tree.list(blobsDir), assigned)
		require.NoError(t, term.Resign(s.ctx))
		s.sweep(a.lead().Janitor().Succeed(janitor), 1)
		assert.NotContains(t, tree.list(blobsDir), assigned, "the two sweeps may be in two terms")
	})
}

func TestTheJanitorNeverTakesARevisionFromARacingWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, tree := s.store(), s.raw()
		janitor := a.lead().Janitor()
		for _, command := range []string{"inline", noise(300 << 10)} {
			old := a.setApp("app", command)
			path := child(blobsDir, old)
			a.age("app", "other", MaxHistory)
			s.sweep(janitor, 1)
			suspect := janitor.suspects[path]

			// The janitor has found it unused again, and a change takes it up before the deletion lands.
			require.Equal(t, old, a.setApp("app", command))
			require.ErrorIs(t, janitor.deleteTree(s.ctx, path, suspect), coordinator.ErrBadVersion)

			// It is deleted while a change that takes it up is being built.
			a.age("app", "other", MaxHistory)
			require.NoError(t, a.overtake(func() {
				s.sweep(janitor, 3) // the first clears the old suspicion
				require.NotContains(t, tree.list(blobsDir), old)
			}, func(tx *Tx) error {
				return tx.SetServices(a.App("app"), services("app", "app", domain.DefaultPool, command))
			}))
			assert.Equal(t, old, s.store().App("app").Name)
		}

		// It is deleted between being staged and being made current.
		staged, err := a.blobs.pack(revisionRecord{Services: services("x", "x", domain.DefaultPool, noise(300<<10))})
		require.NoError(t, err)
		keep, err := a.stage(s.ctx, tree, staged)
		require.NoError(t, err)
		s.sweep(janitor, 2)
		assert.True(t, overtaken(tree.Commit(s.ctx, keep...)))
	})
}

func TestTheJanitorKeepsWhatAnUnreadableRecordMayNeed(t *testing.T) {
	s := onEmbedded(t)
	a, tree := s.store(), s.raw()
	revision := a.setApp("app", "x")
	a.do(func(tx *Tx) error { tx.AddToken("a", JoinToken{}); tx.AddToken("z", JoinToken{}); return nil })
	newer := []byte(`{"Format":2}`)
	tree.do(coordinator.Set(child(appsDir, "app"), newer, coordinator.AnyVersion), s.cluster.create(child(tokensDir, "m"), newer))
	janitor := a.lead().Janitor()
	for range 2 {
		err := janitor.Sweep(s.ctx, time.Now())
		require.ErrorContains(t, err, "old revisions are kept")
		require.ErrorContains(t, err, "tokens/m: it has format 2")
	}
	assert.Equal(t, []string{revision}, tree.list(blobsDir))
	assert.Equal(t, []string{"m"}, tree.list(tokensDir))
}
