package filetree

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
)

// TarReader reads an archive as tar.Reader does, with two differences: an Importer that is given it
// passes over holes without reading them, and an archive that lacks its end is io.ErrUnexpectedEOF.
type TarReader struct {
	in tape
	// member reads the current member. It is nil once that is being read past it.
	member *tar.Reader
	// regions and end are set for a sparse member of which nothing has been read: where its data belongs, and where on the tape that ends.
	regions []extent
	end     int64
	err     error
}

// NewTarReader starts to read an archive. Its reads are small, so r should be buffered.
func NewTarReader(r io.Reader) *TarReader { return &TarReader{in: tape{r: r}} }

// tape counts what is read, and can keep a copy.
type tape struct {
	r    io.Reader
	at   int64
	kept *bytes.Buffer
}

func (t *tape) Read(p []byte) (int, error) {
	n, err := t.r.Read(p)
	t.at += int64(n)
	if t.kept != nil {
		if t.kept.Len() > 4*maxPAX {
			return n, tar.ErrFieldTooLong
		}
		t.kept.Write(p[:n])
	}
	return n, err
}

// Next moves to the next member, and returns io.EOF after the last.
func (r *TarReader) Next() (header *tar.Header, _ error) {
	if r.err == nil {
		header, r.err = r.next()
	}
	return header, r.err
}

func (r *TarReader) next() (*tar.Header, error) {
	if r.end == 0 && r.member != nil {
		if _, err := io.Copy(io.Discard, r.member); err != nil {
			return nil, err
		}
	}
	end := max(r.end, r.in.at)
	if _, err := io.CopyN(io.Discard, &r.in, end+padding(end)-r.in.at); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	// Package tar reads a member's headers and its map of holes, and no further. It does not give the map out.
	var head bytes.Buffer
	r.in.kept = &head
	r.member, r.regions, r.end = tar.NewReader(&r.in), nil, 0
	header, err := r.member.Next()
	r.in.kept = nil
	if errors.Is(err, io.EOF) && !bytes.Equal(head.Bytes(), make([]byte, 2*tarBlock)) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	if regions, ok := parseSparseHead(head.Bytes(), header); ok {
		r.regions, r.end = regions, r.in.at+sumExtents(regions)
	}
	return header, nil
}

// Read reads the current member, with zeros for its holes.
func (r *TarReader) Read(p []byte) (int, error) {
	if r.member == nil {
		return 0, io.EOF
	}
	r.regions, r.end = nil, 0
	return r.member.Read(p)
}

// ReadsHoles reports whether the current member is sparse in a form whose holes cannot be passed over. WriteTar makes none.
func (r *TarReader) ReadsHoles(header *tar.Header) bool { return r.end == 0 && isSparse(header) }

func isSparse(h *tar.Header) bool {
	for key := range h.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return h.Typeflag == tar.TypeGNUSparse
}

// packed gives a sparse member's data without its holes, if it can.
func (r *TarReader) packed() (_ []extent, _ io.Reader, ok bool) {
	if r.end == 0 || r.member == nil {
		return nil, nil, false
	}
	r.member = nil
	return r.regions, io.LimitReader(&r.in, r.end-r.in.at), true
}

// parseSparseHead finds the regions in a head that package tar has accepted: an extended header, a plain one, and a map.
func parseSparseHead(head []byte, header *tar.Header) (regions []extent, ok bool) {
	records := header.PAXRecords
	if header.Typeflag != tar.TypeReg || records["GNU.sparse.major"] != "1" || records["GNU.sparse.minor"] != "0" || head[156] != tar.TypeXHeader {
		return nil, false
	}
	sizeIn := func(h []byte) int64 {
		n, err := strconv.ParseInt(strings.Trim(string(h[124:136]), " \x00"), 8, 64)
		if err != nil {
			return -1
		}
		return n
	}
	extended := sizeIn(head)
	start := tarBlock + extended + padding(extended)
	if extended < 0 || start+tarBlock >= int64(len(head)) || head[start+156] != tar.TypeReg {
		return nil, false
	}
	stored, text := sizeIn(head[start:]), string(head[start+tarBlock:])
	if n, err := strconv.ParseInt(records["size"], 10, 64); err == nil {
		stored = n
	}
	stored -= int64(len(text))
	number := func() int64 {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		n, _ := strconv.ParseInt(line, 10, 64) // package tar has parsed the same, and checked the regions
		return n
	}
	for range number() {
		regions = appendExtent(regions, extent{number(), number()})
	}
	return regions, stored == sumExtents(regions)
}
