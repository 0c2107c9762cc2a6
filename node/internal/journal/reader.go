package journal

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
)

// PageSize is how much of the ring one Read looks at. It is more than any entry.
const PageSize = 64 << 10

// Reader reads a journal, and trusts nothing in it: a container's root can write there.
type Reader struct{ file *os.File }

// OpenReader opens the journal at path.
func OpenReader(path string) (*Reader, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return &Reader{file: file}, nil
}

// Close releases the file.
func (r *Reader) Close() error { return r.file.Close() }

// Stat describes the file.
func (r *Reader) Stat() (os.FileInfo, error) { return r.file.Stat() }

// End is the position after the last entry. It is not ok before the first write, nor if it overlaps one.
func (r *Reader) End() (end Position, ok bool) {
	end, err := readHead(r.file)
	return end, err == nil
}

// Page is what one Read found.
type Page struct {
	Entries []Entry
	// Next is where to go on from.
	Next Position
	// Missed counts the lines before Next that were overwritten, or never stored.
	Missed int64
	// Size is the count of bytes that were read.
	Size int
}

// Read returns the entries after a position, at most limit of them. Its Next is from if there is nothing new.
func (r *Reader) Read(from Position, limit int) (Page, error) {
	page := Page{Next: from}
	end, ok := r.End()
	if !ok || end == from {
		return page, nil
	}
	if end.Offset < from.Offset {
		// A power cut took the newest entries. Reading all again misses none of their successors.
		page.Next = Position{Line: end.Line}
	}
	// A reader that has been overtaken starts well ahead of the writer, so as not to be overtaken at once again.
	start, overtaken := page.Next.Offset, page.Next.Offset < end.Offset-readable
	if overtaken {
		start = end.Offset - readable + Capacity/16
	}
	data := make([]byte, min(end.Offset-start, PageSize))
	if err := around(r.file.ReadAt, data, start); errors.Is(err, io.EOF) {
		page.skipTo(end) // the file was cut short
		return page, nil
	} else if err != nil {
		return page, err
	}
	if now, ok := r.End(); !ok || start < now.Offset-readable {
		return Page{Next: from, Size: len(data)}, nil // it was overwritten while it was read
	}
	page.Size = len(data)
	page.Next.Offset = start + int64(page.take(data, overtaken, limit))
	if page.Next.Offset == end.Offset {
		page.skipTo(end)
	}
	return page, nil
}

// take parses whole entries, and returns how many bytes they and any debris took.
func (p *Page) take(data []byte, midEntry bool, limit int) (used int) {
	for line := range bytes.Lines(data) {
		text, whole := bytes.CutSuffix(line, []byte("\n"))
		if len(p.Entries) >= limit || !whole && used > 0 {
			break
		}
		if entry, ok := parseEntry(text); ok && whole && (used > 0 || !midEntry) {
			p.Entries = append(p.Entries, entry)
			p.Missed += max(entry.Line-p.Next.Line, 0)
			p.Next.Line = entry.Line + 1
		}
		used += len(line)
	}
	return used
}

func (p *Page) skipTo(end Position) {
	p.Missed += max(end.Line-p.Next.Line, 0)
	p.Next = end
}
