package facade_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/scheduler/strategy"
)

func TestStatusNamesEachMasterThatLacksAStrategyInUse(t *testing.T) {
	plain, strategies := newMaster(t), strategy.Builtin()
	require.NoError(t, strategies.Add("x-mine", strategies[domain.StrategyPack]))
	store, err := dao.NewStore(dao.Config{
		Backend: plain.tree, Cluster: plain.cluster, Self: dao.Master{ID: "id-m2", Name: "m2", Address: "m2:4979", Strategies: strategies.Names()},
		Remember: func(dao.Position) error { return nil }, Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	plain.background(store.Run)
	require.NoError(t, store.Sync(plain.ctx))
	extended, change := facade.New(facade.Config{Store: store, Strategies: strategies}), api.PoolChange{Strategy: new("x-mine")}

	_, err = plain.Pools.Change(plain.ctx, domain.DefaultPool, change)
	assert.ErrorContains(t, err, `there is no strategy "x-mine"`)
	plain.ok(extended.Pools.Change(plain.ctx, domain.DefaultPool, change))
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		status, err := plain.Cluster.Status(plain.ctx)
		require.NoError(t, err)
		require.Len(t, status.Masters, 2)
		var messages string
		for _, problem := range status.Problems {
			messages += problem.Message + "\n"
		}
		assert.Contains(t, messages, "master m1 lacks the strategy x-mine, and as its leader would place nothing")
		assert.NotContains(t, messages, "m2 lacks")
	}, time.Minute, 10*time.Millisecond)
}
