package facade_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// wouldWarn gives the warnings of a dry run of the bank with some of its text replaced.
func (b banked) wouldWarn(text, by string) string {
	outcome, err := b.Apps.Apply(b.ctx, api.Apply{DeploymentID: "prod", DryRun: true, Template: document(strings.Replace(bank, text, by, 1))})
	require.NoError(b.t, err)
	return strings.Join(outcome.Warnings, "\n")
}

func TestAChangeThatLeavesDataBehindSaysSo(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	assert.Contains(t, b.wouldWarn("books", "tomes"), "prod/bank/ledger will start with nothing in the new volume tomes, and no longer uses volume books. The data is kept")
	assert.Contains(t, b.wouldWarn("{ResourcePath: books, ContainerPath: /a}, ", ""), "prod/bank/ledger no longer uses volume books")
	assert.NotContains(t, b.wouldWarn("Name: ledger", "Name: journal"), "no longer uses")

	moved := b.ok(b.edit("ledger", func(s *domain.Service) { s.Instances, s.Volumes[0].ResourcePath = 2, "books{{.InstanceID}}" }))
	assert.Contains(t, strings.Join(moved.Warnings, "\n"), "new volumes books0, books1, and no longer uses volume books")
	b.alter(func(app *dao.App, _ *dao.Catalog) { app.Data.Volumes["books1"] = app.Data.Volumes["books"] })
	assert.Empty(t, b.ok(b.Services.Tune(b.ctx, b.id("ledger"), api.Tuning{Instances: new(1)})).Warnings)

	b.ok(b.Services.Remove(b.ctx, b.appID))
	assert.Contains(t, b.wouldWarn("books", "tomes"), "no service uses volumes books, books1")
}

func TestNeitherAShorterPolicyNorATakeoverDeletesAtOnce(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	b.ok(b.edit("bank", func(s *domain.Service) { s.SnapshotPolicy.TTL = "30d" }))
	b.alter(func(_ *dao.App, catalog *dao.Catalog) {
		old := domain.Snapshot{ID: "old", Store: "local", Origin: domain.OriginRequest, TakenAt: time.Now().AddDate(0, 0, -9)}
		catalog.Snapshots = append([]domain.Snapshot{old}, catalog.Snapshots...)
	})
	assert.Contains(t, b.wouldWarn("", ""), "the new SnapshotPolicy keeps less, and will delete 1 snapshot(s) at ")
	assert.NotContains(t, b.wouldWarn("- Name: bank", "- Name: bank\n    SnapshotPolicy: {TTL: 60d}"), "will delete")

	b.ok(b.Services.Remove(b.ctx, b.appID))
	assert.Contains(t, strings.Join(b.deploy("prod", bank, false).Warnings, "\n"), "will delete 1 snapshot(s) at ")
	list, err := b.Snapshots.List(b.ctx)
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now().Add(24*time.Hour), list[0].KeptUntil, time.Hour)
}
