package dao

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/rpc"
	"serviced/internal/vault"
)

const shelvesDir = "apps/"

// Shelf is an application's part of a store: Backend for this master, and the rest for hosts.
type Shelf struct {
	Backend vault.Backend
	rpc.Shelf
}

// storeClients are made when first needed, and kept for the sake of their connections.
type storeClients struct {
	mu      sync.Mutex
	creds   *pki.Credentials
	buckets map[string]keptBucket // by store name
}

type keptBucket struct {
	sealedKeys []byte // they cover the endpoint and the location too
	region     string
	backend    vault.Backend
}

// OpenShelf reaches an application's part of a store from any master, and fails unless the store is there.
// Its Indexes are those of the cached catalog.
func (s *Store) OpenShelf(ctx context.Context, storeName, appID string) (*Shelf, error) {
	record, err := s.storeRecord(storeName)
	if err != nil {
		return nil, err
	}
	shelf := &Shelf{Shelf: rpc.Shelf{Store: storeName, Masters: s.servingMasters(record)}}
	shelf.Indexes = slices.Clone(s.Catalog(appID).Indexes[storeName])
	if record.Encrypted {
		shelf.Key = s.cluster.Key.StoreKey(record.Mark, appID)
	}
	if shelf.Backend, err = s.shelfBackend(record, appID); err != nil {
		return nil, err
	}
	// Whichever master lists checks the mark first, and this prefix matches nothing.
	if _, err := shelf.Backend.List(ctx, markName+"/"); err != nil {
		return nil, err
	}
	return shelf, nil
}

// ServeShelf gives an application's part of a store for a request from a host, or if hostID is empty from a master.
func (s *Store) ServeShelf(ctx context.Context, hostID string, order rpc.Order, storeName string) (vault.Backend, error) {
	record, err := s.admitToShelf(hostID, order, storeName)
	if err != nil { // the caller may have heard sooner than this master
		if err := s.catchUp(ctx, s.catalog); err != nil {
			return nil, s.explain(err)
		}
		if record, err = s.admitToShelf(hostID, order, storeName); err != nil {
			return nil, err
		}
	}
	return s.shelfBackend(record, order.App)
}

func (s *Store) admitToShelf(hostID string, order rpc.Order, storeName string) (*storeRecord, error) {
	if hostID != "" {
		queue := s.Agenda(order.App).Queue
		if len(queue) == 0 || queue[0].ID != order.Operation || queue[0].Attempt != order.Attempt || !slices.Contains(queue[0].Hosts, hostID) {
			return nil, domain.Errorf(domain.Conflict, "operation %s has ended, was taken up by another leader or does not concern this host, "+
				"so the host may not use snapshot store %s", order.Operation, storeName)
		}
	}
	record, err := s.storeRecord(storeName)
	if err == nil && hostID == "" && s.elsewhere(record) { // passing it on could go round for ever
		return nil, domain.Errorf(domain.Unavailable, "master %s does not hold snapshot store %s", s.self.Name, storeName)
	}
	return record, err
}

func (s *Store) storeRecord(name string) (*storeRecord, error) {
	if record := one(s.cache, s.cache.store, name); record != nil {
		return record, nil
	}
	return nil, domain.Errorf(domain.NotFound, "snapshot store %q not found", name)
}

func (s *Store) elsewhere(record *storeRecord) bool {
	return record.MasterID != "" && record.MasterID != s.self.ID
}

func (s *Store) servingMasters(record *storeRecord) []string {
	var addresses []string
	if !s.elsewhere(record) {
		addresses = append(addresses, s.self.Address)
	}
	for _, master := range s.Masters() {
		if master.ID != s.self.ID && (master.ID == record.MasterID || record.MasterID == "" && master.Up) {
			addresses = append(addresses, master.Address)
		}
	}
	return addresses
}

func (s *Store) shelfBackend(record *storeRecord, appID string) (vault.Backend, error) {
	if err := domain.ValidateName("application ID", appID); err != nil {
		return nil, err
	}
	if !s.elsewhere(record) {
		whole, err := s.directBackend(record)
		if err != nil {
			return nil, err
		}
		return vault.Within(marked{whole, &record.SnapshotStore, s.self.Name}, shelvesDir+appID), nil
	}
	owner := s.StoreMaster(&record.SnapshotStore)
	if owner == nil {
		return nil, domain.Errorf(domain.Unavailable, "snapshot store %s is on the disk of master %s, which was removed", record.Name, record.MasterID)
	}
	peers, err := s.peers()
	if err != nil {
		return nil, err
	}
	return peers.Shelf(rpc.Order{App: appID}, rpc.Shelf{Store: record.Name, Masters: []string{owner.Address}}), nil
}

// peers is a client with a master's certificate.
func (s *Store) peers() (_ *rpc.Masters, err error) {
	s.clients.mu.Lock()
	defer s.clients.mu.Unlock()
	if s.clients.creds == nil {
		if s.clients.creds, err = s.cluster.CA.NewCredentials(rpc.MasterName); err != nil {
			return nil, err
		}
	}
	return rpc.NewMasters(s.clients.creds, nil), nil
}

func (s *Store) directBackend(record *storeRecord) (vault.Backend, error) {
	if !IsBucket(record.Location) {
		return vault.Dir(record.Location), nil
	}
	s.clients.mu.Lock()
	defer s.clients.mu.Unlock()
	if kept, ok := s.clients.buckets[record.Name]; ok && bytes.Equal(kept.sealedKeys, record.SealedKeys) && kept.region == record.Region {
		return kept.backend, nil
	}
	keys, err := s.openKeys(record)
	if err != nil {
		return nil, err
	}
	backend, err := newBackend(&record.SnapshotStore, *keys)
	if err != nil {
		return nil, err
	}
	kept := map[string]keptBucket{record.Name: {record.SealedKeys, record.Region, backend}}
	for name, bucket := range s.clients.buckets {
		if name != record.Name && s.SnapshotStore(name) != nil {
			kept[name] = bucket
		}
	}
	s.clients.buckets = kept
	return backend, nil
}

func newBackend(store *domain.SnapshotStore, keys S3Keys) (vault.Backend, error) {
	if !IsBucket(store.Location) {
		return vault.Dir(store.Location), nil
	}
	backend, err := vault.S3(vault.S3Config{
		Location: store.Location, Endpoint: store.Endpoint, Region: store.Region, AccessKey: keys.AccessKey, SecretKey: keys.SecretKey,
	})
	if err != nil {
		return nil, domain.Errorf(domain.Invalid, "%v", err)
	}
	return backend, nil
}
