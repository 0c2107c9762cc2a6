package dao

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/domain/api"
)

func TestALeadersVerdictIsFencedAndConditional(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a := s.store()
		term := a.lead()
		first := a.setApp("app", "first")
		stale := a.App("app")
		a.setApp("app", "second")
		revert := func(app *App) error {
			return term.Update(s.ctx, func(tx *Tx) error {
				revision, err := a.Draft(services("app", "app", domain.DefaultPool, "first"))
				tx.PutApp(app.Revised(revision, "revert", time.Now()))
				return err
			})
		}
		require.ErrorIs(t, revert(stale), coordinator.ErrBadVersion)
		require.NoError(t, revert(a.App("app")), "its blob is there already")
		require.NoError(t, a.Sync(s.ctx))
		require.NoError(t, term.Resign(s.ctx))
		require.ErrorIs(t, revert(a.App("app")), coordinator.ErrDeposed)

		app := s.store().App("app")
		assert.Equal(t, first, app.Name)
		assert.Equal(t, 3, app.Current().Number)
	})
}

func TestAnEditIsNotTakenUpByAnUpdateThatIsOver(t *testing.T) {
	store, err := NewStore(Config{Cluster: newCluster(t)})
	require.NoError(t, err)
	draft := func(command string) *Revision {
		revision, err := store.Draft(services("app", "app", domain.DefaultPool, command))
		require.NoError(t, err)
		return revision
	}
	app := NewApp(draft("old"), "apply", time.Now())
	app.Controls["app"], app.Current().Judged = domain.Control{Run: true}.Updating(0), []string{"app"}
	untouched := &domain.Assignment{Shape: app.Tree.Shape("app", 0)}
	for state, replaced := range map[api.RolloutState]bool{api.RolloutRolling: true, api.RolloutHealthy: false} {
		app.Current().State = state
		next := app.edited(draft("new"), "edit", time.Now())
		assert.Equal(t, replaced, next.Controls["app"].Updates(untouched, next.Tree.Shape("app", 0)), state)
	}
}

func TestASecretIsBoundToItsName(t *testing.T) {
	s := onEmbedded(t)
	a, tree := s.store(), s.raw()
	a.do(func(tx *Tx) error { tx.SetSecret(nil, "one", []byte("value"), time.Now()); return nil })
	node, err := tree.Get(s.ctx, child(secretsDir, "one"), nil)
	require.NoError(t, err)
	tree.do(s.cluster.create(child(secretsDir, "two"), node.Data))
	require.NoError(t, a.Sync(s.ctx))

	value, err := a.Reveal(a.Secret("one"))
	require.NoError(t, err)
	assert.Equal(t, "value", string(value))
	_, err = a.Reveal(a.Secret("two"))
	require.ErrorContains(t, err, "another name")
}

func TestEditsPushOutNeitherTheLastHealthyRevisionNorARolloutsTarget(t *testing.T) {
	store, err := NewStore(Config{Cluster: newCluster(t)})
	require.NoError(t, err)
	revision, err := store.Draft(services("app", "app", domain.DefaultPool, "run"))
	require.NoError(t, err)
	app := NewApp(revision, "apply", time.Now())
	app.Current().State = api.RolloutHealthy
	app = app.edited(revision, "tune", time.Now()).RevisedFrom(2, revision, "apply", time.Now())
	app.Current().State = api.RolloutRolling
	for range MaxHistory {
		app = app.edited(revision, "tune", time.Now())
	}
	assert.Len(t, app.History, MaxHistory+2)
	assert.Equal(t, 2, app.Current().Target)
	assert.Nil(t, app.Entry(3))
	for _, number := range []int{1, 2, 4, MaxHistory + 3} {
		assert.Equal(t, number, app.Entry(number).Number)
	}

	app.Current().State = api.RolloutHealthy
	assert.Len(t, app.edited(revision, "tune", time.Now()).History, MaxHistory)
}

func TestTheListsOfUnsettledAppsAndOfThoseWithGroupsFollowEachChange(t *testing.T) {
	store, err := NewStore(Config{Cluster: newCluster(t)})
	require.NoError(t, err)
	set := func(state api.RolloutState, capacity int) []*App {
		tree := services("app", "app", domain.DefaultPool, "run")
		tree[0].Workers.Capacity = capacity
		revision, err := store.Draft(tree)
		require.NoError(t, err)
		app := NewApp(revision, "apply", time.Now())
		app.Current().State = state
		store.cache.setApp("app", app)
		return []*App{app}
	}
	for _, state := range []api.RolloutState{api.RolloutRolling, api.RolloutCanary, api.RolloutFailed} {
		assert.Equal(t, set(state, 1), store.UnsettledApps(), state)
		assert.Equal(t, set(api.RolloutHealthy, 1), store.AppsWithGroups())
		assert.Empty(t, store.UnsettledApps())
	}
	set(api.RolloutRolling, 0)
	assert.Empty(t, store.AppsWithGroups())

	set(api.RolloutRolling, 1)
	store.cache.setApp("app", nil)
	assert.Empty(t, store.cache.unsettled)
	assert.Empty(t, store.cache.withGroups)
}
