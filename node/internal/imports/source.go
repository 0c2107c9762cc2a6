package imports

import (
	"errors"
	"io/fs"
	"os"

	"serviced/internal/route"
	"serviced/node/internal/instance"
)

// source reads the wiring file whenever it has been replaced.
type source struct {
	dir instance.Dir
	// held is the file that was last read. While it is open its successor cannot get its inode,
	// which times and sizes alone could not tell apart.
	held *os.File
	seen os.FileInfo
}

// news is nil unless there is a new wiring. A damaged file is reported once, and a missing one never.
func (s *source) news() (*route.Wiring, error) {
	info, err := os.Stat(s.dir.WiringFile())
	if errors.Is(err, fs.ErrNotExist) || err == nil && unchanged(s.seen, info) {
		return nil, nil
	}
	file, err := os.Open(s.dir.WiringFile())
	if err != nil {
		return nil, err
	}
	s.close()
	s.held = file
	if s.seen, err = file.Stat(); err != nil {
		return nil, err
	}
	wiring, err := s.dir.ReadWiring()
	if _, unread := errors.AsType[*fs.PathError](err); unread {
		s.seen = nil
	}
	return wiring, err
}

func (s *source) close() {
	if s.held != nil {
		_ = s.held.Close()
	}
}

func unchanged(before, now os.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}
