package custody

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/filetree"
	"serviced/internal/rpc"
	"serviced/internal/vault"
)

// shelf is an application's part of a store, with what this attempt has added to it.
// Only a reclaim takes anything from it, and that is a task too: so what it has now, it has until the attempt ends.
type shelf struct {
	*dao.Shelf
	repo *vault.Repo

	mu    sync.Mutex
	fresh []string
	added domain.Bytes
}

// open reads a store by the indexes of the given catalog.
func (a *attempt) open(ctx context.Context, catalog *dao.Catalog, store string) (*shelf, error) {
	opened, err := a.Store.OpenShelf(ctx, store, a.order.App)
	if err != nil {
		return nil, err
	}
	opened.Indexes = catalog.Indexes[store]
	s := &shelf{Shelf: opened}
	return s, s.reload(ctx)
}

func (a *attempt) currentStore() (string, error) {
	store := a.Store.CurrentStore()
	if store == nil {
		return "", errors.New("the cluster has no snapshot store; add one with `serviced snapshot store add`")
	}
	return store.Name, nil
}

func (a *attempt) openCurrent(ctx context.Context, catalog *dao.Catalog) (*shelf, error) {
	store, err := a.currentStore()
	if err != nil {
		return nil, err
	}
	return a.open(ctx, catalog, store)
}

// reload makes repo see what hosts have added.
func (s *shelf) reload(ctx context.Context) (err error) {
	if s.repo, err = vault.Open(ctx, s.Backend, s.forHosts().Access); err != nil {
		return fmt.Errorf("cannot open snapshot store %s: %w", s.Store, err)
	}
	return nil
}

func (s *shelf) forHosts() rpc.Shelf {
	s.mu.Lock()
	defer s.mu.Unlock()
	shelf := s.Shelf.Shelf
	shelf.Indexes = slices.Concat(shelf.Indexes, s.fresh)
	return shelf
}

func (s *shelf) note(saved *rpc.Saved) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fresh, s.added = append(s.fresh, saved.Indexes...), s.added+saved.Added
}

// item is a volume or an image of a snapshot.
type item struct {
	name  string
	ref   vault.Ref
	image bool
}

func imageItem(image vault.Image) item {
	return item{name: "image " + image.ID, ref: image.Archive, image: true}
}

func items(m *vault.Manifest) (all []item) {
	for _, v := range m.Volumes {
		if v.Tree != "" {
			all = append(all, item{name: "volume " + v.Name, ref: v.Tree})
		}
	}
	for _, image := range m.Images {
		all = append(all, imageItem(image))
	}
	return all
}

// walk gives every blob that an item needs, as far as they can be found out.
func (s *shelf) walk(ctx context.Context, it item, each func(vault.ID)) error {
	walk := s.repo.StreamIDs
	if !it.image {
		walk = func(ctx context.Context, tree vault.Ref, each func(vault.ID)) error {
			return filetree.Blobs(ctx, s.repo, tree, each)
		}
	}
	if err := walk(ctx, it.ref, each); err != nil {
		return fmt.Errorf("%s: %w", it.name, err)
	}
	return nil
}

// whole says why a new snapshot cannot rely on an item.
func (s *shelf) whole(ctx context.Context, it item) error {
	lacking := 0
	err := s.walk(ctx, it, func(id vault.ID) {
		if !s.repo.Has(id) {
			lacking++
		}
	})
	if err == nil && lacking > 0 {
		return fmt.Errorf("%s: %w: it lacks %d pieces", it.name, vault.ErrDamaged, lacking)
	}
	return err
}

// maxLookBack is how many manifests are searched for what a new snapshot can reuse.
const maxLookBack = 20

// inheritance is what earlier snapshots in a store have: trees by volume name, and images by ID.
type inheritance struct {
	trees  map[string]vault.Ref
	images map[string]vault.Image
}

// inherit finds the newest of each. They only save time, so a manifest that cannot be read is passed over.
func (s *shelf) inherit(ctx context.Context, snapshots []domain.Snapshot, volumes, images []string) inheritance {
	found, read := inheritance{trees: map[string]vault.Ref{}, images: map[string]vault.Image{}}, 0
	for _, snapshot := range slices.Backward(snapshots) {
		if read == maxLookBack || len(found.trees)+len(found.images) == len(volumes)+len(images) {
			break
		}
		if snapshot.Store != s.Store {
			continue
		}
		read++
		m, err := s.repo.Manifest(ctx, snapshot.ID)
		if err != nil {
			continue
		}
		for _, v := range m.Volumes {
			if found.trees[v.Name] == "" && v.Tree != "" && slices.Contains(volumes, v.Name) {
				found.trees[v.Name] = v.Tree
			}
		}
		for _, image := range m.Images {
			if found.images[image.ID].ID == "" && slices.Contains(images, image.ID) && s.whole(ctx, imageItem(image)) == nil {
				found.images[image.ID] = image
			}
		}
	}
	return found
}
