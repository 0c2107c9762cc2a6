package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// Volumes are the host's directories of data.
type Volumes interface {
	// Path is where a copy's data lies.
	Path(appID string, c domain.Copy) (string, error)
	// Acquire returns the directory to mount, and keeps it from deletion until it is released. It fills one that is new.
	Acquire(ctx context.Context, appID string, v domain.LiveVolume, fill func(ctx context.Context, dir string) error) (dir string, release func(), err error)
	// Critical reports whether a copy's disk is about to be full. It does not wait for the disk.
	Critical(appID string, c domain.Copy) bool
}

const (
	maxFills         = 4
	criticalInterval = 500 * time.Millisecond
)

func unfilled(spec *domain.InstanceSpec) bool {
	return slices.ContainsFunc(spec.Mounts, func(m domain.Mount) bool { return m.Name != "" && !spec.Volumes[m.Name].Filled })
}

// asFilled is the spec once its volumes have existed. From then on a missing one is a fault, not a fresh start.
func asFilled(spec domain.InstanceSpec) *domain.InstanceSpec {
	spec.Volumes = maps.Clone(spec.Volumes)
	for name, v := range spec.Volumes {
		v.Filled = true
		spec.Volumes[name] = v
	}
	return &spec
}

// acquire checks each volume of a launch, and makes those that are new. Release is due even after an error.
func (r *Runner) acquire(ctx context.Context, runtime domain.Runtime, launch driver.Launch) (mounts []instance.Mounted, release func(), err error) {
	var releases []func()
	release = func() {
		for _, f := range releases {
			f()
		}
	}
	for _, m := range launch.Spec.Mounts {
		mounted := instance.Mounted{Mount: m}
		switch volume, known := launch.Spec.Volumes[m.Name]; {
		case m.Name == "":
		case r.cfg.Volumes == nil:
			return nil, release, errors.New("this host keeps no volumes")
		case !known:
			return nil, release, fmt.Errorf("the master did not say where the volume %s is: check that it runs this release", m.Name)
		default:
			var done func()
			mounted.Source, done, err = r.cfg.Volumes.Acquire(ctx, launch.Spec.AppID, volume, func(ctx context.Context, dir string) error {
				select {
				case r.fillTurns <- struct{}{}:
					defer func() { <-r.fillTurns }()
					return r.drivers[runtime].Fill(ctx, launch, m, dir)
				case <-ctx.Done():
					return ctx.Err()
				}
			})
			if err != nil {
				return nil, release, err
			}
			releases = append(releases, done)
		}
		mounts = append(mounts, mounted)
	}
	return mounts, release, nil
}

// mount completes a launch that the ledger has admitted. Its volumes are held until it leaves the ledger.
func (r *Runner) mount(ctx context.Context, u *user, launch *driver.Launch) (err error) {
	if len(u.Volumes) > 0 {
		if err := instance.Save(userFile(u.dir), u); err != nil {
			return err
		}
	}
	var release func()
	if launch.Mounts, release, err = r.acquire(ctx, u.id.runtime, *launch); err != nil {
		release()
		return err
	}
	r.ledger.keep(u.dir, release)
	return nil
}

// fill is a step of its own, since it may take long and a stop may cut it short.
func (l *loop) fill(ctx context.Context, s *slot) {
	launch, runtime := driver.Launch{Key: s.key, Spec: s.spec}, s.runtime
	l.step(ctx, s, actionFill, func(ctx context.Context) (_ func(), err error) {
		if launch.Supervisor, err = l.copies.Current(); err != nil {
			return nil, err
		}
		_, release, err := l.acquire(ctx, runtime, launch)
		release()
		return func() { s.spec = asFilled(*launch.Spec) }, err
	})
}

// starved says why something that writes to a volume must not run, if it must not.
func (r *Runner) starved(u *user) string {
	for _, v := range u.Volumes {
		if v.Writes && r.cfg.Volumes != nil && r.cfg.Volumes.Critical(u.App, v.Copy) {
			return fmt.Sprintf("the disk of its volume %s is about to be full; it starts again once there is room", v.Name)
		}
	}
	return ""
}

// withhold works out what keeps an instance from running, and returns when that may next change unannounced.
func (l *loop) withhold(s *slot) (until time.Duration) {
	s.starved, s.withheld = "", ""
	if s.spec == nil || len(s.spec.Volumes) == 0 {
		return 0
	}
	u := newUser(s.slotID, l.dir(s.slotID), s.spec)
	l.writers = append(l.writers, u)
	if s.starved = l.starved(u); !s.running() {
		s.withheld, until = l.ledger.obstacle(u)
	}
	return until
}

// watchDisks wakes the loop when a writer's disk becomes critical, or ceases to be. It rests while there are none.
func (l *loop) watchDisks(ctx context.Context) {
	var writers []*user
	var last []string
	var tick <-chan time.Time
	for {
		select {
		case writers = <-l.newWriters:
		case <-tick:
			var now []string
			for _, u := range writers {
				if l.starved(u) != "" {
					now = append(now, u.id.key)
				}
			}
			// The loop may have seen a crisis that began and ended between two looks.
			if slices.Sort(now); !slices.Equal(now, last) || l.anyStarved.Load() != (len(now) > 0) {
				l.ledger.wake.Wake()
			}
			last, tick = now, nil
		case <-ctx.Done():
			return
		}
		if tick == nil && len(writers) > 0 {
			tick = time.After(criticalInterval)
		}
	}
}

// postWriters hands watchDisks what a pass has gathered.
func (l *loop) postWriters(starved bool) {
	l.anyStarved.Store(starved)
	select {
	case <-l.newWriters:
	default:
	}
	l.newWriters <- l.writers
	l.writers = nil
}

// halt is the last resort against a full disk. The instance keeps its place, and starts again when there is room.
func (l *loop) halt(ctx context.Context, s *slot) {
	l.log.Warn("stopping an instance", "instance", s.key, "cause", s.starved)
	id, grace := s.slotID, s.removalGrace()
	l.step(ctx, s, actionHalt, func(ctx context.Context) (func(), error) {
		return func() { s.observe(nil, l.clock.Now()) }, l.interrupt(ctx, id, grace)
	})
}
