package vault

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	// A batch is the blobs that are asked for together, and several are read ahead.
	batchBytes   = 4 << 20
	batchBlobs   = 2048
	batchesAhead = 2
	// maxGap is how much that nobody wants is read to save a request. A batch reads no more than batchBytes of that.
	maxGap = 512 << 10
)

// Read returns a blob, verified against its ID.
func (r *Repo) Read(ctx context.Context, id ID) ([]byte, error) {
	return r.readAny(ctx, id, r.copies(id), nil)
}

// readAny tries copies in turn. failure is that of one tried before, if any.
func (r *Repo) readAny(ctx context.Context, id ID, copies []entry, failure error) ([]byte, error) {
	for _, e := range copies {
		got := []fetched{{entry: e}}
		r.readBatch(ctx, got)
		data, err := r.verify(got[0])
		if err == nil {
			return data, nil
		}
		// A copy that could not be asked for may be good, so its error outranks damage.
		if failure == nil || !errors.Is(err, ErrDamaged) {
			failure = err
		}
	}
	switch {
	case failure != nil:
		return nil, failure
	case len(r.damage) > 0:
		return nil, damaged("it lacks blob %s (%w)", id, r.damage[0])
	}
	return nil, damaged("it lacks blob %s", id)
}

// Fetch is Read for many blobs, in order. It reads ahead, and makes one request for neighbours.
// ids is called on the caller's goroutine, ahead of the results.
func (r *Repo) Fetch(ctx context.Context, ids iter.Seq[ID]) iter.Seq2[[]byte, error] {
	places := func(yield func(entry) bool) {
		for id := range ids {
			if !yield(r.likeliest(id)) {
				return
			}
		}
	}
	return func(yield func([]byte, error) bool) {
		for got := range r.scan(ctx, places) {
			if !yield(r.verifyOrSeek(ctx, got)) {
				return
			}
		}
	}
}

// likeliest is the best copy of a blob, or an entry without a pack.
func (r *Repo) likeliest(id ID) entry {
	if copies := r.copies(id); len(copies) > 0 {
		return copies[0]
	}
	return entry{id: id}
}

// verifyOrSeek is verify, but turns to the other copies of a blob that is damaged.
func (r *Repo) verifyOrSeek(ctx context.Context, got fetched) ([]byte, error) {
	if got.pack == nil {
		return r.Read(ctx, got.id)
	}
	data, err := r.verify(got)
	if !errors.Is(err, ErrDamaged) {
		return data, err
	}
	return r.readAny(ctx, got.id, slices.DeleteFunc(r.copies(got.id), func(e entry) bool { return e == got.entry }), err)
}

// fetched is a blob as it is stored, not yet verified.
type fetched struct {
	entry
	stored []byte
	err    error
}

func (r *Repo) verify(got fetched) ([]byte, error) {
	if got.err != nil {
		return nil, got.err
	}
	data, ok := r.codec.openBlob(got.id, got.stored)
	if !ok {
		return nil, damaged("%s is corrupt: the %d bytes at offset %d are not blob %s", got.pack.name, got.length, got.offset, got.id)
	}
	return data, nil
}

// scan reads entries in order, some batches ahead.
func (r *Repo) scan(ctx context.Context, entries iter.Seq[entry]) iter.Seq[fetched] {
	return func(yield func(fetched) bool) {
		var readers sync.WaitGroup
		defer readers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		var queue []chan []fetched
		deliverAllBut := func(n int) bool {
			for ; len(queue) > n; queue = queue[1:] {
				for _, got := range <-queue[0] {
					if !yield(got) {
						return false
					}
				}
			}
			return true
		}
		for batch := range batches(entries) {
			done := make(chan []fetched, 1)
			readers.Go(func() {
				r.readBatch(ctx, batch)
				done <- batch
			})
			if queue = append(queue, done); !deliverAllBut(batchesAhead) {
				return
			}
		}
		deliverAllBut(0)
	}
}

func batches(entries iter.Seq[entry]) iter.Seq[[]fetched] {
	return func(yield func([]fetched) bool) {
		var batch []fetched
		var size int64
		for e := range entries {
			batch, size = append(batch, fetched{entry: e}), size+int64(e.length)
			if size >= batchBytes || len(batch) >= batchBlobs {
				if !yield(batch) {
					return
				}
				batch, size = nil, 0
			}
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}

// span is one request, and the blobs that lie in it.
type span struct {
	pack       *pack
	start, end int64
	blobs      []*fetched
}

func spans(batch []fetched) []span {
	var placed []*fetched
	for i := range batch {
		if batch[i].pack != nil {
			placed = append(placed, &batch[i])
		}
	}
	slices.SortFunc(placed, func(a, b *fetched) int { return byPlace(a.entry, b.entry) })
	var all []span
	var wasted int64
	for _, blob := range placed {
		if n := len(all); n > 0 && all[n-1].pack == blob.pack {
			last := &all[n-1]
			if gap := max(int64(blob.offset)-last.end, 0); gap <= min(maxGap, batchBytes-wasted) {
				last.end, last.blobs, wasted = max(last.end, blob.end()), append(last.blobs, blob), wasted+gap
				continue
			}
		}
		all = append(all, span{blob.pack, int64(blob.offset), blob.end(), []*fetched{blob}})
	}
	return all
}

func (r *Repo) readBatch(ctx context.Context, batch []fetched) {
	var group errgroup.Group
	group.SetLimit(parallelCalls / 2)
	for _, s := range spans(batch) {
		group.Go(func() error {
			data, err := r.backend.Get(ctx, s.pack.name, s.start, s.end-s.start)
			for _, blob := range s.blobs {
				switch end := blob.end() - s.start; {
				case err != nil:
					blob.err = readError(s.pack.name, err)
				case end > int64(len(data)):
					blob.err = damaged("%s is truncated: it ends within or before blob %s", s.pack.name, blob.id)
				default:
					blob.stored = data[int64(blob.offset)-s.start : end]
				}
			}
			return nil
		})
	}
	_ = group.Wait() // each blob has its own error
}

// Check reads blobs, and returns those of which no copy is good. A store that cannot be asked is an error, and not damage.
// progress counts stored bytes, and may be nil.
func (r *Repo) Check(ctx context.Context, ids iter.Seq[ID], progress func(done, total int64)) (bad map[ID]error, err error) {
	var places []entry
	bad = map[ID]error{}
	for id := range ids {
		if e := r.likeliest(id); e.pack != nil {
			places = append(places, e)
		} else {
			_, bad[id] = r.readAny(ctx, id, nil, nil)
		}
	}
	slices.SortFunc(places, byPlace)
	places = slices.Compact(places)
	meter := newMeter(progress, places)
	for got := range r.scan(ctx, slices.Values(places)) {
		if _, err := r.verifyOrSeek(ctx, got); errors.Is(err, ErrDamaged) {
			bad[got.id] = err
		} else if err != nil {
			return nil, err
		}
		meter(got.entry)
	}
	return bad, nil
}

// newMeter returns a function that reports one of the entries as done.
func newMeter(progress func(done, total int64), entries []entry) func(entry) {
	var done int64
	total := storedBytes(entries)
	return func(e entry) {
		if done += int64(e.length); progress != nil {
			progress(done, total)
		}
	}
}

func storedBytes(entries []entry) (total int64) {
	for _, e := range entries {
		total += int64(e.length)
	}
	return total
}
