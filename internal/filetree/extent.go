package filetree

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// extent is a run of a file's data.
type extent struct{ offset, length int64 }

func (x extent) end() int64 { return x.offset + x.length }

func sumExtents(extents []extent) (sum int64) {
	for _, x := range extents {
		sum += x.length
	}
	return sum
}

// appendExtent joins neighbours, and drops what is empty.
func appendExtent(extents []extent, x extent) []extent {
	switch last := len(extents) - 1; {
	case x.length == 0:
	case last >= 0 && extents[last].end() == x.offset:
		extents[last].length += x.length
	default:
		extents = append(extents, x)
	}
	return extents
}

// findExtents asks where a file's data is. On Linux's local file systems it also waits for a write
// that is under way, which set the ctime when it began and will not set it again.
func findExtents(f descriptor, size int64) (extents []extent, _ error) {
	for at := int64(0); at < size; {
		start, err := unix.Seek(int(f), at, unix.SEEK_DATA)
		var end int64
		if err == nil {
			end, err = unix.Seek(int(f), start, unix.SEEK_HOLE)
		}
		switch {
		case errors.Is(err, unix.ENXIO), err == nil && start >= size:
			return extents, nil
		case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOTSUP), err == nil && (start < at || end <= start):
			return []extent{{0, size}}, nil // the file system cannot tell
		case err != nil:
			return nil, err
		}
		at = min(end, size)
		extents = appendExtent(extents, extent{start, at - start})
	}
	return extents, nil
}

// extentCursor moves through extents.
type extentCursor struct {
	rest []extent
	used int64 // of rest[0]
}

// take gives the next run of at most n bytes, which is empty only at the end.
func (c *extentCursor) take(n int64) extent {
	for len(c.rest) > 0 && c.used == c.rest[0].length {
		c.rest, c.used = c.rest[1:], 0
	}
	if len(c.rest) == 0 {
		return extent{}
	}
	x := extent{c.rest[0].offset + c.used, min(n, c.rest[0].length-c.used)}
	c.used += x.length
	return x
}

// dataReader reads extents of a file one after another.
type dataReader struct {
	file  descriptor
	place extentCursor
	// tell, if set, is given the size of each read, and may end the reading.
	tell func(n int64) error
	// failed tells a failure to read from one to use what was read.
	failed bool
}

func (r *dataReader) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	x := r.place.take(int64(len(p)))
	if x.length == 0 {
		return 0, io.EOF
	}
	n, err := r.file.readAt(p[:x.length], x.offset)
	if err == nil && int64(n) < x.length {
		err = errChanged
	}
	if err == nil && r.tell != nil {
		err = r.tell(x.length)
	}
	if err != nil {
		r.failed = true
		return 0, err
	}
	return n, nil
}
