package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/diskfile"
)

const (
	diskPatience = 10 * time.Second
	// maxLookups is how many threads a hung disk can take.
	maxLookups = 4
)

// disk is the host's own volumes directory, or a shared mount.
type disk struct {
	store     *Store
	top, root string
	mount     domain.SharedMount
	lookups   chan struct{}
	due       await.Signal // to be looked at
	starting  sync.Mutex

	entries map[key]*entry
	asides  map[string]bool // the work directories in use
	touched time.Time
	watched bool
	// littered says that its work directory may hold something to sweep.
	littered bool
	// writing counts the guards, and wrote is when the last ended.
	writing int
	wrote   time.Time
	gauge   gauge
	state   domain.Disk
}

// memo recalls the directory that the host keeps copies in.
type memo struct{ Root string }

func (s *Store) newDisk(top, root string, mount domain.SharedMount) *disk {
	return &disk{
		store: s, top: top, root: root, mount: mount, lookups: make(chan struct{}, maxLookups), due: await.NewSignal(),
		entries: map[key]*entry{}, asides: map[string]bool{}, littered: true,
	}
}

func (s *Store) newSharedDisk(mount domain.SharedMount) *disk {
	return s.newDisk(mount.Path, filepath.Join(mount.Path, "serviced-"+escape(s.owner.ClusterID)), mount)
}

func (d *disk) shared() bool { return d.mount != domain.SharedMount{} }

// entry needs the lock.
func (d *disk) entry(k key) *entry {
	if d.entries[k] == nil {
		d.entries[k] = &entry{filling: make(chan struct{}, 1)}
	}
	return d.entries[k]
}

// promptly gives up on a lookup that hangs. That may still end later, so what it sets must be read only after success.
func (d *disk) promptly(ctx context.Context, look func() error) error {
	late := time.NewTimer(d.store.patience)
	defer late.Stop()
	turn, done := d.lookups, make(chan error, 1)
	for {
		select {
		case turn <- struct{}{}:
			turn = nil
			go func() {
				defer func() { <-d.lookups }()
				done <- look()
			}()
		case err := <-done:
			return err
		case <-late.C:
			return fmt.Errorf("%s has not answered for %s; check its disk or its server", d.top, d.store.patience)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Each mark has a file of its own, so that marking a mount again, or for another pool, leaves its copies usable.
func (d *disk) markFile() string { return filepath.Join(d.root, markPrefix+escape(d.mount.Mark)) }

func (d *disk) checkMount() error {
	if !filepath.IsAbs(d.mount.Path) || d.mount.Mark == "" {
		return domain.Errorf(domain.Invalid, "a shared mount needs an absolute path and a mark, and has %q and %q", d.mount.Path, d.mount.Mark)
	}
	return nil
}

// verify tells the disk from the empty directory that it is mounted on.
func (d *disk) verify() error {
	if !d.shared() {
		return d.verifyLocal()
	}
	if err := d.checkMount(); err != nil {
		return err
	}
	says, err := os.ReadFile(d.markFile())
	if errors.Is(err, fs.ErrNotExist) || err == nil && string(says) != d.mount.Mark {
		return domain.Errorf(domain.Conflict, "the pool's shared file system is not mounted at %s: %s is missing or wrong", d.top, d.markFile())
	}
	return err
}

func (d *disk) verifyLocal() error {
	// The memo is written last, so it is read first.
	var last memo
	if err := fileFormat.ReadFile(d.store.owner.Memo, &last); err != nil {
		return err
	}
	switch _, err := os.Stat(filepath.Join(d.root, inUseFile)); {
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case last.Root == d.root:
		return domain.Errorf(domain.Conflict, "%s has held volumes, and is now empty or missing; mount its disk, or if that is lost for good, delete %s", d.top, d.store.owner.Memo)
	default:
		return nil
	}
}

// start takes the host's own disk into use.
func (d *disk) start() error {
	if d.shared() {
		return nil
	}
	d.starting.Lock()
	defer d.starting.Unlock()
	inUse := filepath.Join(d.root, inUseFile)
	if _, err := os.Stat(inUse); err != nil {
		if err := d.verifyLocal(); err != nil { // it may have been unmounted a moment ago
			return err
		}
		if err := diskfile.Write(inUse, []byte("This file tells serviced that the disk is mounted.\n"), 0o600); err != nil {
			return err
		}
	}
	return d.remember()
}

func (d *disk) remember() error {
	var last memo
	path := d.store.owner.Memo
	if err := fileFormat.ReadFile(path, &last); err != nil || path == "" || last.Root == d.root {
		return err
	}
	return fileFormat.WriteFile(path, memo{Root: d.root})
}

// CheckShared says why the mount cannot be used, after marking it if asked to.
func (s *Store) CheckShared(ctx context.Context, mount domain.SharedMount, mark bool) error {
	d := s.newSharedDisk(mount)
	if err := d.checkMount(); err != nil {
		return err
	}
	d.lookups = s.checks
	return d.promptly(ctx, func() error {
		if info, err := os.Stat(mount.Path); err != nil || !info.IsDir() {
			return domain.Errorf(domain.Conflict, "%s is not a directory on this host; mount the shared file system there", mount.Path)
		}
		if mark {
			if err := diskfile.Write(d.markFile(), []byte(mount.Mark), 0o600); err != nil {
				return err
			}
		}
		if err := d.verify(); err != nil {
			return err
		}
		probe, err := os.CreateTemp(d.root, ".probe-")
		if err != nil {
			return fmt.Errorf("cannot write to %s: %w", mount.Path, err)
		}
		return errors.Join(probe.Close(), os.Remove(probe.Name()))
	})
}

// nearest is the root, or until that is made, the closest directory above it.
func (d *disk) nearest() string {
	dir := d.root
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

func (d *disk) sample(ctx context.Context) (sample, error) {
	var stat syscall.Statfs_t
	err := d.promptly(ctx, func() error {
		if err := d.verify(); err != nil {
			return err
		}
		if err := syscall.Statfs(d.nearest(), &stat); err != nil {
			return fmt.Errorf("measure %s: %w", d.top, err)
		}
		return nil
	})
	if err != nil {
		return sample{}, err
	}
	block := blockSize(&stat)
	return sample{
		at: time.Now(), size: int64(stat.Blocks) * block, free: int64(stat.Bavail) * block,
		inodes: int64(stat.Files), freeInodes: int64(stat.Ffree), minFree: d.store.minFree,
	}, nil
}
