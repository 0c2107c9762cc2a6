package facade_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/rpc"
	"serviced/scheduler/strategy"
)

// turnAndEngine notes the calls of both, in order.
type turnAndEngine struct {
	rpc.Engine
	calls []string
}

func (e *turnAndEngine) Yield() { e.calls = append(e.calls, "yield") }

func (e *turnAndEngine) Take(context.Context) error {
	e.calls = append(e.calls, "take")
	return nil
}

func (e *turnAndEngine) Pull(context.Context, string) (*domain.Image, error) {
	e.calls = append(e.calls, "pull")
	return &domain.Image{ID: imageID("1")}, nil
}

func TestAnApplyHoldsNoTurnWhileAHostPulls(t *testing.T) {
	t.Parallel()
	m, both := newMaster(t), &turnAndEngine{}
	m.addHost("h1")
	apps := facade.New(facade.Config{Store: m.store, Strategies: strategy.Builtin(), Agents: oneEngine{engine: both}}).Apps
	m.outcome(apps.Apply(facade.WithTurn(m.ctx, both), api.Apply{Template: document(blog(web("app:1"))), Pull: true}))
	assert.Equal(t, []string{"yield", "pull", "take"}, both.calls)
}
