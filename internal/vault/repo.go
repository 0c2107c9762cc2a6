package vault

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// parallelCalls is how many small requests are made of a backend at once.
const parallelCalls = 8

// Repo is one application's part of a store, as it was when opened, and what its Writers have flushed since.
// It is safe for concurrent use.
type Repo struct {
	backend Backend
	codec   *codec
	damage  []error

	mu      sync.RWMutex
	current contents
	// compacted is what the last Compact proposed, which becomes current at Sweep.
	compacted *contents
}

// contents is a set of indexes and what they list. Its slices are never changed, only replaced.
type contents struct {
	indexes, parts []string
	tables         []table
}

// Open reads the indexes that count. If one is lost, blobs are looked for in the packs themselves, and Damage says so.
func Open(ctx context.Context, backend Backend, access Access) (*Repo, error) {
	codec, err := newCodec(access.Key)
	if err != nil {
		return nil, err
	}
	r := &Repo{backend: backend, codec: codec}
	listing, err := backend.List(ctx, packsDir)
	if err != nil {
		return nil, fmt.Errorf("list the snapshot store: %w", err)
	}
	found, err := r.load(ctx, access.Indexes)
	if err != nil {
		return nil, err
	}
	if len(found.damage) > 0 {
		if err := r.salvage(ctx, listing, found); err != nil {
			return nil, err
		}
	}
	sizes := make(map[string]int64, len(listing))
	for _, object := range listing {
		sizes[object.Name] = object.Size
	}
	for name, p := range found.packs {
		size, ok := sizes[name]
		if p.lost = size != p.size; !ok {
			found.damage = append(found.damage, damaged("%s is missing", name))
		} else if p.lost {
			found.damage = append(found.damage, damaged("%s has %d bytes, and should have %d", name, size, p.size))
		}
	}
	r.damage = found.damage
	r.current = contents{indexes: slices.Clone(access.Indexes), parts: found.parts}
	for _, entries := range found.entries {
		r.current.tables = append(r.current.tables, newTable(entries))
	}
	r.current.tables = mergeSmall(r.current.tables)
	return r, nil
}

// mergeSmall joins small tables, so that a look-up searches few. Large ones are left, since joining them would double their memory.
func mergeSmall(tables []table) []table {
	var merged []table
	var small []entry
	for _, t := range tables {
		if len(t) >= partEntries {
			merged = append(merged, t)
		} else if small = append(small, t...); len(small) >= partEntries {
			merged, small = append(merged, newTable(small)), nil
		}
	}
	return append(merged, newTable(small))
}

// Damage lists the packs and indexes that Open found missing or garbled. Only Check says which blobs are lost by that.
func (r *Repo) Damage() []error { return r.damage }

// loaded is what some indexes say.
type loaded struct {
	mu      sync.Mutex
	parts   []string
	packs   map[string]*pack
	entries [][]entry
	damage  []error
}

func (l *loaded) pack(name string, size int64) *pack {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.packs[name] == nil {
		l.packs[name] = &pack{name: name, size: size}
	}
	return l.packs[name]
}

// note records what was read of an object, and returns its error unless that is damage.
func (l *loaded) note(parts []string, entries []entry, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(err, ErrDamaged) {
		l.damage = append(l.damage, err)
		return nil
	}
	l.parts, l.entries = append(l.parts, parts...), append(l.entries, entries)
	return err
}

// load reads indexes and their parts.
func (r *Repo) load(ctx context.Context, indexes []string) (*loaded, error) {
	found := &loaded{packs: map[string]*pack{}}
	asked := map[string]bool{}
	for len(indexes) > 0 {
		known := len(found.parts)
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelCalls)
		for _, name := range indexes {
			if !asked[name] {
				asked[name] = true
				group.Go(func() error { return found.note(r.getIndex(ctx, name, found.pack)) })
			}
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		indexes = slices.Clone(found.parts[known:])
	}
	return found, nil
}

// salvage adds the blobs of every pack that no index names, from the packs' own tables.
func (r *Repo) salvage(ctx context.Context, listing []Object, found *loaded) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, object := range listing {
		if found.packs[object.Name] == nil && IsData(object.Name) {
			group.Go(func() error {
				entries, err := r.packTable(ctx, &pack{name: object.Name, size: object.Size, stray: true})
				return found.note(nil, entries, err)
			})
		}
	}
	return group.Wait()
}

// packTable reads what a pack says of itself.
func (r *Repo) packTable(ctx context.Context, p *pack) ([]entry, error) {
	const lengthSize = 4
	end := max(p.size-lengthSize, 0)
	tail, err := r.backend.Get(ctx, p.name, end, lengthSize)
	if err != nil {
		return nil, readError(p.name, err)
	}
	if len(tail) < lengthSize || int64(binary.BigEndian.Uint32(tail)) > min(end, MaxObject) {
		return nil, damaged("%s is truncated or corrupt", p.name)
	}
	length := int64(binary.BigEndian.Uint32(tail))
	record, err := r.backend.Get(ctx, p.name, end-length, length)
	if err != nil {
		return nil, readError(p.name, err)
	}
	body, err := r.codec.openRecord(p.name, record)
	if err != nil {
		return nil, err
	}
	return (&decoder{rest: body}).entries(nil, p), nil
}

func (r *Repo) contents() contents {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.current
}

func (r *Repo) adopt(added contents) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = contents{
		indexes: slices.Concat(r.current.indexes, added.indexes),
		parts:   slices.Concat(r.current.parts, added.parts),
		tables:  mergeSmall(slices.Concat(r.current.tables, added.tables)),
	}
}

// Has reports whether a new snapshot may refer to a blob without storing it.
func (r *Repo) Has(id ID) bool { return hasDependable(r.contents().tables, id) }

// copies lists where a blob lies, the likeliest place first.
func (r *Repo) copies(id ID) []entry {
	var found []entry
	for _, t := range r.contents().tables {
		found = append(found, t.copies(id)...)
	}
	if best := slices.IndexFunc(found, func(e entry) bool { return !e.pack.lost }); best > 0 {
		found[0], found[best] = found[best], found[0]
	}
	return found
}
