package dao

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"serviced/internal/await"
	"serviced/internal/diskfile"
	"serviced/internal/steady"
)

const (
	clockFile = "clock.json"
	markEvery = steady.Slack / 6
	// readingLife is several times the pause between a machine's readings.
	readingLife = 4 * renewEvery
)

// vitals are the clocks and the disks that a master knows of.
type vitals struct {
	dir   string
	log   *slog.Logger
	clock *steady.Clock

	mu             sync.Mutex
	masters, hosts map[string]reading
}

// reading is what another machine said of itself. A host gives only the time.
type reading struct {
	renewalRecord
	heard time.Time
}

func newVitals(dir string, log *slog.Logger) *vitals {
	var last steady.Mark
	if dir != "" {
		if err := recordFormat.ReadFile(filepath.Join(dir, clockFile), &last); err != nil {
			log.Warn("cannot tell whether the clock has leapt since the last run", "error", err)
		}
	}
	return &vitals{dir: dir, log: log, clock: steady.New(steady.System(), last), masters: map[string]reading{}, hosts: map[string]reading{}}
}

// keepMark lets the next run notice a clock that has leapt in between.
func (v *vitals) keepMark(ctx context.Context) {
	for doubting := false; v.dir != ""; {
		mark := v.clock.Read()
		if mark.Doubted > 0 && !doubting {
			v.log.Warn("the clock has leapt ahead, or this master was off; for a day, that time adds to nothing's age", "by", time.Since(mark.Time).Round(time.Minute))
		}
		doubting = mark.Doubted > 0
		_ = recordFormat.WriteFile(filepath.Join(v.dir, clockFile), mark) // an older mark only delays deletions
		if !await.Pause(ctx, markEvery) {
			return
		}
	}
}

func (v *vitals) note(readings map[string]reading, id string, said renewalRecord) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, known := readings[id]; !known {
		maps.DeleteFunc(readings, func(_ string, r reading) bool { return !r.fresh() })
	}
	readings[id] = reading{renewalRecord: said, heard: time.Now()}
}

func (r reading) fresh() bool { return time.Since(r.heard) < readingLife }

// AgeTime is the time by which things are deleted for their age. It follows neither a sudden leap of this
// master's clock, nor one that is far ahead of another master's.
func (s *Store) AgeTime() time.Time {
	v := s.vitals
	now := v.clock.Read().Time
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, r := range v.masters {
		if theirs := r.Aged.Add(time.Since(r.heard) + steady.Slack); r.fresh() && !r.Aged.IsZero() && theirs.Before(now) {
			now = theirs
		}
	}
	return now
}

// NoteClock takes what a host's clock has just shown.
func (s *Store) NoteClock(hostID string, at time.Time) {
	s.vitals.note(s.vitals.hosts, hostID, renewalRecord{At: at})
}

// ClockLeads says, by ID, how far the clocks of the masters and hosts that were lately heard are ahead of this master's.
func (s *Store) ClockLeads() (masters, hosts map[string]time.Duration) {
	leads := func(readings map[string]reading) map[string]time.Duration {
		found := map[string]time.Duration{}
		for id, r := range readings {
			if r.fresh() {
				found[id] = time.Until(r.At.Round(0).Add(time.Since(r.heard)))
			}
		}
		return found
	}
	s.vitals.mu.Lock()
	defer s.vitals.mu.Unlock()
	masters, hosts = leads(s.vitals.masters), leads(s.vitals.hosts)
	masters[s.self.ID] = 0
	return masters, hosts
}

// DiskTrouble says what is wrong with a master's disks, if anything. Of another master, it is as old as its last renewal.
func (s *Store) DiskTrouble(masterID string) string {
	v := s.vitals
	if masterID != s.self.ID {
		v.mu.Lock()
		defer v.mu.Unlock()
		if r := v.masters[masterID]; r.fresh() {
			return r.DiskTrouble
		}
		return ""
	}
	if lack := diskfile.Lack(v.dir); lack != "" {
		return fmt.Sprintf("the disk of its data directory %s is out of %s; make room there", v.dir, lack)
	}
	if store := s.CurrentStore(); store != nil && store.MasterID == masterID && v.dir != "" {
		if _, err := os.Stat(filepath.Join(store.Location, markName)); errors.Is(err, os.ErrNotExist) {
			return fmt.Sprintf("snapshot store %s is not in %s; mount or restore it there, or add another with `serviced snapshot store add`", store.Name, store.Location)
		}
	}
	if failure := s.copier.failure.Load(); failure != nil {
		return "cannot keep its copy of the cluster's state current: " + *failure
	}
	return ""
}
