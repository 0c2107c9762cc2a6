package supervisor

import (
	"sync/atomic"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/instance"
)

// lostFailure is the outcome of a task that was under way when its supervisor ended.
const lostFailure = "the command was killed with its supervisor, as by `docker kill`, the removal of its container or a reboot"

// record writes the status, and syncs those that decide whether a task may start again.
type record struct {
	dir instance.Dir
	// underWay is the Status.UnderWay that the disk is known to have, and synced tells the loop of each.
	underWay atomic.Int64
	synced   await.Signal

	marks      int64 // for the loop
	hasOutcome bool  // for write
}

// write is for the board's goroutine.
func (r *record) write(status instance.Status) error {
	err := r.dir.WriteStatus(status)
	if err != nil || status.UnderWay == r.underWay.Load() && (status.Outcome != nil) == r.hasOutcome {
		return err
	}
	if err := r.dir.SyncStatus(); err != nil {
		return err
	}
	r.hasOutcome = status.Outcome != nil
	r.underWay.Store(status.UnderWay)
	r.synced.Wake()
	return nil
}

// inheritOutcome takes over what the last supervisor of a task knew, or left unfinished.
func inheritOutcome(status *instance.Status, last instance.Status) {
	if status.Outcome = last.Outcome; last.Outcome == nil && last.UnderWay != 0 {
		status.Outcome = &domain.Outcome{Failure: lostFailure}
	}
	if status.Outcome != nil {
		status.State, status.Message = domain.InstanceFinished, status.Outcome.Failure
	}
}

// mayStart holds a task's command back until the next supervisor would know of its start.
func (s *supervisor) mayStart() bool {
	if !s.plan.Once {
		return true
	}
	if s.status.UnderWay == 0 {
		s.record.marks++
		s.status.UnderWay = s.record.marks
	}
	return s.record.underWay.Load() == s.status.UnderWay
}

// excuse lets a task's command be started again, whatever becomes of this supervisor.
func (s *supervisor) excuse() { s.status.UnderWay = 0 }

// failureOf is empty for a run that succeeded.
func failureOf(r *run, cause string) string {
	if r.condemned == "" && r.exit.Code == 0 {
		return ""
	}
	return cause
}

// conclude gives a task its outcome, once its last lines are in the journal. The supervisor is idle from then on.
func (s *supervisor) conclude(failure string) {
	s.clearUp()
	if s.stopLogs != nil {
		s.stopLogs()
		s.stopLogs = nil
	}
	if failure != "" {
		s.out.note(failure)
	}
	s.out.close()
	s.quiet.answer.Owed = false // there is nothing left to resume
	s.status.UnderWay, s.status.Outcome = 0, &domain.Outcome{Failure: failure}
	s.become(domain.InstanceFinished, failure)
}
