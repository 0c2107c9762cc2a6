package custody

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/clip"
	"serviced/internal/vault"
)

// rollback takes an application back to a snapshot: all of it, or with a scope only some volumes.
type rollback struct {
	*attempt
	to       domain.Snapshot
	from     *shelf
	manifest *vault.Manifest
	scope    scope
	// services are the snapshot's, and nil with a scope.
	services []domain.Service
	targets  []target
	loads    map[string][]vault.Image
	// saved is the state that is replaced, or nil if that is not being saved.
	saved *draft
	// remarks are warnings that hold only if it succeeds.
	remarks []string
}

func (a *attempt) goBack(ctx context.Context, r *records) error {
	b := &rollback{attempt: a}
	if err := b.read(ctx, r); err != nil {
		return err
	}
	if err := b.plan(ctx, r); err != nil {
		return err
	}
	if err := b.stage(ctx, b.targets); err != nil {
		return err
	}
	fillings := map[string]filling{}
	for _, v := range b.manifest.Volumes {
		fillings[v.Name] = filling{tree: v.Tree, size: v.Size}
	}
	if err := b.fill(ctx, stepRestoring, b.from, b.targets, fillings); err != nil {
		return err
	}
	if err := b.loadImages(ctx, b.from, b.loads); err != nil {
		return err
	}
	if err := b.stopAndSave(ctx); err != nil {
		return err
	}
	b.step(stepSwitching)
	return b.conclude(ctx, b.switchOver)
}

func (b *rollback) read(ctx context.Context, r *records) (err error) {
	entry := r.catalog.Snapshot(b.op.Snapshot)
	if entry == nil {
		return fmt.Errorf("snapshot %s has been removed", b.op.Snapshot)
	}
	b.to = *entry
	if b.from, err = b.open(ctx, r.catalog, entry.Store); err != nil {
		return err
	}
	if b.manifest, err = b.from.repo.Manifest(ctx, entry.ID); err != nil {
		return fmt.Errorf("cannot read snapshot %s: %w", entry.ID, err)
	}
	b.manifest.Volumes = slices.DeleteFunc(b.manifest.Volumes, func(v vault.Volume) bool { return v.Tree == "" })
	if b.op.Kind == domain.OperationRollback {
		b.services, err = b.Store.OpenServices(b.manifest.Services)
		return err
	}
	if len(b.op.Volumes) == 0 {
		return errors.New("no volume was named")
	}
	b.scope = union(b.op.Volumes)
	for _, name := range b.scope {
		if !b.has(name) {
			return fmt.Errorf("snapshot %s has no volume %s", entry.ID, name)
		}
	}
	b.addLostCompanions(r)
	return nil
}

// addLostCompanions widens a restore to the volumes that were lost with its own, since their users cannot start without them.
func (b *rollback) addLostCompanions(r *records) {
	for _, name := range without(b.Placer.Companions(r.app, b.scope), b.scope) {
		hostID := r.data.Volumes[name].HostID
		if hostID == "" || !standingOf(b.Store, hostID).lost() {
			continue
		}
		outcome := "but the snapshot lacks it; its users wait until you restore it from another, or give it up with `serviced volume remove`"
		if b.has(name) {
			b.scope, outcome = union(b.scope, []string{name}), "so it is restored from the same snapshot"
		}
		b.remarks = append(b.remarks, fmt.Sprintf("volume %s is needed too, and was lost with host %s, %s", name, hostName(b.Store, hostID), outcome))
	}
}

func (b *rollback) has(name string) bool {
	return slices.ContainsFunc(b.manifest.Volumes, func(v vault.Volume) bool { return v.Name == name })
}

// plan decides what goes where, and tries all that can be tried before the long work.
func (b *rollback) plan(ctx context.Context, r *records) error {
	var revision *dao.Revision
	if r.app != nil {
		revision = r.app.Revision
	}
	if b.scope == nil {
		err := b.write(ctx, func(e *edit, _ *dao.Task) error {
			next, _, err := revise(b.Store, e, b.services, b.to.ID, time.Now().UTC())
			if err == nil {
				revision = next.Revision
			}
			return err
		})
		if err != nil || r.app == nil {
			return cmp.Or(err, void("the application was deployed meanwhile"))
		}
	}
	var volumes []domain.Copy
	for _, v := range b.manifest.Volumes {
		if b.scope.has(v.Name) {
			volumes = append(volumes, v.Copy)
		}
	}
	instances, err := b.instances(ctx, r)
	if err != nil {
		return err
	}
	if b.targets, err = newPlacing(b.Store, b.Placer, r.holdings, revision, b.op.ToHost).back(volumes, b.scope != nil); err != nil {
		return err
	}
	if err := unheard(instances, func(i instance) bool { return i.uses(b.scope) }); err != nil {
		return err
	}
	if b.scope == nil {
		var warnings []string
		b.loads, warnings = planLoads(b.Store, revision, b.manifest.Images, instances, b.targets)
		b.warnings = append(b.warnings, warnings...)
	}
	if b.mustSave() {
		_, err = b.planSaving(ctx, r)
	}
	return b.excuse(ctx, err)
}

func (b *rollback) mustSave() bool { return b.scope == nil && !b.op.Unsaved }

// excuse decides whether a failure to save the present state fails the rollback.
func (b *rollback) excuse(ctx context.Context, err error) error {
	switch {
	case err == nil, ctx.Err() != nil, errors.Is(err, errCanceled), errors.Is(err, errNotOurs):
		return err
	case b.mustSave():
		return fmt.Errorf("the present state cannot be saved first: %w; with --unsaved the rollback goes on without that", err)
	}
	b.warn("the state that was replaced could not be saved, so its volumes are kept as spare copies: %v", err)
	b.loose = true
	return nil
}

func (b *rollback) planSaving(ctx context.Context, r *records) (*draft, error) {
	what := "the rollback to "
	if b.scope != nil {
		what = fmt.Sprintf("the restore of %s from ", clip.Marked(strings.Join(b.scope, ", "), 200))
	}
	return b.planSnapshot(ctx, r, domain.Snapshot{Origin: domain.OriginRollback, Description: "before " + what + b.to.ID}, b.scope)
}

// stopAndSave leaves nothing running that uses what is to be replaced, and that saved if it can be.
func (b *rollback) stopAndSave(ctx context.Context) error {
	var tried bool
	var stopping error
	stop := func(ctx context.Context) error {
		if !tried {
			tried, stopping = true, b.halt(ctx, b.scope)
		}
		return stopping
	}
	saving := b.save(ctx, stop)
	if stopping != nil {
		return stopping
	}
	if err := b.excuse(ctx, saving); err != nil {
		return err
	}
	return stop(ctx)
}

func (b *rollback) save(ctx context.Context, stop func(context.Context) error) error {
	r, err := b.current(ctx, b.order.App)
	if err != nil || (b.scope != nil && len(b.scope.of(r.data)) == 0) {
		return err
	}
	if b.op.Origin == domain.OriginRestore && len(r.data.Volumes) == 0 {
		return nil // the restore has just made the application, which has never run
	}
	d, err := b.planSaving(ctx, r)
	if err != nil || (b.scope != nil && len(d.byHost) == 0) {
		return err
	}
	if err := d.storeImages(ctx, r.catalog); err != nil {
		return err
	}
	if err := d.whileStopped(ctx, d.parents, stop); err != nil {
		return err
	}
	if err := d.putManifest(ctx); err != nil {
		return err
	}
	b.saved = d
	return nil
}

// switchOver is the one write by which all that is new becomes live.
func (b *rollback) switchOver(e *edit, task *dao.Task) error {
	now := time.Now().UTC()
	if b.saved != nil {
		if err := cmp.Or(b.saved.stillTrue(e), b.saved.list(e, task)); err != nil {
			return err
		}
		task.Saved = b.saved.entry.ID
	}
	addWarnings(task, slices.Concat(b.remarks, b.undoneTasks()))
	if err := b.retire(e, task); err != nil {
		return err
	}
	for _, t := range b.targets {
		if err := promote(b.Store, &e.data, t, true, cmp.Or(e.was.data.Volumes[t.Name].CreatedAt, now)); err != nil {
			return err
		}
	}
	task.Staged = nil
	if b.scope != nil {
		return nil
	}
	next, warnings, err := revise(b.Store, e, b.services, b.to.ID, now)
	e.app = next
	addWarnings(task, warnings)
	return err
}

// undoneTasks warns of the jobs that will go on to succeed without the data of some of their tasks.
func (b *rollback) undoneTasks() (warnings []string) {
	for _, job := range b.Store.ActiveJobs() {
		if job.AppID != b.order.App || job.Revision == nil || job.Tasks.Succeeded() == 0 {
			continue
		}
		if slices.ContainsFunc(job.Revision.Tree.VolumeNames(job.ID, 0), b.scope.has) {
			warnings = append(warnings, fmt.Sprintf("job %s (%s) goes on, but what its completed tasks wrote since the snapshot is undone, and they do not run again", job.Path, job.ID))
		}
	}
	return warnings
}

// retire makes spares of the copies that are replaced. It dooms none: the saved snapshot may share damage with older ones.
func (b *rollback) retire(e *edit, task *dao.Task) error {
	var unknown []string
	replaced := b.scope.of(e.data)
	for _, name := range sortedKeys(replaced) {
		switch old := replaced[name]; {
		case b.scope == nil && e.data.Halted == "", b.scope != nil && old.Locked == "":
			return void("volume %s came into use meanwhile", name)
		case !b.has(name) && slices.Contains(b.to.Missing, name):
			addWarnings(task, []string{fmt.Sprintf("volume %s is left as it is, since the snapshot lacks it", name)})
		case !b.has(name):
			e.data.Retire(name, fmt.Sprintf("set aside by a %s to %s, which never had it", task.Kind, b.to.ID), false)
			unknown = append(unknown, fmt.Sprintf("%s@%d", name, old.Generation))
		case b.saved != nil && b.saved.holds(old.Copy):
			e.data.Retire(name, fmt.Sprintf("replaced by a %s, and kept until snapshot %s, which holds it, has been verified", task.Kind, task.Saved), false)
			e.data.Spares[len(e.data.Spares)-1].SavedAs = task.Saved
		default:
			e.data.Retire(name, fmt.Sprintf("replaced by a %s to %s, and in no snapshot as it was then", task.Kind, b.to.ID), false)
		}
	}
	if len(unknown) > 0 {
		addWarnings(task, []string{"volumes that the snapshot never had are kept as spare copies, which `serviced volume restore` makes live again: " + strings.Join(unknown, ", ")})
	}
	return nil
}
