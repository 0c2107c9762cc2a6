package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

const (
	// crashLimit is how many restarts without becoming healthy make a crash loop.
	crashLimit = 3
	// failedPatience gives an agent a few more tries at an instance that it cannot start.
	failedPatience = 15 * time.Second
	// silentPatience is how long a rollout that lacks only silent hosts waits for them, or for replacements.
	silentPatience = time.Minute
	maxNotes       = 5
)

// Verdict is where a rollout stands.
type Verdict struct {
	State api.RolloutState
	// Message is the cause of a failure, or names what was left out. Detail is the failing instance's own words.
	Message, Detail string
	// Service is the one that failed, Instance names its failing instance, and Run is that instance if it has a host.
	Service  *domain.Service
	Instance string
	Run      *Run
	// Recheck is when the verdict may change though nothing else does.
	Recheck time.Time
}

// Clock is what one leader has seen of one rollout, by service ID. It is not stored: a new leader starts afresh.
type Clock map[string]*serviceClock

type serviceClock struct {
	// since is when the deadline began to run, unless the service was resting: done, or waiting for another.
	since   time.Time
	resting bool
	// proven holds the slots that have been healthy, so that one that flaps makes progress only once.
	proven map[int]bool
	runs   map[runID]runClock
	// watched is set while its healthy instances have yet to stay so for its WatchSeconds.
	watched bool
}

type runID struct {
	hostID string
	serial int64
}

type runClock struct {
	// restarts is the count that is not held against it, and failing when it was first seen to be failed.
	restarts int
	failing  time.Time
	watch    runWatch
}

// Judge decides on an application's current revision, which is rolling, at canary or failed, and advances the clock.
func Judge(app *dao.App, w *World, clock Clock, now time.Time) Verdict {
	if interruption(app) != "" {
		clock.forgive(app, w)
		return Verdict{State: app.Current().State}
	}
	j := &judgment{app: app, clock: clock, now: now}
	for _, id := range app.Current().Judged {
		service, control := app.Tree.Service(id), app.Controls[id]
		switch waits := w.addressWait(app, service, map[string]bool{}); {
		case control.Idle(service) && !control.Paused:
			j.notes, j.idle = append(j.notes, app.Tree.Path(id)+" is idle, and was not judged"), true
		case !control.Wants(service) || control.Paused:
			j.notes = append(j.notes, app.Tree.Path(id)+" is stopped or paused, and was not judged")
		case waits != "": // that is no fault of the revision's, and a revert would take away what the address is to be assigned to
			j.notes, j.unaddressed = append(j.notes, app.Tree.Path(id)+" was not judged: "+waits), true
		default:
			t := measure(app, service, w)
			if j.tallies = append(j.tallies, t); t.wanted == 0 {
				j.notes, j.idle = append(j.notes, app.Tree.Path(id)+" has no place for a worker, and was not judged"), true
			}
			continue
		}
		delete(clock, id)
	}
	if app.Current().State == api.RolloutFailed {
		return j.recovery()
	}
	for _, t := range j.tallies {
		j.advance(t)
		if verdict, failed := j.evidence(t); failed {
			return verdict
		}
	}
	return j.conclude()
}

type judgment struct {
	app     *dao.App
	clock   Clock
	now     time.Time
	tallies []*tally
	notes   []string
	recheck time.Time
	// unaddressed is set if some service waits for an address, so that the revision cannot prove itself.
	unaddressed bool
	// idle is set if some worker group has nothing left to judge, which is no fault.
	idle bool
}

// recovery clears a revision that was left standing once all of it is healthy after all.
func (j *judgment) recovery() Verdict {
	well := len(j.notes) == 0 && len(j.tallies) > 0
	for _, t := range j.tallies {
		j.advance(t)
		well = well && t.worst().standing == done && !j.clock[t.service.ID].watched
	}
	if !well {
		return Verdict{State: api.RolloutFailed}
	}
	return Verdict{State: api.RolloutHealthy, Message: "it became healthy after it had failed"}
}

// reached reports whether a time has come, and otherwise asks for another look then.
func (j *judgment) reached(at time.Time) bool {
	if !j.now.Before(at) {
		return true
	}
	if j.recheck.IsZero() || at.Before(j.recheck) {
		j.recheck = at
	}
	return false
}

func (j *judgment) advance(t *tally) {
	c := j.clock[t.service.ID]
	if c == nil {
		c = &serviceClock{resting: true, proven: map[int]bool{}}
		j.clock[t.service.ID] = c
	}
	if c.resting {
		c.since, c.resting = j.now, false
	}
	runs := map[runID]runClock{}
	for _, s := range t.slots {
		if s.healthy && !c.proven[s.index] {
			c.since, c.proven[s.index] = j.now, true
		}
		if s.run == nil {
			continue
		}
		id, report := runID{s.run.Host.ID, s.run.Serial}, s.run.report()
		seen, known := c.runs[id]
		if older := s.run.Revision != j.app.Name || s.run.Generation < t.control.Update; (s.healthy && !seen.watch.begun) || (!known && older) {
			seen.restarts = report.Restarts
		}
		if t.service.Update.Watch() > 0 && seen.watch.note(s.healthy, report.Restarts, j.now) {
			c.since = j.now // the crash limit bounds how often
		}
		switch {
		case report.State == domain.InstanceFailed && seen.failing.IsZero():
			seen.failing = j.now
		case report.State != domain.InstanceFailed && report.State != domain.InstancePulling: // a pull may be the next try
			seen.failing = time.Time{}
		}
		runs[id] = seen
	}
	c.runs = runs
	j.watch(t, c)
}

// evidence looks for a new instance that plainly will not become healthy.
func (j *judgment) evidence(t *tally) (Verdict, bool) {
	for _, s := range t.slots {
		if s.run == nil {
			continue
		}
		report, seen := s.run.report(), j.clock[t.service.ID].runs[runID{s.run.Host.ID, s.run.Serial}]
		switch restarts := report.Restarts - seen.restarts; {
		case s.standing != ailing && !seen.watch.begun:
		case seen.watch.lapses > 0 && restarts+seen.watch.lapses >= crashLimit:
			what := fmt.Sprintf("on host %s did not stay healthy for %s: it restarted or lost its health %d times",
				s.run.Host.Report.Name, t.service.Update.Watch(), restarts+seen.watch.lapses)
			return failure(t, &s, "", what, report.Message), true
		case restarts >= crashLimit:
			what := fmt.Sprintf("on host %s is in a crash loop, with %d restarts", s.run.Host.Report.Name, restarts)
			if report.LastExit != nil {
				what += " (" + LastExit(report.LastExit) + ")"
			}
			detail := report.Message
			if _, cause, cut := strings.Cut(detail, "; "); strings.HasPrefix(detail, domain.CrashLoopPrefix) && (cut || strings.Contains(detail, " quick exits ")) {
				detail = cause // the agent has counted too
			}
			return failure(t, &s, "", what, detail), true
		case report.State == domain.InstanceFailed && j.reached(seen.failing.Add(failedPatience)):
			what, detail := s.describe()
			return failure(t, &s, "", what, detail), true
		}
	}
	return Verdict{}, false
}

func failure(t *tally, s *slot, preface, what, detail string) Verdict {
	instance := fmt.Sprintf("%s/%d", t.path, s.index)
	return Verdict{State: api.RolloutFailed, Message: preface + instance + " " + what, Detail: detail, Service: t.service, Instance: instance, Run: s.run}
}

func joinNotes(notes []string) string { return strings.Join(notes[:min(len(notes), maxNotes)], "; ") }

func (j *judgment) conclude() Verdict {
	// While any service is at work, and so has a deadline of its own, those that wait their turn are not late.
	active := slices.ContainsFunc(j.tallies, func(t *tally) bool { return t.worst().standing > queued })
	var rolling, canary, tested bool
	for _, t := range j.tallies {
		worst, c, deadline := t.worst(), j.clock[t.service.ID], t.service.Update.Deadline()
		healthy := t.count(func(s *slot) bool { return s.healthy }) > 0
		held := t.count(func(s *slot) bool { return s.standing == withheld }) > 0
		canary, tested, rolling = canary || held, tested || healthy, rolling || c.watched
		switch {
		case worst.standing <= withheld:
			c.resting = true
		case worst.standing == queued && active:
			c.resting, rolling = true, true
		case worst.standing <= clearing && (healthy || !held):
			// Neither a silent host nor an old copy that is slow to stop is a reason to undo a revision.
			if worst.standing == silent {
				deadline = min(deadline, silentPatience)
			}
			if j.app.Current().State == api.RolloutCanary || j.reached(c.since.Add(deadline)) {
				j.notes = append(j.notes, fmt.Sprintf("%s/%d %s", t.path, worst.index, worst.where))
			} else {
				rolling = true
			}
		case j.reached(c.since.Add(deadline)):
			what, detail := worst.describe()
			return failure(t, &worst, fmt.Sprintf("no further instance became healthy within the deadline of %s; ", deadline), what, detail)
		default:
			rolling = true
		}
	}
	verdict := Verdict{State: api.RolloutHealthy, Message: joinNotes(j.notes), Recheck: j.recheck}
	switch {
	case rolling:
		verdict.State, verdict.Message = api.RolloutRolling, ""
	case canary:
		verdict.State = api.RolloutCanary
	case (!tested && !j.idle) || j.unaddressed:
		verdict.State = api.RolloutStored
	}
	return verdict
}
