package filetree

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math"
	"slices"
	"strings"

	"serviced/internal/vault"
)

// holeBlock is the unit in which zeros are taken for holes.
const holeBlock = 4096

// Importer makes a tree from the members of an archive, and touches no disk. They must come in
// WriteTar's order, which is that of `tar --sort=name`. It must be finished or closed.
type Importer struct {
	writer *vault.Writer
	out    *treeWriter
	// files has a hash of each name that a hard link may refer to.
	files map[uint64]struct{}
	seed  maphash.Seed
	err   error
}

// NewImporter starts a tree.
func NewImporter(w *vault.Writer) *Importer {
	return &Importer{writer: w, out: newTreeWriter(w), files: map[uint64]struct{}{}, seed: maphash.MakeSeed()}
}

// Add stores a member. name is the header's name less the prefix: "" or "." for the top directory, which comes first.
// If data is a *TarReader, holes cost no time. After a failure every call fails.
func (m *Importer) Add(name string, header *tar.Header, data io.Reader) error {
	if m.err == nil {
		if err := m.add(name, header, data); err != nil {
			m.err = fmt.Errorf("import %q: %w", header.Name, err)
			m.out.close()
		}
	}
	return m.err
}

// Finish returns the tree with the size of its data, less holes. It can be read once the Writer has been flushed.
func (m *Importer) Finish() (vault.Ref, int64, error) {
	defer m.Close()
	if m.err != nil {
		return "", 0, m.err
	}
	return m.out.finish()
}

// Close abandons a tree that has not been finished.
func (m *Importer) Close() {
	m.out.close()
	m.err = cmp.Or(m.err, errors.New("the import has ended"))
}

func (m *Importer) add(name string, header *tar.Header, data io.Reader) error {
	e, err := entryOf(tidyName(name), header)
	if err != nil {
		return err
	}
	trial := m.out.shape
	if err := trial.admit(e); err != nil {
		return err
	}
	switch e.kind {
	case kindHardLink:
		if _, ok := m.files[maphash.String(m.seed, e.target)]; !ok {
			return fmt.Errorf("it is a hard link to %q, which is not an earlier file", header.Linkname)
		}
	case kindFile:
		if err := m.store(e, header, data); err != nil {
			return err
		}
	}
	if e.kind != kindDir {
		m.files[maphash.String(m.seed, e.path)] = struct{}{}
	}
	return m.out.add(e)
}

// tidyName drops what tar adds to names, and leaves alone whatever is to be refused.
func tidyName(name string) string {
	if name == "." || name == "./" {
		return ""
	}
	if len(name) > 1 {
		name = strings.TrimSuffix(name, "/")
	}
	return strings.TrimPrefix(name, "./")
}

func entryOf(path string, h *tar.Header) (*entry, error) {
	e := &entry{path: path}
	for kind, typeflag := range tarTypes {
		if typeflag == h.Typeflag || kind == kindFile && h.Typeflag == tar.TypeGNUSparse {
			e.kind = kind
		}
	}
	for _, n := range []int64{int64(h.Uid), int64(h.Gid), h.Devmajor, h.Devminor} {
		if n < 0 || n >= math.MaxUint32 {
			return nil, fmt.Errorf("%d is out of range for an owner or a device", n)
		}
	}
	switch e.kind {
	case kindOther:
		return nil, fmt.Errorf("members of type %q are not supported", h.Typeflag)
	case kindHardLink:
		prefix, named := strings.CutSuffix(tidyName(h.Name), path)
		target, inside := strings.CutPrefix(tidyName(h.Linkname), prefix)
		if !named || !inside {
			return nil, fmt.Errorf("it is a hard link to %q, which is outside the directory", h.Linkname)
		}
		e.target = target
		return e, nil
	case kindSymlink:
		if e.target = h.Linkname; e.target == "" || strings.ContainsRune(e.target, 0) {
			return nil, fmt.Errorf("a symlink cannot lead to %q", e.target)
		}
	case kindChar, kindBlock:
		e.major, e.minor = uint32(h.Devmajor), uint32(h.Devminor)
	case kindFile:
		e.size = h.Size
	}
	e.attributes = attributes{mode: uint32(h.Mode & 0o7777), uid: uint32(h.Uid), gid: uint32(h.Gid), mtime: instantOf(h.ModTime)}
	for key, value := range h.PAXRecords {
		if name, ok := strings.CutPrefix(key, xattrPrefix); ok {
			e.xattrs = append(e.xattrs, xattr{unescapeXattr.Replace(name), value})
		}
	}
	slices.SortFunc(e.xattrs, func(a, b xattr) int { return strings.Compare(a.name, b.name) })
	return e, nil
}

func (m *Importer) store(e *entry, h *tar.Header, data io.Reader) (err error) {
	var packed io.Reader
	var known bool
	if r, ok := data.(*TarReader); ok {
		e.extents, packed, known = r.packed()
	}
	switch {
	case known:
	case h.Typeflag == tar.TypeGNUSparse || h.PAXRecords["GNU.sparse.major"] != "" || h.PAXRecords["GNU.sparse.map"] != "":
		packed = &holeFinder{in: data, entry: e, buffer: make([]byte, 64*holeBlock)}
	default:
		e.extents, packed = appendExtent(nil, extent{0, e.size}), data
	}
	var size int64
	if e.size > 0 {
		e.blobs, size, err = m.writer.Chunks(packed)
	}
	if err == nil && size != e.dataSize() {
		err = fmt.Errorf("it has %d of its %d bytes: %w", size, e.dataSize(), io.ErrUnexpectedEOF)
	}
	return err
}

// holeFinder passes on a file's blocks that are not all zeros, and notes them as its entry's extents.
type holeFinder struct {
	in            io.Reader
	entry         *entry
	at            int64
	buffer, ready []byte
	zeros         [holeBlock]byte
}

func (f *holeFinder) Read(p []byte) (int, error) {
	for len(f.ready) == 0 {
		if f.at == f.entry.size {
			return 0, io.EOF
		}
		read := f.buffer[:min(int64(len(f.buffer)), f.entry.size-f.at)]
		if _, err := io.ReadFull(f.in, read); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		f.ready = f.buffer[:0]
		for block := range slices.Chunk(read, holeBlock) {
			if !bytes.Equal(block, f.zeros[:len(block)]) {
				f.entry.extents = appendExtent(f.entry.extents, extent{f.at, int64(len(block))})
				f.ready = append(f.ready, block...)
			}
			f.at += int64(len(block))
		}
	}
	n := copy(p, f.ready)
	f.ready = f.ready[n:]
	return n, nil
}
