package facade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/backupdir"
	"serviced/internal/pki"
)

const maxKeyFileBytes = 4 << 10

var errMasterStopping = domain.Errorf(domain.Unavailable, "this master is stopping")

// BackupFiles takes and restores backups in a directory of this master's, one at a time and in the background.
type BackupFiles struct {
	backups Backups
	access  Access
	dir     string
	log     *slog.Logger

	mu      sync.Mutex
	working sync.WaitGroup
	closed  bool
	current *fileWork // nil unless work is under way
	// These are why the last of each failed, if it did.
	takeFault, restoreFault error
}

// fileWork is a backup or a restore.
type fileWork struct {
	restores   bool
	path, step string
	stop       context.CancelCauseFunc
}

func (w *fileWork) String() string {
	if w.restores {
		return "a restore of " + filepath.Base(w.path)
	}
	return "a backup to " + filepath.Base(w.path)
}

// partial is this master's own, so one that a crash left is overwritten, and masters may share the directory.
func (b *BackupFiles) partial() string {
	return filepath.Join(b.dir, ".backup-"+b.backups.store.Self().ID+".partial")
}

// Room says whether a backup would fit.
func (b *BackupFiles) Room(ctx context.Context) (api.BackupRoom, error) {
	estimate, err := b.backups.Estimate(ctx, api.Backup{})
	if err != nil {
		return api.BackupRoom{}, err
	}
	return b.roomFor(ctx, estimate.Size)
}

func (b *BackupFiles) roomFor(ctx context.Context, size domain.Bytes) (room api.BackupRoom, err error) {
	room = api.BackupRoom{Dir: b.dir, Needed: size}
	if err = os.MkdirAll(b.dir, 0o700); err == nil {
		room.Free, err = backupdir.Room(ctx, b.dir)
	}
	if err != nil {
		return room, domain.Errorf(domain.Conflict, "cannot use the directory of backups: %v; see SERVICED_BACKUPS_PATH", err)
	}
	return room, nil
}

func needRoom(room api.BackupRoom, err error) error {
	if err == nil && room.Needed > room.Free {
		return domain.Errorf(domain.Conflict, "the data takes %s before compression, and %s has %s free; make room, or use `serviced backup DIR`", room.Needed, room.Dir, room.Free)
	}
	return err
}

// List gives the archives by name, and then the one that is being written.
func (b *BackupFiles) List(context.Context) (list []api.BackupFile, _ error) {
	entries, err := os.ReadDir(b.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the backups: %w", err)
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && isArchive(info) {
			list = append(list, api.BackupFile{Path: filepath.Join(b.dir, info.Name()), Size: domain.Bytes(info.Size()), Mode: info.Mode(), ModTime: info.ModTime()})
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if info, err := os.Lstat(b.partial()); err == nil && b.current != nil && !b.current.restores {
		list = append(list, api.BackupFile{Path: b.current.path, Size: domain.Bytes(info.Size()), Mode: info.Mode(), ModTime: info.ModTime(), Unfinished: true})
	}
	return list, nil
}

func isArchive(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && strings.HasSuffix(info.Name(), backupdir.Suffix)
}

// Take begins a backup, and gives the name that its file will have. If it fails later, failed is told.
func (b *BackupFiles) Take(ctx context.Context, failed func(error)) (string, error) {
	if err := needRoom(b.Room(ctx)); err != nil {
		return "", err
	}
	path := backupdir.FreePath(b.dir, now(), false)
	return filepath.Base(path), b.begin(ctx, &fileWork{path: path}, failed, b.write)
}

func (b *BackupFiles) write(ctx context.Context, path string, report Report) error {
	_ = os.Remove(b.partial())
	file, err := os.OpenFile(b.partial(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var key string
	err = b.backups.Write(ctx, api.Backup{}, file, func(event api.BackupEvent) {
		if report(event); event.Archive != nil {
			key = event.Archive.RecoveryKey
			if err := needRoom(b.roomFor(ctx, event.Archive.Size)); err != nil { // this size is exact, and counts the images
				stop(err)
			}
		}
	})
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if err = errors.Join(err, file.Sync()); err != nil {
		return err
	}
	return backupdir.Publish(file.Name(), path, key)
}

// Restore begins to restore an archive, given by its name or by its path in the directory. If that fails later, failed is told.
func (b *BackupFiles) Restore(ctx context.Context, given string, failed func(error)) (string, error) {
	name := strings.TrimPrefix(given, b.dir+string(filepath.Separator))
	if name != filepath.Base(name) || !filepath.IsLocal(name) {
		return "", domain.Errorf(domain.Invalid, "%q is not the name of a file in %s; `serviced restore FILE` takes one from anywhere", given, b.dir)
	}
	path := filepath.Join(b.dir, name)
	if info, err := os.Lstat(path); err != nil || !isArchive(info) {
		return "", domain.Errorf(domain.NotFound, "%s has no backup named %q", b.dir, name)
	}
	return name, b.begin(ctx, &fileWork{restores: true, path: path}, failed, b.read)
}

// read takes the key beside the archive, or else this cluster's.
func (b *BackupFiles) read(ctx context.Context, path string, report Report) error {
	request := api.Restore{RecoveryKey: pki.FormatRecoveryKey(b.backups.store.Cluster().Key.RecoveryKey())}
	switch key, err := b.readKey(filepath.Base(path) + backupdir.KeySuffix); {
	case err == nil:
		request.RecoveryKey = key
	case !errors.Is(err, fs.ErrNotExist):
		return domain.Errorf(domain.Invalid, "%s%s: %v", path, backupdir.KeySuffix, err)
	}
	file, err := os.OpenInRoot(b.dir, filepath.Base(path))
	if err != nil {
		return err
	}
	defer file.Close()
	return b.backups.Restore(ctx, request, file, report)
}

func (b *BackupFiles) readKey(name string) (string, error) {
	file, err := os.OpenInRoot(b.dir, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFileBytes))
	if err == nil {
		_, err = pki.ParseRecoveryKey(string(text))
	}
	return string(text), err
}

// begin lets the work outlive the request, but neither the caller's rights nor this master.
func (b *BackupFiles) begin(ctx context.Context, work *fileWork, failed func(error), do func(context.Context, string, Report) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed:
		return errMasterStopping
	case b.current != nil:
		return domain.Errorf(domain.Conflict, "%s is under way; try again when that has ended", b.current)
	}
	caller := CallerOf(ctx)
	ctx, release := b.access.While(As(context.Background(), caller), caller)
	ctx, work.stop = context.WithCancelCause(ctx)
	work.step, b.current = "preparing", work
	b.working.Go(func() {
		defer release()
		err := do(ctx, work.path, func(event api.BackupEvent) { b.note(work, event) })
		if err != nil {
			if cause := context.Cause(ctx); cause != nil {
				err = cause
			}
			err = fmt.Errorf("%s failed: %w", work, err)
			b.log.Error("work in the directory of backups failed", "error", err)
			failed(err)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.current, *b.fault(work.restores) = nil, err
	})
	return nil
}

func (b *BackupFiles) fault(ofRestore bool) *error {
	if ofRestore {
		return &b.restoreFault
	}
	return &b.takeFault
}

func (b *BackupFiles) note(work *fileWork, event api.BackupEvent) {
	if event.Warning != "" {
		b.log.Warn(event.Warning, "work", work.String())
	}
	if event.Progress.Step != "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		work.step = event.Progress.Step
	}
}

// TakeProgress says how far a backup has come. With none under way it is empty, and the error is that of the last one.
func (b *BackupFiles) TakeProgress(context.Context) (string, error) { return b.progress(false) }

// RestoreProgress is TakeProgress for a restore.
func (b *BackupFiles) RestoreProgress(context.Context) (string, error) { return b.progress(true) }

func (b *BackupFiles) progress(restores bool) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if work := b.current; work != nil && work.restores == restores {
		return fmt.Sprintf("%s is under way: %s", work, work.step), nil
	}
	if err := *b.fault(restores); err != nil {
		return "", domain.Errorf(domain.Conflict, "%v", err) // whatever its kind, it is no fault of this request
	}
	return "", nil
}

// Close ends the work that is under way, and waits for it.
func (b *BackupFiles) Close() {
	b.mu.Lock()
	if b.closed = true; b.current != nil {
		b.current.stop(errMasterStopping)
	}
	b.mu.Unlock()
	b.working.Wait()
}
