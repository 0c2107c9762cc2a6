package dao

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"serviced/coordinator"
	"serviced/domain"
)

// S3Keys open a bucket. They are stored sealed.
type S3Keys struct{ AccessKey, SecretKey string }

type storeRecord struct {
	domain.SnapshotStore
	// Chosen is highest in the current store, so that one write changes which that is.
	Chosen     int64
	SealedKeys []byte `json:",omitempty"`
}

// IsBucket reports whether a store's Location is on S3.
func IsBucket(location string) bool { return strings.HasPrefix(location, "s3://") }

func (s *Store) storeRecords() []*storeRecord {
	return all(s.cache, s.cache.stores, s.cache.store, func(a, b *storeRecord) int { return cmp.Compare(a.Name, b.Name) })
}

func (c *cache) store(name string) *storeRecord { return c.stores[name].record }

// SnapshotStores lists the snapshot stores by name.
func (s *Store) SnapshotStores() []*domain.SnapshotStore {
	var stores []*domain.SnapshotStore
	for _, record := range s.storeRecords() {
		stores = append(stores, &record.SnapshotStore)
	}
	return stores
}

// SnapshotStore is the store with that name, or nil.
func (s *Store) SnapshotStore(name string) *domain.SnapshotStore {
	if record := one(s.cache, s.cache.store, name); record != nil {
		return &record.SnapshotStore
	}
	return nil
}

// CurrentStore is where new snapshots go. It is nil only in a cluster's first moments.
func (s *Store) CurrentStore() *domain.SnapshotStore {
	if record := s.currentStore(); record != nil {
		return &record.SnapshotStore
	}
	return nil
}

func (s *Store) currentStore() *storeRecord {
	records := s.storeRecords()
	if len(records) == 0 {
		return nil
	}
	return slices.MaxFunc(records, func(a, b *storeRecord) int { return cmp.Compare(a.Chosen, b.Chosen) })
}

// StoreMaster is the master whose disk has a store, or nil if it is on none's or that master was removed.
func (s *Store) StoreMaster(store *domain.SnapshotStore) *Master {
	for _, master := range s.Masters() {
		if master.ID == store.MasterID {
			return master
		}
	}
	return nil
}

// keysLabel is sealed with the keys, so that they cannot be sent to another server by changing the record.
func keysLabel(store *domain.SnapshotStore) []byte {
	return []byte("snapshot store\x00" + store.Endpoint + "\x00" + store.Location + "\x00")
}

func (s *Store) sealKeys(store *domain.SnapshotStore, keys S3Keys) []byte {
	if !IsBucket(store.Location) {
		return nil
	}
	return s.cluster.Key.Seal(slices.Concat(keysLabel(store), encode(keys)))
}

func (s *Store) openKeys(record *storeRecord) (*S3Keys, error) {
	plain, err := s.cluster.Key.Open(record.SealedKeys)
	keys, own := bytes.CutPrefix(plain, keysLabel(&record.SnapshotStore))
	if err != nil || !own {
		return nil, fmt.Errorf("the keys of snapshot store %s cannot be read; give them again with `serviced snapshot store set-keys`", record.Name)
	}
	return decode[S3Keys](keys)
}

// Each change to the stores holds only if nothing at all was changed since they were read.

// AddSnapshotStore records a store that PrepareStore has marked, and makes it the current one.
func (tx *Tx) AddSnapshotStore(store domain.SnapshotStore, keys S3Keys) {
	tx.alone = true
	tx.create(storesDir, store.Name, storeRecord{SnapshotStore: store, Chosen: tx.nextChosen(), SealedKeys: tx.store.sealKeys(&store, keys)})
}

// UseSnapshotStore makes a store the current one.
func (tx *Tx) UseSnapshotStore(store *domain.SnapshotStore) {
	tx.changeStore(store, func(record *storeRecord) { record.Chosen = tx.nextChosen() })
}

// SetStoreKeys replaces the keys of a bucket.
func (tx *Tx) SetStoreKeys(store *domain.SnapshotStore, keys S3Keys) {
	tx.changeStore(store, func(record *storeRecord) { record.SealedKeys = tx.store.sealKeys(store, keys) })
}

func (tx *Tx) changeStore(store *domain.SnapshotStore, change func(*storeRecord)) {
	record := *cmp.Or(one(tx.store.cache, tx.store.cache.store, store.Name), &storeRecord{}) // if it has just gone, the commit fails
	change(&record)
	tx.alone = true
	tx.add(coordinator.Set(child(storesDir, store.Name), encode(record), coordinator.AnyVersion))
}

func (tx *Tx) nextChosen() int64 { return cmp.Or(tx.store.currentStore(), &storeRecord{}).Chosen + 1 }

// RemoveSnapshotStore forgets a store that has no snapshots, and all that catalogs say of it. Its files stay.
func (tx *Tx) RemoveSnapshotStore(store *domain.SnapshotStore) {
	tx.alone = true
	tx.add(coordinator.Delete(child(storesDir, store.Name), coordinator.AnyVersion))
	for _, holdings := range tx.store.AllHoldings() {
		if catalog := tx.store.Catalog(holdings.ID); len(catalog.Indexes[store.Name])+len(catalog.Discarded[store.Name]) > 0 {
			delete(catalog.Indexes, store.Name)
			delete(catalog.Discarded, store.Name)
			tx.PutCatalog(catalog)
		}
	}
}

// StoreRisk says how a store would die with a host, as "it is ...". It is empty if the store is not known to be on that machine.
func (s *Store) StoreRisk(store *domain.SnapshotStore, hostID string) string {
	host := s.Host(hostID)
	if store == nil || host == nil {
		return ""
	}
	machine := machineOf(host.Report.Address)
	if owner := s.StoreMaster(store); owner != nil && machineOf(owner.Address) == machine {
		return fmt.Sprintf("it is on the disk of master %s, and would die with host %s", owner.Name, host.Report.Name)
	}
	endpoint, err := url.Parse(store.Endpoint)
	if err != nil || endpoint.Host == "" {
		return ""
	}
	server := machineOf(endpoint.Host)
	isMaster := slices.ContainsFunc(s.Masters(), func(m *Master) bool { return machineOf(m.Address) == machine })
	if server == machine || server == loopback && isMaster {
		return fmt.Sprintf("it is served from %s, and would die with host %s", endpoint.Host, host.Report.Name)
	}
	return ""
}

const loopback = "localhost"

// machineOf is the same for addresses that must be one machine's.
func machineOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	address = strings.ToLower(strings.Trim(address, "[]"))
	if ip, err := netip.ParseAddr(address); err == nil && (ip.IsLoopback() || ip.IsUnspecified()) {
		return loopback
	}
	return address
}
