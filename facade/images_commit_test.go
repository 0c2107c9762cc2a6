package facade_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/rpc"
)

// shellKeeper is a host's engine that has one saved shell.
type shellKeeper struct {
	rpc.Engine
	shell    domain.SavedShell
	onCommit func()
	dropped  bool
}

func (k *shellKeeper) SavedShells(context.Context) ([]domain.SavedShell, error) {
	return []domain.SavedShell{k.shell}, nil
}

func (k *shellKeeper) CommitShell(context.Context, string) (string, error) {
	k.onCommit()
	return imageID("2"), nil
}

func (k *shellKeeper) DropShell(context.Context, string) error {
	k.dropped = true
	return nil
}

type oneEngine struct {
	echoAgents
	engine rpc.Engine
}

func (o oneEngine) Engine(string, string) rpc.Engine { return o.engine }

func TestARollbackKeepsOutACommit(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	b.host.has(domain.Image{ID: imageID("2")})
	keeper := &shellKeeper{shell: domain.SavedShell{Name: "fix", ServiceID: b.id("teller"), Image: "web", Base: imageID("1")}}
	commit := func() (api.Result, error) {
		return facade.New(facade.Config{Store: b.store, Agents: oneEngine{engine: keeper}}).Instances.Commit(b.ctx, api.Commit{Container: "fix"})
	}
	refused := b.refused(domain.Conflict, "the rollback of prod/bank is queued")

	var rollback string
	keeper.onCommit = func() { rollback = b.ok(b.Snapshots.Rollback(b.ctx, b.snapshot, api.Rollback{})).IDs[0] }
	refused(commit())
	keeper.onCommit = func() { t.Error("an image was made for a commit that was bound to be refused") }
	refused(commit())
	assert.Empty(t, b.pin("teller"))
	assert.False(t, keeper.dropped)

	b.ok(b.Operations.Cancel(b.ctx, rollback))
	keeper.onCommit = func() {}
	b.ok(commit())
	assert.Equal(t, imageID("2"), b.pin("teller"))
}
