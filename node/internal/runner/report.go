package runner

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"serviced/domain"
	"serviced/node/internal/instance"
)

// publication is the last report, and what Logs needs besides. It does not change.
type publication struct {
	report   domain.Report
	runtimes map[string]domain.Runtime
}

// publish reports, unless there is nothing new to say.
func (l *loop) publish(instances map[slotID]domain.InstanceReport) {
	next := &publication{runtimes: map[string]domain.Runtime{}, report: domain.Report{
		Name: l.cfg.Name, Address: l.cfg.Address, Version: l.cfg.Version,
		Kernel: l.machine.Kernel, Cores: l.machine.Cores, Memory: l.machine.Memory, CPUClass: l.cfg.CPUClass,
		Leaving: l.leaving, Instances: map[string]domain.InstanceReport{},
	}}
	report := &next.report
	for id, state := range instances {
		report.Instances[id.key], next.runtimes[id.key] = state, id.runtime
	}
	for _, runtime := range slices.Sorted(maps.Keys(l.runtimes)) {
		report.Neighbours = append(report.Neighbours, l.runtimes[runtime].neighbours...)
		if rt := l.runtimes[runtime]; !rt.usable {
			report.Problems = append(report.Problems, clip(cmp.Or(rt.problem, slowRuntime(runtime))))
		} else if l.allows(runtime) {
			report.Runtimes = append(report.Runtimes, runtime)
		}
	}
	stock := l.cards.Stock()
	report.Cards = stock.Reported()
	for _, problem := range slices.Concat(stock.Problems, l.roomProblems) {
		report.Problems = append(report.Problems, clip(problem))
	}
	if l.cacheProblem != "" {
		report.Problems = append(report.Problems, clip(l.cacheProblem))
	}
	if last := l.published.Load(); last == nil || !reflect.DeepEqual(last, next) {
		l.published.Store(next)
		l.takeCensus(next)
		l.ledger.setOpen(true)
		l.up.Report(fit(next.report))
	}
}

func slowRuntime(runtime domain.Runtime) string {
	if runtime == domain.RuntimeDocker {
		return "the Docker engine has not answered yet: check that it runs, and DOCKER_HOST"
	}
	return "the processes have not been listed yet: check the disk of the data directory"
}

func (l *loop) describe(s *slot, at situation, now time.Duration) domain.InstanceReport {
	if at.ended() {
		if at.refused && at.order != domain.OrderStop {
			return domain.InstanceReport{State: domain.InstanceRefused, Message: clip(l.refusal(s))}
		}
		return domain.InstanceReport{State: domain.InstanceStopped}
	}
	report := domain.InstanceReport{Restarts: max(s.status.Runs-1, 0), LastExit: s.status.LastExit}
	// With the runtime away, the supervisor's last word is the best there is.
	heard := s.status.Life != s.deadLife && (at.running || !at.surveyed)
	if heard {
		report.StartedAt, report.Registered = s.status.StartedAt, s.status.Registered
	}
	if report.IP = s.ip(at); report.IP != "" {
		report.Offers = s.offers()
	}
	if s.unit != nil {
		report.ContainerID = s.unit.ContainerID
		if s.unit.Exit != nil && s.status.State != domain.InstanceStopped {
			report.LastExit = s.unit.Exit
		}
	}
	switch {
	case at.ending():
		report.State, report.Message = domain.InstanceStopping, s.failure
		if at.blocked && !at.traces {
			report.Message = waitsForEarlier
		} else if s.doing == actionDrain && now >= s.drainingAt {
			report.Message = "draining: its public connections have up to DrainSeconds to end"
		}
	case at.finished:
		report.State, report.Message = domain.InstanceFinished, s.result.Outcome.Failure
	case s.doing == actionHalt:
		report.State, report.Message = domain.InstanceStopping, s.starved
	case heard && s.status.State == domain.InstanceStopped:
		report.State, report.Message = domain.InstanceRestarting, death(s)
	case heard:
		l.relay(s, &report)
	case s.assignment == nil: // only its place in the routes is wanted
	case at.running && s.failure == "":
		report.State = domain.InstanceStarting
	default:
		report.State, report.Message = l.delay(s, at, now)
	}
	if rt := l.runtimes[s.runtime]; rt != nil && report.State != domain.InstanceFinished && (!rt.reachable || !rt.usable && !at.running) {
		report.Message = cmp.Or(rt.problem, slowRuntime(s.runtime))
		if heard {
			report.Message = "this is its last known state, since " + report.Message
		}
	}
	report.Message = clip(report.Message)
	return report
}

// relay passes on what a live supervisor says.
func (l *loop) relay(s *slot, report *domain.InstanceReport) {
	report.State, report.Message = s.status.State, s.status.Message
	if state := pauseUnheard(s.assignment != nil && s.assignment.Paused, report.State); state != "" && l.workKnown {
		report.State, report.Message = state, s.pauseProblem
	}
	frozen := s.unit != nil && s.unit.Frozen
	if frozen {
		report.Message = "its container is frozen, as by `docker pause`: run `docker unpause`"
	}
	if report.State != domain.InstanceStarted {
		return
	}
	report.ResumeFailed = s.status.ResumeFailed
	if note := s.line.message(); note != "" {
		report.Message = strings.TrimPrefix(report.Message+"; "+note, "; ")
	}
	if report.Health = s.status.Health; frozen {
		report.Health = domain.Unhealthy
	}
	if len(s.status.Checks) > 0 {
		report.Checks = make(map[string]domain.CheckStatus, len(s.status.Checks))
	}
	for name, result := range s.status.Checks {
		if frozen {
			result = domain.CheckUnknown
		}
		report.Checks[clip(name)] = result
	}
}

const (
	waitsForEarlier = "waiting for the instance's earlier run on this host to stop"
	waitsForRoutes  = "waiting for its application's routes from a master"
)

// delay says why an instance that should run has no supervisor.
func (l *loop) delay(s *slot, at situation, now time.Duration) (domain.InstanceState, string) {
	ranBefore := s.status.Life > 0 || s.upSince > 0
	state := domain.InstanceStarting
	switch {
	case ranBefore && at.unleased:
		state = domain.InstanceFenced
	case ranBefore:
		state = domain.InstanceRestarting
	}
	switch {
	case s.pulling && s.failure != "":
		return domain.InstancePulling, "trying again after: " + s.failure
	case s.pulling:
		return domain.InstancePulling, ""
	case s.starved != "" && at.wanted():
		return domain.InstanceFailed, s.starved
	case s.failure != "":
		return domain.InstanceFailed, s.failure
	case at.held() && at.ready && at.usable:
		return domain.InstanceReady, ""
	case at.held():
		return domain.InstancePulling, ""
	case at.order != domain.OrderRun:
		return state, "it is not started while the leader holds this host to be lost"
	case !at.workKnown && !at.wanted():
		return state, "it is not started until the coordinator answers"
	case at.blocked:
		return state, waitsForEarlier
	case at.unleased:
		return state, strings.TrimSuffix("waiting for the coordinator to confirm its lease: "+l.leaseProblem, ": ")
	case s.withheld != "":
		return state, s.withheld
	case s.doing == actionFill:
		return state, "preparing its volumes"
	case l.awaitsRoutes(s, now):
		return state, waitsForRoutes
	case ranBefore && s.deaths.Failures() >= instance.LoopCrashes:
		return state, domain.CrashLoopPrefix + death(s)
	case ranBefore:
		return state, death(s)
	default:
		return state, ""
	}
}

const ranOutOfMemory = "ran out of memory: check MemoryLimit, which also covers the supervisor"

// death says what became of an instance's supervisor.
func death(s *slot) string {
	what := "its container"
	if s.runtime == domain.RuntimeProcess {
		what = "its supervisor"
	}
	switch unit := s.unit; {
	case unit == nil:
		return what + " is gone"
	case unit.LastWords != "":
		return what + " failed: " + unit.LastWords
	case s.status.State == domain.InstanceStopped:
		return what + " was stopped from outside"
	case unit.Exit == nil:
		return what + " died"
	case unit.Exit.OutOfMemory:
		return what + " " + ranOutOfMemory
	default:
		return fmt.Sprintf("%s died with status %d at %s", what, unit.Exit.Code, unit.Exit.At.Format(time.RFC3339))
	}
}

// clip makes a message safe for a terminal, and at most MaxMessageBytes long even as JSON.
func clip(message string) string { return clipTo(message, domain.MaxMessageBytes) }

func clipTo(message string, limit int) string {
	const ellipsis = "..."
	if limit < len(ellipsis) {
		return ""
	}
	var kept strings.Builder
	size, short := 0, 0 // short is the length that leaves room for the ellipsis
	for _, r := range message {
		if !unicode.IsPrint(r) {
			r = ' '
		}
		switch r {
		case '"', '\\':
			size += len(`\"`)
		case '<', '>', '&':
			size += len(`\u003c`)
		default:
			size += utf8.RuneLen(r)
		}
		if size > limit {
			return kept.String()[:short] + ellipsis
		}
		kept.WriteRune(r)
		if size+len(ellipsis) <= limit {
			short = kept.Len()
		}
	}
	return kept.String()
}
