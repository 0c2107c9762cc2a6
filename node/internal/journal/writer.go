package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"serviced/domain"
)

const (
	replacement = string(utf8.RuneError)
	// linePatience is how long the start of a line waits for its end, before it counts as a line by itself.
	linePatience = 3 * time.Second
)

// Writer adds to a journal. Lines that cannot be stored count as missed, since a full disk should not stall their program.
type Writer struct {
	file *os.File

	mu     sync.Mutex
	end    Position // Line also counts those in unsent
	unsent []byte
}

// OpenWriter carries on the journal at path, which must exist.
func OpenWriter(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	end, _ := readHead(file) // a new one has none
	return &Writer{file: file, end: end}, nil
}

// Close releases the file.
func (w *Writer) Close() error { return w.file.Close() }

// Skip counts lines as missed.
func (w *Writer) Skip(lines int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.end.Line += lines
}

// add makes entries of a line, which becomes several if it is too long for a record.
func (w *Writer) add(at time.Time, source Source, text []byte) {
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		text = bytes.ToValidUTF8(bytes.ReplaceAll(text, []byte{0}, []byte{0xff}), []byte(replacement))
	}
	for more := true; more; more = len(text) > 0 {
		n := fitting(text)
		w.unsent = appendEntry(w.unsent, w.end.Line, at, source, text[:n])
		w.end.Line++
		if text = text[n:]; len(w.unsent) >= maxWrite {
			w.store()
		}
	}
}

// fitting is the length of the longest start of text that fits in a record and splits no character.
func fitting(text []byte) int {
	if len(text) <= domain.MaxRecordBytes {
		return len(text)
	}
	n := domain.MaxRecordBytes
	for n > domain.MaxRecordBytes-utf8.UTFMax && !utf8.RuneStart(text[n]) {
		n--
	}
	return n
}

func (w *Writer) store() {
	if len(w.unsent) == 0 {
		return
	}
	if around(w.file.WriteAt, w.unsent, w.end.Offset) == nil {
		w.end.Offset += int64(len(w.unsent))
	}
	_ = writeHead(w.file, w.end) // the next covers for it
	w.unsent = w.unsent[:0]
}

// Lines cuts one source's output into lines for the journal.
type Lines struct {
	w      *Writer
	source Source
	// These are guarded by the Writer's lock.
	unfinished []byte
	timer      *time.Timer
}

// Lines returns a writer for a source.
func (w *Writer) Lines(source Source) *Lines { return &Lines{w: w, source: source} }

// Write never fails.
func (l *Lines) Write(output []byte) (int, error) {
	l.w.mu.Lock()
	defer l.w.mu.Unlock()
	now := time.Now()
	for part := range bytes.Lines(output) {
		text, ended := bytes.CutSuffix(part, []byte("\n"))
		if !ended {
			l.hold(now, text)
			break
		}
		if len(l.unfinished) > 0 {
			text = append(l.unfinished, text...)
			l.unfinished = text[:0]
			l.timer.Stop()
		}
		l.w.add(now, l.source, bytes.TrimSuffix(text, []byte("\r")))
	}
	l.w.store()
	return len(output), nil
}

func (l *Lines) hold(now time.Time, text []byte) {
	switch {
	case l.timer == nil:
		l.timer = time.AfterFunc(linePatience, l.Flush)
	case len(l.unfinished) == 0:
		l.timer.Reset(linePatience)
	}
	l.unfinished = append(l.unfinished, text...)
	for len(l.unfinished) > domain.MaxRecordBytes {
		n := fitting(l.unfinished)
		l.w.add(now, l.source, l.unfinished[:n])
		l.unfinished = append(l.unfinished[:0], l.unfinished[n:]...)
	}
}

// Flush ends a line that is unfinished.
func (l *Lines) Flush() {
	l.w.mu.Lock()
	defer l.w.mu.Unlock()
	if len(l.unfinished) > 0 {
		l.timer.Stop()
		l.w.add(time.Now(), l.source, l.unfinished)
		l.w.store()
	}
	l.unfinished = nil
}

// MaxBookmarks is how many bookmarks a journal holds.
const MaxBookmarks = 256

// Bookmark says how far a log file has been read.
type Bookmark struct {
	Inode  uint64
	Offset int64
	// Sum is a checksum of the bytes just before Offset.
	Sum uint32
}

// shelf is the stored form of the bookmarks.
type shelf struct {
	Count uint32
	Marks [MaxBookmarks]Bookmark
}

// SaveBookmarks keeps the first MaxBookmarks for the next supervisor of the instance.
func (w *Writer) SaveBookmarks(marks []Bookmark) error {
	var s shelf
	s.Count = uint32(copy(s.Marks[:], marks))
	b, err := binary.Append(nil, binary.BigEndian, &s)
	if err == nil {
		_, err = w.file.WriteAt(sealed(b), bookmarksAt)
	}
	return err
}

// Bookmarks returns what was last saved, and whether anything ever was.
func (w *Writer) Bookmarks() (marks []Bookmark, saved bool) {
	var s shelf
	b := make([]byte, binary.Size(&s)+crc32.Size)
	if _, err := w.file.ReadAt(b, bookmarksAt); err != nil {
		return nil, false
	}
	content, intact := unsealed(b)
	if _, err := binary.Decode(content, binary.BigEndian, &s); !intact || err != nil {
		return nil, false
	}
	return s.Marks[:min(s.Count, MaxBookmarks)], true
}
