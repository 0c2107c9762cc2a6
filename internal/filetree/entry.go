// Package filetree stores directories in a vault, and brings them back as directories or as tar entries.
// "Trees" in docs/storage-format.md describes what it writes.
//
// Containers own these directories, so every name is opened from its parent's descriptor, and no
// symlink or mount is ever followed.
package filetree

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"serviced/internal/vault"
)

// Progress is told how many bytes of file data are done. It may be nil, and is never called twice at once.
type Progress func(done, total int64)

// meter adds up progress.
type meter struct {
	report      Progress
	done, total int64
}

func (m *meter) add(n int64) {
	if m.report != nil {
		m.done += n
		m.report(m.done, max(m.done, m.total))
	}
}

type kind byte

const (
	kindDir      kind = 'd'
	kindFile     kind = 'f'
	kindSymlink  kind = 'l'
	kindHardLink kind = 'h'
	kindFIFO     kind = 'p'
	kindChar     kind = 'c'
	kindBlock    kind = 'b'
	kindOther    kind = 0 // a socket, which is never stored
)

// entry is one name in a tree. A hard link has only a path and a target.
type entry struct {
	// path is slash-separated, and empty for the top directory.
	path string
	kind kind
	attributes
	// target is a symlink's text, or the path of a hard link's first name.
	target       string
	major, minor uint32

	size int64
	// extents are what is not holes. blobs hold their bytes, one extent after another.
	extents []extent
	blobs   []vault.ID
	// stamp is zero unless any change to the file since it was read must have changed it.
	stamp stamp
	// staged is where in Scratch the data waits to become blobs. Trees never have it.
	staged staging
}

type attributes struct {
	mode, uid, gid uint32
	mtime          instant
	xattrs         []xattr // sorted by name
}

type xattr struct{ name, value string }

type stamp struct {
	inode uint64
	ctime instant
}

// instant is a time as a file system has it.
type instant struct{ sec, nsec int64 }

func instantOf(t time.Time) instant { return instant{t.Unix(), int64(t.Nanosecond())} }

func (i instant) time() time.Time { return time.Unix(i.sec, i.nsec) }

func (i instant) before(j instant) bool { return i.sec < j.sec || i.sec == j.sec && i.nsec < j.nsec }

// dataSize is the size less the holes.
func (e *entry) dataSize() int64 { return sumExtents(e.extents) }

// sameData compares what two entries hold, and not their attributes.
func (e *entry) sameData(o *entry) bool {
	return e.kind == o.kind && e.target == o.target && e.major == o.major && e.minor == o.minor &&
		e.size == o.size && slices.Equal(e.extents, o.extents) && slices.Equal(e.blobs, o.blobs)
}

func (a *attributes) equal(b *attributes) bool {
	return a.mode == b.mode && a.uid == b.uid && a.gid == b.gid && a.mtime == b.mtime && slices.Equal(a.xattrs, b.xattrs)
}

// comparePaths orders as a depth-first walk of sorted directories does.
func comparePaths(a, b string) int {
	n := commonPrefix(a, b)
	switch {
	case n == len(a) || n == len(b):
		return cmp.Compare(len(a), len(b))
	case a[n] == '/':
		return -1
	case b[n] == '/':
		return 1
	}
	return cmp.Compare(a[n], b[n])
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func splitPath(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// within reports whether path is dir, or lies under it.
func within(path, dir string) bool {
	return dir == "" || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

// checkPath refuses all but a plain way down from the top.
func checkPath(path string) error {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || strings.ContainsRune(name, 0) {
			return fmt.Errorf("%q is not a path inside the directory", path)
		}
	}
	return nil
}

// failedAt names the file in an error.
func failedAt(verb, top, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", verb, filepath.Join(top, path), err)
}
