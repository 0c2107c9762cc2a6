// Package logfile keeps a process's output in two files of bounded size, and reads it back.
//
// Each record is a line: the time, "out" or "err", "F" for the end of a line of output
// or "P" for a part of one, and the text.
package logfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	streamOut = "out"
	streamErr = "err"
	markFull  = "F"
	markPart  = "P"
	// timeLayout has a fixed width, as in Docker's logs.
	timeLayout = "2006-01-02T15:04:05.000000000Z07:00"
)

func olderPath(path string) string { return path + ".1" }

// Writer appends to a log.
type Writer struct {
	path  string
	limit int64

	mu   sync.Mutex
	file *os.File // nil until the first write, and after a failed one
	size int64
}

// NewWriter appends to the log at path. A file that has reached limit replaces the older one.
func NewWriter(path string, limit int64) *Writer { return &Writer{path: path, limit: limit} }

// Drain records what r yields until it ends. Output that cannot be stored is dropped,
// since a full disk should not stall the program that wrote it.
func (w *Writer) Drain(r io.Reader, stderr bool) {
	stream := streamOut
	if stderr {
		stream = streamErr
	}
	buffer := make([]byte, 16<<10)
	var records []byte
	for {
		n, err := r.Read(buffer)
		if n > 0 {
			records = appendRecords(records[:0], time.Now(), stream, buffer[:n])
			w.write(records)
		}
		if err != nil {
			return
		}
	}
}

func appendRecords(records []byte, now time.Time, stream string, output []byte) []byte {
	stamp := now.UTC().Format(timeLayout)
	for line := range bytes.Lines(output) {
		mark := markPart
		text, ended := bytes.CutSuffix(line, []byte("\n"))
		if ended {
			mark = markFull
		}
		records = fmt.Appendf(records, "%s %s %s %s\n", stamp, stream, mark, text)
	}
	return records
}

func (w *Writer) write(records []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.makeRoom() != nil {
		return
	}
	if _, err := w.file.Write(records); err != nil {
		_ = w.file.Truncate(w.size) // half a record would spoil the next
		_ = w.close()
		return
	}
	w.size += int64(len(records))
}

func (w *Writer) makeRoom() error {
	if w.file == nil {
		if err := w.open(); err != nil {
			return err
		}
	}
	if w.size < w.limit {
		return nil
	}
	if err := errors.Join(w.close(), os.Rename(w.path, olderPath(w.path))); err != nil {
		return err
	}
	return w.open()
}

func (w *Writer) open() error {
	file, err := os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	w.file = file
	if w.size, err = file.Seek(0, io.SeekEnd); err != nil {
		return errors.Join(err, w.close())
	}
	return nil
}

// Close releases the file.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.close()
}

func (w *Writer) close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
