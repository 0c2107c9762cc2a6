package shipper

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/node/internal/instance"
	"serviced/node/internal/journal"
)

const (
	positionsFile = "positions.json"
	journalSuffix = ".journal"
	labelSuffix   = ".json"
)

// positions is all the progress, in one file so that a busy host syncs one.
type positions struct {
	Journals  map[string]progress
	Abandoned rpc.Loss `json:",omitzero"`
}

func (s *Shipper) path(name string) string { return filepath.Join(s.dir, name) }

// Follow ships the journal at path from now on, also under later agents, unless it is shipped already.
// It is safe for concurrent use, with different paths.
func (s *Shipper) Follow(key, path string, spec *domain.InstanceSpec) error {
	file, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(s.list(), func(src *source) bool { return os.SameFile(src.file, file) }) {
		return nil
	}
	id, own := rand.Text(), label{Key: key, Ticket: spec.LogTicket, Logs: spec.Logs}
	// Saving the label also makes the link durable.
	err = os.Link(path, s.path(id+journalSuffix))
	if err == nil {
		err = instance.Save(s.path(id+labelSuffix), own)
	}
	if err == nil {
		err = s.add(id, own, progress{})
	}
	if err != nil {
		s.delete(id)
	}
	return err
}

func (s *Shipper) add(id string, own label, done progress) error {
	reader, err := journal.OpenReader(s.path(id + journalSuffix))
	if err != nil {
		return err
	}
	file, err := reader.Stat()
	if err != nil {
		return errors.Join(err, reader.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources = append(s.sources, &source{
		id: id, label: own, reader: reader, file: file, progress: done, pace: rate.NewLimiter(s.limits.linesPerSecond, s.limits.burst),
	})
	return nil
}

// recall fails only for files of a later release, which this one must not delete.
func (s *Shipper) recall() error {
	var saved positions
	if err := instance.Load(s.path(positionsFile), &saved); errors.Is(err, instance.ErrNewerFormat) {
		return err
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("sending instances' lines again, since it is not known how far they were sent", "error", err)
	}
	s.abandoned = saved.Abandoned
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return fmt.Errorf("read the data directory: %w", err)
	}
	wanted := map[string]bool{positionsFile: true}
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), journalSuffix)
		if !ok {
			continue
		}
		var own label
		if err = instance.Load(s.path(id+labelSuffix), &own); err == nil {
			err = s.add(id, own, saved.Journals[id])
		}
		switch {
		case errors.Is(err, instance.ErrNewerFormat):
			return err
		case err != nil:
			s.log.Warn("dropping a journal that cannot be used", "error", err)
		default:
			wanted[id+journalSuffix], wanted[id+labelSuffix] = true, true
		}
	}
	for _, entry := range entries {
		if !wanted[entry.Name()] {
			s.remove(entry.Name())
		}
	}
	return nil
}

func (s *Shipper) save() {
	if !s.unsaved {
		return
	}
	saved := positions{Journals: map[string]progress{}, Abandoned: s.abandoned}
	for _, src := range s.list() {
		saved.Journals[src.id] = src.progress
	}
	if err := instance.Save(s.path(positionsFile), saved); err != nil {
		s.log.Debug("cannot save how far lines were sent, so the next agent may send some again", "error", err)
		return
	}
	s.unsaved = false
}

func (s *Shipper) forget(src *source) {
	s.mu.Lock()
	s.sources = slices.DeleteFunc(s.sources, func(other *source) bool { return other == src })
	s.mu.Unlock()
	_ = src.reader.Close() // it was only read
	s.delete(src.id)
	s.unsaved = true
}

func (s *Shipper) delete(id string) {
	s.remove(id + journalSuffix)
	s.remove(id + labelSuffix)
}

func (s *Shipper) remove(name string) {
	if err := os.Remove(s.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("cannot remove a journal; the next agent tries again", "error", err)
	}
}
