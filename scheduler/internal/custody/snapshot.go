package custody

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/vault"
)

// maxLitter keeps a catalog within one request while its stores cannot be reclaimed.
const maxLitter = 5000

// draft is a snapshot that is yet to be listed.
type draft struct {
	*capture
	app      *dao.App
	label    string
	services []domain.Service
	images   []vault.Image
	parents  map[string]vault.Ref
	entry    domain.Snapshot
}

func (a *attempt) snapshot(ctx context.Context, r *records) error {
	entry := domain.Snapshot{Description: a.op.Description, Origin: cmp.Or(a.op.Origin, domain.OriginRequest)}
	if a.op.Kind == domain.OperationBackup {
		entry.Origin = domain.OriginBackup
	}
	if a.op.Tag != "" {
		entry.Tags = []string{a.op.Tag}
	}
	d, err := a.planSnapshot(ctx, r, entry, nil)
	if err == nil {
		err = d.storeImages(ctx, r.catalog)
	}
	if err == nil {
		err = d.whileRunning(ctx, d.parents, true)
	}
	if err == nil {
		err = d.putManifest(ctx)
	}
	if err != nil {
		return err
	}
	if a.op.TTL > 0 {
		d.entry.Expires = d.takenAt.Add(a.op.TTL)
	}
	list := func(e *edit, task *dao.Task) error {
		task.Snapshot = d.entry.ID
		return d.list(e, task)
	}
	if a.op.Kind == domain.OperationBackup {
		return a.lend(ctx, d.shelf.Store, list)
	}
	return a.conclude(ctx, list)
}

// planSnapshot makes the checks that need no host. Only the snapshot of a state that is about to be replaced may lack lost volumes.
func (a *attempt) planSnapshot(ctx context.Context, r *records, entry domain.Snapshot, s scope) (*draft, error) {
	if r.app == nil {
		return nil, errors.New("the application has been removed")
	}
	if err := admissible(r.catalog, entry); err != nil {
		return nil, err
	}
	c, err := planCapture(a.Store, r.data, s, entry.Origin == domain.OriginRollback)
	if err != nil {
		return nil, err
	}
	c.attempt = a
	if c.shelf, err = a.openCurrent(ctx, r.catalog); err != nil {
		return nil, err
	}
	d := &draft{capture: c, app: r.app, label: r.holdings.Label(), services: r.app.CopyServices(), entry: entry}
	for i := range d.services {
		d.services[i].ImagePin = r.app.ImageOf(&d.services[i])
	}
	for _, name := range sortedKeys(r.data.Volumes) {
		if !s.has(name) || slices.Contains(c.lost, name) {
			d.entry.Missing = append(d.entry.Missing, name)
		}
	}
	return d, nil
}

// admissible says why a catalog cannot take a snapshot.
func admissible(catalog *dao.Catalog, entry domain.Snapshot) error {
	if len(catalog.Snapshots) >= dao.MaxSnapshots {
		return fmt.Errorf("the application has %d snapshots, which is the most it may; remove some with `serviced snapshot remove`, "+
			"or have its SnapshotPolicy keep fewer", len(catalog.Snapshots))
	}
	pending := 0
	for _, store := range littered(catalog) {
		pending += len(catalog.Indexes[store]) + len(catalog.Discarded[store])
	}
	if pending > maxLitter {
		return errors.New("the space of the application's removed snapshots has long not been reclaimed; `serviced operation list` says why")
	}
	for _, s := range catalog.Snapshots {
		if i := slices.IndexFunc(entry.Tags, func(tag string) bool { return slices.Contains(s.Tags, tag) }); i >= 0 {
			return fmt.Errorf("snapshot %s has the tag %q already; choose another, or free it with `serviced snapshot untag`", s.ID, entry.Tags[i])
		}
	}
	return nil
}

// putManifest completes the snapshot in the store, once it has seen that the store has all of it.
func (d *draft) putManifest(ctx context.Context) error {
	d.step(stepRecording)
	sealed, err := d.Store.SealServices(d.services)
	if err != nil {
		return err
	}
	m := &vault.Manifest{TakenAt: d.takenAt, App: d.app.ID, Label: d.label, Services: sealed, Images: d.images, Indexes: d.shelf.forHosts().Indexes}
	unbacked := d.app.ExcludedFromBackups()
	for _, name := range sortedKeys(d.saved) {
		saved := d.saved[name]
		m.Volumes = append(m.Volumes, vault.Volume{Copy: saved.Copy, Tree: saved.Tree, Size: saved.Size, NoBackup: unbacked[name]})
		d.entry.Size += saved.Size
	}
	if err := d.shelf.reload(ctx); err != nil {
		return err
	}
	for _, it := range items(m) {
		if err := d.shelf.whole(ctx, it); errors.Is(err, vault.ErrDamaged) {
			return fmt.Errorf("%w; run `serviced snapshot verify`, after which what is damaged is stored afresh", err)
		} else if err != nil {
			return err
		}
	}
	err = d.write(ctx, func(e *edit, task *dao.Task) error {
		if task.Making == "" {
			task.Making = freeID(e.catalog, d.app.ID, d.takenAt)
		}
		m.ID = task.Making
		return d.stillTrue(e)
	})
	if err != nil {
		return err
	}
	d.entry.ID, d.entry.TakenAt, d.entry.Store, d.entry.Added, d.entry.PauseMillis = m.ID, d.takenAt, d.shelf.Store, d.shelf.added, d.paused.Milliseconds()
	return d.shelf.repo.PutManifest(ctx, m)
}

func freeID(catalog *dao.Catalog, appID string, at time.Time) string {
	for ; ; at = at.Add(time.Millisecond) {
		id := domain.SnapshotID(appID, at)
		taken := catalog.Snapshot(id) != nil
		for _, discarded := range catalog.Discarded {
			taken = taken || slices.Contains(discarded, id)
		}
		if !taken {
			return id
		}
	}
}

// stillTrue voids a snapshot whose services or volumes are no longer the application's.
func (d *draft) stillTrue(e *edit) error {
	if e.app == nil {
		return errors.New("the application has been removed")
	}
	if e.app.Name != d.app.Name {
		return void("the application's services were changed meanwhile")
	}
	return d.stillLive(e.data)
}

// list enters the snapshot in the catalog, with the indexes that it needs.
func (d *draft) list(e *edit, task *dao.Task) error {
	if err := errors.Join(admissible(e.catalog, d.entry), e.tx.NeedSnapshotStore(d.entry.Store)); err != nil {
		return err
	}
	if e.catalog.Snapshots = append(e.catalog.Snapshots, d.entry); len(d.shelf.fresh) > 0 {
		e.catalog.Indexes[d.entry.Store] = slices.Concat(e.catalog.Indexes[d.entry.Store], d.shelf.fresh)
	}
	task.Store, task.Making = "", ""
	return nil
}
