package facade

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/shirou/gopsutil/v4/disk"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/rpc"
	"serviced/internal/vault"
)

const (
	maxStores     = 32
	maxStoreField = 1024
	// trialPatience is how long a store has to show that it works.
	trialPatience = 20 * time.Second
	// defaultRegion is what servers that have no regions accept.
	defaultRegion = "us-east-1"
)

// Stores manages the places where snapshots are kept. No reply and no error holds a secret key.
type Stores struct{ state }

// List gives every store.
func (s Stores) List(ctx context.Context) ([]api.SnapshotStore, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	list, counts, current := []api.SnapshotStore{}, countSnapshots(s.store), s.store.CurrentStore()
	for _, store := range s.store.SnapshotStores() {
		described := api.SnapshotStore{
			Name: store.Name, Location: store.Location, Master: store.MasterID, Endpoint: store.Endpoint, Region: store.Region, Encrypted: store.Encrypted,
			Current: current != nil && store.Name == current.Name, Snapshots: counts[store.Name], Risk: s.anyRisk(ctx, store), CreatedAt: store.CreatedAt,
		}
		if owner := s.store.StoreMaster(store); owner != nil {
			described.Master = owner.Name
		}
		list = append(list, described)
	}
	return list, nil
}

func (s Stores) anyRisk(ctx context.Context, store *domain.SnapshotStore) string {
	for _, host := range s.hosts(ctx) {
		if risk := s.store.StoreRisk(store, host.ID); risk != "" {
			return risk
		}
	}
	return ""
}

// countSnapshots counts them by store.
func countSnapshots(store *dao.Store) map[string]int {
	counts := map[string]int{}
	for _, holdings := range store.AllHoldings() {
		for _, snapshot := range store.Catalog(holdings.ID).Snapshots {
			counts[snapshot.Store]++
		}
	}
	return counts
}

// Add tries a store, records it, and makes it the current one.
func (s Stores) Add(ctx context.Context, name string, request api.NewSnapshotStore) (api.Result, error) {
	store, err := newStore(name, request)
	if err != nil {
		return api.Result{}, err
	}
	if err := s.sync(ctx); err != nil {
		return api.Result{}, err
	}
	if err := s.roomFor(&store); err != nil {
		return api.Result{}, err
	}
	warnings, err := s.chooseOwner(ctx, &store, request.Master)
	if err != nil {
		return api.Result{}, err
	}
	keys := dao.S3Keys(request.StoreKeys)
	trial, cancel := withTrialPatience(ctx)
	defer cancel()
	if store.Mark, err = s.store.PrepareStore(trial, store, keys); err != nil {
		return api.Result{}, domain.Errorf(domain.Invalid, "snapshot store %s was not added: %v", name, err)
	}
	if store.Encrypted {
		warnings = append(warnings, "only the cluster key opens what is stored there, so keep a copy of a master's master.json somewhere safe")
	}
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		tx.AddSnapshotStore(store, keys)
		result.IDs, result.Warnings = append(result.IDs, name), slices.Concat(warnings, s.riskWarning(ctx, &store))
		return s.roomFor(&store)
	})
}

func withTrialPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, trialPatience, fmt.Errorf("it did not answer within %s", trialPatience))
}

func newStore(name string, request api.NewSnapshotStore) (domain.SnapshotStore, error) {
	store := domain.SnapshotStore{Name: name, Location: request.Location, Encrypted: request.Encrypt, CreatedAt: now()}
	if err := domain.ValidateName("snapshot store name", name); err != nil {
		return store, err
	}
	if err := checkStoreFields(request.Location, request.Endpoint, request.Region, request.AccessKey, request.SecretKey); err != nil {
		return store, err
	}
	switch bucket := dao.IsBucket(request.Location); {
	case bucket && request.Master != "":
		return store, domain.Errorf(domain.Invalid, "--master is for a directory, and not for a bucket")
	case bucket && (request.Endpoint == "" || request.AccessKey == "" || request.SecretKey == ""):
		return store, domain.Errorf(domain.Invalid, "a bucket needs --s3-endpoint, --access-key and --secret-key-file; nothing is taken from the environment")
	case bucket:
		store.Endpoint, store.Region = request.Endpoint, cmp.Or(request.Region, defaultRegion)
	case !filepath.IsAbs(request.Location):
		return store, domain.Errorf(domain.Invalid, "%q is neither an absolute path nor s3://BUCKET/PREFIX", request.Location)
	case request.Endpoint != "" || request.Region != "" || request.StoreKeys != api.StoreKeys{}:
		return store, domain.Errorf(domain.Invalid, "an endpoint, a region and keys are for a bucket, and not for a directory")
	default:
		store.Location = filepath.Clean(request.Location)
	}
	return store, nil
}

func checkStoreFields(fields ...string) error {
	for _, field := range fields {
		if len(field) > maxStoreField || strings.ContainsFunc(field, unicode.IsControl) {
			return domain.Errorf(domain.Invalid, "a store's location, endpoint, region and keys must each be one line of at most %d bytes", maxStoreField)
		}
	}
	return nil
}

func (s Stores) roomFor(store *domain.SnapshotStore) error {
	stores := s.store.SnapshotStores()
	for _, other := range stores {
		if other.Name == store.Name || other.Mark == store.Mark {
			return domain.Errorf(domain.Conflict, "snapshot store %s exists already, at %s", other.Name, other.Location)
		}
	}
	if len(stores) >= maxStores {
		return domain.Errorf(domain.Conflict, "the cluster has %d snapshot stores, which is the most; remove one with `serviced snapshot store remove`", maxStores)
	}
	return nil
}

// chooseOwner sets the master whose disk has a directory. A lone master cannot learn from others that it is shared, so its file system decides.
func (s Stores) chooseOwner(ctx context.Context, store *domain.SnapshotStore, name string) (warnings []string, err error) {
	masters := s.store.Masters()
	switch {
	case dao.IsBucket(store.Location):
		return nil, nil
	case name != "":
		owner, err := pick("master", name, masters, masterIdentity)
		if err == nil {
			store.MasterID = owner.ID
		}
		return nil, err
	}
	for _, master := range masters {
		if !master.Up {
			warnings = append(warnings, fmt.Sprintf("master %s is down, so it was not checked for having %s mounted", master.Name, store.Location))
		}
	}
	if len(masters)-len(warnings) <= 1 && !onNetwork(ctx, store.Location) {
		store.MasterID = s.store.Self().ID
		return []string{fmt.Sprintf("%s is not on a network file system, so it counts as a disk of master %s", store.Location, s.store.Self().Name)}, nil
	}
	return warnings, nil
}

func onNetwork(ctx context.Context, dir string) bool {
	usage, err := disk.UsageWithContext(ctx, dir)
	return err == nil && slices.ContainsFunc([]string{"nfs", "cifs", "smb", "ceph", "fuse", "lustre", "gfs", "gpfs", "ocfs", "afs"},
		func(kind string) bool { return strings.HasPrefix(usage.Fstype, kind) })
}

func (s Stores) riskWarning(ctx context.Context, store *domain.SnapshotStore) []string {
	if risk := s.anyRisk(ctx, store); risk != "" {
		return []string{fmt.Sprintf("snapshot store %s: %s", store.Name, risk)}
	}
	return nil
}

func (s Stores) find(name string) (*domain.SnapshotStore, error) {
	return pick("snapshot store", name, s.store.SnapshotStores(), func(s *domain.SnapshotStore) (string, string) { return s.Name, s.Name })
}

// Use makes a store the one that new snapshots go to. Earlier ones stay where they are.
func (s Stores) Use(ctx context.Context, name string) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		store, err := s.find(name)
		if err != nil || store == s.store.CurrentStore() {
			return err
		}
		if store.MasterID != "" && s.store.StoreMaster(store) == nil {
			return domain.Errorf(domain.Conflict, "snapshot store %s is on the disk of a master that was removed", name)
		}
		tx.UseSnapshotStore(store)
		result.IDs, result.Warnings = append(result.IDs, name), s.riskWarning(ctx, store)
		return nil
	})
}

// SetKeys replaces the keys of a bucket with others that prove to work.
func (s Stores) SetKeys(ctx context.Context, name string, keys api.StoreKeys) (api.Result, error) {
	if err := cmp.Or(checkStoreFields(keys.AccessKey, keys.SecretKey), s.sync(ctx)); err != nil {
		return api.Result{}, err
	}
	tried, err := s.find(name)
	if err != nil {
		return api.Result{}, err
	}
	if !dao.IsBucket(tried.Location) {
		return api.Result{}, domain.Errorf(domain.Invalid, "snapshot store %s is a directory, and has no keys", name)
	}
	trial, cancel := withTrialPatience(ctx)
	defer cancel()
	if _, err := s.store.TryStore(trial, *tried, dao.S3Keys(keys)); err != nil {
		return api.Result{}, domain.Errorf(domain.Invalid, "the keys were not changed: %v", err)
	}
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if store := s.store.SnapshotStore(name); store == nil || store.Mark != tried.Mark {
			return domain.Errorf(domain.Conflict, "snapshot store %s was removed meanwhile", name)
		}
		tx.SetStoreKeys(tried, dao.S3Keys(keys))
		result.IDs = append(result.IDs, name)
		return nil
	})
}

// Remove forgets a store that nothing needs. It deletes no file.
func (s Stores) Remove(ctx context.Context, name string) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		store, err := s.find(name)
		if err != nil {
			return err
		}
		if store == s.store.CurrentStore() {
			return domain.Errorf(domain.Conflict, "snapshot store %s is the current one; first choose another with `serviced snapshot store use` or `add`", name)
		}
		// Operations are looked at first: one that ends in between has recorded its snapshot by then.
		for _, holdings := range s.store.AllHoldings() {
			queue := s.store.Agenda(holdings.ID).Queue
			// Reclaiming records no snapshot, and may never end in a store that is lost.
			if len(queue) > 0 && queue[0].State == domain.OperationRunning && queue[0].Kind != domain.OperationReclaim {
				return domain.Errorf(domain.Conflict, "a %s of %s is under way, and may be using snapshot store %s; try again when it has ended",
					queue[0].Kind, holdings.Label(), name)
			}
		}
		if count := countSnapshots(s.store)[name]; count > 0 {
			return domain.Errorf(domain.Conflict, "snapshot store %s has %d snapshots; remove them first", name, count)
		}
		tx.RemoveSnapshotStore(store)
		result.IDs, result.Warnings = append(result.IDs, name), []string{"nothing was deleted from " + store.Location}
		return nil
	})
}

// Shelf gives an application's part of a store to a host that an operation names, or if hostID is empty to a master.
func (m Members) Shelf(ctx context.Context, hostID string, order rpc.Order, store string) (vault.Backend, error) {
	return m.store.ServeShelf(ctx, hostID, order, store)
}

// TryStore tries a directory for another master.
func (m Members) TryStore(ctx context.Context, store domain.SnapshotStore) (mark string, err error) {
	if err := m.sync(ctx); err != nil {
		return "", err
	}
	return m.store.TryStore(ctx, store, dao.S3Keys{})
}
