package strategy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// What each strategy does with a pool of hosts is tested with the planner.

func TestScore(t *testing.T) {
	c := strategy.Candidate{
		Load:    strategy.Load{Capacity: domain.Resources{Millicores: 4000, Memory: 8}, Committed: domain.Resources{Millicores: 4000, Memory: 2}},
		Request: domain.Resources{Memory: 1},
	}
	assert.Equal(t, 1.25, c.Score())
	assert.False(t, c.Overcommitted())
	c.Committed.Millicores++
	assert.True(t, c.Overcommitted())
	assert.Zero(t, strategy.Candidate{}.Score(), "a host that reports nothing must still be comparable")
}

func TestSpelling(t *testing.T) {
	name, err := strategy.Builtin().Spelling("prefer_Separate")
	require.NoError(t, err)
	assert.Equal(t, domain.StrategyPreferSeparate, name)

	_, err = strategy.Builtin().Spelling("spread")
	assert.Equal(t, domain.Invalid, domain.KindOf(err))
	assert.EqualError(t, err, `there is no strategy "spread"; choose from LEAST_COMMITTED, PREFER_SEPARATE, REQUIRE_SEPARATE, balance, defrag, none, pack`)
}
