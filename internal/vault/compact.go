package vault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Small packs are joined once there are many: every snapshot leaves one for each host.
const (
	smallPack      = packBytes / 8
	manySmallPacks = 16
)

// Compaction is what Compact proposes.
type Compaction struct {
	// Indexes replace all that the Repo had. There is at most one.
	Indexes []string
	// Garbage is for Sweep, once Indexes have been committed.
	Garbage []string
	// Freed is the size of Garbage, less that of what was written.
	Freed int64
}

// CompactOption is Spare or DropDamaged.
type CompactOption func(*compactOptions)

type compactOptions struct {
	spared  []string
	suspect map[ID]error
}

// Spare keeps indexes and their packs out of the garbage: those of manifests that the caller does not know.
// If one of them is gone, it may have been replaced, and so every index that the Repo does not have is spared.
func Spare(indexes ...string) CompactOption {
	return func(o *compactOptions) { o.spared = append(o.spared, indexes...) }
}

// DropDamaged reads again the blobs that Check found bad, and leaves out of the new index the copies that are indeed corrupt.
// The next snapshot that has such a blob then stores it afresh, which also mends the older ones.
func DropDamaged(bad map[ID]error) CompactOption {
	return func(o *compactOptions) { o.suspect = bad }
}

// Compact copies what is live out of packs that are mostly dead, and writes one index of all that is live. It deletes nothing.
// Nobody else may write to the repository until the caller has committed the result. progress may be nil.
func (r *Repo) Compact(ctx context.Context, live func(ID) bool, progress func(done, total int64), options ...CompactOption) (Compaction, error) {
	var o compactOptions
	for _, option := range options {
		option(&o)
	}
	// Listing comes first, so that nothing written from here on can be taken for garbage.
	listing, err := r.backend.List(ctx, "")
	if err != nil {
		return Compaction{}, fmt.Errorf("list the snapshot store: %w", err)
	}
	next := r.contents()
	needed, err := r.spared(ctx, o.spared, next, listing)
	if err != nil {
		return Compaction{}, err
	}
	kept, dropped, err := r.choose(ctx, next.tables, live, o.suspect)
	if err != nil {
		return Compaction{}, err
	}
	stay, move := planRepack(kept, needed)
	var result Compaction
	if dropped || len(move) > 0 || len(next.indexes) > 1 || len(r.damage) > 0 {
		var added int64
		if next, added, err = r.rewrite(ctx, stay, move, progress); err != nil {
			return Compaction{}, err
		}
		result.Freed = -added
	}
	next.mark(needed)
	for _, object := range listing {
		if IsData(object.Name) && !needed[object.Name] {
			result.Garbage, result.Freed = append(result.Garbage, object.Name), result.Freed+object.Size
		}
	}
	result.Indexes, result.Freed = slices.Clone(next.indexes), max(result.Freed, 0)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.compacted = &next
	return result, nil
}

// mark enters the objects that c consists of.
func (c contents) mark(names map[string]bool) {
	for _, name := range slices.Concat(c.indexes, c.parts) {
		names[name] = true
	}
	for _, t := range c.tables {
		for _, e := range t {
			if !e.pack.stray {
				names[e.pack.name] = true
			}
		}
	}
}

// spared returns the names of the objects that some indexes need.
func (r *Repo) spared(ctx context.Context, indexes []string, own contents, listing []Object) (map[string]bool, error) {
	found, err := r.load(ctx, indexes)
	if err == nil && len(found.damage) > 0 {
		indexes = slices.Clone(indexes)
		ours := slices.Concat(own.indexes, own.parts)
		for _, object := range listing {
			if strings.HasPrefix(object.Name, indexesDir) && IsData(object.Name) && !slices.Contains(ours, object.Name) {
				indexes = append(indexes, object.Name)
			}
		}
		found, err = r.load(ctx, indexes)
	}
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	contents{indexes: indexes, parts: found.parts}.mark(names)
	for name := range found.packs {
		names[name] = true
	}
	// An index that is there but garbled may name any pack.
	if slices.ContainsFunc(found.damage, func(err error) bool { return !errors.Is(err, fs.ErrNotExist) }) {
		for _, object := range listing {
			names[object.Name] = names[object.Name] || strings.HasPrefix(object.Name, packsDir)
		}
	}
	return names, nil
}

// choose returns the copies to keep, by place. A live blob's copy is given up only for one that has just been read and found good,
// or because it is suspect and has just been found corrupt.
func (r *Repo) choose(ctx context.Context, tables []table, live func(ID) bool, suspect map[ID]error) (kept []entry, dropped bool, err error) {
	all := newTable(slices.Concat(tables...))
	var doubtful []entry
	kept = all[:0]
	runs(all, func(a, b entry) bool { return a.id == b.id }, func(copies []entry) {
		switch id := copies[0].id; {
		case !live(id):
		case len(copies) == 1 && suspect[id] == nil:
			kept = append(kept, copies[0])
		default:
			doubtful = append(doubtful, copies...)
		}
	})
	slices.SortFunc(doubtful, byPlace)
	good := map[ID]entry{}
	var bad []entry
	for got := range r.scan(ctx, slices.Values(doubtful)) {
		switch _, err := r.verify(got); {
		case err == nil:
			if best, ok := good[got.id]; !ok || !best.pack.dependable() {
				good[got.id] = got.entry
			}
		case !errors.Is(err, ErrDamaged):
			return nil, false, err
		case got.err != nil || suspect[got.id] == nil: // a pack that is missing or short may be put back
			bad = append(bad, got.entry)
		}
	}
	for _, e := range bad {
		if _, ok := good[e.id]; !ok {
			kept = append(kept, e)
		}
	}
	for _, e := range good {
		kept = append(kept, e)
	}
	slices.SortFunc(kept, byPlace)
	return kept, len(kept) < len(all), nil
}

// planRepack divides entries, which are in the order of their places, into those that stay there and those that move to new packs.
func planRepack(kept []entry, spared map[string]bool) (stay, move []entry) {
	isSmall := func(p *pack) bool { return p.size < smallPack && !spared[p.name] && !p.lost }
	small := 0
	runs(kept, samePack, func(run []entry) {
		if isSmall(run[0].pack) {
			small++
		}
	})
	stay = kept[:0]
	runs(kept, samePack, func(run []entry) {
		p := run[0].pack
		const overhead = 256 // more than a pack's header and the frame of its table
		used := storedBytes(run) + int64(len(run)*entrySize) + overhead
		mostlyDead := used < p.size/2 && !spared[p.name] && !p.lost
		if p.stray || mostlyDead || isSmall(p) && small >= manySmallPacks {
			move = append(move, run...)
		} else {
			stay = append(stay, run...)
		}
	})
	return stay, move
}

// rewrite copies blobs to new packs, and writes an index of those and of the ones that stay.
func (r *Repo) rewrite(ctx context.Context, stay, move []entry, progress func(done, total int64)) (contents, int64, error) {
	ctx, fail := context.WithCancelCause(ctx)
	p := newPacker(ctx, fail, r)
	defer p.uploads.Wait()
	defer fail(nil)
	meter := newMeter(progress, move)
	for got := range r.scan(ctx, slices.Values(move)) {
		switch _, err := r.verify(got); {
		case ctx.Err() != nil:
			return contents{}, 0, context.Cause(ctx)
		case err == nil:
			p.add(got.id, func(pack []byte) []byte { return append(pack, got.stored...) })
		case !errors.Is(err, ErrDamaged):
			return contents{}, 0, err
		case !got.pack.stray:
			stay = append(stay, got.entry) // one bad reading is no ground to give it up
		}
		meter(got.entry)
	}
	for part := range slices.Chunk(stay, partEntries) {
		p.list(part, 0)
	}
	return p.flush()
}

// Sweep deletes the garbage of a Compaction whose Indexes have been committed. The Repo must be the one that made it,
// or have been opened with those indexes. From then on it has only what they list.
func (r *Repo) Sweep(ctx context.Context, garbage []string) error {
	r.mu.Lock()
	if r.compacted != nil {
		r.current, r.compacted = *r.compacted, nil
	}
	r.mu.Unlock()
	needed := map[string]bool{}
	r.contents().mark(needed)
	for _, name := range garbage {
		if !IsData(name) || needed[name] {
			return fmt.Errorf("%s is not garbage, so nothing was deleted from the snapshot store", name)
		}
	}
	// Indexes go first, so that none is left that names a deleted pack.
	for _, dir := range []string{indexesDir, packsDir} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelCalls)
		for _, name := range garbage {
			if strings.HasPrefix(name, dir) {
				group.Go(func() error { return r.backend.Delete(ctx, name) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}
