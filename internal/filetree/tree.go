package filetree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"serviced/internal/vault"
)

// Blobs gives every blob that a tree needs, those of its listing included. Some may come more than once.
func Blobs(ctx context.Context, repo *vault.Repo, tree vault.Ref, each func(vault.ID)) error {
	if err := repo.StreamIDs(ctx, tree, each); err != nil {
		return fmt.Errorf("read the listing of files: %w", err)
	}
	return eachEntry(ctx, repo, tree, func(e *entry) error {
		for _, id := range e.blobs {
			each(id)
		}
		return nil
	})
}

// openTree gives only entries that have passed shape's checks.
func openTree(ctx context.Context, repo *vault.Repo, tree vault.Ref) (_ entries, done func(), _ error) {
	stream, err := repo.Stream(ctx, tree)
	if err != nil {
		return nil, nil, fmt.Errorf("read the listing of files: %w", err)
	}
	next := decode(stream)
	var s shape
	return func() (*entry, error) {
		e, err := next()
		switch {
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case err != nil:
		case e != nil:
			err = s.admit(e)
		case !s.begun:
			err = errGarbled
		}
		if err != nil {
			return nil, fmt.Errorf("read the listing of files: %w", err)
		}
		return e, nil
	}, func() { stream.Close() }, nil
}

func eachEntry(ctx context.Context, repo *vault.Repo, tree vault.Ref, f func(*entry) error) error {
	next, done, err := openTree(ctx, repo, tree)
	if err != nil {
		return err
	}
	defer done()
	return next.each(f)
}

// shape checks that entries make a tree: each name comes once, in order, and lies in a directory.
type shape struct {
	begun bool
	// dir is last if that is a directory, and otherwise its parent.
	last, dir string
}

func (s *shape) admit(e *entry) error {
	if !s.begun {
		if e.path != "" || e.kind != kindDir {
			return fmt.Errorf("%q comes where the top directory should", e.path)
		}
		s.begun = true
		return nil
	}
	if err := checkPath(e.path); err != nil {
		return err
	}
	parent, _ := splitPath(e.path)
	switch {
	case comparePaths(s.last, e.path) >= 0:
		return fmt.Errorf("%q is repeated or out of order, after %q", e.path, s.last)
	case !within(s.dir, parent):
		return fmt.Errorf("%q lies in %q, which is not a directory", e.path, parent)
	case e.kind == kindHardLink && (checkPath(e.target) != nil || comparePaths(e.target, e.path) >= 0):
		return fmt.Errorf("%q is a hard link to %q, which is not an earlier file", e.path, e.target)
	case e.staged != staging{}:
		return fmt.Errorf("%w at %q", errGarbled, e.path)
	}
	s.last, s.dir = e.path, parent
	if e.kind == kindDir {
		s.dir = e.path
	}
	return nil
}

// treeWriter streams a listing into the vault.
type treeWriter struct {
	shape   shape
	listing *encoder
	pipe    *io.PipeWriter
	size    int64

	stored chan struct{}
	ref    vault.Ref
	err    error
}

func newTreeWriter(w *vault.Writer) *treeWriter {
	from, to := io.Pipe()
	t := &treeWriter{listing: newEncoder(to), pipe: to, stored: make(chan struct{})}
	go func() {
		defer close(t.stored)
		t.ref, _, t.err = w.Stream(from)
		from.CloseWithError(t.err)
	}()
	return t
}

func (t *treeWriter) add(e *entry) error {
	if err := t.shape.admit(e); err != nil {
		return err
	}
	t.size += e.dataSize()
	return t.listing.add(e)
}

func (t *treeWriter) finish() (vault.Ref, int64, error) {
	if !t.shape.begun {
		return "", 0, errors.New("the top directory is missing")
	}
	err := t.listing.finish()
	t.pipe.CloseWithError(err)
	<-t.stored
	if err == nil {
		err = t.err
	}
	if err != nil {
		return "", 0, fmt.Errorf("store the listing of files: %w", err)
	}
	return t.ref, t.size, nil
}

func (t *treeWriter) close() {
	t.pipe.CloseWithError(context.Canceled)
	<-t.stored
}

// feed reads files' data ahead of their turn.
type feed struct {
	next func() ([]byte, error, bool)
	stop func()
	// planErr is why the blobs ran out early.
	planErr error
}

// newFeed fetches the blobs of the entries that plan gives to want. They must be asked for in the same order.
func newFeed(ctx context.Context, repo *vault.Repo, plan func(want func(*entry) error) error) *feed {
	f := &feed{}
	f.next, f.stop = iter.Pull2(repo.Fetch(ctx, func(yield func(vault.ID) bool) {
		f.planErr = plan(func(e *entry) error {
			for _, id := range e.blobs {
				if !yield(id) {
					return context.Canceled
				}
			}
			return nil
		})
	}))
	return f
}

// read gives a file's data to put, piece by piece with the offset of each.
func (f *feed) read(e *entry, put func(data []byte, offset int64) error) error {
	place := extentCursor{rest: e.extents}
	left := e.dataSize()
	for range e.blobs {
		data, err, ok := f.next()
		if !ok {
			return errors.Join(errors.New("its data ends early"), f.planErr)
		}
		if err != nil {
			return err
		}
		if left -= int64(len(data)); left < 0 {
			break
		}
		for len(data) > 0 {
			x := place.take(int64(len(data)))
			if err := put(data[:x.length], x.offset); err != nil {
				return err
			}
			data = data[x.length:]
		}
	}
	if left != 0 {
		return fmt.Errorf("%w: the stored data has the wrong length", errGarbled)
	}
	return nil
}
