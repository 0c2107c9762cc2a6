package filetree

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"serviced/internal/vault"
)

const (
	listingMagic   = "serviced tree\n"
	listingVersion = 1
	// maxRecord is room for the blobs of a file of some terabytes.
	maxRecord = 1 << 30
)

var errGarbled = errors.New("the listing is garbled")

// encoder writes a listing.
type encoder struct {
	out    *bufio.Writer
	last   string
	record []byte
}

func newEncoder(w io.Writer) *encoder {
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.Write(append([]byte(listingMagic), listingVersion)) // fits in the buffer
	return &encoder{out: out}
}

func (c *encoder) add(e *entry) error {
	shared := commonPrefix(c.last, e.path)
	c.last = e.path
	b := appendText(appendNumbers(c.record[:0], int64(e.kind), int64(shared)), e.path[shared:])
	if e.kind != kindHardLink {
		b = appendNumbers(b, int64(e.mode), int64(e.uid), int64(e.gid), e.mtime.sec, e.mtime.nsec, int64(len(e.xattrs)))
		for _, x := range e.xattrs {
			b = appendText(appendText(b, x.name), x.value)
		}
	}
	switch e.kind {
	case kindSymlink, kindHardLink:
		b = appendText(b, e.target)
	case kindChar, kindBlock:
		b = appendNumbers(b, int64(e.major), int64(e.minor))
	case kindFile:
		b = appendFile(b, e)
	}
	c.record = b
	if len(b) > maxRecord {
		return fmt.Errorf("%q is too large for a snapshot", e.path)
	}
	_, _ = c.out.Write(binary.AppendVarint(c.out.AvailableBuffer(), int64(len(b)))) // errors stick
	_, err := c.out.Write(b)
	return err
}

func appendFile(b []byte, e *entry) []byte {
	b = appendNumbers(b, e.size, int64(e.stamp.inode), e.stamp.ctime.sec, e.stamp.ctime.nsec, int64(len(e.extents)))
	var end int64
	for _, x := range e.extents {
		b = appendNumbers(b, x.offset-end, x.length)
		end = x.end()
	}
	b = appendNumbers(b, int64(len(e.blobs)))
	for _, id := range e.blobs {
		b = append(b, id[:]...)
	}
	if e.staged != (staging{}) {
		b = appendNumbers(b, e.staged.file, e.staged.offset)
	}
	return b
}

// finish writes the empty record by which a whole listing is told from a cut one.
func (c *encoder) finish() error {
	_ = c.out.WriteByte(0) // errors stick
	return c.out.Flush()
}

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}

// entries is a listing, which gives nil at its end.
type entries func() (*entry, error)

func noEntries() (*entry, error) { return nil, nil }

func (next entries) each(f func(*entry) error) error {
	for {
		e, err := next()
		if e == nil || err != nil {
			return err
		}
		if err := f(e); err != nil {
			return err
		}
	}
}

// decoder reads a listing.
type decoder struct {
	in             *bufio.Reader
	last           string
	record         bytes.Buffer
	started, ended bool
}

func decode(r io.Reader) entries { return (&decoder{in: bufio.NewReaderSize(r, 64<<10)}).next }

func (d *decoder) next() (*entry, error) {
	if d.ended {
		return nil, nil
	}
	if err := d.readRecord(); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w: it is cut short", errGarbled)
	} else if err != nil {
		return nil, err
	}
	if d.ended = d.record.Len() == 0; d.ended {
		return nil, nil
	}
	f := fields{rest: d.record.Bytes()}
	e := f.entry(d.last)
	if f.bad || len(f.rest) > 0 {
		return nil, fmt.Errorf("%w after %q", errGarbled, d.last)
	}
	d.last = e.path
	return e, nil
}

func (d *decoder) readRecord() error {
	if !d.started {
		d.started = true
		var head [len(listingMagic) + 1]byte
		if _, err := io.ReadFull(d.in, head[:]); err != nil {
			return err
		}
		if string(head[:len(listingMagic)]) != listingMagic {
			return errors.New("this is not the listing of a directory")
		}
		if version := head[len(listingMagic)]; version != listingVersion {
			return fmt.Errorf("the listing has format %d, which needs a newer serviced", version)
		}
	}
	length, err := binary.ReadVarint(d.in)
	if err != nil {
		return err
	}
	if length < 0 || length > maxRecord {
		return errGarbled
	}
	d.record.Reset()
	_, err = io.CopyN(&d.record, d.in, length)
	return err
}

// fields takes a record apart. Once it is bad, its values mean nothing.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) number() int64 {
	value, n := binary.Varint(f.rest)
	if n <= 0 {
		f.bad = true
		return 0
	}
	f.rest = f.rest[n:]
	return value
}

func (f *fields) upTo(limit int64) int64 {
	value := f.number()
	if value < 0 || value > limit {
		f.bad = true
		return 0
	}
	return value
}

// count reads how many items follow, each of at least width bytes.
func (f *fields) count(width int) int {
	n := int(f.upTo(maxRecord))
	if n > len(f.rest)/width {
		f.bad = true
		return 0
	}
	return n
}

func (f *fields) take(n int) (b []byte) {
	b, f.rest = f.rest[:n], f.rest[n:]
	return b
}

func (f *fields) text() string     { return string(f.take(f.count(1))) }
func (f *fields) word() uint32     { return uint32(f.upTo(math.MaxUint32)) }
func (f *fields) instant() instant { return instant{f.number(), f.upTo(999_999_999)} }

func (f *fields) entry(last string) *entry {
	e := &entry{kind: kind(f.upTo(math.MaxUint8))}
	e.path = last[:f.upTo(int64(len(last)))] + f.text()
	if e.kind != kindHardLink {
		e.mode, e.uid, e.gid, e.mtime = uint32(f.upTo(0o7777)), f.word(), f.word(), f.instant()
		for range f.count(2) {
			e.xattrs = append(e.xattrs, xattr{f.text(), f.text()})
		}
	}
	switch e.kind {
	case kindDir, kindFIFO:
	case kindSymlink, kindHardLink:
		e.target = f.text()
	case kindChar, kindBlock:
		e.major, e.minor = f.word(), f.word()
	case kindFile:
		f.file(e)
	default:
		f.bad = true
	}
	return e
}

func (f *fields) file(e *entry) {
	e.size, e.stamp = f.upTo(math.MaxInt64), stamp{uint64(f.number()), f.instant()}
	var end int64
	for range f.count(2) {
		x := extent{offset: end + f.upTo(e.size-end)}
		x.length = f.upTo(e.size - x.offset)
		e.extents, end = append(e.extents, x), x.end()
	}
	const width = len(vault.ID{})
	for range f.count(width) {
		e.blobs = append(e.blobs, vault.ID(f.take(width)))
	}
	if len(f.rest) > 0 {
		e.staged = staging{f.number(), f.number()}
	}
}
