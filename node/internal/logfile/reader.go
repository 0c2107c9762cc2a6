package logfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"serviced/domain"
)

const followInterval = 100 * time.Millisecond

// Read copies the log at path. Following ends with ctx, or when the log's directory is removed.
func Read(ctx context.Context, path string, options domain.LogOptions, stdout, stderr io.Writer) error {
	r := &reader{path: path, stamps: options.Timestamps, stdout: stdout, stderr: stderr, midLine: map[bool]bool{}}
	defer r.close()
	if err := r.openNewer(); err != nil {
		return err
	}
	if options.Tail >= 0 {
		if err := r.skipAllBut(options.Tail); err != nil {
			return err
		}
	}
	for last := !options.Follow; ; {
		if err := r.copy(); err != nil || last {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followInterval):
		}
		_, err := os.Stat(filepath.Dir(path))
		last = err != nil
		if err := r.openNewer(); err != nil {
			return err
		}
	}
}

type reader struct {
	path           string
	stamps         bool
	stdout, stderr io.Writer

	files   []*part       // oldest first
	skip    int           // lines of output still to pass over
	midLine map[bool]bool // by record.stderr
}

// part is one open file of the log.
type part struct {
	file   *os.File
	info   fs.FileInfo
	offset int64 // of the first record not yet copied
}

type record struct {
	stamp, text  []byte
	stderr, full bool
}

// openNewer adds the files that are not yet open.
func (r *reader) openNewer() error {
	// The current file is opened first, so that a rotation in between shows it twice, not never.
	current, err := openPart(r.path)
	if err != nil {
		return err
	}
	older, err := openPart(olderPath(r.path))
	if r.isNewest(current) {
		older.close() // it has been read
		older = nil
	}
	for _, next := range []*part{older, current} {
		if next == nil || r.isNewest(next) {
			next.close()
			continue
		}
		r.files = append(r.files, next)
	}
	return err
}

func (r *reader) isNewest(p *part) bool {
	return p != nil && len(r.files) > 0 && os.SameFile(p.info, r.files[len(r.files)-1].info)
}

// openPart returns nil if there is no such file.
func openPart(path string) (p *part, err error) {
	file, err := os.Open(path)
	if err == nil {
		p = &part{file: file}
		p.info, err = file.Stat()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *part) close() {
	if p != nil {
		_ = p.file.Close()
	}
}

func (r *reader) close() {
	for _, p := range r.files {
		p.close()
	}
}

func (r *reader) skipAllBut(tail int) error {
	lines, unfinished := 0, false
	for _, p := range r.files {
		_, err := p.scan(func(rec record) error {
			if unfinished = !rec.full; rec.full {
				lines++
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if unfinished {
		lines++
	}
	r.skip = max(lines-tail, 0)
	return nil
}

// copy writes out every whole record, and keeps only the newest file open.
func (r *reader) copy() (err error) {
	for len(r.files) > 0 {
		p := r.files[0]
		if p.offset, err = p.scan(r.emit); err != nil || len(r.files) == 1 {
			return err
		}
		p.close()
		r.files = r.files[1:]
	}
	return nil
}

// scan visits the records from the offset to the present end, and returns the offset after them.
func (p *part) scan(visit func(record) error) (int64, error) {
	info, err := p.file.Stat()
	if err != nil {
		return p.offset, err
	}
	offset := p.offset
	lines := bufio.NewReader(io.NewSectionReader(p.file, offset, max(info.Size()-offset, 0)))
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return offset, nil
		}
		if err != nil {
			return offset, err
		}
		offset += int64(len(line))
		fields := bytes.SplitN(line, []byte(" "), 4)
		if len(fields) < 4 {
			continue // torn by a crash
		}
		rec := record{stamp: fields[0], stderr: string(fields[1]) == streamErr, full: string(fields[2]) == markFull, text: fields[3]}
		if !rec.full {
			rec.text = rec.text[:len(rec.text)-1]
		}
		if err := visit(rec); err != nil {
			return offset, err
		}
	}
}

func (r *reader) emit(rec record) error {
	if r.skip > 0 {
		if rec.full {
			r.skip--
		}
		return nil
	}
	text := rec.text
	if r.stamps && !r.midLine[rec.stderr] {
		text = bytes.Join([][]byte{rec.stamp, text}, []byte(" "))
	}
	r.midLine[rec.stderr] = !rec.full
	w := r.stdout
	if rec.stderr {
		w = r.stderr
	}
	_, err := w.Write(text)
	return err
}
