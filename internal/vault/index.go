package vault

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

const (
	// partEntries is about the most that one index object lists. A larger index has parts.
	partEntries = 1 << 16
	nameSize    = 16
	entrySize   = len(ID{}) + 4 + 4
)

// randomName is a name that no object has had.
func randomName(dir string) string {
	var name [nameSize]byte
	rand.Read(name[:])
	return dir + hex.EncodeToString(name[:])
}

type pack struct {
	name string
	size int64
	// lost is set if the listing lacks it, or gives another size.
	lost bool
	// stray is set if no index that counts names it, so that it may be swept at any time.
	stray bool
}

// dependable reports whether a new snapshot may rely on its blobs.
func (p *pack) dependable() bool { return !p.lost && !p.stray }

// entry is where one copy of a blob lies. Hosts that write at once may each store a copy.
type entry struct {
	id             ID
	pack           *pack
	offset, length uint32
}

func (e entry) end() int64 { return int64(e.offset) + int64(e.length) }

func byID(a, b entry) int { return bytes.Compare(a.id[:], b.id[:]) }

func byPlace(a, b entry) int {
	return cmp.Or(strings.Compare(a.pack.name, b.pack.name), cmp.Compare(a.offset, b.offset))
}

// table is entries in the order of their IDs. At 48 bytes each, it takes half the memory of a map.
type table []entry

func newTable(entries []entry) table {
	slices.SortFunc(entries, byID)
	return entries
}

func (t table) copies(id ID) []entry {
	start, _ := slices.BinarySearchFunc(t, entry{id: id}, byID)
	end := start
	for end < len(t) && t[end].id == id {
		end++
	}
	return t[start:end:end]
}

func hasDependable(tables []table, id ID) bool {
	for _, t := range tables {
		for _, e := range t.copies(id) {
			if e.pack.dependable() {
				return true
			}
		}
	}
	return false
}

// runs calls each for the runs of neighbouring entries that are alike.
func runs(entries []entry, alike func(a, b entry) bool, each func([]entry)) {
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && alike(entries[0], entries[n]) {
			n++
		}
		each(entries[:n])
		entries = entries[n:]
	}
}

func samePack(a, b entry) bool { return a.pack == b.pack }

func appendName(dst []byte, name string) []byte {
	dst, _ = hex.AppendDecode(dst, []byte(name[len(name)-2*nameSize:])) // names come from randomName or pass IsData
	return dst
}

func appendEntries(dst []byte, entries []entry) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(entries)))
	for _, e := range entries {
		dst = append(dst, e.id[:]...)
		dst = binary.BigEndian.AppendUint32(dst, e.offset)
		dst = binary.BigEndian.AppendUint32(dst, e.length)
	}
	return dst
}

// putIndex writes one index object. The entries of a pack should be neighbours.
func (r *Repo) putIndex(ctx context.Context, parts []string, entries []entry) (name string, size int64, err error) {
	body := binary.BigEndian.AppendUint32(nil, uint32(len(parts)))
	for _, part := range parts {
		body = appendName(body, part)
	}
	runs(entries, samePack, func(run []entry) {
		body = binary.BigEndian.AppendUint32(appendName(body, run[0].pack.name), uint32(run[0].pack.size))
		body = appendEntries(body, run)
	})
	name = randomName(indexesDir)
	record := r.codec.appendRecord(nil, name, body)
	if err := r.backend.Put(ctx, name, record); err != nil {
		return "", 0, fmt.Errorf("store an index: %w", err)
	}
	return name, int64(len(record)), nil
}

// getIndex reads one index object. packs gives the value that stands for a pack.
func (r *Repo) getIndex(ctx context.Context, name string, packs func(name string, size int64) *pack) (parts []string, entries []entry, err error) {
	body, err := r.getRecord(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	in := decoder{rest: body}
	for range in.count(nameSize) {
		parts = append(parts, in.name(indexesDir))
	}
	entries = make([]entry, 0, len(body)/entrySize)
	for len(in.rest) > 0 {
		entries = in.entries(entries, packs(in.name(packsDir), int64(in.uint32())))
	}
	if in.short {
		return nil, nil, damaged("%s is not a well-formed index", name)
	}
	return parts, entries, nil
}

func (r *Repo) getRecord(ctx context.Context, name string) ([]byte, error) {
	record, err := r.backend.Get(ctx, name, 0, -1)
	if err != nil {
		return nil, readError(name, err)
	}
	return r.codec.openRecord(name, record)
}

// decoder reads fields. Past the end it gives zeros, and notes that it is short.
type decoder struct {
	rest  []byte
	short bool
}

func (d *decoder) take(n int) []byte {
	if n > len(d.rest) {
		d.rest, d.short = nil, true
		return make([]byte, n)
	}
	field := d.rest[:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) uint32() uint32 { return binary.BigEndian.Uint32(d.take(4)) }

func (d *decoder) name(dir string) string { return dir + hex.EncodeToString(d.take(nameSize)) }

// count reads how many items of that size follow.
func (d *decoder) count(size int) int {
	n := int64(d.uint32())
	if n > int64(len(d.rest)/size) {
		d.rest, d.short = nil, true
		return 0
	}
	return int(n)
}

func (d *decoder) entries(dst []entry, in *pack) []entry {
	for range d.count(entrySize) {
		dst = append(dst, entry{id: ID(d.take(len(ID{}))), pack: in, offset: d.uint32(), length: d.uint32()})
	}
	return dst
}
