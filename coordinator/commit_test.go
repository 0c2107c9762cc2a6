package coordinator_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/coordinator"
)

// sessions hands out the given ones in turn, and then the last for ever.
func sessions(all ...coordinator.Session) func(context.Context) (coordinator.Session, error) {
	return func(context.Context) (coordinator.Session, error) {
		s := all[0]
		if len(all) > 1 {
			all = all[1:]
		}
		return s, nil
	}
}

func TestCommitOnceWithoutFaults(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		once := func(receipt coordinator.Op, ops ...coordinator.Op) error {
			return coordinator.CommitOnce(tr.ctx, sessions(tr), receipt, ops...)
		}
		require.NoError(t, once(tr.create("r1", ""), tr.create("a", "")))
		requireRefusal(t, once(tr.create("r2", ""), tr.create("a", "")), 0, coordinator.ErrExists)
		assert.ErrorIs(t, once(tr.ephemeral("r3"), tr.create("b", "")), coordinator.ErrInvalid)

		err := once(tr.create("r1", ""), tr.create("b", ""))
		assert.ErrorIs(t, err, coordinator.ErrExists, "a receipt used before is not taken for success")
		assert.NotErrorAs(t, err, new(*coordinator.OpError), "none of the caller's operations is to blame")
		assert.ElementsMatch(t, []string{"r1", "a"}, tr.list(""))
	})
}

func TestBatchesAreOrderedFullAndWithinTheLimit(t *testing.T) {
	data := make([]byte, 2*coordinator.MaxCommitBytes)
	size := func(ops []coordinator.Op) (total int) {
		for _, op := range ops {
			total += op.Size()
		}
		return total
	}
	rapid.Check(t, func(t *rapid.T) {
		reserve := rapid.IntRange(0, 5000).Draw(t, "reserve")
		limit := coordinator.MaxCommitBytes - reserve
		half := limit/2 - coordinator.Set("/", nil, 0).Size()
		var ops []coordinator.Op
		for i, n := range rapid.SliceOf(rapid.OneOf(rapid.IntRange(0, len(data)), rapid.IntRange(half-1, half+1))).Draw(t, "sizes") {
			ops = append(ops, coordinator.Set("/", data[:n], int32(i)))
		}
		batches := coordinator.Batches(ops, reserve)
		for i, batch := range batches {
			require.NotEmpty(t, batch)
			require.True(t, size(batch) <= limit || len(batch) == 1)
			require.Equal(t, len(batch), cap(batch), "appending to a batch must not reach the next")
			if i > 0 {
				require.Greater(t, size(batches[i-1])+batch[0].Size(), limit)
			}
		}
		require.True(t, slices.EqualFunc(ops, slices.Concat(batches...), func(a, b coordinator.Op) bool { return a.Version == b.Version }))
	})
}
