package dao

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"serviced/coordinator"
	"serviced/domain"
)

const maxBriefBytes = 256 << 10

// Schedule makes jobs. Unlike most records, the one that a Store returns may be changed.
type Schedule struct {
	domain.Schedule
	// Fault says why it last failed to make a job that was due, until it makes one or is replaced.
	Fault string
	brief []byte // sealed
	node
}

type scheduleRecord struct {
	domain.Schedule
	Fault string `json:",omitempty"`
	Brief []byte
}

// ScheduleID is that of the one schedule that an application may have under a name.
func ScheduleID(appID, name string) string {
	sum := sha256.Sum256([]byte(appID + "/" + name))
	return hex.EncodeToString(sum[:jobIDLength/2])
}

// Schedule is the schedule with that ID, or nil.
func (s *Store) Schedule(id string) *Schedule { return one(s.cache, s.cache.schedule, id) }

// Schedules lists the schedules by path.
func (s *Store) Schedules() []*Schedule {
	return all(s.cache, s.cache.schedules, s.cache.schedule, func(a, b *Schedule) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.ID, b.ID))
	})
}

func (c *cache) schedule(id string) *Schedule {
	stored, ok := c.schedules[id]
	if !ok {
		return nil
	}
	return &Schedule{Schedule: stored.record.Schedule, Fault: stored.record.Fault, brief: stored.record.Brief, node: node{child(schedulesDir, id), stored.version, true}}
}

// Brief is what a schedule gives each of its jobs.
func (s *Store) Brief(schedule *Schedule) (Brief, error) {
	brief, err := unpack[Brief](s.blobs, schedule.brief)
	if err != nil {
		return Brief{}, fmt.Errorf("cannot read the job of schedule %s: %w", schedule.Path, err)
	}
	return *brief, nil
}

// SetSchedule stores a schedule, in place of any with its ID.
func (tx *Tx) SetSchedule(record domain.Schedule, brief Brief) error {
	packed, err := tx.store.blobs.pack(brief)
	if err != nil {
		return fmt.Errorf("store schedule %s: %w", record.Path, err)
	}
	if size := len(packed.sealed); size > maxBriefBytes {
		return domain.Errorf(domain.Invalid, "%s takes %s when compressed, and a schedule may take %s; put large files in its image or a volume",
			record.Path, domain.Bytes(size), domain.Bytes(maxBriefBytes))
	}
	next := cmp.Or(tx.store.Schedule(record.ID), &Schedule{node: node{path: child(schedulesDir, record.ID)}})
	next.Schedule, next.Fault, next.brief = record, "", packed.sealed
	tx.needPool(record.PoolID)
	tx.PutSchedule(next)
	return nil
}

// PutSchedule stores a schedule, provided that the one it was read from is unchanged.
func (tx *Tx) PutSchedule(s *Schedule) {
	tx.put(s.node, scheduleRecord{Schedule: s.Schedule, Fault: s.Fault, Brief: s.brief})
}

// RemoveSchedule removes a schedule, and none of its jobs.
func (tx *Tx) RemoveSchedule(s *Schedule) { tx.add(coordinator.Delete(s.path, s.version)) }
