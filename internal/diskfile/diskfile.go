// Package diskfile writes files so that a crash leaves the old content or the new, never a mixture.
package diskfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Write replaces the file at path, and returns once the change is on disk.
// The file gets exactly perm, whatever the umask. Missing parents are made with mode 0700.
func Write(path string, data []byte, perm os.FileMode) error {
	if err := write(path, data, perm); err != nil && !holds(path, data, perm) {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

// Rename is os.Rename within one directory, and returns once the change is on disk.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}

// holds reports whether the file is durably as it should be already. So a daemon can start again on a full disk.
func holds(path string, data []byte, perm os.FileMode) bool {
	info, err := os.Lstat(path)
	if err != nil || info.Mode() != perm || info.Size() != int64(len(data)) {
		return false
	}
	old, err := os.ReadFile(path)
	return err == nil && bytes.Equal(old, data) && Sync(path) == nil && Sync(filepath.Dir(path)) == nil
}

func write(path string, data []byte, perm os.FileMode) error {
	dir := filepath.Dir(path)
	if err := makeDir(dir); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	err = errors.Join(err, temp.Chmod(perm), temp.Sync(), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return Sync(dir)
}

// makeDir is os.MkdirAll, but also makes each new directory's entry durable.
func makeDir(dir string) error {
	_, err := os.Stat(dir)
	parent := filepath.Dir(dir)
	if !errors.Is(err, os.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return Sync(parent)
}

// Sync puts a file, or a directory's list of names, on disk.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
