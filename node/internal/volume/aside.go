package volume

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"serviced/domain"
)

// aside is a work directory. Once nobody has it, as after a crash, it is swept away.
type aside struct {
	disk *disk
	dir  string
}

func (d *disk) work() string { return filepath.Join(d.root, workDir, escape(d.store.owner.HostID)) }

// nameAside follows verify.
func (d *disk) nameAside(purpose string) (*aside, error) {
	if err := d.start(); err != nil {
		return nil, err
	}
	// Not MkdirAll, which would make the root anew on a disk that has just been unmounted.
	for _, dir := range []string{filepath.Dir(d.work()), d.work()} {
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	a := &aside{disk: d, dir: filepath.Join(d.work(), purpose+"-"+rand.Text()[:12])}
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.asides[a.dir] = true
	return a, nil
}

func (d *disk) newAside(purpose string) (*aside, error) {
	a, err := d.nameAside(purpose)
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(a.dir, 0o700); err != nil {
		a.leave(false)
		return nil, err
	}
	return a, nil
}

func (a *aside) copy() string { return filepath.Join(a.dir, "copy") }

func (a *aside) leave(littered bool) {
	a.disk.store.mu.Lock()
	defer a.disk.store.mu.Unlock()
	delete(a.disk.asides, a.dir)
	if littered {
		a.disk.littered = true
		a.disk.due.Wake()
	}
}

func (a *aside) remove(ctx context.Context) error {
	err := removeTree(ctx, a.dir)
	a.leave(err != nil)
	return err
}

// drop leaves to the sweep whatever it cannot remove, and the reporting of that.
func (a *aside) drop(ctx context.Context) { _ = a.remove(ctx) }

// Scratch makes an empty directory on a copy's file system. It lasts until drop, or the agent's next start.
func (s *Store) Scratch(ctx context.Context, c domain.Copy) (dir string, drop func(), err error) {
	s.mu.Lock()
	d := s.disk(c.Shared)
	s.mu.Unlock()
	if err := d.promptly(ctx, d.verify); err != nil {
		return "", nil, err
	}
	a, err := d.newAside("scratch")
	if err != nil {
		return "", nil, err
	}
	return a.dir, func() { a.drop(context.WithoutCancel(ctx)) }, nil
}

// sweep follows verify.
func (d *disk) sweep(ctx context.Context) error {
	found, err := os.ReadDir(d.work())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range found {
		dir := filepath.Join(d.work(), entry.Name())
		d.store.mu.Lock()
		inUse := d.asides[dir]
		d.store.mu.Unlock()
		if !inUse {
			err = errors.Join(err, removeTree(ctx, dir))
		}
	}
	return err
}
