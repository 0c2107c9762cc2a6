package dao

import (
	"context"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/pki"
)

const (
	maxQueued = 20
	maxEnded  = 20
)

// Agenda is an application's operations, and its lock: only the first of the Queue is ever under way.
// Unlike most records, the one that a Store returns may be changed, but for the lists and maps within a Task.
type Agenda struct {
	Queue []Task `json:",omitempty"`
	// Ended has the latest outcomes, oldest first.
	Ended []domain.Operation `json:",omitempty"`
	// Attempts counts the times that a leader has taken up one of them.
	Attempts int64 `json:",omitempty"`

	node
}

// Task is an operation, with what a leader needs to finish or undo it.
type Task struct {
	domain.Operation
	// Attempt is what the present leader's orders carry. Hosts and stores refuse those of an earlier one.
	Attempt int64 `json:",omitempty"`
	// Hosts may read the application's part of the stores, and add to it, in this attempt.
	Hosts []string `json:",omitempty"`
	// Tries counts its own attempts.
	Tries int `json:",omitempty"`
	// Store is the one that this attempt adds to, and Making the snapshot whose manifest it may have put there.
	Store  string `json:",omitempty"`
	Making string `json:",omitempty"`
	// Staged are the spare copies that this attempt fills.
	Staged []domain.Copy `json:",omitempty"`
	// Lent is set while a backup or an import has the store to itself.
	Lent *Loan `json:",omitempty"`
}

// Loan lets a master read or write an application's part of a store. It lapses unless that master keeps raising Renewals.
type Loan struct {
	Store    string
	Renewals int64 `json:",omitempty"`
}

// Agenda is never nil.
func (s *Store) Agenda(appID string) *Agenda {
	return one(s.cache, func(id string) *Agenda {
		stored, ok := s.cache.agendas[id]
		a := &Agenda{node: node{child(operationsDir, id), stored.version, ok}}
		if ok {
			a.Queue, a.Ended, a.Attempts = slices.Clone(stored.record.Queue), slices.Clone(stored.record.Ended), stored.record.Attempts
		}
		return a
	}, appID)
}

// Add queues an operation, and returns the ID that it gives it.
func (a *Agenda) Add(op domain.Operation, now time.Time) (string, error) {
	if len(a.Queue) >= maxQueued {
		return "", domain.Errorf(domain.Conflict, "%d operations on the application are waiting already; see `serviced operation list`", len(a.Queue))
	}
	op.ID, op.State, op.AskedAt = pki.RandomID(12), domain.OperationQueued, now
	a.Queue = append(a.Queue, Task{Operation: op})
	return op.ID, nil
}

// Task is the queued or running operation with that ID, or nil.
func (a *Agenda) Task(id string) *Task {
	if i := slices.IndexFunc(a.Queue, func(t Task) bool { return t.ID == id }); i >= 0 {
		return &a.Queue[i]
	}
	return nil
}

// Operation is the one with that ID, ended or not, or nil.
func (a *Agenda) Operation(id string) *domain.Operation {
	if task := a.Task(id); task != nil {
		return &task.Operation
	}
	if i := slices.IndexFunc(a.Ended, func(o domain.Operation) bool { return o.ID == id }); i >= 0 {
		return &a.Ended[i]
	}
	return nil
}

// End takes a queued or running operation out of the Queue. It has failed if there is a reason.
func (a *Agenda) End(id, reason string, now time.Time) {
	op := a.Task(id).Operation
	op.State, op.Error, op.EndedAt, op.Progress = domain.OperationSucceeded, reason, now, domain.Progress{}
	if reason != "" {
		op.State = domain.OperationFailed
	}
	a.Queue = slices.DeleteFunc(a.Queue, func(t Task) bool { return t.ID == id })
	a.Ended = append(a.Ended[max(0, len(a.Ended)+1-maxEnded):], op)
}

// PutAgenda stores an agenda, provided that the one it was read from is unchanged.
func (tx *Tx) PutAgenda(a *Agenda) { tx.put(a.node, a) }

// NeedAgenda makes the change depend on a stored agenda being as it was read.
func (tx *Tx) NeedAgenda(a *Agenda) { tx.need(a.node) }

// SetProgress stores an agenda that differs only in how far a task has come. That counts as no edit, and so overtakes no user's change.
func (t *Term) SetProgress(ctx context.Context, a *Agenda) error {
	return t.term.Commit(ctx, coordinator.Set(a.path, encode(a), a.version))
}
