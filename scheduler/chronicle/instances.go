package chronicle

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

// maxSingleInstances is the most instances of a service that each get an event of their own when the same befalls them at once.
const maxSingleInstances = 3

// turn is what can befall an instance. Those that are seen at once are told in this order.
type turn int

const (
	lost turn = iota
	fenced
	evicted
	stopped
	placed
	moved
	failed
	notResumed
	finished
	crashed
	started
	healthy
	unhealthy
)

// wording is how a turn is told, of one instance and of many. Their hosts follow.
type wording struct {
	eventType string
	level     domain.Level
	one, many string
}

func (t turn) wording() wording {
	return [...]wording{
		lost:       {"instance.lost", domain.LevelError, "was lost with", "were lost with"},
		fenced:     {"instance.fenced", domain.LevelError, "was stopped by its fence on", "were stopped by their fences on"},
		evicted:    {"instance.evicted", domain.LevelWarning, "was evicted from", "were evicted from"},
		stopped:    {"instance.stopped", domain.LevelInfo, "has stopped on", "have stopped on"},
		placed:     {"instance.placed", domain.LevelInfo, "was placed on", "were placed on"},
		moved:      {"instance.moved", domain.LevelInfo, "was moved to", "were moved to"},
		failed:     {"instance.failed", domain.LevelError, "cannot start on", "cannot start on"},
		notResumed: {"instance.failed", domain.LevelError, "has not resumed after a snapshot on", "have not resumed after a snapshot on"},
		finished:   {"instance.exited", domain.LevelWarning, "has exited on", "have exited on"},
		crashed:    {"instance.exited", domain.LevelError, "has exited on", "have exited on"},
		started:    {"instance.started", domain.LevelInfo, "has started on", "have started on"},
		healthy:    {"instance.healthy", domain.LevelInfo, "is healthy on", "are healthy on"},
		unhealthy:  {"instance.unhealthy", domain.LevelError, "is unhealthy on", "are unhealthy on"},
	}[t]
}

// fact is one turn of one instance. It is put in words only once it is known whether it is one of many.
type fact struct {
	turn  turn
	run   *run
	host  *host
	cause string
}

func (w *world) instanceFacts(before, after *host) (facts []fact) {
	before = cmp.Or(before, &host{}) // all that a new host has done is news
	earlier, unseen := before.runs, &run{Assignment: &domain.Assignment{Order: domain.OrderHold}}
	for key, is := range after.runs {
		was := cmp.Or(earlier[key], unseen)
		if is.tree = was.tree; w.appOf[is.Service] != nil {
			is.tree = w.appOf[is.Service].Tree
		}
		if is.State == "" { // an agent that has just started may have nothing to say yet
			is.InstanceReport = was.InstanceReport
		}
		tell := func(t turn, cause string) {
			if t == stopped {
				cause = w.whyStopped(is)
			}
			facts = append(facts, fact{t, is, after, cause})
		}
		if was.Order == domain.OrderHold && (is.Order == domain.OrderRun || is.Order == domain.OrderRevoked) {
			tell(w.arrival(is, after))
		}
		if is.EvictedFor != was.EvictedFor {
			tell(evicted, w.describeNewcomer(is.EvictedFor))
		}
		if is.Shed != was.Shed {
			tell(evicted, is.Shed.Reason())
		}
		compareRuns(was, is, tell)
	}
	facts = append(facts, w.unseenEvictions(before, after)...)
	for key, was := range earlier {
		// Its report and its end were seen as one. On a silent host, nobody knows whether it has stopped.
		if after.runs[key] == nil && was.Order != domain.OrderHold && was.State != domain.InstanceStopped && after.alive {
			facts = append(facts, fact{stopped, was, after, w.whyStopped(was)})
		}
	}
	return facts
}

// arrival tells a first placing from a move.
func (w *world) arrival(r *run, h *host) (turn, string) {
	last := w.lastHosts[r.Service][r.Index]
	if w.appOf[r.Service].wants(r.Service, r.Index) {
		if w.lastHosts[r.Service] == nil {
			w.lastHosts[r.Service] = map[int]string{}
		}
		w.lastHosts[r.Service][r.Index] = h.ID
	}
	if last == "" || last == h.ID {
		return placed, ""
	}
	return moved, "it was on " + w.describeFormer(last)
}

// unseenEvictions are those, and the refusals, that were begun and done between two looks. The instance may have been placed in that time too.
func (w *world) unseenEvictions(before, after *host) (facts []fact) {
	for _, e := range after.evicted {
		r := &run{Assignment: &domain.Assignment{App: e.App, Service: e.Service, Index: e.Index, Serial: e.Serial}}
		if slices.Contains(before.evicted, e) || w.appOf[e.Service] == nil {
			continue
		}
		r.tree = w.appOf[e.Service].Tree
		switch was := before.runs[r.key()]; {
		case was != nil && (was.Order == domain.OrderStop || was.State == domain.InstanceRefused): // it has been told
		case e.Shed != "":
			facts = append(facts, fact{evicted, r, after, e.Shed.Reason()})
		case e.For != "":
			facts = append(facts, fact{evicted, r, after, w.describeNewcomer(e.For)})
		default:
			facts = append(facts, fact{failed, r, after, e.Refusal})
		}
	}
	return facts
}

func (w *world) describeNewcomer(serviceID string) string {
	name := "a service"
	if a := w.appOf[serviceID]; a != nil {
		name = a.Tree.Path(serviceID)
	}
	return "it makes room for " + name + ", which has a higher priority"
}

func compareRuns(was, is *run, tell func(turn, string)) {
	if is.Order == domain.OrderRevoked && was.Order != domain.OrderRevoked {
		tell(lost, "")
	}
	if is.State != was.State {
		switch is.State {
		case domain.InstanceFailed, domain.InstanceRefused:
			tell(failed, is.Message)
		case domain.InstanceFenced:
			tell(fenced, is.Message)
		case domain.InstanceStopped:
			tell(stopped, "")
		}
	}
	if is.ResumeFailed && !was.ResumeFailed {
		tell(notResumed, is.Message)
	}
	if exit := is.LastExit; exit != nil && (was.LastExit == nil || !exit.At.Equal(was.LastExit.At)) && !is.ending() {
		tell(describeExit(exit))
	}
	if is.State == domain.InstanceStarted && (!was.running() || !is.StartedAt.Equal(was.StartedAt)) {
		tell(started, describeRestarts(is.Restarts))
	}
	// A paused instance has no health, and its having one again is no news.
	if is.Health == domain.Healthy && was.Health != domain.Healthy && !was.paused() {
		tell(healthy, "")
	}
	if is.Health == domain.Unhealthy && was.Health != domain.Unhealthy {
		tell(unhealthy, is.Message)
	}
}

func (r *run) paused() bool {
	return r.State == domain.InstancePausing || r.State == domain.InstancePaused || r.State == domain.InstanceResuming
}

func (r *run) running() bool { return r.State == domain.InstanceStarted || r.paused() }

// ending reports whether its command is meant to exit.
func (r *run) ending() bool {
	return r.Order == domain.OrderStop || r.State == domain.InstanceStopping || r.State == domain.InstanceStopped || r.State == domain.InstanceFenced
}

func describeExit(exit *domain.Exit) (turn, string) {
	switch {
	case exit.OutOfMemory:
		return crashed, fmt.Sprintf("it ran out of memory, and was killed with exit code %d", exit.Code)
	case exit.Code != 0:
		return crashed, fmt.Sprintf("exit code %d", exit.Code)
	default:
		return finished, "exit code 0"
	}
}

func describeRestarts(restarts int) string {
	if restarts == 0 {
		return ""
	}
	return fmt.Sprintf("restart %d", restarts)
}

// sumUpInstances makes one event of what befell many of a service's instances.
func sumUpInstances(facts []fact) (events []domain.Record) {
	slices.SortFunc(facts, func(a, b fact) int {
		if a.turn != b.turn || a.run.Service != b.run.Service {
			return cmp.Or(cmp.Compare(a.turn, b.turn), strings.Compare(a.run.Service, b.run.Service))
		}
		return cmp.Or(cmp.Compare(a.run.Index, b.run.Index), strings.Compare(a.host.ID, b.host.ID))
	})
	type kin struct {
		turn              turn
		serviceID, poolID string
	}
	for _, group := range groupBy(facts, func(f fact) kin { return kin{f.turn, f.run.Service, f.host.PoolID} }) {
		if len(group) > maxSingleInstances {
			events = append(events, summary(group))
			continue
		}
		for _, f := range group {
			events = append(events, f.event())
		}
	}
	return events
}

func (f fact) about() domain.Record {
	about := f.host.about()
	about.AppID, about.ServiceID, about.Index = f.run.App, f.run.Service, new(f.run.Index)
	if f.run.tree != nil {
		about.Path = f.run.tree.Path(f.run.Service)
	}
	return about
}

func (f fact) event() domain.Record {
	about, words := f.about(), f.turn.wording()
	if f.turn == crashed || f.turn == finished {
		about.Fields = map[string]string{"code": strconv.Itoa(f.run.LastExit.Code)}
	}
	name := domain.Slot(cmp.Or(about.Path, about.ServiceID), f.run.Index)
	return event(about, words.level, words.eventType, "%s %s host %s%s", name, words.one, about.HostName, because(f.cause))
}

func summary(group []fact) domain.Record {
	first := group[0]
	about, words := first.about(), first.turn.wording()
	about.Index, about.Fields = nil, map[string]string{"count": strconv.Itoa(len(group))}
	where := "host " + about.HostName
	if hosts := len(groupBy(group, func(f fact) *host { return f.host })); hosts > 1 {
		about.HostID, about.HostName, where = "", "", fmt.Sprintf("%d hosts", hosts)
	}
	example := ""
	if first.cause != "" {
		example = fmt.Sprintf("; for instance %d: %s", first.run.Index, first.cause)
	}
	return event(about, words.level, words.eventType, "%d instances of %s %s %s%s", len(group), cmp.Or(about.Path, about.ServiceID), words.many, where, example)
}
