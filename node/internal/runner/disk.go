package runner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

func (r *Runner) workFile() string { return filepath.Join(r.cfg.DataDir, "work.json") }

func (r *Runner) root(runtime domain.Runtime) string {
	return filepath.Join(r.cfg.DataDir, "instances", string(runtime))
}

func (r *Runner) dir(id slotID) instance.Dir { return instance.At(r.root(id.runtime), id.key) }

// specFile holds secrets, so it lies in a directory that is never opened to the command's user.
func specFile(dir instance.Dir) string { return filepath.Join(dir.Control(), "spec.json") }

func containerFile(dir instance.Dir) string { return dir.Join("container") }

// rememberContainer lets an agent that starts while the engine is away report the last known ID and IP.
// The engine's word replaces it, so it may be lost.
func rememberContainer(dir instance.Dir, unit *driver.Unit) {
	if unit.ContainerID != "" {
		_ = os.WriteFile(containerFile(dir), []byte(unit.ContainerID+" "+unit.IP), 0o600)
	}
}

type cachedWork struct {
	ClusterID, HostID string
	Work              *domain.Work
}

// recall loads what the last agent left on disk. The masters can replace whatever is damaged.
func (l *loop) recall() error {
	var cached cachedWork
	loaded, err := l.load(l.workFile(), &cached)
	if err != nil {
		return err
	}
	if loaded && cached.Work != nil && cached.ClusterID == l.cfg.ClusterID && cached.HostID == l.cfg.HostID {
		l.assign(cached.Work)
	}
	for _, runtime := range knownRuntimes { // an outcome stands even if its runtime is no longer allowed
		if err := l.recallResults(runtime); err != nil {
			return err
		}
	}
	for runtime := range l.drivers {
		keys, err := instance.List(l.root(runtime))
		if err != nil {
			return err
		}
		for _, key := range keys {
			if !validKey(key) {
				continue
			}
			if err := l.recallInstance(l.slot(slotID{runtime: runtime, key: key})); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loop) recallInstance(s *slot) (err error) {
	dir := l.dir(s.slotID)
	var spec domain.InstanceSpec
	if s.launched, err = l.load(specFile(dir), &spec); s.launched {
		s.spec = asFilled(spec)
	}
	l.ledger.recall(s.slotID, dir, s.spec)
	s.hasDir = true
	s.deadline, _ = dir.ReadLease(l.clock) // none is as good as a lapsed one
	if text, err := os.ReadFile(containerFile(dir)); err == nil {
		id, ip, _ := strings.Cut(string(text), " ")
		s.unit = &driver.Unit{ContainerID: id, IP: ip}
	}
	if instance.Load(portsFile(dir), &s.ports) == nil {
		l.ports.adopt(dir, s.ports)
	}
	if s.launched {
		s.line = newLine(dir, s.runtime, s.spec, s.ports)
		l.switchboard.follow(s.line)
		l.followJournal(s.key, dir, s.spec)
		l.recallRelay(dir, s.key, s.spec)
	}
	l.statuses.follow(s, dir)
	return err
}

// load fails only for a file of a later release, which this one must not overwrite.
func (l *loop) load(path string, value any) (loaded bool, err error) {
	err = instance.Load(path, value)
	if errors.Is(err, instance.ErrNewerFormat) {
		return false, err
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.log.Warn("ignoring a damaged cache file", "error", err)
	}
	return err == nil, nil
}

// cacheWork keeps the newest work on disk. It runs apart from the loop, which a slow disk must not hold up.
func (l *loop) cacheWork(ctx context.Context) {
	var saved *domain.Work
	for {
		last := ctx.Err() != nil
		work, _, changed := l.up.Work()
		var retry <-chan time.Time
		if work != nil && !reflect.DeepEqual(work, saved) {
			problem := ""
			saved = work
			if err := instance.Save(l.workFile(), cachedWork{ClusterID: l.cfg.ClusterID, HostID: l.cfg.HostID, Work: work}); err != nil {
				problem = "the agent cannot cache its work: " + err.Error() + "; check the disk of its data directory"
				saved, retry = nil, time.After(10*time.Second)
			}
			l.tell(ctx, func() { l.cacheProblem = problem })
		}
		if last {
			return
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// installSupervisor copies the binary ahead of the first start, which reports any failure to.
func (r *Runner) installSupervisor() {
	if _, err := r.copies.Current(); err == nil {
		r.collectSupervisors()
	}
}

func (r *Runner) collectSupervisors() {
	err := r.copies.Collect(func() map[string]bool {
		used := map[string]bool{}
		for runtime := range r.drivers {
			keys, _ := instance.List(r.root(runtime)) // a container that loses its copy runs on, and is made anew if it dies
			for _, key := range keys {
				if plan, err := instance.At(r.root(runtime), key).ReadPlan(); err == nil {
					used[plan.Supervisor] = true
				}
			}
		}
		return used
	})
	if err != nil {
		r.log.Warn("cannot remove the supervisors of earlier releases", "error", err)
	}
}
