package dao

import (
	"fmt"
	"maps"
	"time"

	"serviced/coordinator"
	"serviced/domain"
)

// Tx gathers one change. A method that takes a cached record makes the change depend on that being unchanged.
type Tx struct {
	// Cause is what AddApp and SetServices record in an application's history.
	Cause string

	store *Store
	ops   []coordinator.Op
	// optional deletes what may be gone: an application that could not be read does not keep its deployment's ID.
	optional []coordinator.Op
	blobs    []blob
	apps     []*App
	edits    int32
	alone    bool
}

// Apps lists the applications that it stores.
func (tx *Tx) Apps() []*App { return tx.apps }

func (tx *Tx) add(ops ...coordinator.Op) { tx.ops = append(tx.ops, ops...) }

func (tx *Tx) create(dir, name string, record any) {
	tx.add(tx.store.cluster.create(child(dir, name), encode(record)))
}

func newPoolOps(pool domain.Pool, grant coordinator.Grant) []coordinator.Op {
	return []coordinator.Op{
		coordinator.Create(child(poolsDir, pool.ID), encode(pool), grant),
		coordinator.Create(child(backlogsDir, pool.ID), encode(domain.Backlog{}), grant),
	}
}

// AddPool stores a new pool.
func (tx *Tx) AddPool(pool domain.Pool) { tx.add(newPoolOps(pool, tx.store.grant)...) }

// SetPool replaces a pool's settings.
func (tx *Tx) SetPool(old *Pool, pool domain.Pool) {
	tx.add(coordinator.Set(child(poolsDir, old.ID), encode(pool), old.version))
}

// needPool makes the change depend on the pool still being there.
func (tx *Tx) needPool(id string) {
	tx.add(coordinator.Check(child(poolsDir, id), coordinator.AnyVersion))
}

// RemovePool removes a pool, provided that nothing at all was changed since it was found empty.
func (tx *Tx) RemovePool(pool *Pool) {
	tx.alone = true
	tx.add(coordinator.Delete(child(poolsDir, pool.ID), pool.version), coordinator.Delete(child(backlogsDir, pool.ID), coordinator.AnyVersion))
}

// AddHost stores a new host and makes its nodes.
func (tx *Tx) AddHost(host domain.Host, report domain.Report) {
	tx.needPool(host.PoolID)
	tx.create(hostsDir, host.ID, host)
	tx.create(workDir, host.ID, workRecord{Stamp: tx.store.Stamp()})
	tx.create(reportsDir, host.ID, report)
	tx.create(stocksDir, host.ID, domain.Stock{})
	tx.add(tx.store.cluster.create(child(aliveDir, host.ID), nil))
}

// SetHost replaces a host's record.
func (tx *Tx) SetHost(old *Host, host domain.Host) {
	tx.add(coordinator.Set(child(hostsDir, old.ID), encode(host), old.version))
}

// AddToken stores a join token.
func (tx *Tx) AddToken(id string, token JoinToken) { tx.create(tokensDir, id, token) }

// RemoveMaster forgets a master.
func (tx *Tx) RemoveMaster(id string) {
	tx.add(coordinator.Delete(child(mastersDir, id), coordinator.AnyVersion))
}

// AddTemplate stores a template.
func (tx *Tx) AddTemplate(t *domain.Template) error {
	b, err := tx.store.blobs.pack(t)
	if err != nil {
		return fmt.Errorf("store template %s: %w", t.Name, err)
	}
	tx.blobs = append(tx.blobs, b)
	tx.create(templatesDir, t.ID, Template{ID: t.ID, Name: t.Name, Version: t.Version, Description: t.Description, Blob: b.name})
	return nil
}

// RemoveTemplate removes a template.
func (tx *Tx) RemoveTemplate(id string) {
	tx.add(coordinator.Delete(child(templatesDir, id), coordinator.AnyVersion))
}

// AddDeployment takes a deployment's ID, so that no other can.
func (tx *Tx) AddDeployment(id string) { tx.create(deploymentsDir, deploymentKey(id), struct{}{}) }

// Alone makes the change depend on no other change at all having been made since it was begun.
func (tx *Tx) Alone() { tx.alone = true }

// AddApp stores a new application.
func (tx *Tx) AddApp(services []domain.Service, controls map[string]domain.Control) error {
	revision, err := tx.store.Draft(services)
	if err != nil {
		return err
	}
	app := NewApp(revision, tx.Cause, time.Now().UTC())
	maps.Copy(app.Controls, controls)
	tx.PutApp(app)
	return nil
}

// SetServices makes a new revision current, and rolls nothing out.
func (tx *Tx) SetServices(app *App, services []domain.Service) error {
	revision, err := tx.store.Draft(services)
	if err != nil {
		return err
	}
	tx.PutApp(app.edited(revision, tx.Cause, time.Now().UTC()))
	return nil
}

// SetControls replaces what is asked of an application's services.
func (tx *Tx) SetControls(app *App, controls map[string]domain.Control) {
	next := *app
	next.Controls = controls
	tx.PutApp(&next)
}

// PutApp stores an application that came from NewApp, Copy or Revised.
func (tx *Tx) PutApp(app *App) {
	tx.apps = append(tx.apps, app)
	tx.putRevision(app.Revision)
	path := child(appsDir, app.ID)
	data, annex := tx.store.encodeApp(app)
	tx.blobs = append(tx.blobs, annex...)
	if app.unstored {
		tx.add(tx.store.cluster.create(path, data))
	} else {
		tx.add(coordinator.Set(path, data, app.version))
	}
}

// putRevision stores a revision if it is a draft.
func (tx *Tx) putRevision(revision *Revision) {
	if revision.draft != nil {
		tx.blobs = append(tx.blobs, *revision.draft)
		stored := *revision
		stored.draft = nil
		tx.store.revisions.put(&stored)
	}
}

// RemoveApp removes an application but not its data, and frees its deployment's ID if it was the last there.
func (tx *Tx) RemoveApp(app *App) {
	tx.add(coordinator.Delete(child(appsDir, app.ID), app.version))
	tx.keepRemains(app)
	deployment := app.Root().DeploymentID
	if tx.store.HasDeployment(deployment, app.ID) {
		tx.alone = true // or the last two could each leave the ID to the other
		return
	}
	tx.optional = append(tx.optional, coordinator.Delete(child(deploymentsDir, deploymentKey(deployment)), coordinator.AnyVersion))
}

// node is where a record stands that is made when it is first needed.
type node struct {
	path    string
	version int32
	stored  bool
}

func (tx *Tx) put(n node, record any) {
	if n.stored {
		tx.add(coordinator.Set(n.path, encode(record), n.version))
	} else {
		tx.add(tx.store.cluster.create(n.path, encode(record)))
	}
}

// need cannot depend on a record's absence: only a put does.
func (tx *Tx) need(n node) {
	if n.stored {
		tx.add(coordinator.Check(n.path, n.version))
	}
}

// needAbsent makes the change depend on a record not having been made.
func (tx *Tx) needAbsent(n node) {
	tx.add(tx.store.cluster.create(n.path, nil), coordinator.Delete(n.path, coordinator.AnyVersion))
}
