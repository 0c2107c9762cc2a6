// Package journal keeps an instance's newest lines in a ring, which its supervisor writes and the agent reads.
//
// The ring is one file of bounded size, since a container sees it as a lone mounted file. The writer never waits
// for the reader, and numbers its lines, so a reader that was overtaken knows how many it missed.
//
//	head       the format, the position after the last entry, and a checksum
//	bookmarks  how far the supervisor has read its log files
//	ring       entries: number, time, source and text, with NULs between them and a newline after
package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"strconv"
	"strings"
	"time"
)

// Capacity is the size of the ring.
const Capacity = 16 << 20

const (
	format      = "serviced journal 1\n"
	headSize    = len(format) + 8 + 8 + crc32.Size
	bookmarksAt = 64
	ringAt      = 8 << 10

	// maxWrite is how much is written before the head says so, not counting the entry that goes past it.
	maxWrite = 32 << 10
	// readable leaves out the oldest part of the ring, which a write under way may be covering.
	readable = Capacity - 4*maxWrite
	// maxSource bounds a Source, and with it an entry.
	maxSource = 1 << 10
)

// Position is a place between entries.
type Position struct {
	// Offset counts the bytes ever written before it, and Line the lines.
	Offset, Line int64
}

// Source says where a line came from.
type Source string

// The sources that are not files.
const (
	Stdout Source = "stdout"
	Stderr Source = "stderr"
)

// FileSource is that of a file which matches the instance's log pattern with that index.
func FileSource(pattern int, path string) Source {
	source := strconv.Itoa(pattern) + " " + strings.ReplaceAll(path, "\n", replacement)
	return Source(strings.ToValidUTF8(source[:min(len(source), maxSource/2)], replacement))
}

// File undoes FileSource.
func (s Source) File() (pattern int, path string, ok bool) {
	index, path, _ := strings.Cut(string(s), " ")
	pattern, err := strconv.Atoi(index)
	return pattern, path, err == nil && pattern >= 0
}

// Entry is a line, without its end.
type Entry struct {
	Line   int64
	At     time.Time
	Source Source
	Text   string
}

func appendEntry(b []byte, line int64, at time.Time, source Source, text []byte) []byte {
	b = append(strconv.AppendInt(b, line, 36), 0)
	b = append(strconv.AppendInt(b, at.UnixNano(), 36), 0)
	b = append(append(b, source...), 0)
	return append(append(b, text...), '\n')
}

func parseEntry(b []byte) (Entry, bool) {
	fields := strings.SplitN(string(b), "\x00", 4)
	if len(fields) < 4 || len(fields[2]) > maxSource {
		return Entry{}, false
	}
	line, lineErr := strconv.ParseUint(fields[0], 36, 62)
	nanos, timeErr := strconv.ParseInt(fields[1], 36, 64)
	entry := Entry{Line: int64(line), At: time.Unix(0, nanos).UTC(), Source: Source(fields[2]), Text: fields[3]}
	return entry, lineErr == nil && timeErr == nil
}

func sealed(b []byte) []byte { return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)) }

func unsealed(b []byte) (content []byte, ok bool) {
	content, sum := b[:len(b)-crc32.Size], b[len(b)-crc32.Size:]
	return content, binary.BigEndian.Uint32(sum) == crc32.ChecksumIEEE(content)
}

func writeHead(file *os.File, end Position) error {
	head := append(make([]byte, 0, headSize), format...)
	head = binary.BigEndian.AppendUint64(head, uint64(end.Offset))
	head = binary.BigEndian.AppendUint64(head, uint64(end.Line))
	_, err := file.WriteAt(sealed(head), 0)
	return err
}

var errNoHead = errors.New("the journal is empty, half written or of another format")

func readHead(file *os.File) (Position, error) {
	var head [headSize]byte
	if _, err := file.ReadAt(head[:], 0); err != nil {
		return Position{}, errNoHead
	}
	content, intact := unsealed(head[:])
	numbers, known := bytes.CutPrefix(content, []byte(format))
	if !intact || !known {
		return Position{}, errNoHead
	}
	offset, line := binary.BigEndian.Uint64(numbers), binary.BigEndian.Uint64(numbers[8:])
	if max(offset, line) >= 1<<62 {
		return Position{}, errNoHead
	}
	return Position{Offset: int64(offset), Line: int64(line)}, nil
}

// around reads or writes b at an offset of the ring, in two parts if it passes the end.
func around(transfer func([]byte, int64) (int, error), b []byte, offset int64) error {
	start := offset % Capacity
	first := min(int64(len(b)), Capacity-start)
	_, err := transfer(b[:first], ringAt+start)
	if err == nil && first < int64(len(b)) {
		_, err = transfer(b[first:], ringAt)
	}
	return err
}
