package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"serviced/domain"
	"serviced/internal/diskfile"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// maxTaskStarts is how many failures in a row to start a task give it an outcome.
const maxTaskStarts = 5

// result is how a task ended. It does not change.
type result struct {
	Outcome domain.Outcome
	Exit    *domain.Exit `json:",omitempty"`
}

// resultOf is nil for a status with no outcome. A container may have written it.
func resultOf(status instance.Status) *result {
	if status.Outcome == nil {
		return nil
	}
	return &result{Outcome: domain.Outcome{Failure: clip(status.Outcome.Failure)}, Exit: status.LastExit}
}

func (s *slot) task() bool { return s.assignment != nil && s.assignment.Once }

func (s *slot) finished() bool { return s.task() && s.result != nil }

// withResult completes the report of a task, whatever its state.
func (s *slot) withResult(report domain.InstanceReport) domain.InstanceReport {
	if s.finished() {
		report.Outcome, report.LastExit, report.StartedAt = &s.result.Outcome, s.result.Exit, time.Time{}
	}
	return report
}

// hopeless says why a task will not be tried again, and is empty while it will.
func (s *slot) hopeless() string {
	switch {
	case !s.task():
		return ""
	case s.failedStarts >= maxTaskStarts:
		return fmt.Sprintf("it could not be started in %d tries: %s", maxTaskStarts, s.startFailure)
	case s.deaths.Failures() >= maxTaskStarts && s.status.State != domain.InstanceStopped && s.status.UnderWay == 0:
		return fmt.Sprintf("it could not be started in %d tries: %s", maxTaskStarts, death(s))
	default:
		return ""
	}
}

// ownFault reports whether a step's failure counts against a task. A silent master or engine does not.
func ownFault(what action, err error) bool {
	_, refused := errors.AsType[driver.RefusalError](err)
	return (what == actionFetch || what == actionFill || what == actionStart) &&
		!refused && !diskfile.IsFull(err) && !errors.Is(err, errNoSpec) && domain.KindOf(err) != domain.Unavailable
}

// giveUp clears away what the tries have left. One of them may have run the task after all, and that result stands.
func (l *loop) giveUp(ctx context.Context, s *slot) {
	cause := clip(s.hopeless())
	l.log.Warn("giving up on a task", "instance", s.key, "cause", cause)
	l.clearAway(ctx, s, actionGiveUp, &result{Outcome: domain.Outcome{Failure: cause}})
}

// noticeResult takes the first outcome that a task's supervisor tells of.
func (l *loop) noticeResult(s *slot) {
	if !s.task() || s.result != nil || s.status.Outcome == nil {
		return
	}
	s.result = s.toldResult()
	l.ledger.retire(l.dir(s.slotID))
	if l.cfg.Journals != nil {
		l.cfg.Journals.Hurry()
	}
}

// toldResult is the outcome in a task's status, with the cause if that died with its supervisor.
func (s *slot) toldResult() *result {
	res := resultOf(s.status)
	if s.outOfMemory && res.Outcome.Failure != "" {
		res.Outcome.Failure = "it " + ranOutOfMemory
	}
	return res
}

// excuseTask notes that a supervisor which could not say so itself was ended on purpose. It must be dead.
func excuseTask(dir instance.Dir) error {
	status, err := dir.ReadStatus()
	if err != nil || status.UnderWay == 0 {
		return nil //nolint:nilerr // the next supervisor finds nothing under way either
	}
	status.UnderWay = 0
	return errors.Join(dir.WriteStatus(status), dir.SyncStatus())
}

func (r *Runner) resultsDir(runtime domain.Runtime) string {
	return filepath.Join(r.cfg.DataDir, "outcomes", string(runtime))
}

func (r *Runner) resultFile(id slotID) string { return filepath.Join(r.resultsDir(id.runtime), id.key) }

// removeKeepingResult deletes the directory of an instance that has ended, and returns a task's result, or else fallback.
func (r *Runner) removeKeepingResult(id slotID, fallback *result) (*result, error) {
	dir := r.dir(id)
	status, _ := dir.ReadStatus() // one that never started has none
	res := cmp.Or(resultOf(status), fallback)
	if res == nil {
		return nil, dir.Remove()
	}
	unsaved := r.saveResult(id, res)
	err := dir.Remove()
	if unsaved != nil { // on a full disk there may be room now
		unsaved = r.saveResult(id, res)
	}
	if unsaved != nil {
		r.log.Error("cannot keep a task's outcome on disk, so it is lost if the agent ends before reporting it", "instance", id.key, "error", unsaved)
	}
	return res, err
}

func (r *Runner) saveResult(id slotID, res *result) error {
	if err := os.MkdirAll(r.resultsDir(id.runtime), 0o700); err != nil {
		return err
	}
	return instance.Save(r.resultFile(id), res)
}

// recallResults loads those of the tasks that earlier agents removed.
func (l *loop) recallResults(runtime domain.Runtime) error {
	entries, err := os.ReadDir(l.resultsDir(runtime))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		id := slotID{runtime: runtime, key: entry.Name()}
		if !validKey(id.key) {
			continue
		}
		var res result
		if loaded, err := l.load(l.resultFile(id), &res); err != nil {
			return err
		} else if loaded {
			l.slot(id).result = &res
		}
	}
	return nil
}

// forgetResult is for an assignment that has left the work. What fails is tried again by the next agent.
func (l *loop) forgetResult(id slotID) {
	if err := os.Remove(l.resultFile(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.log.Warn("cannot remove the outcome of a task that is over", "instance", id.key, "error", err)
	}
}
