package facade_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/vault"
)

// operatorOf makes the pool if need be, and gives a context whose rights are limited to it.
func (m *master) operatorOf(pool string) context.Context {
	if m.store.Pool(pool) == nil {
		m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: pool}))
	}
	return facade.As(m.ctx, domain.Caller{User: "oncall", Rights: domain.Rights{Role: domain.RoleOperator, Pools: []string{pool}}})
}

func TestAnApplicationThatSpansPoolsNeedsThemAllForWhatConcernsItAll(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	edge, inner := m.operatorOf("edge"), m.operatorOf(domain.DefaultPool)
	app := m.deploy("prod", shop, false).IDs[0]
	m.ok(m.edit("web", func(s *domain.Service) { s.PoolID = "edge" }))
	web := m.id("web")

	list, err := m.Services.Status(edge, web)
	require.NoError(t, err)
	require.Len(t, list, 1, "not even its parent")
	m.refused(domain.NotFound, "not found")(m.Services.Get(edge, app))
	m.ok(m.Instances.Start(edge, m.targets("web")))
	m.ok(m.Instances.Start(inner, m.targets("db")))

	forbidden := m.refused(domain.Forbidden, "other pools")
	forbidden(m.Instances.Stop(inner, m.targets("prod/shop")))
	forbidden(m.Services.Tune(edge, web, api.Tuning{Instances: new(3)}))
	forbidden(m.Services.Add(inner, api.NewService{ParentID: app, Name: "spy", ImageID: "busybox"}))
	forbidden(m.Services.Remove(inner, app))
	forbidden(m.Apps.Apply(inner, api.Apply{DeploymentID: "prod", Template: document(shop), DryRun: true}))
	forbidden(m.Apps.Revert(edge, web, api.Revert{}))
	forbidden(m.Apps.Rollout(edge, web, 0))
	forbidden(m.Snapshots.Add(edge, web, api.NewSnapshot{}))
	assert.Equal(t, domain.DesiredRun, m.get("db").DesiredState, "a refused stop stops nothing")
}

func TestALimitedCallerPutsNothingInAnotherPool(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	edge := m.operatorOf("edge")
	m.refused(domain.Forbidden, "would be in pool default")(m.Apps.Apply(edge, api.Apply{Template: document(shop)}))
	m.refused(domain.Forbidden, "would be in pool default")(m.Apps.Apply(edge, api.Apply{Template: document(shop), Pull: true}))
	m.ok(m.Templates.Deploy(edge, api.Deployment{Template: new(document(shop)), PoolID: "edge", DeploymentID: "prod"}))
	moved := api.Document{Content: []byte(`{"Name": "db", "ImageID": "postgres", "PoolID": "default"}`)}
	m.refused(domain.NotFound, `pool "default"`)(m.Services.Edit(edge, m.id("db"), moved))
	m.refused(domain.NotFound, `pool "default"`)(m.Services.RollOutEdit(edge, m.id("db"), moved))

	// Revision 2 has a service in another pool, which a revert would bring back.
	m.ok(m.Services.Edit(m.ctx, m.id("db"), moved))
	m.ok(m.Services.Remove(m.ctx, m.id("db")))
	m.refused(domain.Forbidden, "db would be in pool default")(m.Apps.Revert(edge, m.id("web"), api.Revert{Revision: 2}))
}

func TestALimitedCallerGainsNoSecretOfAnotherPool(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	edge := m.operatorOf("edge")
	const user = "Name: a\nServices: [{Name: a, ImageID: a, " + usesKey + "}]"
	m.ok(m.setSecret("key", "first"))
	m.deploy("prod", user, false)
	mine := api.Deployment{Template: new(document(user)), PoolID: "edge", DeploymentID: "mine"}

	m.refused(domain.Forbidden, "secret key belongs")(m.Templates.Deploy(edge, mine))
	m.refused(domain.Forbidden, "used in other pools")(m.Secrets.Set(edge, "key", api.SecretValue{Value: []byte("first")}))
	m.ok(m.Secrets.Set(edge, "own", api.SecretValue{Value: []byte("x")}))
	m.ok(m.Templates.Deploy(edge, api.Deployment{Template: new(document(strings.Replace(user, "key", "own", 1))), PoolID: "edge", DeploymentID: "own"}))
	m.ok(m.Secrets.Set(edge, "own", api.SecretValue{Value: []byte("y")}))

	// Once someone with the rights has shared it, it can be used but not changed.
	m.ok(m.Templates.Deploy(m.ctx, mine))
	m.ok(m.Services.Tune(edge, m.id("mine/a"), api.Tuning{Instances: new(2)}))
	m.refused(domain.Forbidden, "used in other pools")(m.Secrets.Remove(edge, "key"))
	list, err := m.Secrets.List(edge)
	require.NoError(t, err)
	assert.Equal(t, []string{"mine/a"}, list[0].UsedBy)
}

func TestOnlyItsOwnPoolsTakeOverWhatARemovedApplicationLeft(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	edge, inner := b.operatorOf("edge"), b.operatorOf(domain.DefaultPool)
	b.alter(func(app *dao.App, _ *dao.Catalog) { clear(app.Data.Volumes) }) // a snapshot alone names no pool
	b.ok(b.Services.Remove(inner, b.appID))

	snapshots, err := b.Snapshots.List(edge)
	require.NoError(t, err)
	assert.Empty(t, snapshots)
	again := api.Deployment{Template: new(document(bank)), PoolID: "edge", DeploymentID: "prod"}
	b.refused(domain.Forbidden, "would take over")(b.Templates.Deploy(edge, again))
	again.PoolID = domain.DefaultPool
	assert.Equal(t, []string{b.appID}, b.ok(b.Templates.Deploy(inner, again)).IDs)
}

func TestALimitedCallersRollbackBringsNothingBackInAnotherPool(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	inner := b.operatorOf(domain.DefaultPool)
	b.ok(b.Stores.Add(b.ctx, "local", api.NewSnapshotStore{Location: t.TempDir()}))
	shelf := b.shelf("local", b.appID)
	repo, err := vault.Open(b.ctx, shelf.Backend, shelf.Access)
	require.NoError(t, err)
	services := b.store.App(b.appID).CopyServices()
	for i := range services {
		services[i].PoolID = "edge"
	}
	sealed, err := b.store.SealServices(services)
	require.NoError(t, err)
	require.NoError(t, repo.PutManifest(b.ctx, &vault.Manifest{ID: b.snapshot, App: b.appID, Services: sealed}))

	// Services that still exist keep the pools that they have now.
	b.ok(b.Operations.Cancel(inner, b.ok(b.Snapshots.Rollback(inner, b.snapshot, api.Rollback{})).IDs[0]))
	b.ok(b.Services.Remove(inner, b.id("teller")))
	b.refused(domain.Forbidden, "teller would be in pool edge")(b.Snapshots.Rollback(inner, b.snapshot, api.Rollback{}))
}

func TestAMasterNamesOnlyTheCallersPoolsAmongThoseItLeads(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	edge := m.operatorOf("edge")
	m.leader()
	_, err := m.store.Claim(m.ctx, "edge")
	require.NoError(t, err)

	status, err := m.Cluster.Status(edge)
	require.NoError(t, err)
	assert.Equal(t, []string{"edge"}, status.Masters[0].Leads)
	overview, err := m.Views.Overview(edge)
	require.NoError(t, err)
	assert.Equal(t, []string{"edge"}, overview.Masters[0].Leads)
}
