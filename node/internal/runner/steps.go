package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
	"serviced/node/internal/vip"
)

const (
	maxStarts    = 8
	maxSpecCalls = 16
	specTimeout  = 15 * time.Second
	// specRetry caps the back-off while no master answers, which is no fault of the instance.
	specRetry = 3 * time.Second
	// startLinger is how long the end of Run waits for the starts under way.
	startLinger = 5 * time.Second
)

// advance starts the step that an instance needs, if it has none under way.
func (l *loop) advance(ctx context.Context, s *slot, at situation) {
	if (s.doing == actionFetch || s.doing == actionFill) && at.ending() || s.doing == actionDrain && !at.draining() {
		s.cancel()
	}
	s.drained = s.drained && at.ending()
	l.askPause(s)
	if s.doing != actionNone {
		return
	}
	id := s.slotID
	switch decide(at) {
	case actionFetch:
		l.fetch(ctx, s)
	case actionFill:
		l.fill(ctx, s)
	case actionHalt:
		l.halt(ctx, s)
	case actionStart:
		// The turn is taken here, so that a start is decided just before it is made.
		if l.starting < maxStarts {
			l.start(ctx, s)
		}
	case actionKill:
		l.log.Warn("killing an instance that has outstayed its lease", "instance", s.key)
		l.step(ctx, s, actionKill, func(ctx context.Context) (func(), error) {
			return func() { s.unit, s.deadLife = nil, s.status.Life }, l.interrupt(ctx, id, 0)
		})
	case actionRemove:
		l.clearAway(ctx, s, actionRemove, s.result)
	case actionGiveUp:
		l.giveUp(ctx, s)
	case actionDrain, actionNone: // pass starts a drain
	}
}

// clearAway removes every trace of an instance but a task's result, which is fallback if its last status has none.
func (l *loop) clearAway(ctx context.Context, s *slot, what action, fallback *result) {
	s.launched, s.pauseAsked, s.line = false, nil, nil
	id, grace := s.slotID, s.removalGrace()
	l.step(ctx, s, what, func(ctx context.Context) (func(), error) {
		res, err := l.remove(ctx, id, grace, fallback)
		return func() {
			l.statuses.forget(s)
			s.hasDir, s.unit, s.status, s.deadLife = false, nil, instance.Status{}, 0
			s.result = cmp.Or(s.result, res)
		}, err
	})
}

// interrupt ends an instance that is to start again later.
func (r *Runner) interrupt(ctx context.Context, id slotID, grace time.Duration) error {
	if err := r.drivers[id.runtime].Remove(ctx, id.key, grace); err != nil {
		return err
	}
	if err := excuseTask(r.dir(id)); err != nil {
		r.log.Warn("cannot note that a task was interrupted, so it will count as failed", "instance", id.key, "error", err)
	}
	return nil
}

// step runs work in the background. If that succeeds, the loop calls the function that it returns.
func (l *loop) step(ctx context.Context, s *slot, what action, work func(context.Context) (func(), error)) {
	stepCtx, cancel := context.WithCancel(ctx)
	s.doing, s.cancel = what, cancel
	l.tasks.Go(func() {
		record, err := work(stepCtx)
		abandoned := stepCtx.Err() != nil
		cancel()
		l.tell(ctx, func() {
			if s.changing() {
				s.changedIn = l.round
				l.runtimes[s.runtime].stale = true
			}
			if what == actionStart {
				l.starting--
			}
			s.doing, s.pulling = actionNone, false
			if err == nil {
				record()
			} else if !abandoned {
				l.fail(s, what, err)
			}
		})
	})
}

func (l *loop) fail(s *slot, what action, err error) {
	// With the leader away nothing would come of a refusal, so it is tried again like any failure.
	if refusal, ok := errors.AsType[driver.RefusalError](turnAway(s, what, err)); ok && l.workKnown {
		l.log.Warn("refusing an instance", "instance", s.key, "error", err)
		s.refusal = string(refusal)
		return
	}
	wait := s.attempts.Failed()
	if errors.Is(err, errNoSpec) {
		wait = min(wait, specRetry)
	}
	if ownFault(what, err) {
		s.failedStarts, s.startFailure = s.failedStarts+1, err.Error()
	}
	if what == actionRemove || what == actionKill || what == actionHalt || what == actionGiveUp {
		s.removeAt = l.clock.Now() + wait
	} else {
		s.startAt, s.fetched = l.clock.Now()+wait, false
	}
	if err.Error() != s.failure {
		l.log.Warn("cannot "+string(what)+" an instance; will keep trying", "instance", s.key, "error", err)
	}
	s.failure = err.Error()
}

var errNoSpec = errors.New("cannot get its spec from a master")

func (l *loop) fetch(ctx context.Context, s *slot) {
	a, spec := *s.assignment, s.spec
	l.step(ctx, s, actionFetch, func(ctx context.Context) (_ func(), err error) {
		if spec == nil {
			if spec, err = l.askSpec(ctx, &a); err != nil {
				return nil, err
			}
		}
		pulling := func() { l.tell(ctx, func() { s.pulling = true }) }
		if err := l.drivers[a.Runtime].Fetch(ctx, spec, pulling); err != nil {
			return nil, err
		}
		return func() {
			s.spec, s.fetched, s.routesBy = spec, true, cmp.Or(s.routesBy, l.clock.Now()+routePatience)
			if a.Order == domain.OrderHold { // a run has yet to start, which may be what keeps failing
				s.succeed()
			}
		}, l.tryCards(ctx, &a, spec)
	})
}

func (l *loop) askSpec(ctx context.Context, a *domain.Assignment) (*domain.InstanceSpec, error) {
	select {
	case l.specTurns <- struct{}{}:
		defer func() { <-l.specTurns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, specTimeout)
	defer cancel()
	spec, err := l.up.Spec(ctx, a.SpecRequest())
	switch domain.KindOf(err) {
	case "":
		return spec, nil
	case domain.Invalid:
		return nil, fmt.Errorf("its spec cannot be evaluated: %w", err)
	default:
		return nil, fmt.Errorf("%w: %w", errNoSpec, err)
	}
}

func (l *loop) start(ctx context.Context, s *slot) {
	cards, err := l.admitCards(s)
	if err != nil {
		l.fail(s, actionStart, err)
		l.ledger.wake.Wake() // the next pass removes what is left of it
		return
	}
	id, saved := s.slotID, s.launched
	launch := driver.Launch{
		Key: s.key, Dir: l.dir(id), Spec: s.spec, Lease: leaseOf(s.assignment),
		Published: published(s.spec, s.assignment.Address, l.cfg.Address), Ports: s.ports,
		Cards: cards, BestEffort: s.assignment.BestEffort,
	}
	// The loop alone writes leases, so an older one never lands on a newer.
	s.hasDir = true
	err = launch.Dir.Create()
	if err == nil && s.fenced() {
		err = launch.Dir.WriteLease(l.clock, s.deadline)
	}
	if err != nil {
		l.fail(s, actionStart, err)
		l.ledger.wake.Wake()
		return
	}
	u := newUser(id, launch.Dir, s.spec)
	if s.withheld, _ = l.ledger.admit(u); s.withheld != "" {
		l.ledger.wake.Wake() // the next pass finds out for how long
		return
	}
	l.askPause(s)
	l.statuses.follow(s, launch.Dir)
	l.starting++
	l.step(ctx, s, actionStart, func(ctx context.Context) (_ func(), err error) {
		if launch.Supervisor, err = l.copies.Current(); err != nil {
			return nil, err
		}
		if err := l.mount(ctx, u, &launch); err != nil {
			return nil, err
		}
		if !saved {
			if err := instance.Save(specFile(launch.Dir), launch.Spec); err != nil {
				return nil, err
			}
			l.tell(ctx, func() { s.launched = true })
		}
		if err := l.relays.open(launch.Dir, launch.Key, launch.Spec, l.cfg.Masters); err != nil {
			return nil, err
		}
		l.followJournal(launch.Key, launch.Dir, launch.Spec)
		line, err := l.connect(id.runtime, &launch)
		ports := launch.Ports
		l.tell(ctx, func() { s.line, s.ports = line, ports })
		if err != nil {
			return nil, err
		}
		// A start that is cut off may land later, after StopAll has looked.
		patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(startLinger, cancel) })()
		unit, err := l.drivers[id.runtime].Start(patient, launch)
		if err != nil {
			return nil, err
		}
		rememberContainer(launch.Dir, &unit)
		return func() {
			s.observe(&unit, l.clock.Now())
			l.claimIP(s)
		}, nil
	})
}

// followJournal never fails a start: an instance matters more than its history.
func (r *Runner) followJournal(key string, dir instance.Dir, spec *domain.InstanceSpec) {
	if r.cfg.Journals == nil {
		return
	}
	if err := r.cfg.Journals.Follow(key, dir.Journal(), spec); err != nil {
		r.log.Warn("an instance's lines will not reach the history", "instance", key, "error", err)
	}
}

// connect completes a launch with its ports and its variables, and writes its wiring.
func (r *Runner) connect(runtime domain.Runtime, launch *driver.Launch) (_ *line, err error) {
	if spec := launch.Spec; runtime == domain.RuntimeProcess && len(spec.Exports)+len(spec.Imports) > 0 {
		if launch.Ports, err = r.ports.give(launch.Dir, spec, launch.Ports); err == nil {
			err = instance.Save(portsFile(launch.Dir), launch.Ports)
		}
		if err != nil {
			return nil, err
		}
	}
	launch.Env = r.cards.Stock().Environment(r.environment(launch.Spec, launch.Ports), launch.Cards, runtime, launch.Spec.Privileged)
	line := newLine(launch.Dir, runtime, launch.Spec, launch.Ports)
	return line, r.switchboard.connect(line)
}

// disconnect undoes connect, once nothing runs in the directory.
func (r *Runner) disconnect(dir instance.Dir) {
	r.switchboard.drop(dir)
	r.ports.release(dir)
}

// environment is the spec's variables, and those that tell an instance who it is.
func (r *Runner) environment(spec *domain.InstanceSpec, ports driver.Ports) []string {
	env := []string{
		"CONTROLPLANE=1",
		"CONTROLPLANE_SERVICED_ID=" + spec.ServiceID,
		"CONTROLPLANE_INSTANCE_ID=" + strconv.Itoa(spec.Index),
		"CONTROLPLANE_TENANT_ID=" + spec.AppID,
		"CONTROLPLANE_HOST_ID=" + r.cfg.HostID,
		"CONTROLPLANE_HOST_IPS='" + strings.Join(hostIPs(r.cfg.Address), " ") + "'",
		"CONTROLPLANE_CONSUMER_URL=http://localhost:22350/api/metrics/store", // some of the original's programs need it to start
		"SERVICED_IS_SERVICE_SHELL=false",
		"SERVICED_VERSION=" + r.cfg.Version,
	}
	if spec.Image != "" {
		env = append(env, "SERVICED_SERVICE_IMAGE="+spec.Image)
	}
	if zone := os.Getenv("TZ"); zone != "" {
		env = append(env, "TZ="+zone)
	}
	return slices.Concat(env, portVariables(spec, ports), spec.Environment)
}

// hostIPs are the host's IPv4 addresses, with the agent's own first.
func hostIPs(agent string) (ips []string) {
	host, _, _ := net.SplitHostPort(agent)
	if net.ParseIP(host).To4() != nil {
		ips = append(ips, host)
	}
	addresses, _ := vip.OwnAddrs() // the agent's is the one that matters
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			if ip := network.IP.String(); !slices.Contains(ips, ip) {
				ips = append(ips, ip)
			}
		}
	}
	return ips
}

// remove succeeds once nothing of the instance runs. Files that resist are tried again by the next agent.
// It returns a task's result, which is fallback if its last status has none.
func (r *Runner) remove(ctx context.Context, id slotID, grace time.Duration, fallback *result) (*result, error) {
	dir := r.dir(id)
	// With no spec and no plan, nothing revives the instance if the agent dies half-way.
	specErr := os.Remove(specFile(dir))
	if errors.Is(specErr, fs.ErrNotExist) {
		specErr = nil
	}
	planErr := dir.WithdrawPlan()
	if err := r.drivers[id.runtime].Remove(ctx, id.key, grace); err != nil {
		return nil, err
	}
	r.disconnect(dir)
	r.relays.release(dir)
	r.ledger.drop(dir)
	res, dirErr := r.removeKeepingResult(id, fallback)
	if err := errors.Join(specErr, planErr, dirErr); err != nil {
		r.log.Warn("cannot remove the files of a stopped instance", "instance", id.key, "error", err)
	}
	r.collectSupervisors()
	return res, nil
}
