package runner

import (
	"context"
	"time"

	"serviced/domain"
	"serviced/node/internal/driver"
)

const (
	// surveyInterval finds an engine that has frozen, and any change that it did not announce.
	surveyInterval = 20 * time.Second
	// surveyPause bounds the load that a stream of changes puts on the engine.
	surveyPause = 100 * time.Millisecond
	// surveyRetry is the wait after a failure.
	surveyRetry = 2 * time.Second
)

// runtimeState is what the loop knows of a runtime. Its flags are those of a situation.
type runtimeState struct {
	surveyed, reachable, usable bool
	problem                     string

	// neighbours are the other hosts with units here, as of neighboursAt.
	neighbours   []string
	neighboursAt time.Time

	stale     bool // something may have changed since the last survey began
	surveying bool
	next      *time.Timer
}

func (l *loop) watchRuntimes(ctx context.Context) {
	for runtime, d := range l.drivers {
		rt := &runtimeState{stale: true, next: time.NewTimer(surveyInterval)}
		l.runtimes[runtime] = rt
		changed := func() { l.tell(ctx, func() { rt.stale = true }) }
		l.tasks.Go(func() { d.Watch(ctx, changed) })
		l.tasks.Go(func() {
			for {
				select {
				case <-rt.next.C:
					changed()
				case <-ctx.Done():
					return
				}
			}
		})
	}
}

// adopted reports whether every runtime has answered, if only with a failure.
func (l *loop) adopted() bool {
	for _, rt := range l.runtimes {
		if !rt.surveyed && rt.problem == "" {
			return false
		}
	}
	return true
}

// survey lists the units of each runtime that may have changed.
func (l *loop) survey(ctx context.Context) {
	for runtime, rt := range l.runtimes {
		if !rt.stale || rt.surveying {
			continue
		}
		rt.stale, rt.surveying = false, true
		l.round++
		d, round, checked := l.drivers[runtime], l.round, rt.usable
		// They are left by an agent whose data was lost, so once there are none, none appear.
		if shared, ok := d.(driver.Shared); ok && (!checked || (len(rt.neighbours) > 0 && time.Since(rt.neighboursAt) > surveyInterval/2)) {
			rt.neighboursAt = time.Now()
			l.tasks.Go(func() {
				if ids, err := shared.Neighbours(ctx); err == nil {
					l.tell(ctx, func() { rt.neighbours = ids })
				}
			})
		}
		l.tasks.Go(func() {
			units, err := d.List(ctx)
			if err == nil && !checked {
				err = d.Check(ctx)
			}
			if ctx.Err() != nil {
				return
			}
			l.tell(ctx, func() { l.takeSurvey(runtime, round, units, err) })
			time.Sleep(surveyPause)
			l.tell(ctx, func() { rt.surveying = false })
		})
	}
}

// takeSurvey records a listing, which is nil if there is none, and why the runtime can start nothing.
func (l *loop) takeSurvey(runtime domain.Runtime, round int, units map[string]driver.Unit, err error) {
	rt := l.runtimes[runtime]
	recovered := err == nil && rt.problem != ""
	rt.reachable, rt.usable = units != nil, err == nil
	rt.surveyed = rt.surveyed || rt.reachable
	if err != nil {
		if rt.problem == "" {
			l.log.Error("a runtime is out of order", "runtime", runtime, "error", err)
		}
		rt.problem = err.Error()
		rt.next.Reset(surveyRetry)
	} else {
		rt.problem = ""
		rt.next.Reset(surveyInterval)
	}
	if recovered {
		l.log.Info("a runtime works again", "runtime", runtime)
	}
	if !rt.reachable {
		return
	}
	for key := range units {
		if validKey(key) {
			l.slot(slotID{runtime: runtime, key: key})
		}
	}
	now := l.clock.Now()
	for _, s := range l.slots {
		if s.runtime != runtime || s.changing() || s.changedIn >= round {
			continue
		}
		var unit *driver.Unit
		if found, ok := units[s.key]; ok {
			unit = &found
			if s.hasDir && found.IP != "" && (s.unit == nil || s.unit.IP != found.IP) {
				rememberContainer(l.dir(s.slotID), unit)
			}
		}
		if s.observe(unit, now) {
			l.log.Warn("an instance has lost its supervisor", "instance", s.key, "cause", death(s))
		}
		if recovered { // what failed meanwhile was not the instance's fault
			s.succeed()
			s.startAt, s.removeAt = 0, 0
		}
	}
}
