package dao

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/vault"
)

const (
	markName     = "serviced-store"
	maxMarkBytes = 4 << 10
)

// markRecord is the one object of a store that belongs to no application.
type markRecord struct {
	Cluster, Mark string
	Encrypted     bool
}

// readMark returns nil if there is none.
func readMark(ctx context.Context, backend vault.Backend) (*markRecord, error) {
	data, err := backend.Get(ctx, markName, 0, maxMarkBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	mark, err := decode[markRecord](data)
	if err != nil {
		return nil, fmt.Errorf("cannot read its file %s: %w", markName, err)
	}
	return mark, nil
}

// marked is a store whose mark is checked whenever its absence would mislead, since a mount can go at any time.
type marked struct {
	vault.Backend
	store  *domain.SnapshotStore
	master string
}

func (m marked) check(ctx context.Context) error {
	mark, err := readMark(ctx, m.Backend)
	switch {
	case err != nil:
	case mark == nil && IsBucket(m.store.Location):
		err = fmt.Errorf("%s lacks the object %s; check that it is the right bucket and server", m.store.Location, markName)
	case mark == nil:
		err = fmt.Errorf("%s lacks the file %s; check that it is mounted there", m.store.Location, markName)
	case mark.Mark != m.store.Mark:
		err = fmt.Errorf("%s holds another store", m.store.Location)
	default:
		return nil
	}
	return domain.Errorf(domain.Unavailable, "master %s cannot use snapshot store %s: %v", m.master, m.store.Name, err)
}

func (m marked) Put(ctx context.Context, name string, data []byte) error {
	if err := m.check(ctx); err != nil {
		return err
	}
	if err := m.Backend.Put(ctx, name, data); err != nil || IsBucket(m.store.Location) {
		return err
	}
	return m.check(ctx)
}

func (m marked) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	data, err := m.Backend.Get(ctx, name, offset, length)
	if errors.Is(err, fs.ErrNotExist) {
		if err := m.check(ctx); err != nil {
			return nil, err
		}
	}
	return data, err
}

func (m marked) List(ctx context.Context, prefix string) ([]vault.Object, error) {
	if err := m.check(ctx); err != nil {
		return nil, err
	}
	return m.Backend.List(ctx, prefix)
}

func (m marked) Delete(ctx context.Context, name string) error {
	if err := m.check(ctx); err != nil {
		return err
	}
	return m.Backend.Delete(ctx, name)
}

// PrepareStore marks a new store, and returns its mark once every live master that is to use a directory has tried it.
func (s *Store) PrepareStore(ctx context.Context, store domain.SnapshotStore, keys S3Keys) (mark string, err error) {
	if store.MasterID == "" || store.MasterID == s.self.ID {
		if store.Mark, err = s.TryStore(ctx, store, keys); err != nil || IsBucket(store.Location) {
			return store.Mark, err
		}
	}
	peers, err := s.peers()
	if err != nil {
		return "", err
	}
	defer peers.Close()
	for _, master := range s.Masters() {
		if master.ID != s.self.ID && (master.ID == store.MasterID || store.MasterID == "" && master.Up) {
			if store.Mark, err = peers.TryStore(ctx, master.Address, store); err != nil {
				return "", fmt.Errorf("asking master %s: %w", master.Name, err)
			}
		}
	}
	return store.Mark, nil
}

// RetryStore tries a recorded store as it was tried when it was added.
func (s *Store) RetryStore(ctx context.Context, name string) error {
	record, err := s.storeRecord(name)
	if err != nil {
		return err
	}
	keys := &S3Keys{}
	if IsBucket(record.Location) {
		if keys, err = s.openKeys(record); err != nil {
			return err
		}
	}
	_, err = s.PrepareStore(ctx, record.SnapshotStore, *keys)
	return err
}

// TryStore checks that this master finds a store's mark there, and can write, read, list and delete. A store without a Mark is given one.
func (s *Store) TryStore(ctx context.Context, store domain.SnapshotStore, keys S3Keys) (mark string, err error) {
	backend, err := newBackend(&store, keys)
	if err == nil && store.Mark == "" {
		store.Mark, err = s.claim(ctx, backend, &store)
	}
	if err != nil {
		return "", err
	}
	checked, probe := marked{backend, &store, s.self.Name}, "probe-"+pki.RandomID(12)
	if err := checked.Put(ctx, probe, []byte(probe)); err != nil {
		return "", err
	}
	listing, listErr := checked.List(ctx, probe)
	data, readErr := checked.Get(ctx, probe, 1, 4)
	if err := errors.Join(listErr, readErr, checked.Delete(ctx, probe)); err != nil {
		return "", err
	}
	if len(listing) != 1 || string(data) != probe[1:5] {
		return "", fmt.Errorf("%s does not at once list and give back what is written to it", store.Location)
	}
	return store.Mark, nil
}

// claim writes a new mark, or takes up one that this cluster left: what was encrypted there then stays readable.
func (s *Store) claim(ctx context.Context, backend vault.Backend, store *domain.SnapshotStore) (string, error) {
	found, err := readMark(ctx, backend)
	if err != nil {
		return "", err
	}
	if found != nil {
		stores := s.SnapshotStores()
		if i := slices.IndexFunc(stores, func(other *domain.SnapshotStore) bool { return other.Mark == found.Mark }); i >= 0 {
			return "", fmt.Errorf("%s is snapshot store %s already", store.Location, stores[i].Name)
		}
		if found.Cluster != s.cluster.ID {
			return "", fmt.Errorf("%s is a store of another cluster (%s); choose another directory or prefix", store.Location, found.Cluster)
		}
		if found.Encrypted == store.Encrypted {
			return found.Mark, nil
		}
		if left, err := backend.List(ctx, shelvesDir); err != nil {
			return "", err
		} else if len(left) > 0 {
			return "", fmt.Errorf("%s holds data from when it was a store with the other choice of --encrypt; make the same choice, or empty it", store.Location)
		}
	}
	mark := markRecord{Cluster: s.cluster.ID, Mark: pki.RandomID(32), Encrypted: store.Encrypted}
	return mark.Mark, backend.Put(ctx, markName, encode(mark))
}
