package filetree

import (
	"archive/tar"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
)

const (
	tarBlock = 512
	// maxPAX is the longest header, and the longest map of holes, that package tar reads.
	maxPAX = 1 << 20
	// maxRegions is how many regions such a map always has room for.
	maxRegions  = 25_000
	xattrPrefix = "SCHILY.xattr."
)

// As in GNU tar, for "=" ends a record's key.
var (
	escapeXattr   = strings.NewReplacer("%", "%25", "=", "%3D")
	unescapeXattr = strings.NewReplacer("%25", "%", "%3D", "=")
)

var tarTypes = map[kind]byte{
	kindDir: tar.TypeDir, kindFile: tar.TypeReg, kindSymlink: tar.TypeSymlink, kindHardLink: tar.TypeLink,
	kindFIFO: tar.TypeFifo, kindChar: tar.TypeChar, kindBlock: tar.TypeBlock,
}

func padding(n int64) int64 { return -n & (tarBlock - 1) }

func pad(b []byte) []byte { return append(b, make([]byte, padding(int64(len(b))))...) }

// memberHead is all of an archive's member that comes before the data of its regions.
func memberHead(prefix string, e *entry, regions []extent) ([]byte, error) {
	name, target, size := path.Join(prefix, e.path), e.target, sumExtents(regions)
	switch e.kind {
	case kindDir:
		name += "/"
	case kindHardLink:
		target = path.Join(prefix, target)
	}
	var records paxRecords
	var holes []byte
	if size < e.size {
		records.add("GNU.sparse.major", "1")
		records.add("GNU.sparse.minor", "0")
		records.add("GNU.sparse.name", name)
		records.add("GNU.sparse.realsize", strconv.FormatInt(e.size, 10))
		// A tar that knows nothing of this must not put the packed data in the file's place.
		name = path.Join("GNUSparseFile.0", path.Base(name))
		holes = sparseMap(regions, e.size)
		size += int64(len(holes))
	} else if len(name) > 100 {
		records.add("path", name)
	}
	if len(target) > 100 {
		records.add("linkpath", target)
	}
	h := newHeader(name, tarTypes[e.kind], e.mode)
	copy(h[157:257], target)
	records.number(h[108:116], "uid", int64(e.uid))
	records.number(h[116:124], "gid", int64(e.gid))
	records.number(h[124:136], "size", size)
	if !octal(h[136:148], e.mtime.sec) || e.mtime.nsec != 0 {
		records.add("mtime", paxTime(e.mtime))
	}
	if !octal(h[329:337], int64(e.major)) || !octal(h[337:345], int64(e.minor)) {
		return nil, errors.New("tar has no room for its device number")
	}
	for _, x := range e.xattrs {
		records.add(xattrPrefix+escapeXattr.Replace(x.name), x.value)
	}
	if len(records) > maxPAX {
		return nil, errors.New("its name and extended attributes are too long for tar")
	}
	var head []byte
	if len(records) > 0 {
		extended := newHeader("PaxHeaders.0/"+path.Base(name), tar.TypeXHeader, 0o600)
		octal(extended[124:136], int64(len(records)))
		head = pad(append(seal(extended), records...))
	}
	return append(append(head, seal(h)...), holes...), nil
}

// sparseMap is that of GNU's format 1.0, which ends with an empty region if the file ends with a hole.
func sparseMap(regions []extent, size int64) []byte {
	if n := len(regions); n == 0 || regions[n-1].end() < size {
		regions = append(regions[:n:n], extent{size, 0})
	}
	b := fmt.Appendf(nil, "%d\n", len(regions))
	for _, x := range regions {
		b = fmt.Appendf(b, "%d\n%d\n", x.offset, x.length)
	}
	return pad(b)
}

// newHeader starts a ustar header.
func newHeader(name string, typeflag byte, mode uint32) []byte {
	h := make([]byte, tarBlock)
	copy(h[:100], name)
	octal(h[100:108], int64(mode))
	for _, field := range [][]byte{h[108:116], h[116:124], h[136:148]} {
		octal(field, 0)
	}
	h[156] = typeflag
	copy(h[257:], "ustar\x0000")
	return h
}

// seal adds the checksum.
func seal(h []byte) []byte {
	copy(h[148:156], "        ")
	var sum int64
	for _, b := range h {
		sum += int64(b)
	}
	octal(h[148:155], sum)
	return h
}

// octal fills a field, with zero if the number does not fit.
func octal(field []byte, n int64) (fits bool) {
	digits := len(field) - 1
	if fits = n >= 0 && n < 1<<(3*digits); !fits {
		n = 0
	}
	copy(field, fmt.Sprintf("%0*o\x00", digits, n))
	return fits
}

func paxTime(t instant) string {
	if t.sec < 0 && t.nsec > 0 {
		return fmt.Sprintf("-%d.%09d", -(t.sec + 1), 1e9-t.nsec)
	}
	return fmt.Sprintf("%d.%09d", t.sec, t.nsec)
}

type paxRecords []byte

func (r *paxRecords) add(key, value string) {
	rest := len(key) + len(value) + len(" =\n")
	length := rest // which counts its own digits
	for length != rest+len(strconv.Itoa(length)) {
		length++
	}
	*r = fmt.Appendf(*r, "%d %s=%s\n", length, key, value)
}

func (r *paxRecords) number(field []byte, key string, n int64) {
	if !octal(field, n) {
		r.add(key, strconv.FormatInt(n, 10))
	}
}
