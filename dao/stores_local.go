package dao

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"serviced/domain"
	"serviced/internal/diskfile"
	"serviced/internal/vault"
)

// LocalStore names the store that a cluster starts with.
const LocalStore = "local"

// KeepLocalStore makes dir the store of a cluster that has none, until ctx ends. It also follows a data directory that was moved.
func (s *Store) KeepLocalStore(ctx context.Context, dir string) {
	feed := s.Watch(TopicSeats)
	defer feed.Close()
	for said := ""; ctx.Err() == nil; {
		var again <-chan time.Time
		if s.Connected() {
			if err := s.Update(ctx, func(tx *Tx) error { return s.settleLocalStore(ctx, tx, dir) }); err != nil && ctx.Err() == nil {
				if err.Error() != said {
					s.log.Warn("cannot set up the local snapshot store", "error", err)
				}
				said, again = err.Error(), time.After(recheckPause)
			}
		}
		select {
		case <-feed.Wake():
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (s *Store) settleLocalStore(ctx context.Context, tx *Tx, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if local := s.SnapshotStore(LocalStore); local != nil && local.MasterID == s.self.ID && local.Location != dir {
		if mark, _ := readMark(ctx, vault.Dir(dir)); mark != nil && mark.Mark == local.Mark {
			tx.changeStore(local, func(record *storeRecord) { record.Location = dir })
		}
	}
	if len(s.SnapshotStores())+len(s.unreadable(storesDir)) > 0 {
		return nil
	}
	if err := makeDurableDir(dir); err != nil {
		return err
	}
	store := domain.SnapshotStore{Name: LocalStore, Location: dir, MasterID: s.self.ID, CreatedAt: time.Now().UTC().Round(0)}
	if store.Mark, err = s.claim(ctx, vault.Dir(dir), &store); err == nil {
		tx.AddSnapshotStore(store, S3Keys{})
	}
	return err
}

func makeDurableDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return diskfile.Sync(filepath.Dir(dir))
}
