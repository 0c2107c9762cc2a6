package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/archive"
	"serviced/internal/vault"
)

// heldForRestore stands in Control.Emergency until a new application has its data, so that not even an operator starts it by mistake.
const heldForRestore = "its data has yet to come from a backup; if no restore is under way, run `serviced restore` again"

// stage is how far an application of an archive has come here. It is read from the cluster, so any later restore can carry on.
type stage int

const (
	stageAbsent   stage = iota // it is not here, or has been removed
	stageHeld                  // a restore made it, and it lacks this backup's data
	stageFilled                // a restore made it and gave it this backup's data, and it has yet to be let run
	stageExisting              // it has a life of its own here
	stageRestored              // it has been taken back to this backup
)

func (s stage) needsData() bool { return s != stageFilled && s != stageRestored }

type returningApp struct {
	*archive.App
	archive.Definition
	stage stage
	// loan is nil unless its data is being imported, as manifest under indexes.
	loan     *loan
	manifest vault.Manifest
	indexes  []string
	added    domain.Bytes
	// rollback is the ID of that operation, once it is queued.
	rollback string
}

func isHeld(controls map[string]domain.Control) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(controls)), func(c domain.Control) bool { return c.Emergency == heldForRestore })
}

// description is that of an imported snapshot, by which a later restore knows it.
func (r *restore) description(app *returningApp) string {
	return fmt.Sprintf("as of %s, from backup %.32s", app.TakenAt.UTC().Format(time.RFC3339), r.Index.ID)
}

// stageOf also says why the application cannot be restored.
func (r *restore) stageOf(app *returningApp) (stage, error) {
	if err := r.store.DataFault(app.ID); err != nil {
		return stageAbsent, domain.Errorf(domain.Conflict, "%s: %v; see `serviced status`", app.Label(), err)
	}
	here := r.store.App(app.ID)
	if here == nil {
		return stageAbsent, r.checkRoom(app)
	}
	last := here.LastRollback()
	filled := last != nil && slices.ContainsFunc(r.store.Catalog(app.ID).Snapshots, func(s domain.Snapshot) bool {
		return s.Origin == domain.OriginRestore && s.Description == r.description(app) && strings.HasSuffix(last.Cause, s.ID)
	})
	running := r.runningJob(here.ID) != nil || slices.ContainsFunc(here.Services, func(s *domain.Service) bool { return here.Controls[s.ID].Enabled(s) })
	switch held := isHeld(here.Controls); {
	case held && filled:
		return stageFilled, nil
	case filled && !r.request.ForceRestart:
		return stageRestored, nil
	case running && !r.request.ForceRestart:
		return stageExisting, domain.Errorf(domain.Conflict,
			"%s is running; stop it first, or use --force-restart, which stops it, takes it back to the backup and starts it again", here.Tree.Path(here.ID))
	case held:
		return stageHeld, nil
	default:
		return stageExisting, nil
	}
}

func (r *restore) checkRoom(app *returningApp) error {
	for _, other := range r.store.Apps() {
		if root := other.Root(); strings.EqualFold(root.DeploymentID, app.Deployment) && strings.EqualFold(root.Name, app.Name) {
			return domain.Errorf(domain.Conflict, "%s here is another application than the backup's of that name; remove or rename it first", other.Tree.Path(other.ID))
		}
	}
	for i := range app.Services {
		if other := r.store.AppOf(app.Services[i].ID); other != nil {
			return domain.Errorf(domain.Conflict, "%s here has the ID of a service of %s; remove it first", other.Tree.Path(app.Services[i].ID), app.Label())
		}
	}
	return nil
}

// queueRollback ends the import in one write, which lists its snapshot, makes the application if need be, and asks for the rollback.
func (r *restore) queueRollback(ctx context.Context, app *returningApp) error {
	if err := r.putManifest(ctx, app); err != nil {
		return err
	}
	var warnings []string
	err := r.loans.end(ctx, app.loan, func(tx *dao.Tx, agenda *dao.Agenda) (err error) {
		warnings, app.rollback = nil, ""
		if app.stage, err = r.stageOf(app); err != nil || !app.stage.needsData() {
			return err
		}
		h, err := r.holdings(ctx, app.ID)
		if err != nil {
			return err
		}
		if app.stage != stageAbsent {
			tx.NeedHoldings(h)
		} else if warnings, err = r.create(ctx, tx, app, h); err != nil {
			return err
		}
		op := domain.Operation{Kind: domain.OperationRollback, Snapshot: app.manifest.ID}
		if app.stage != stageExisting {
			op.Origin = domain.OriginRestore
		}
		if app.rollback, err = agenda.Add(op, now()); err != nil {
			return err
		}
		return r.list(tx, app)
	})
	for _, warning := range warnings {
		r.report.warn("%s", warning)
	}
	return err
}

// create makes the application, held. A service keeps a virtual IP, and is given another address in place of an old host's.
func (r *restore) create(ctx context.Context, tx *dao.Tx, app *returningApp, remains *dao.Holdings) (warnings []string, err error) {
	if remains.App != nil {
		return nil, domain.Errorf(domain.Conflict, "it was deployed meanwhile")
	}
	p := &proposal{services: slices.Clone(app.Services), controls: map[string]domain.Control{}, assigning: assignAll, disables: true}
	for i := range p.services {
		id := p.services[i].ID
		p.controls[id] = domain.Control{Emergency: heldForRestore, Address: app.Controls[id].Address}
	}
	if warnings, err = r.admit(ctx, tx, p); err != nil {
		return nil, err
	}
	for i := range p.services {
		if was, is := app.Controls[p.services[i].ID].Address.IP, p.controls[p.services[i].ID].Address.IP; was != "" && is != "" && is != was {
			warnings = append(warnings, fmt.Sprintf("%s: service %s had the address %s, and now has %s", app.Label(), p.services[i].Name, was, is))
		}
	}
	if err := tx.NeedResources(p.services); err != nil {
		return nil, err
	}
	if tx.Alone(); !r.store.HasDeployment(app.Deployment, "") {
		tx.AddDeployment(app.Deployment)
	}
	tx.Cause = "restore"
	return warnings, r.addApp(tx, heir{remains: remains}, p)
}

// finish waits for the application's data, and then lets a new one run as it did.
func (r *restore) finish(ctx context.Context, app *returningApp) error {
	if app.stage == stageRestored {
		r.report.warn("%s was restored from this backup before, and is left as it is; --force-restart takes it back again", app.Label())
		return nil
	}
	if app.rollback != "" {
		op, err := Operations{r.state}.Await(ctx, app.rollback, func(op api.Operation) { r.report.follow(app.Label(), op) })
		if err != nil {
			return err
		}
		if r.report.warnAbout(app.Label(), op.Warnings); op.Error != "" {
			return domain.Errorf(domain.Conflict, "%s", op.Error)
		}
		if op.Saved != "" {
			r.report.note("The state of %s that was replaced is in snapshot %s.", app.Label(), op.Saved)
		}
	}
	if app.stage != stageExisting && len(app.Excluded) > 0 {
		r.report.warn("%s starts afresh with what was excluded from the backup: %s", app.Label(), listVolumes(app.Excluded))
	}
	if err := r.release(ctx, app); err != nil {
		return err
	}
	r.report.note("%s is restored.", app.Label())
	return nil
}

func (r *restore) release(ctx context.Context, app *returningApp) error {
	return r.store.Update(ctx, func(tx *dao.Tx) error {
		here := r.store.App(app.ID)
		if here == nil {
			return domain.Errorf(domain.Conflict, "it was removed meanwhile")
		}
		if !isHeld(here.Controls) {
			return nil
		}
		next := here.Copy()
		for id, control := range here.Controls {
			if saved := app.Controls[id]; control.Emergency == heldForRestore {
				control.Run, control.Paused, control.Emergency = saved.Run, saved.Paused, saved.Emergency
				next.Controls[id] = control
			}
		}
		tx.PutApp(next)
		return nil
	})
}
