package history

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestThoseWhoWaitShareAWriteAndItsOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var written [][]domain.Record
		outcomes, results, full := make(chan error), make(chan error, 4), errors.New("the disk is full")
		g := group{write: func(_ context.Context, records []domain.Record) error {
			written = append(written, records)
			return <-outcomes
		}}
		for _, id := range []string{"a", "c", "b", "c"} {
			go func() { results <- g.add(t.Context(), []domain.Record{{ID: id}}) }()
			synctest.Wait()
		}
		assert.Empty(t, results, "nothing is on disk yet")
		outcomes <- nil
		assert.NoError(t, <-results)
		outcomes <- full
		for range 3 {
			assert.ErrorIs(t, <-results, full)
		}
		assert.Equal(t, [][]domain.Record{{{ID: "a"}}, {{ID: "b"}, {ID: "c"}}}, written)
	})
}
