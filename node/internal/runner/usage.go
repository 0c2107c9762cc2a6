package runner

import (
	"context"
	"maps"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/meter"
)

// Census is the host as it was last reported, for those who measure it. It does not change.
type Census struct {
	Report domain.Report
	// Allowed are the runtimes that the host is meant to have. The report lists those that work.
	Allowed []domain.Runtime
	// Names has those of the report's instances whose spec is known, by key.
	Names map[string]Name
	// Running has the instances that have a running unit, by key.
	Running map[string]domain.Runtime
}

// Name is an instance as people know it.
type Name struct {
	Path  string
	Index int
}

func (l *loop) takeCensus(p *publication) {
	census := &Census{Report: p.report, Names: make(map[string]Name, len(p.runtimes)), Running: make(map[string]domain.Runtime, len(p.runtimes))}
	for runtime := range l.drivers {
		if l.allows(runtime) {
			census.Allowed = append(census.Allowed, runtime)
		}
	}
	for key, runtime := range p.runtimes {
		s := l.slots[slotID{runtime: runtime, key: key}]
		if s == nil {
			continue
		}
		if s.spec != nil {
			census.Names[key] = Name{Path: s.spec.Path, Index: s.spec.Index}
		}
		if s.running() {
			census.Running[key] = runtime
		}
	}
	l.census.Store(census)
}

// Census is nil until the first report.
func (r *Runner) Census() *Census { return r.census.Load() }

// Read reads the counters of the instances that run, by key, as far as it can. Calls must not overlap.
func (r *Runner) Read(ctx context.Context, census *Census) map[string]meter.Reading {
	readings := make(map[string]meter.Reading, len(census.Running))
	for runtime, d := range r.drivers {
		metered, ok := d.(driver.Metered)
		if !ok {
			continue
		}
		units := map[string]string{}
		for key, its := range census.Running {
			if its == runtime {
				units[key] = census.Report.Instances[key].ContainerID
			}
		}
		maps.Copy(readings, metered.Read(ctx, units))
	}
	return readings
}
