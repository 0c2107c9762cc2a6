// Package volume keeps the copies of volumes that a host has, on its own disk and on shared mounts, and watches their disks.
package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
)

// ErrMissing is wrapped by the error for a copy that a sound disk does not have.
var ErrMissing = errors.New("its directory is missing")

// Owner is the host whose copies a Store keeps.
type Owner struct {
	ClusterID, HostID string
	// Memo is a file off the volumes' disk, which recalls that the disk is in use. Without one, an unmounted disk looks new.
	Memo string
}

// Store is a host's copies. It writes nothing until there is one.
type Store struct {
	owner    Owner
	minFree  int64
	log      *slog.Logger
	patience time.Duration
	local    *disk
	changed  await.Signal
	added    await.Signal  // a disk
	checks   chan struct{} // the lookups of CheckShared

	mu    sync.Mutex // also guards what changes in a disk or an entry
	disks map[domain.SharedMount]*disk
}

// entry is what is known of one copy.
type entry struct {
	exists  bool
	noted   time.Time // when that was last made sure of
	holds   int
	claimed bool // it is being restored or deleted
	touched time.Time
	filling chan struct{} // held by whoever makes it
	measure measurement
}

// Open makes the store whose own disk is at dir. It does not look at the disk, whose troubles must not keep an agent from starting.
// minFree is the space that each disk must keep free, or 0 for a default that follows its size.
func Open(dir string, owner Owner, minFree domain.Bytes, log *slog.Logger) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{owner: owner, minFree: int64(minFree), log: log, patience: diskPatience, changed: await.NewSignal(), added: await.NewSignal(), checks: make(chan struct{}, maxLookups)}
	s.local = s.newDisk(dir, filepath.Join(dir, escape(owner.ClusterID)), domain.SharedMount{})
	s.disks = map[domain.SharedMount]*disk{{}: s.local}
	return s, nil
}

// disk needs the lock.
func (s *Store) disk(mount domain.SharedMount) *disk {
	d := s.disks[mount]
	if d == nil {
		d = s.newSharedDisk(mount)
		s.disks[mount] = d
		s.added.Wake()
	}
	d.touched = time.Now()
	return d
}

// touch needs the lock.
func (s *Store) touch(appID string, c domain.Copy) (*disk, *entry) {
	d := s.disk(c.Shared)
	e := d.entry(keyOf(appID, c))
	e.touched = time.Now()
	return d, e
}

// held is a copy, whether or not it exists, that cannot be deleted or restored by anybody else.
type held struct {
	*disk
	key
	entry   *entry
	dir     string
	release func()
}

func (s *Store) hold(appID string, c domain.Copy, alone bool) (*held, error) {
	if appID == "" || c.Name == "" || c.Generation < 0 {
		return nil, domain.Errorf(domain.Invalid, "%q of application %q, generation %d, is not a volume", c.Name, appID, c.Generation)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d, e := s.touch(appID, c)
	h := &held{disk: d, key: keyOf(appID, c), entry: e}
	h.dir = filepath.Join(d.root, h.path())
	switch {
	case e.claimed:
		return nil, h.fail(domain.Errorf(domain.Conflict, "it is being restored or deleted"))
	case alone && e.holds > 0:
		return nil, h.fail(domain.Errorf(domain.Conflict, "it is in use"))
	}
	e.holds++
	e.claimed = alone
	h.release = sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		e.holds--
		e.claimed, e.touched, d.touched = false, time.Now(), time.Now()
	})
	return h, nil
}

func (h *held) data() string { return filepath.Join(h.dir, dataDir) }

func (h *held) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("volume %s at %s: %w", h.Name, h.dir, err)
}

// find fails with ErrMissing only if the disk is sound and has no trace of the copy.
func (h *held) find(ctx context.Context) error {
	err := h.promptly(ctx, func() error {
		if err := h.verify(); err != nil {
			return err
		}
		if _, err := os.Lstat(h.dir); errors.Is(err, fs.ErrNotExist) {
			return ErrMissing
		}
		info, err := os.Lstat(h.data())
		if err == nil && !info.IsDir() {
			return fmt.Errorf("%s is not a directory", h.data())
		}
		return err
	})
	if err == nil || errors.Is(err, ErrMissing) {
		h.note(err == nil)
	}
	return err
}

func (h *held) note(exists bool) {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	h.entry.noted = time.Now()
	if h.entry.exists != exists {
		h.entry.exists, h.entry.measure = exists, measurement{}
		h.store.changed.Wake()
		h.due.Wake()
	}
}

// Path is where a copy's data is, or would be. It fails if the disk is not mounted.
func (s *Store) Path(appID string, c domain.Copy) (string, error) {
	h, err := s.hold(appID, c, false)
	if err != nil {
		return "", err
	}
	defer h.release()
	if err := h.find(context.Background()); err != nil && !errors.Is(err, ErrMissing) {
		return "", h.fail(err)
	}
	return h.data(), nil
}

// Hold returns the directory of a copy that exists, which cannot be deleted until it is released.
func (s *Store) Hold(ctx context.Context, appID string, c domain.Copy) (dir string, release func(), err error) {
	h, err := s.hold(appID, c, false)
	if err != nil {
		return "", nil, err
	}
	if err := h.find(ctx); err != nil {
		h.release()
		return "", nil, h.fail(err)
	}
	return h.data(), h.release, nil
}

// Acquire is Hold for an instance. If the volume is missing and has never been filled, it makes it, with what fill (which may be nil) puts in dir.
func (s *Store) Acquire(ctx context.Context, appID string, v domain.LiveVolume, fill func(ctx context.Context, dir string) error) (dir string, release func(), err error) {
	h, err := s.hold(appID, v.Copy, false)
	if err != nil {
		return "", nil, err
	}
	switch err = h.find(ctx); {
	case errors.Is(err, ErrMissing) && v.Filled:
		err = fmt.Errorf("%w, although it has held data; put the directory back, restore the volume from a snapshot, or remove the volume to start afresh", err)
	case errors.Is(err, ErrMissing):
		err = h.create(ctx, fill)
	case err == nil:
		err = h.markUsed()
	}
	if err != nil {
		h.release()
		return "", nil, h.fail(err)
	}
	return h.data(), h.release, nil
}

// Critical reports whether a copy's disk is about to be full. It never waits for the disk.
func (s *Store) Critical(appID string, c domain.Copy) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, _ := s.touch(appID, c)
	return d.gauge.critical
}
