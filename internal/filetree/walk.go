package filetree

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

const (
	// statBatch is how many names are looked at ahead of their turn.
	statBatch = 512
	// statShare is the fewest names that are worth a goroutine.
	statShare = 32
)

// found is a name that a walk has come to. It is good only until the visit returns.
type found struct {
	status
	path string
	// dir and name lead to it. A directory is open as dir, and has no name.
	dir  descriptor
	name string
	// covered marks a mount point, which counts as an empty directory.
	covered bool
}

// walker visits a directory in the order of a listing.
type walker struct {
	top string
	// strict makes an error of any sign of change. Otherwise what changes is left out.
	strict bool
	visit  func(*found) error

	mount uint64
	path  []byte
}

func (w *walker) walk(ctx context.Context) error {
	dir, st, err := openTop(w.top)
	if err != nil {
		return failedAt("read", w.top, "", err)
	}
	defer dir.close()
	w.mount = st.mount
	return w.directory(ctx, dir, &st)
}

// judge says what an error at the current path means for the walk.
func (w *walker) judge(err error) error {
	if err == nil {
		return nil
	}
	return judge(w.strict, w.top, string(w.path), err)
}

func judge(strict bool, top, path string, err error) error {
	if changed(err) {
		if !strict {
			return nil
		}
		err = fmt.Errorf("%w; whatever writes there must be paused", errChanged)
	}
	return failedAt("read", top, path, err)
}

func (w *walker) directory(ctx context.Context, dir descriptor, st *status) error {
	names, err := dir.names()
	if err == nil {
		err = w.visit(&found{status: *st, path: string(w.path), dir: dir})
	}
	if err != nil {
		return w.judge(err)
	}
	length := len(w.path)
	for batch := range slices.Chunk(names, statBatch) {
		statuses, errs := statAll(dir, batch)
		for i, name := range batch {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if length > 0 {
				w.path = append(w.path, '/')
			}
			w.path = append(w.path, name...)
			if errs[i] != nil {
				err = w.judge(errs[i])
			} else {
				err = w.child(ctx, dir, name, &statuses[i])
			}
			if err != nil {
				return err
			}
			w.path = w.path[:length]
		}
	}
	if w.strict {
		return w.judge(dir.verify(st))
	}
	return nil
}

func (w *walker) child(ctx context.Context, dir descriptor, name string, st *status) error {
	covered := st.mount != w.mount
	switch {
	case st.kind == kindOther, covered && st.kind != kindDir:
		return nil
	case st.kind != kindDir || covered:
		return w.judge(w.visit(&found{status: *st, path: string(w.path), dir: dir, name: name, covered: covered}))
	}
	sub, now, err := dir.openDir(name, w.mount)
	if err != nil {
		return w.judge(err)
	}
	defer sub.close()
	if w.strict && !now.same(st) {
		return w.judge(errChanged)
	}
	return w.directory(ctx, sub, &now)
}

func statAll(dir descriptor, names []string) ([]status, []error) {
	statuses, errs := make([]status, len(names)), make([]error, len(names))
	share := max(statShare, (len(names)+workers-1)/workers)
	statFrom := func(start int) {
		for i := start; i < min(start+share, len(names)); i++ {
			statuses[i], errs[i] = dir.stat(names[i])
		}
	}
	var others sync.WaitGroup
	for start := share; start < len(names); start += share {
		others.Go(func() { statFrom(start) })
	}
	statFrom(0)
	others.Wait()
	return statuses, errs
}

// describe reads all about an entry that is not a regular file.
func (f *found) describe() (e *entry, err error) {
	e = f.entry(f.path)
	if f.covered {
		return e, nil
	}
	if f.kind == kindSymlink {
		if e.target, err = f.dir.readlink(f.name); err != nil {
			return nil, err
		}
	}
	if e.xattrs, err = f.dir.xattrs(f.name); err != nil {
		return nil, err
	}
	if f.kind != kindDir { // the walk looks at those again
		if now, err := f.dir.stat(f.name); err != nil {
			return nil, err
		} else if !now.same(&f.status) {
			return nil, errChanged
		}
	}
	return e, nil
}

// readFile opens a pinned file, describes it, and lets use read its data. It fails if the file is not as was throughout.
func readFile(pinned descriptor, was *status, path string, use func(descriptor, *entry) error) (*entry, error) {
	if err := pinned.verify(was); err != nil {
		return nil, err
	}
	file, err := pinned.openPinned()
	if err != nil {
		return nil, err
	}
	defer file.close()
	e := was.entry(path)
	if e.extents, err = findExtents(file, e.size); err != nil {
		return nil, err
	}
	if e.xattrs, err = file.xattrs(""); err != nil {
		return nil, err
	}
	if err := use(file, e); err != nil {
		return nil, err
	}
	return e, file.verify(was)
}

// firstNames remembers files that have more names to come.
type firstNames map[fileID]firstName

type firstName struct {
	path string
	left uint64
}

// of returns the name under which a file was seen before, if it was.
func (names firstNames) of(f *found) string {
	if f.kind == kindDir || f.links < 2 {
		return ""
	}
	first, seen := names[f.id()]
	switch {
	case !seen:
		names[f.id()] = firstName{f.path, f.links - 1}
	case first.left == 1:
		delete(names, f.id())
	default:
		names[f.id()] = firstName{first.path, first.left - 1}
	}
	return first.path
}
