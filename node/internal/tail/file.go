package tail

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"serviced/node/internal/journal"
)

const (
	// maxBacklog is the most that one poll copies of a file. It bounds what a flood costs, and how long a stop takes.
	maxBacklog = 4 << 20
	// summed is how many bytes a bookmark's checksum covers.
	summed = 256
)

// file is an open log file.
type file struct {
	*os.File
	info  fs.FileInfo
	mark  journal.Bookmark
	lines *journal.Lines
	// unheard counts the polls since it last matched a pattern or grew.
	unheard int
}

// openFile returns nil if the match has gone or been replaced since it was found.
func openFile(tree Tree, m match, user *syscall.Credential) (*file, error) {
	opened, err := tree.OpenFile(m.name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	info, err := opened.Stat()
	if err != nil || !os.SameFile(info, m.info) {
		return nil, errors.Join(err, opened.Close())
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !mayRead(user, stat.Uid, stat.Gid, info.Mode()) {
		return nil, errors.Join(errors.New("the command's user may not read it"), opened.Close())
	}
	return &file{File: opened, info: info, mark: journal.Bookmark{Inode: stat.Ino}}, nil
}

// mayRead keeps a command from having the supervisor read for it, by a link, what it could not.
func mayRead(user *syscall.Credential, uid, gid uint32, mode fs.FileMode) bool {
	switch {
	case user == nil || user.Uid == 0 || user.Uid == uid:
		return true
	case user.Gid == gid || slices.Contains(user.Groups, gid):
		return mode&0o040 != 0
	default:
		return mode&0o004 != 0
	}
}

func (f *file) close() {
	f.lines.Flush()
	_ = f.Close() // it was only read
}

func (f *file) skipAll() { f.moveTo(f.info.Size()) }

func (f *file) moveTo(offset int64) { f.mark.Offset, f.mark.Sum = offset, f.sumBefore(offset) }

func (f *file) sumBefore(offset int64) uint32 {
	var last [summed]byte
	size := min(offset, summed)
	n, _ := f.ReadAt(last[:size], offset-size) // a short read gives another sum, as it should
	return crc32.ChecksumIEEE(last[:n])
}

// copy passes on what has been added, and reports whether there was any.
func (f *file) copy(to *journal.Writer, buffer []byte) bool {
	info, err := f.Stat()
	if err != nil {
		return false
	}
	offset, size := f.mark.Offset, info.Size()
	// The sum shows a file that was truncated, and has since grown past its old size.
	if size < offset || f.sumBefore(offset) != f.mark.Sum {
		f.lines.Flush()
		offset = 0
		f.moveTo(0)
	}
	if offset == size {
		return false
	}
	if size-offset > maxBacklog {
		f.lines.Flush()
		var missed int64
		offset, missed = f.leap(offset, size-maxBacklog, buffer)
		to.Skip(missed)
	}
	for offset < size {
		n, err := f.ReadAt(buffer[:min(int64(len(buffer)), size-offset)], offset)
		// A program that writes on at its old offset after a truncation leaves a hole.
		_, _ = f.lines.Write(bytes.TrimLeft(buffer[:n], "\x00"))
		if offset += int64(n); err != nil {
			break
		}
	}
	f.moveTo(offset)
	return true
}

// leap finds the first line that starts after to, and estimates from those around it how many lie since from.
func (f *file) leap(from, to int64, buffer []byte) (offset, missed int64) {
	n, _ := f.ReadAt(buffer, to) // what is not read is not sampled
	sample := buffer[:n]
	if len(bytes.TrimLeft(sample, "\x00")) == 0 {
		return to, 0
	}
	offset = to + int64(bytes.IndexByte(sample, '\n')+1)
	lineSize := n / max(bytes.Count(sample, []byte("\n")), 1)
	return offset, max((offset-from)/int64(lineSize), 1)
}
