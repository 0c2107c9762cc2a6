package facade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/archive"
	"serviced/internal/pki"
)

// restore is one that is under way. It stores the archive's data first, and changes nothing that runs until the archive has proved whole.
type restore struct {
	Backups
	*archive.Reader
	request api.Restore
	report  Report
	loans   *loans
	// apps are in the index's order.
	apps []*returningApp
}

// Restore rebuilds what an archive holds. After any failure it may be called again, and then does what is left.
func (b Backups) Restore(ctx context.Context, request api.Restore, from io.Reader, report Report) (err error) {
	var key pki.Key
	if request.RecoveryKey != "" {
		if key, err = pki.ParseRecoveryKey(request.RecoveryKey); err != nil {
			return domain.Errorf(domain.Invalid, "the header %s: %v", api.RecoveryKeyHeader, err)
		}
	}
	r := &restore{Backups: b, request: request, report: report}
	if r.Reader, err = archive.Open(from, key); err != nil {
		return err
	}
	if err := r.checkRecords(); err != nil {
		return fmt.Errorf("nothing was changed, as the archive does not suit this cluster: %w", err)
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}
	ctx, r.loans = b.borrow(ctx)
	return r.loans.close(ctx, r.run(ctx))
}

// prepare makes every check that needs no data.
func (r *restore) prepare(ctx context.Context) error {
	if err := r.sync(ctx); err != nil {
		return err
	}
	var refusals []error
	hostless := map[string]bool{}
	for i := range r.Index.Apps {
		app := &returningApp{App: &r.Index.Apps[i], Definition: r.Records.Apps[r.Index.Apps[i].ID]}
		stage, err := r.stageOf(app)
		app.stage, r.apps, refusals = stage, append(r.apps, app), append(refusals, err)
		for _, volume := range app.Volumes {
			live := func(h *dao.Host) bool { return h.PoolID == volume.PoolID && h.Alive }
			if (stage == stageAbsent || stage == stageHeld) && !slices.ContainsFunc(r.store.Hosts(), live) {
				hostless[volume.PoolID] = true
			}
		}
	}
	if err := errors.Join(refusals...); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if len(hostless) == 0 {
		return nil
	}
	names, changed := sortedNames(hostless), "nothing was changed"
	if slices.ContainsFunc(names, func(id string) bool { return r.store.Pool(id) == nil }) {
		if err := r.putPools(ctx); err != nil {
			return err
		}
		changed = "only the pools were restored"
	}
	return domain.Errorf(domain.Conflict, "%s, as there is no live host for the volumes of pool %s.\nJoin hosts with `serviced host token %s`, and then run the same command again",
		changed, strings.Join(names, ", "), names[0])
}

func (r *restore) run(ctx context.Context) error {
	r.report(api.BackupEvent{Progress: domain.Progress{Step: "preparing"}})
	for _, app := range slices.SortedFunc(slices.Values(r.apps), func(a, b *returningApp) int { return cmp.Compare(a.ID, b.ID) }) {
		if app.stage.needsData() {
			if err := r.borrowFor(ctx, app); err != nil {
				return err
			}
		}
	}
	if err := r.importAll(ctx); err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	if err := r.putRecords(ctx); err != nil {
		return unfinished(err)
	}
	// One application's failure holds up no other.
	failures := make([]error, len(r.apps))
	for i, app := range r.apps {
		if app.loan != nil {
			failures[i] = r.queueRollback(ctx, app)
		}
	}
	for i, app := range r.apps {
		if failures[i] == nil {
			failures[i] = r.finish(ctx, app)
		}
		if failures[i] != nil {
			failures[i] = fmt.Errorf("%s is not restored: %w", app.Label(), failures[i])
		}
	}
	if err := errors.Join(failures...); err != nil {
		return unfinished(err)
	}
	return unfinished(r.putSchedules(ctx))
}

func unfinished(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nOnce that is mended, the same command finishes the restore", err)
}
