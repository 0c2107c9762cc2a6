package filetree

import (
	"context"
	"errors"
	"io/fs"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

var errNotBase = errors.New("it is not as the earlier restore left it")

// writeFiles makes all but hard links, and leaves directories open to their owner.
func (r *restorer) writeFiles(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers + 1)
	group.Go(func() error {
		data := newFeed(ctx, r.repo, func(want func(*entry) error) error {
			return r.eachChange(ctx, func(c change) error {
				if c.writesData() {
					return want(c.to)
				}
				return nil
			})
		})
		defer data.stop()
		w := &fileWriter{restorer: r, place: r.cursor(), data: data, group: group}
		defer w.place.close()
		return r.eachChange(ctx, func(c change) error {
			e := c.to
			if e == nil {
				e = c.from
			}
			if e.path == "" || w.removed != "" && within(e.path, w.removed) && c.to == nil {
				return nil
			}
			return failedAt("restore", r.dir, e.path, w.apply(e.path, c))
		})
	})
	return group.Wait()
}

type fileWriter struct {
	*restorer
	place *cursor
	data  *feed
	group *errgroup.Group
	// removed is the latest path that was removed with all under it.
	removed string
}

func (w *fileWriter) apply(path string, c change) error {
	dir, name, err := w.place.parentOf(path)
	if err != nil {
		return err
	}
	if c.keeps() {
		return w.keep(dir, name, c)
	}
	if c.from != nil {
		w.removed = path
		if err := dir.removeAll(name, w.mount); err != nil {
			return err
		}
	}
	if c.to == nil {
		return nil
	}
	switch c.to.kind {
	case kindHardLink:
		return nil
	case kindDir:
		if err := unix.Mkdirat(int(dir), name, 0o700); err != nil {
			return err
		}
		return dir.unlock(name) // a default ACL may have taken rights away
	case kindFile:
		return w.writeFile(dir, name, c.to)
	case kindSymlink:
		err = unix.Symlinkat(c.to.target, int(dir), name)
	default:
		err = dir.makeSpecial(name, c.to)
	}
	if err != nil {
		return explain(err)
	}
	return dir.setAttributes(name, -1, c.to)
}

func (w *fileWriter) keep(dir descriptor, name string, c change) error {
	st, err := dir.stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && (st.kind != c.to.kind || st.kind == kindFile && st.size != c.to.size):
		return errNotBase
	case err != nil:
		return err
	case st.mount != w.mount:
		return errMount
	case st.kind == kindDir:
		return dir.unlock(name)
	case c.to.equal(&c.from.attributes):
		return nil
	case st.kind == kindSymlink:
		return dir.setAttributes(name, -1, c.to)
	}
	if err := dir.unlock(name); err != nil {
		return err
	}
	if st.kind != kindFile {
		return dir.setAttributes(name, -1, c.to)
	}
	pinned, err := dir.pin(name)
	if err != nil {
		return err
	}
	defer pinned.close()
	now, err := pinned.stat("")
	if err != nil || now.kind != kindFile || now.id() != st.id() {
		return errors.Join(errNotBase, err)
	}
	file, err := pinned.openPinned()
	if err != nil {
		return err
	}
	defer file.close()
	return dir.setAttributes(name, file, c.to)
}

// writeFile leaves a small file to another goroutine, and writes a large one as its data arrives.
func (w *fileWriter) writeFile(dir descriptor, name string, e *entry) error {
	read := func(put func([]byte, int64) error) error {
		return w.data.read(e, func(data []byte, offset int64) error {
			w.meter.add(int64(len(data)))
			return put(data, offset)
		})
	}
	if len(e.blobs) > 1 || len(e.extents) > 1 {
		return dir.createFile(name, e, func(file descriptor) error { return read(file.writeAt) })
	}
	var whole []byte
	var at int64
	if err := read(func(data []byte, offset int64) error {
		whole, at = data, offset
		return nil
	}); err != nil {
		return err
	}
	dir, err := dir.dup()
	if err != nil {
		return err
	}
	w.group.Go(func() error {
		defer dir.close()
		return failedAt("restore", w.dir, e.path, dir.createFile(name, e, func(file descriptor) error { return file.writeAt(whole, at) }))
	})
	return nil
}

func (d descriptor) createFile(name string, e *entry, fill func(descriptor) error) error {
	file, err := d.create(name)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil && e.dataSize() != e.size {
		err = file.truncate(e.size)
	}
	if err == nil && len(e.xattrs) > 0 {
		err = d.unlock(name)
	}
	if err == nil {
		err = d.setAttributes(name, file, e)
	}
	return file.closeWritten(err)
}
