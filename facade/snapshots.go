package facade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// These keep a full catalog within one request.
const (
	maxSnapshotDescription = 500
	maxTags                = 10
)

// Snapshots takes and manages snapshots. An application is named by the ID of any of its services, or by its own once it is removed.
type Snapshots struct{ state }

// List gives every snapshot, by application and then oldest first.
func (s Snapshots) List(ctx context.Context) ([]api.Snapshot, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	list := []api.Snapshot{}
	for _, h := range s.allHoldings(ctx) {
		catalog, risks := s.store.Catalog(h.ID), map[string]string{}
		terms := s.termsOf(h, catalog)
		for i, snapshot := range catalog.Snapshots {
			if _, known := risks[snapshot.Store]; !known {
				risks[snapshot.Store] = s.storeRisk(h, s.store.SnapshotStore(snapshot.Store))
			}
			described := api.Snapshot{Snapshot: snapshot, AppID: h.ID, App: h.Label(), Removed: h.App == nil, Risk: risks[snapshot.Store]}
			described.KeptUntil, described.Kept = keeping(snapshot, terms[i])
			list = append(list, described)
		}
	}
	return list, nil
}

func (s state) storeRisk(h *dao.Holdings, store *domain.SnapshotStore) (risk string) {
	for _, name := range volumeNames(h) {
		risk = cmp.Or(risk, s.store.StoreRisk(store, h.Data.Volumes[name].HostID))
	}
	return risk
}

// snapshot finds one by its ID.
func (s state) snapshot(ctx context.Context, id string) (*dao.Holdings, *dao.Catalog, *domain.Snapshot, error) {
	appID, _, _ := strings.Cut(id, "_")
	if known := s.store.Holdings(appID); known != nil && sees(CallerOf(ctx).Rights, known) {
		h, err := s.holdings(ctx, appID)
		if err != nil {
			return nil, nil, nil, err
		}
		if catalog := s.store.Catalog(appID); catalog.Snapshot(id) != nil {
			return h, catalog, catalog.Snapshot(id), nil
		}
	}
	return nil, nil, nil, domain.Errorf(domain.NotFound, "snapshot %q not found; see `serviced snapshot list`", id)
}

func tagged(catalog *dao.Catalog, tag string) *domain.Snapshot {
	if i := slices.IndexFunc(catalog.Snapshots, func(s domain.Snapshot) bool { return slices.Contains(s.Tags, tag) }); i >= 0 {
		return &catalog.Snapshots[i]
	}
	return nil
}

func (s state) checkTagFree(h *dao.Holdings, catalog *dao.Catalog, tag string) error {
	if err := domain.ValidateName("tag", tag); err != nil {
		return err
	}
	if holder := tagged(catalog, tag); holder != nil {
		return domain.Errorf(domain.Conflict, "snapshot %s of %s has the tag %q already; choose another, or use `serviced snapshot untag`", holder.ID, h.Label(), tag)
	}
	if slices.ContainsFunc(s.store.Agenda(h.ID).Queue, func(t dao.Task) bool { return t.Tag == tag }) {
		return domain.Errorf(domain.Conflict, "a snapshot of %s with the tag %q is being taken; see `serviced operation list`", h.Label(), tag)
	}
	return nil
}

// Add queues a snapshot of a whole application.
func (s Snapshots) Add(ctx context.Context, id string, request api.NewSnapshot) (api.Result, error) {
	op, err := snapshotOperation(request)
	if err != nil {
		return api.Result{}, err
	}
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, err := s.holdings(ctx, id)
		if err != nil {
			return err
		}
		catalog, store := s.store.Catalog(h.ID), s.store.CurrentStore()
		switch {
		case h.App == nil:
			return removedApp(h)
		case store == nil:
			return domain.Errorf(domain.Conflict, "there is no snapshot store; add one with `serviced snapshot store add`")
		case len(catalog.Snapshots) >= dao.MaxSnapshots:
			return domain.Errorf(domain.Conflict, "%s has %d snapshots, which is the most that it can; remove some first", h.Label(), len(catalog.Snapshots))
		}
		if op.Tag != "" {
			if err := s.checkTagFree(h, catalog, op.Tag); err != nil {
				return err
			}
			tx.NeedCatalog(catalog)
		}
		if op.Tag != "" && op.TTL > 0 {
			result.Warnings = append(result.Warnings, "a tagged snapshot does not expire, so its time to live counts only once the tag is removed")
		}
		if risk := s.storeRisk(h, store); risk != "" {
			result.Warnings = append(result.Warnings, fmt.Sprintf("snapshot store %s: %s; add a store elsewhere with `serviced snapshot store add`", store.Name, risk))
		}
		return s.enqueue(tx, result, h, op)
	})
}

func snapshotOperation(request api.NewSnapshot) (op domain.Operation, err error) {
	op = domain.Operation{Kind: domain.OperationSnapshot, Description: request.Description, Tag: request.Tag, Origin: cmp.Or(request.Origin, domain.OriginRequest)}
	switch {
	case op.Origin != domain.OriginRequest && op.Origin != domain.OriginApply && op.Origin != domain.OriginScript:
		return op, domain.Errorf(domain.Invalid, "the origin must be %s, %s or %s, not %q", domain.OriginRequest, domain.OriginApply, domain.OriginScript, op.Origin)
	case len(op.Description) > maxSnapshotDescription:
		return op, domain.Errorf(domain.Invalid, "the description is longer than %d bytes", maxSnapshotDescription)
	case request.TTL == "":
		return op, nil
	}
	if op.TTL, err = template.ParseTTL(request.TTL); err != nil {
		return op, domain.Errorf(domain.Invalid, "the time to live: %v", err)
	}
	if op.TTL == 0 {
		return op, domain.Errorf(domain.Invalid, "the time to live must be above 0; to keep a snapshot for ever, tag it")
	}
	return op, nil
}

func removedApp(h *dao.Holdings) error {
	return domain.Errorf(domain.Conflict, "%s has been removed; first deploy it again under that name, as with `serviced apply FILE --deployment %s`, "+
		"which takes over its volumes and snapshots", h.Label(), h.Deployment)
}

// Remove removes a snapshot, and leaves its space for the leader to reclaim.
func (s Snapshots) Remove(ctx context.Context, id string) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, catalog, snapshot, err := s.snapshot(ctx, id)
		if err != nil {
			return err
		}
		agenda := s.store.Agenda(h.ID)
		for _, task := range agenda.Queue {
			if task.Snapshot == id || task.Saved == id {
				return domain.Errorf(domain.Conflict, "snapshot %s is needed by a %s; %s", id, task.Kind, waitOrCancel(task))
			}
		}
		catalog.Discard(snapshot.Store, id)
		tx.NeedAgenda(agenda)
		tx.PutCatalog(catalog)
		result.IDs = append(result.IDs, id)
		return nil
	})
}

// Tag names a snapshot, which keeps it from expiring.
func (s Snapshots) Tag(ctx context.Context, id string, request api.Tag) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, catalog, snapshot, err := s.snapshot(ctx, id)
		if err != nil || slices.Contains(snapshot.Tags, request.Tag) {
			return err
		}
		if err := s.checkTagFree(h, catalog, request.Tag); err != nil {
			return err
		}
		if len(snapshot.Tags) >= maxTags {
			return domain.Errorf(domain.Conflict, "snapshot %s has %d tags, which is the most that it can", id, maxTags)
		}
		snapshot.Tags = append(slices.Clip(snapshot.Tags), request.Tag)
		tx.NeedAgenda(s.store.Agenda(h.ID))
		tx.PutCatalog(catalog)
		result.IDs = append(result.IDs, id)
		return nil
	})
}

// Untag takes a tag off a snapshot.
func (s Snapshots) Untag(ctx context.Context, id string, request api.Tag) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, catalog, snapshot, err := s.snapshot(ctx, id)
		if err != nil {
			return err
		}
		if !slices.Contains(snapshot.Tags, request.Tag) {
			return domain.Errorf(domain.NotFound, "snapshot %s has no tag %q", id, request.Tag)
		}
		snapshot.Tags = slices.DeleteFunc(slices.Clone(snapshot.Tags), func(tag string) bool { return tag == request.Tag })
		at := slices.IndexFunc(catalog.Snapshots, func(s domain.Snapshot) bool { return s.ID == id })
		if s.termsOf(h, catalog)[at].Due(now()) {
			result.Warnings = append(result.Warnings, "its time is up, and only the tag kept it, so it now goes")
		}
		tx.PutCatalog(catalog)
		result.IDs = append(result.IDs, id)
		return nil
	})
}

// Verify queues a reading of every byte of a snapshot.
func (s Snapshots) Verify(ctx context.Context, id string) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, catalog, _, err := s.snapshot(ctx, id)
		if err != nil {
			return err
		}
		tx.NeedCatalog(catalog)
		return s.enqueue(tx, result, h, domain.Operation{Kind: domain.OperationVerify, Snapshot: id})
	})
}

// VerifyAll is Verify for all of an application's snapshots, which reads what they share once.
func (s Snapshots) VerifyAll(ctx context.Context, id string) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, err := s.holdings(ctx, id)
		if err != nil {
			return err
		}
		if len(s.store.Catalog(h.ID).Snapshots) == 0 {
			return domain.Errorf(domain.NotFound, "%s has no snapshots", h.Label())
		}
		return s.enqueue(tx, result, h, domain.Operation{Kind: domain.OperationVerify})
	})
}

// Rollback queues the return of an application's data, services and images to a snapshot.
func (s Snapshots) Rollback(ctx context.Context, id string, request api.Rollback) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		h, catalog, snapshot, err := s.snapshot(ctx, id)
		if err != nil {
			return err
		}
		if h.App == nil {
			return removedApp(h)
		}
		if err := checkUndamaged(snapshot); err != nil {
			return err
		}
		if err := s.checkReturn(ctx, h.App, *snapshot); err != nil {
			return err
		}
		if job := s.runningJob(h.ID); job != nil && !request.ForceRestart {
			return domain.Errorf(domain.Conflict, "job %s has not ended; stop it first with `serviced job stop %s`, or use --force-restart, which runs its unfinished tasks again", job.Path, job.ID)
		}
		for _, service := range h.App.Services {
			if !request.ForceRestart && h.App.Controls[service.ID].Enabled(service) {
				return domain.Errorf(domain.Conflict, "%s is running; stop the application first, or use --force-restart, which stops it and starts it again",
					h.App.Tree.Path(service.ID))
			}
		}
		hostID, err := s.destination(ctx, request.ToHost)
		if err != nil {
			return err
		}
		tx.NeedCatalog(catalog)
		return s.enqueue(tx, result, h, domain.Operation{Kind: domain.OperationRollback, Snapshot: id, ToHost: hostID, Unsaved: request.Unsaved})
	})
}

func checkUndamaged(snapshot *domain.Snapshot) error {
	if snapshot.Damage == "" {
		return nil
	}
	return domain.Errorf(domain.Conflict, "snapshot %s is damaged: %s\nChoose another from `serviced snapshot list --long`, "+
		"or if its store has been repaired, run `serviced snapshot verify %[1]s`", snapshot.ID, snapshot.Damage)
}
