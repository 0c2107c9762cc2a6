package facade_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func TestASpareIsAProblemUnlessItAwaitsAVerificationAndCanBeRestored(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	b.alter(func(app *dao.App, _ *dao.Catalog) {
		app.Data.Retire("books", "replaced", false)
		app.Data.Retire("common", "moved", true)
		app.Data.Spares[0].SavedAs = b.snapshot
	})
	assert.Contains(t, b.problems(), "`serviced volume restore` with that name makes it the live one")
	require.NoError(t, b.store.Update(b.ctx, func(tx *dao.Tx) error {
		agenda := b.store.Agenda(b.appID)
		_, err := agenda.Add(domain.Operation{Kind: domain.OperationVerify, Snapshot: b.snapshot}, time.Now())
		tx.PutAgenda(agenda)
		return err
	}))
	assert.NotContains(t, b.problems(), "spare copy")

	first := new(int64(0))
	b.refused(domain.NotFound, "no spare copy books@7")(b.Volumes.Restore(b.ctx, b.appID, api.VolumeRestore{Name: "books", Spare: new(int64(7))}))
	b.refused(domain.Conflict, "being deleted")(b.Volumes.Restore(b.ctx, b.appID, api.VolumeRestore{Name: "common", Spare: first}))
	b.refused(domain.Invalid, "where it lies")(b.Volumes.Restore(b.ctx, b.appID, api.VolumeRestore{Name: "books", Spare: first, ToHost: "a"}))
	op, err := b.Operations.Get(b.ctx, b.ok(b.Volumes.Restore(b.ctx, b.appID, api.VolumeRestore{Name: "books", Spare: first})).IDs[0])
	require.NoError(t, err)
	assert.Equal(t, first, op.Spare)
}
