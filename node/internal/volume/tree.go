package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"serviced/internal/diskfile"
)

const (
	listBatch = 1024
	// fewFiles are synced one by one, which does not wait for all that others have written to the disk.
	fewFiles = 64
)

func openDir(parent int, name, path string) (*os.File, error) {
	for {
		fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func eachName(ctx context.Context, dir *os.File, each func(name string)) error {
	for {
		names, err := dir.Readdirnames(listBatch)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			each(name)
		}
	}
}

// removeTree is os.RemoveAll, but it enters no mount, and gets through directories that are read-only.
func removeTree(ctx context.Context, path string) error {
	return removeAt(ctx, unix.AT_FDCWD, path, path)
}

func removeAt(ctx context.Context, parent int, name, path string) error {
	// Some file systems skip names in a directory that changes while it is read.
	for removed := true; ; {
		err := unlink(parent, name)
		switch {
		case err == nil || errors.Is(err, unix.ENOENT):
			return nil
		case errors.Is(err, unix.EBUSY): // which comes before ENOTEMPTY, for a bind mount as for any other
			return fmt.Errorf("something is mounted at %s, or has it open; unmount or close it", path)
		case !errors.Is(err, fs.ErrExist) || !removed:
			return &fs.PathError{Op: "remove", Path: path, Err: err}
		}
		if removed, err = emptyDir(ctx, parent, name, path); err != nil {
			return err
		}
	}
}

func unlink(parent int, name string) error {
	err := unix.Unlinkat(parent, name, 0)
	if errors.Is(err, unix.EISDIR) || errors.Is(err, unix.EPERM) {
		if dirErr := unix.Unlinkat(parent, name, unix.AT_REMOVEDIR); !errors.Is(dirErr, unix.ENOTDIR) {
			return dirErr
		}
	}
	return err
}

func emptyDir(ctx context.Context, parent int, name, path string) (removed bool, err error) {
	dir, err := openDir(parent, name, path)
	if errors.Is(err, fs.ErrPermission) && unix.Fchmodat(parent, name, 0o700, 0) == nil {
		dir, err = openDir(parent, name, path)
	}
	if err != nil {
		return false, err
	}
	defer dir.Close()
	_ = dir.Chmod(0o700) // if it matters, removing says so
	var first error
	err = eachName(ctx, dir, func(name string) {
		removed = true
		first = cmp.Or(first, removeAt(ctx, int(dir.Fd()), name, filepath.Join(path, name)))
	})
	return removed, cmp.Or(err, first)
}

// diskUsage is the space that a tree takes, as far as it can be read. A file with several names counts a share for each.
func diskUsage(ctx context.Context, parent int, name string) int64 {
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return 0
	}
	size := stat.Blocks * 512
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return size / max(int64(stat.Nlink), 1)
	}
	if dir, err := openDir(parent, name, name); err == nil {
		defer dir.Close()
		_ = eachName(ctx, dir, func(name string) { size += diskUsage(ctx, int(dir.Fd()), name) })
	}
	return size
}

func syncTree(root string) error {
	var paths []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			paths = append(paths, path)
		}
		if len(paths) > fewFiles {
			return fs.SkipAll
		}
		return err
	})
	if err != nil || len(paths) > fewFiles {
		return diskfile.SyncFileSystem(root)
	}
	for _, path := range paths {
		if err := diskfile.Sync(path); errors.Is(err, fs.ErrPermission) {
			return diskfile.SyncFileSystem(root)
		} else if err != nil {
			return err
		}
	}
	return nil
}
