package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/instance"
)

// An instance's memory is first measured soon after its start, and then at twice the distance each time.
const (
	firstMemoryLook = 2 * time.Second
	memoryInterval  = 30 * time.Second
)

// tell has the loop call f, unless the work that ctx belongs to has been called off by then.
func (s *supervisor) tell(ctx context.Context, f func()) {
	select {
	case s.news <- func() {
		if ctx.Err() == nil {
			f()
		}
	}:
	case <-ctx.Done():
	}
}

// callOff ends the work in the background: the prereqs, the checks or a hook. They never overlap.
func (s *supervisor) callOff() {
	if s.cancelWork != nil {
		s.cancelWork()
	}
	s.work, s.cancelWork = nil, nil
}

// newWork calls off the work in the background, and returns the context of the next.
func (s *supervisor) newWork() context.Context {
	s.callOff()
	s.work, s.cancelWork = context.WithCancel(context.Background())
	return s.work
}

// monitor starts to judge the command afresh.
func (s *supervisor) monitor() {
	r := s.run
	r.phase, r.hookFailure, r.health = domain.InstanceStarted, "", newHealth(s.plan.Checks, s.clock.Now())
	s.watch()
}

// watch lets the checks run, and the looks at memory.
func (s *supervisor) watch() {
	ctx := s.newWork()
	s.quiet.restingSince = 0
	if s.plan.MemoryThreshold > 0 {
		go s.watchMemory(ctx, s.run)
	}
}

func (s *supervisor) watchMemory(ctx context.Context, r *run) {
	for wait := firstMemoryLook; await.Pause(ctx, wait); wait = min(2*wait, memoryInterval) {
		if used := memoryInUse(!s.program.onHost); used >= s.plan.MemoryThreshold {
			s.tell(ctx, func() {
				r.condemn(fmt.Sprintf("it used %s of memory, and its RAMThreshold is %s", used>>20<<20, s.plan.MemoryThreshold), s.clock.Now())
			})
			return
		}
	}
}

// attend looks after a command that should go on running, and returns how long nothing more will be due.
func (s *supervisor) attend(now time.Duration) time.Duration {
	r := s.run
	if s.resting(now) {
		return idle
	}
	s.followPause()
	if r.phase != domain.InstanceStarted {
		s.become(r.phase, r.hookFailure)
		return idle
	}
	ctx := s.work
	for _, c := range r.health.due(now) {
		go func() {
			o := within(ctx, c.timeout, func(ctx context.Context) outcome { return s.probe(ctx, c.HealthCheck) })
			s.tell(ctx, func() { r.condemn(r.health.record(c, o, s.clock.Now()), s.clock.Now()) })
		}()
	}

	provenAt := r.began + s.status.Crashes.Probation()
	if len(s.plan.Checks) == 0 {
		provenAt = max(provenAt, r.began+instance.SettleTime)
	}
	verdict, problem := r.health.verdict(now)
	looping := ""
	if now < provenAt {
		if verdict == domain.Healthy {
			verdict = ""
		}
		if exit := s.status.LastExit; exit != nil && s.status.Crashes.Looping() {
			looping = fmt.Sprintf("%s, the last with status %d at %s", crashLoop(s.status.Crashes), exit.Code, exit.At.Format(time.RFC3339))
		}
	}
	s.become(domain.InstanceStarted, sentences(looping, s.quiet.failure, problem, s.lastKill, s.plan.Notice))
	s.status.Health, s.status.Checks = verdict, r.health.results(now)

	wait := idle
	for _, at := range append(r.health.deadlines(), provenAt) {
		if at > now {
			wait = min(wait, at-now)
		}
	}
	return wait
}

func crashLoop(crashes instance.Crashes) string {
	return fmt.Sprintf("%s%d quick exits in a row", domain.CrashLoopPrefix, crashes.Count)
}

// sentences joins the parts of a message that are not empty.
func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
