package dao

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// MaxHistory is how many of its latest revisions an application keeps. It also keeps the newest healthy one, and a rollout's Target.
const MaxHistory = 20

// Entry is a numbered revision, and what became of it.
type Entry struct {
	Number int
	// Revision is the name of its services. Several entries may share one.
	Revision string
	At       time.Time
	Cause    string
	State    api.RolloutState
	// Judged holds the IDs of the services whose health decides its rollout.
	Judged []string `json:",omitempty"`
	// Undo marks an automatic revert, which is never reverted in turn.
	Undo bool `json:",omitempty"`
	// Rollback marks a revision that came with its data. No automatic revert goes further back.
	Rollback bool `json:",omitempty"`
	// CarriedBy is the edit that took its rollout over, and RevertedBy the revision that undid it.
	CarriedBy  int `json:",omitempty"`
	RevertedBy int `json:",omitempty"`
	// Target is the revision that was running when its rollout began, if that is known.
	Target int `json:",omitempty"`
	// LeftBy is the revert, automatic or not, that turned away from it.
	LeftBy int `json:",omitempty"`
	// Dropped keeps the controls of the services that it removed, for a revert that brings them back.
	Dropped map[string]domain.Control `json:",omitempty"`

	Message        string `json:",omitempty"`
	FailedInstance string `json:",omitempty"`
	Output         string `json:",omitempty"`
}

// Rolling reports whether the revision has yet to be judged.
func (e *Entry) Rolling() bool { return e.State == api.RolloutRolling || e.State == api.RolloutCanary }

// Unsettled also covers one that failed and was left standing, as it may yet recover.
func (e *Entry) Unsettled() bool { return e.Rolling() || e.State == api.RolloutFailed }

// historyRecord is stored sealed, since messages and output may hold users' data.
type historyRecord struct {
	Entries []Entry
}

// Current is the entry of the current revision.
func (a *App) Current() *Entry { return &a.History[len(a.History)-1] }

// Entry is the entry with that number, or nil if it is not kept.
func (a *App) Entry(number int) *Entry {
	if i := slices.IndexFunc(a.History, func(e Entry) bool { return e.Number == number }); i >= 0 {
		return &a.History[i]
	}
	return nil
}

// LastHealthy is the newest entry that is healthy, or nil.
func (a *App) LastHealthy() *Entry {
	for i := range slices.Backward(a.History) {
		if a.History[i].State == api.RolloutHealthy {
			return &a.History[i]
		}
	}
	return nil
}

// LastRollback is the newest entry that a rollback made, or nil.
func (a *App) LastRollback() *Entry {
	for i := range slices.Backward(a.History) {
		if a.History[i].Rollback {
			return &a.History[i]
		}
	}
	return nil
}

// Copy is a copy whose controls and entries may be replaced. Storing it fails if the original was changed meanwhile.
func (a *App) Copy() *App {
	next := *a
	next.Controls, next.History = make(map[string]domain.Control, len(a.Controls)), slices.Clone(a.History)
	maps.Copy(next.Controls, a.Controls)
	return &next
}

// NewApp is an application that is yet to be stored, with a first revision.
func NewApp(revision *Revision, cause string, at time.Time) *App {
	return &App{
		ID: revision.Root().ID, Revision: revision, Controls: map[string]domain.Control{}, unstored: true,
		History: []Entry{{Number: 1, Revision: revision.Name, At: at, Cause: cause, State: api.RolloutStored}},
	}
}

// Revised is a Copy with one more revision, which supersedes a rollout that is under way.
func (a *App) Revised(revision *Revision, cause string, at time.Time) *App {
	return a.RevisedFrom(0, revision, cause, at)
}

// RevisedFrom is Revised for a revision with a Target, which is kept however old it is.
func (a *App) RevisedFrom(target int, revision *Revision, cause string, at time.Time) *App {
	next := a.Copy()
	last := next.Current()
	if last.Rolling() {
		last.State, last.Message = api.RolloutSuperseded, ""
	}
	last.Judged = nil
	entry := Entry{
		Number: last.Number + 1, Revision: revision.Name, At: at, Cause: cause, State: api.RolloutStored, Target: target, Dropped: map[string]domain.Control{},
	}
	for _, service := range a.Services {
		control, is := a.Controls[service.ID], revision.Tree.Service(service.ID)
		if len(control.Slots) > 0 && (is == nil || !is.IsGroup()) { // should it become a worker group again, it starts idle
			control.Slots = nil
			next.Controls[service.ID] = control
		}
		if is == nil {
			entry.Dropped[service.ID] = control
			delete(next.Controls, service.ID)
		}
	}
	healthy, floor := a.LastHealthy(), a.LastRollback()
	next.Revision, next.History = revision, slices.DeleteFunc(append(next.History, entry), func(e Entry) bool {
		shields := floor != nil && e.Number == floor.Number && (healthy == nil || healthy.Number < e.Number || (target != 0 && target < e.Number))
		return e.Number <= entry.Number-MaxHistory && e.Number != target && (healthy == nil || e.Number != healthy.Number) && !shields
	})
	return next
}

// edited is Revised for a change that rolls nothing out itself, and so carries on a rollout that is under way.
func (a *App) edited(revision *Revision, cause string, at time.Time) *App {
	target := 0
	if a.Current().Rolling() {
		target = a.Current().Target
	}
	next := a.RevisedFrom(target, revision, cause, at)
	if was, is := a.Current(), next.Current(); was.Rolling() {
		is.State, is.Undo = was.State, was.Undo
		is.Judged = slices.DeleteFunc(slices.Clone(was.Judged), func(id string) bool { return revision.Tree.Service(id) == nil })
		next.Entry(was.Number).CarriedBy = is.Number
	}
	// An instance that an earlier update had no need to replace must not be taken by it now, with nobody to judge the outcome.
	for id, control := range next.Controls {
		over := control.Canary == 0 && !control.Halted && (a.Current().State == api.RolloutHealthy || !slices.Contains(a.Current().Judged, id))
		if control.Update > 0 && over && a.Tree.Shape(id, 0)+a.Tree.Shape(id, 1) != revision.Tree.Shape(id, 0)+revision.Tree.Shape(id, 1) {
			control.Update = 0
			next.Controls[id] = control
		}
	}
	return next
}

// Draft makes a revision of services that have one root. It is neither stored nor cached until an application with it is put.
func (s *Store) Draft(services []domain.Service) (*Revision, error) {
	revision := newRevision("", services)
	b, err := s.blobs.pack(revisionRecord{Services: revision.CopyServices()}) // in tree order, so that equal content has one name
	if err != nil {
		return nil, fmt.Errorf("store application %s: %w", services[0].Name, err)
	}
	revision.Name, revision.draft = b.name, &b
	return revision, nil
}

// encodeApp returns an application's record, and the annex to store with it if it needs one.
// Each change leaves an annex to the janitor, so only a record that is half a request gets one.
func (s *Store) encodeApp(app *App) (record []byte, annex []blob) {
	history := s.cluster.Key.Seal(encode(historyRecord{Entries: app.History}))
	record = encode(appRecord{Revision: app.Name, Controls: app.Controls, Data: app.Data, History: history})
	if len(record) <= chunkBytes {
		return record, nil
	}
	b, err := s.blobs.pack(annexRecord{Controls: app.Controls, History: app.History})
	if err != nil {
		return record, nil // which the coordinator refuses as too large
	}
	return encode(appRecord{Revision: app.Name, Data: app.Data, Annex: b.name}), []blob{b}
}

func (s *Store) openHistory(record *appRecord, revision *Revision) ([]Entry, error) {
	if len(record.History) == 0 {
		return NewApp(revision, "deploy", revision.Root().CreatedAt).History, nil
	}
	plain, err := s.cluster.Key.Open(record.History)
	if err != nil {
		return nil, fmt.Errorf("its history: %w", err)
	}
	history, err := decode[historyRecord](plain)
	if err != nil {
		return nil, fmt.Errorf("its history: %w", err)
	}
	return history.Entries, nil
}
