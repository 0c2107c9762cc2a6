package vault

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

const (
	tempDir = ".tmp"
	// staleTemp is the age at which a temporary file is taken to have been left by a crash.
	// If its writer lives after all, its Put fails.
	staleTemp = time.Hour
)

// Dir keeps objects as files under a directory, which it never creates.
func Dir(path string) Backend { return dir(path) }

type dir string

// use opens the directory anew for each call, and so follows mounts and never keeps one busy.
func (d dir) use(ctx context.Context, verb, name string, do func(*os.Root) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		// Not wrapped: an absent store must not pass for an absent object.
		return errors.New("cannot open the directory of the snapshot store: " + err.Error())
	}
	defer root.Close()
	if err := do(root); err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return fmt.Errorf("%s %s: %w", verb, path.Join(string(d), name), err)
	}
	return nil
}

func (d dir) Put(ctx context.Context, name string, data []byte) error {
	if err := checkName(name); err != nil {
		return err
	}
	return d.use(ctx, "write", name, func(root *os.Root) error {
		for _, needed := range []string{tempDir, path.Dir(name)} {
			if err := root.MkdirAll(needed, 0o700); err != nil {
				return err
			}
		}
		clearStale(root)
		temp := path.Join(tempDir, rand.Text())
		err := writeSynced(root, temp, data)
		if err == nil {
			err = root.Rename(temp, name)
		}
		if err != nil {
			_ = root.Remove(temp) // or else clearStale will
			return err
		}
		return syncParents(root, name)
	})
}

func writeSynced(root *os.Root, name string, data []byte) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// syncParents syncs every directory above name, since another writer may have made one and not yet synced it.
func syncParents(root *os.Root, name string) error {
	for name != "." {
		name = path.Dir(name)
		parent, err := root.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(parent.Sync(), parent.Close()); err != nil {
			return err
		}
	}
	return nil
}

// clearStale does what it can. What stays costs only space.
func clearStale(root *os.Root) {
	entries, _ := fs.ReadDir(root.FS(), tempDir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleTemp {
			_ = root.Remove(path.Join(tempDir, entry.Name()))
		}
	}
}

func (d dir) Get(ctx context.Context, name string, offset, length int64) (data []byte, err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	err = d.use(ctx, "read", name, func(root *os.Root) error {
		file, err := root.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if rest := max(info.Size()-max(offset, 0), 0); length < 0 || length > rest {
			length = rest
		}
		if length > maxRead {
			return tooLarge(name)
		}
		data = make([]byte, length)
		n, err := file.ReadAt(data, offset)
		if data = data[:n]; errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return data, err
}

func (d dir) List(ctx context.Context, prefix string) (objects []Object, err error) {
	if err := checkPrefix(prefix); err != nil {
		return nil, err
	}
	top := path.Dir(prefix + "x")
	err = d.use(ctx, "list", top, func(root *os.Root) error {
		return fs.WalkDir(root.FS(), top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return unlessAbsent(err)
			}
			wanted := strings.HasPrefix(name, prefix) && validName.MatchString(name)
			if entry.IsDir() && name != top && !wanted {
				return fs.SkipDir
			}
			if !wanted || !entry.Type().IsRegular() {
				return ctx.Err()
			}
			info, err := entry.Info()
			if err == nil {
				objects = append(objects, Object{Name: name, Size: info.Size()})
			}
			return unlessAbsent(err)
		})
	})
	return objects, err
}

func (d dir) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return d.use(ctx, "delete", name, func(root *os.Root) error {
		if err := root.Remove(name); err != nil {
			return unlessAbsent(err)
		}
		return syncParents(root, name)
	})
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
