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
	"serviced/facade"
)

const bank = `
Name: bank
Services:
  - Name: bank
    Services:
      - {Name: ledger, ImageID: db, Instances: 1, Volumes: [{ResourcePath: books, ContainerPath: /a}, {ResourcePath: common, ContainerPath: /b}]}
      - {Name: teller, ImageID: web, Instances: 1, Volumes: [{ResourcePath: common, ContainerPath: /b}]}
`

// banked is a master with the bank, stopped, whose volumes are on one host and in one snapshot.
type banked struct {
	*master
	host            *host
	appID, snapshot string
}

func newBank(t *testing.T) banked {
	m := newMaster(t)
	b := banked{master: m, host: m.addHost("a"), appID: m.deploy("prod", bank, false).IDs[0]}
	b.snapshot = domain.SnapshotID(b.appID, time.Now())
	b.alter(func(app *dao.App, catalog *dao.Catalog) {
		for _, name := range []string{"books", "common"} {
			app.Data.Volumes[name] = domain.LiveVolume{Copy: domain.Copy{Name: name, PoolID: domain.DefaultPool, HostID: b.host.id}, Filled: true}
		}
		catalog.Snapshots = []domain.Snapshot{{ID: b.snapshot, Store: "local", Origin: domain.OriginRequest, TakenAt: time.Now()}}
	})
	return b
}

// alter does what a leader would.
func (b banked) alter(change func(*dao.App, *dao.Catalog)) {
	require.NoError(b.t, b.store.Update(b.ctx, func(tx *dao.Tx) error {
		app, catalog := b.store.App(b.appID).Copy(), b.store.Catalog(b.appID)
		app.Data = app.Data.Clone()
		change(app, catalog)
		tx.PutApp(app)
		tx.PutCatalog(catalog)
		return nil
	}))
}

func (b banked) volumes() string {
	list, err := b.Volumes.List(b.ctx)
	require.NoError(b.t, err)
	var words []string
	for _, v := range list {
		words = append(words, v.Name+"="+string(v.State))
	}
	return strings.Join(words, " ")
}

func TestARollbackKeepsOutChangesButNotStartsAndStops(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	op := b.ok(b.Snapshots.Rollback(b.ctx, b.snapshot, api.Rollback{})).IDs[0]
	refused := b.refused(domain.Conflict, "operation wait "+op)
	refused(b.Services.Tune(b.ctx, b.id("teller"), api.Tuning{Instances: new(2)}))
	refused(b.Apps.Apply(b.ctx, api.Apply{DeploymentID: "prod", Template: document(strings.Replace(bank, "web", "web2", 1))}))
	refused(b.Services.Remove(b.ctx, b.appID))
	refused(b.Snapshots.Remove(b.ctx, b.snapshot))
	refused(b.Volumes.Remove(b.ctx, b.appID, api.VolumeRemoval{Name: "books"}))
	b.ok(b.Instances.Start(b.ctx, b.targets("teller")))

	b.ok(b.Operations.Cancel(b.ctx, op))
	ended, err := b.Operations.Await(b.ctx, op, nil)
	require.NoError(t, err)
	assert.Contains(t, ended.Error, "canceled")
	b.ok(b.Services.Tune(b.ctx, b.id("teller"), api.Tuning{Instances: new(2)}))
	assert.Equal(t, "books=unused common=in-use", b.volumes(), "edits and starts keep the record of the data")

	b.alter(func(_ *dao.App, catalog *dao.Catalog) { catalog.Snapshots[0].Damage = "a pack is missing" })
	b.refused(domain.Conflict, "a pack is missing")(b.Snapshots.Rollback(b.ctx, b.snapshot, api.Rollback{ForceRestart: true}))
	assert.Contains(t, b.problems(), "has 1 damaged snapshot(s)")
}

func TestWorkOnTheStoreAloneKeepsOutNoChange(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	for _, kind := range []domain.OperationKind{domain.OperationReclaim, domain.OperationVerify} {
		_, err := facade.AskOperation(b.Operations, b.ctx, b.appID, domain.Operation{Kind: kind})
		require.NoError(t, err)
	}
	b.ok(b.Services.Tune(b.ctx, b.id("teller"), api.Tuning{Instances: new(2)}))
	b.ok(b.Services.Remove(b.ctx, b.id("teller")))
	b.ok(b.Services.Remove(b.ctx, b.appID))
	assert.Len(t, b.store.Agenda(b.appID).Queue, 2)
	assert.Equal(t, []string{b.appID}, b.deploy("prod", bank, false).IDs)
}

func TestAVolumeIsInUseWhileAnInstanceOfAnEarlierRevisionHasIt(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	b.host.give(b.id("ledger"), 0)
	b.host.work.Assignments[0].Data = "stamp"
	b.host.write()
	b.ok(b.edit("ledger", func(s *domain.Service) { s.Volumes = nil }))
	b.refused(domain.Conflict, "in use by prod/bank/ledger")(b.Volumes.Remove(b.ctx, b.appID, api.VolumeRemoval{Name: "books"}))

	b.host.work.Assignments = nil
	b.host.write()
	b.ok(b.Volumes.Remove(b.ctx, b.appID, api.VolumeRemoval{Name: "books"}))
	assert.Equal(t, "common=unused books=deleting", b.volumes())
}

func TestDataOutlivesItsServicesUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	assert.Contains(t, b.ok(b.Services.Remove(b.ctx, b.appID)).Warnings[0], "kept: volumes books, common, and 1 snapshot(s)")
	assert.NotEqual(t, b.appID, b.deploy("test", bank, false).IDs[0])

	again := b.deploy("prod", bank, false)
	assert.Equal(t, []string{b.appID}, again.IDs)
	assert.Contains(t, strings.Join(again.Warnings, "\n"), "prod/bank takes over")
	assert.Contains(t, b.ok(b.Services.RemoveWithVolumes(b.ctx, b.id("prod/ledger"))).Warnings[0], "is kept: volume common")
	assert.Equal(t, "common=unused books=deleting", b.volumes())
	b.ok(b.Services.RemoveWithVolumes(b.ctx, b.appID))
	assert.Equal(t, "books=deleting common=deleting", b.volumes())
}

func TestAHostThatIsAwayIsNotRemovedWithItsVolumesUnlessForced(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	b.host.session.Close()
	eventually(t, func() bool { return b.volumes() == "books=host-silent common=host-silent" })
	b.refused(domain.Conflict, "prod/bank:books (its newest snapshot is "+b.snapshot)(b.Hosts.Remove(b.ctx, "a"))
	b.refused(domain.Conflict, "volume restore")(b.Volumes.Move(b.ctx, b.appID, api.VolumeMove{Name: "books"}))

	b.ok(b.Hosts.DeclareGone(b.ctx, "a"))
	b.schedule()
	assert.Contains(t, b.ok(b.Hosts.ForceRemove(b.ctx, "a")).Warnings[0], "are lost with host a")
	assert.Contains(t, b.problems(), "volume prod/bank:books: is on host "+b.host.id+", which is gone")
}

func TestAnEmergencyStopHoldsUntilItIsCleared(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	ledger := b.id("ledger")
	b.alter(func(app *dao.App, _ *dao.Catalog) {
		app.Controls[ledger] = domain.Control{Run: true, Emergency: "its disk was full"}
	})
	require.NoError(t, b.host.session.SetStock(b.ctx, &domain.Stock{Disks: []domain.Disk{{Path: "/v", Filling: "1M is free"}}}))
	assert.Equal(t, api.ServiceEmergencyStopped, b.status("ledger").CurrentState)
	b.refused(domain.Conflict, "clear-emergency")(b.Instances.Start(b.ctx, b.targets("ledger")))
	assert.Contains(t, b.ok(b.Instances.Start(b.ctx, b.targets("bank"))).Warnings[0], "its disk was full")
	b.refused(domain.Conflict, "1M is free")(b.Instances.ClearEmergency(b.ctx, b.appID, api.EmergencyClearing{}))
	assert.Contains(t, b.problems(), "host a: the disk of /v is filling")
	assert.Contains(t, b.problems(), "service prod/bank/ledger: it was stopped in an emergency")

	assert.Equal(t, []string{ledger}, b.ok(b.Instances.ClearEmergency(b.ctx, b.appID, api.EmergencyClearing{Force: true})).IDs)
	assert.Equal(t, api.ServicePendingStart, b.status("ledger").CurrentState)
}
