package filetree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"serviced/domain"
)

const (
	// smallFile is the most data that is quicker to append to the spool than to clone.
	smallFile = 256 << 10
	// patchBlock is the unit in which a copy is compared and rewritten.
	patchBlock = 32 << 10
	// maxMargin bounds the twentieth of the disk that copies leave free for live data.
	maxMargin = 1 << 30
	// spoolFile is the number of the file that holds small files' data, end to end.
	spoolFile = -1
)

// staging is a place in Scratch: the spool, or a numbered file that has its data at the original's offsets.
type staging struct{ file, offset int64 }

// scratch holds what a capture has copied and not yet stored.
type scratch struct {
	path              string
	dir, clock, spool descriptor
	// stamps is set if the volume's ctimes can be trusted, and compared with this clock.
	stamps, remote, reflinks bool
	earlyMargin              func(diskSize int64) int64

	files, spooled atomic.Int64
	buffers        sync.Pool

	mu sync.Mutex
	// promised is the space that copies under way may still take.
	promised int64
	// early are the files that were copied before the pause.
	early map[fileID]int64
}

type copyBuffer struct{ theirs, ours [smallFile]byte }

// newScratch replaces whatever a crash left at path.
func newScratch(path string, volume *status) (_ *scratch, err error) {
	if err := errors.Join(os.RemoveAll(path), os.MkdirAll(path, 0o700)); err != nil {
		return nil, err
	}
	s := &scratch{path: path, dir: -1, clock: -1, spool: -1, early: map[fileID]int64{}}
	s.buffers.New = func() any { return new(copyBuffer) }
	defer func() {
		if err != nil {
			s.remove()
		}
	}()
	var st status
	if s.dir, st, err = openTop(path); err != nil {
		return nil, err
	}
	if s.clock, err = s.dir.create("clock"); err != nil {
		return nil, err
	}
	if s.spool, err = s.dir.create(stagedName(spoolFile)); err != nil {
		return nil, err
	}
	fs, err := s.dir.fileSystem()
	if err != nil {
		return nil, err
	}
	if st.mount == volume.mount || st.device == volume.device {
		s.stamps, s.remote = fs.stamps, fs.remote
		s.reflinks = s.clock.writeAt(make([]byte, 4096), 0) == nil && s.spool.cloneFrom(s.clock) == nil
	}
	return s, s.spool.truncate(0)
}

func (s *scratch) remove() {
	s.dir.close()
	s.clock.close()
	s.spool.close()
	_ = os.RemoveAll(s.path) // the next capture tries again
}

func stagedName(file int64) string { return "data" + strconv.FormatInt(file, 10) }

func (s *scratch) readClock() (reading, error) {
	asked := time.Now()
	var st status
	err := unix.Futimes(int(s.clock), nil)
	if err == nil {
		st, err = s.clock.stat("")
	}
	return reading{st.stamp.ctime, asked}, failedAt("touch", s.path, "clock", err)
}

// writeListing gives fill a sink that writes a listing to Scratch.
func (s *scratch) writeListing(name string, fill func(sink func(*entry) error) error) error {
	file, err := os.Create(filepath.Join(s.path, name))
	if err != nil {
		return err
	}
	listing := newEncoder(file)
	if err = fill(listing.add); err == nil {
		err = listing.finish()
	}
	return errors.Join(err, file.Close())
}

func (s *scratch) readListing(name string, use func(entries) error) error {
	file, err := os.Open(filepath.Join(s.path, name))
	if err != nil {
		return err
	}
	defer file.Close()
	return use(decode(file))
}

// withRoom runs a copy if the disk can spare n bytes.
func (s *scratch) withRoom(n int64, early bool, work func() error) error {
	if n <= 0 {
		return work()
	}
	s.mu.Lock()
	fs, err := s.dir.fileSystem()
	margin := min(fs.size/20, maxMargin)
	if early && s.earlyMargin != nil {
		margin = max(margin, s.earlyMargin(fs.size))
	}
	if free := max(0, fs.free-s.promised); err == nil && fs.size > 0 && free-n < margin {
		err = fmt.Errorf("%w: a copy needs %s in %s, where %s is free and %s is kept for live data",
			unix.ENOSPC, domain.Bytes(n), s.path, domain.Bytes(free), domain.Bytes(margin))
	}
	s.promised += n
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.promised -= n
	}()
	if err != nil {
		return err
	}
	return work()
}

// copyEarly copies a file that is being written, so that the pause has only to patch it.
// Should that fail, the pause copies the file or says why it cannot.
func (s *scratch) copyEarly(ctx context.Context, file descriptor, id fileID, size int64) {
	extents, err := findExtents(file, size)
	if err != nil {
		return
	}
	number, err := s.copyFile(ctx, file, extents, 0, true)
	if err != nil && !errors.Is(err, errChanged) {
		_ = unix.Unlinkat(int(s.dir), stagedName(number), 0) // it may not have been made
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.early[id] = number
}

// stage keeps a file's present data, and notes in e where.
func (s *scratch) stage(ctx context.Context, file descriptor, id fileID, e *entry) (err error) {
	size := e.dataSize()
	if size == 0 {
		return nil
	}
	if size <= smallFile {
		e.staged = staging{spoolFile, s.spooled.Add(size) - size}
		err := s.withRoom(size, false, func() error { return s.spoolData(file, e) })
		if !s.reflinks || !errors.Is(err, unix.ENOSPC) {
			return err
		}
	}
	s.mu.Lock()
	number := s.early[id]
	delete(s.early, id)
	s.mu.Unlock()
	number, err = s.copyFile(ctx, file, e.extents, number, false)
	e.staged = staging{file: number}
	return err
}

func (s *scratch) spoolData(file descriptor, e *entry) error {
	buffer := s.buffers.Get().(*copyBuffer)
	defer s.buffers.Put(buffer)
	data := buffer.theirs[:e.dataSize()]
	if _, err := io.ReadFull(&dataReader{file: file, place: extentCursor{rest: e.extents}}, data); err != nil {
		return err
	}
	return s.writeError(s.spool.writeAt(data, e.staged.offset))
}

func (s *scratch) writeError(err error) error {
	if err != nil {
		return elsewhereError{fmt.Errorf("copy it to %s: %w", s.path, err)}
	}
	return nil
}

// copyFile makes a numbered file, or with number 0 a new one, agree with file in the extents.
func (s *scratch) copyFile(ctx context.Context, file descriptor, extents []extent, number int64, early bool) (int64, error) {
	flags := unix.O_RDWR
	if number == 0 {
		number, flags = s.files.Add(1), unix.O_RDWR|unix.O_CREAT|unix.O_EXCL
	}
	to, err := s.dir.open(stagedName(number), flags)
	if err != nil {
		return number, s.writeError(err)
	}
	if s.reflinks && to.cloneFrom(file) == nil {
		return number, to.closeWritten(nil)
	}
	st, err := to.stat("")
	if err == nil {
		err = s.withRoom(sumExtents(extents)-st.allocated, early, func() error { return s.patch(ctx, to, file, extents) })
	}
	return number, to.closeWritten(err)
}

// patch writes the blocks that differ or are missing.
func (s *scratch) patch(ctx context.Context, to, from descriptor, extents []extent) error {
	buffer := s.buffers.Get().(*copyBuffer)
	defer s.buffers.Put(buffer)
	place := extentCursor{rest: extents}
	for x := place.take(smallFile); x.length > 0; x = place.take(smallFile) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		theirs := buffer.theirs[:x.length]
		if n, err := from.readAt(theirs, x.offset); err != nil {
			return err
		} else if n < len(theirs) {
			return errChanged
		}
		have, err := to.readAt(buffer.ours[:x.length], x.offset)
		for at := 0; at < have && err == nil; at += patchBlock {
			if end := min(at+patchBlock, have); !bytes.Equal(theirs[at:end], buffer.ours[at:end]) {
				err = to.writeAt(theirs[at:end], x.offset+int64(at))
			}
		}
		if err == nil {
			err = to.writeAt(theirs[have:], x.offset+int64(have))
		}
		if err != nil {
			return s.writeError(err)
		}
	}
	return nil
}

// readStaged gives use the place of an entry's data, and then frees what it can.
func (s *scratch) readStaged(e *entry, use func(descriptor, []extent) error) error {
	if e.staged.file == spoolFile {
		return use(s.spool, []extent{{e.staged.offset, e.dataSize()}})
	}
	name := stagedName(e.staged.file)
	file, err := s.dir.open(name, unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.close()
	if err := use(file, e.extents); err != nil {
		return err
	}
	return unix.Unlinkat(int(s.dir), name, 0)
}
