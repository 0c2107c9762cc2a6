package web

import (
	"cmp"
	"context"
	"net/http"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

func legacyDataRoutes(f *facade.Facade) []route {
	const runsCluster = admin | clusterWide
	files := f.BackupFiles
	take := custom(func(ctx context.Context, r *request) (legacy.Detail, error) {
		return detail(files.Take(ctx, r.failedLater))
	})
	restore := custom(func(ctx context.Context, r *request) (legacy.Detail, error) {
		return detail(files.Restore(ctx, r.query.Get("filename"), r.failedLater))
	})
	progress := func(ask func(context.Context) (string, error)) handler {
		return plain(func(ctx context.Context) (legacy.Detail, error) { return detail(ask(ctx)) })
	}
	check := plain(func(ctx context.Context) (legacy.BackupCheck, error) {
		room, err := files.Room(ctx)
		return legacy.NewBackupCheck(room), err
	})
	disks := func(ctx context.Context) ([]api.Disk, error) {
		storage, err := f.Volumes.Status(ctx)
		return storage.Disks, err
	}
	return []route{
		{get, "/services/:id/snapshot", "snapshot.add", operator, "Take a snapshot, and wait for it", takeSnapshot(f).unsafeGet()},
		{get, "/storage", "volume.status", viewer, "The disks that hold volumes", each(disks, legacy.NewStorage)},
		{get, "/backup/create", "backup.take", runsCluster, "Begin a backup on this master", take.unsafeGet()},
		{get, "/backup/restore", "backup.restore", runsCluster, "Begin to restore one of this master's backups", restore.unsafeGet()},
		{get, "/backup/status", "backup.status", runsCluster, "How far a backup has come", progress(files.TakeProgress)},
		{get, "/backup/restore/status", "backup.status", runsCluster, "How far a restore has come", progress(files.RestoreProgress)},
		{get, "/backup/list", "backup.list", runsCluster, "This master's backups", each(files.List, legacy.NewBackup)},
		{get, "/backup/check", "backup.estimate", runsCluster, "Whether a backup would fit", check},
	}
}

func detail(text string, err error) (legacy.Detail, error) { return legacy.Say(text), err }

// failedLater adds to the audit record of work that went on after the reply.
func (r *request) failedLater(err error) { r.trail.end(nil, err) }

// takeSnapshot waits in its reply, so that the request is on record as soon as the snapshot is queued.
func takeSnapshot(f *facade.Facade) handler {
	return raw(body{media: mediaBytes}, func(ctx context.Context, r *request) (http.Handler, error) {
		queued, err := f.Snapshots.Add(ctx, r.id(), api.NewSnapshot{})
		return http.HandlerFunc(func(w http.ResponseWriter, waiting *http.Request) {
			op, err := f.Operations.Await(ctx, queued.IDs[0], nil)
			if err == nil && op.State == domain.OperationFailed {
				err = domain.Errorf(domain.Conflict, "the snapshot failed: %s", op.Error)
			}
			if err != nil {
				err = cmp.Or(context.Cause(ctx), err)
				refuse(w, waiting, statusOf(err), err)
				return
			}
			warn(w, append(queued.Warnings, op.Warnings...))
			inJSON(legacy.Detail{Detail: op.Snapshot, Links: legacy.Services.Links(r.id())})(w, waiting)
		}), err
	})
}
