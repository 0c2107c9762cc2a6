// Package backupdir names and stores the files of backups, for the CLI and for masters.
package backupdir

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"serviced/domain"
	"serviced/internal/diskfile"
)

// The ends of names. KeySuffix follows the whole name of the archive.
const (
	Suffix    = ".tgz"
	KeySuffix = ".key"
)

// Name is that of a backup taken at some time.
func Name(at time.Time, encrypted bool) string {
	name := at.UTC().Format("backup-2006-01-02-150405") + Suffix
	if encrypted {
		name += ".age"
	}
	return name
}

// FreePath takes a later second rather than the name of another backup.
func FreePath(dir string, at time.Time, encrypted bool) string {
	for ; ; at = at.Add(time.Second) {
		path := filepath.Join(dir, Name(at, encrypted))
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}

// Publish gives a whole archive its path, once its recovery key, if one is given, is beside it. After a failure neither is there.
func Publish(partial, path, recoveryKey string) (err error) {
	if recoveryKey != "" {
		err = diskfile.Write(path+KeySuffix, []byte(recoveryKey+"\n"), 0o600)
	}
	if err == nil {
		err = diskfile.Rename(partial, path)
	}
	if err != nil {
		_, _ = os.Remove(path), os.Remove(path+KeySuffix)
	}
	return err
}

// Room is how much the disk of a directory has free.
func Room(ctx context.Context, dir string) (domain.Bytes, error) {
	usage, err := disk.UsageWithContext(ctx, dir)
	if err != nil {
		return 0, err
	}
	return domain.Bytes(usage.Free), nil
}
