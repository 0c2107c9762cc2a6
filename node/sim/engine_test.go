//go:build sim

package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// foreignKey is how a container lists that is not an instance, as one with a forged label.
const foreignKey = "../a stranger's"

// engine is a host's containers. They run on while it is down.
type engine struct {
	containers  []*container
	created     int
	down, flaky int // count the faults in force
	news        await.Signal
}

var (
	errEngineDown = errors.New("the engine does not answer")
	errEngine     = errors.New("the engine failed")
)

func (h *host) container(key string) *container {
	if i := slices.IndexFunc(h.containers, func(c *container) bool { return c.key == key }); i >= 0 {
		return h.containers[i]
	}
	return nil
}

// engineDriver is one agent's driver.
type engineDriver struct {
	host  *host
	agent *process
}

// order has the engine do something. A flaky one fails before or after that, or fails and does it later.
func order[T any](ctx context.Context, d engineDriver, took time.Duration, act func(reply func(T, error))) (T, error) {
	h, w := d.host, d.host.w
	return call(ctx, d.agent, func(reply func(T, error)) {
		var none T
		boot := h.boot
		after := func(wait time.Duration, reply func(T, error)) {
			w.after(wait, func() {
				if h.off || h.boot != boot || h.down > 0 {
					reply(none, errEngineDown)
					return
				}
				act(reply)
			})
		}
		wait := w.chance.between(time.Millisecond, took)
		if h.flaky == 0 || w.chance.oneIn(2) {
			after(wait, reply)
			return
		}
		switch w.chance.IntN(3) {
		case 0:
			reply(none, errEngine)
		case 1:
			after(wait, func(T, error) { reply(none, errEngine) })
		default:
			reply(none, errEngine)
			after(w.chance.between(0, 5*time.Second), func(T, error) {})
		}
	})
}

func (d engineDriver) answer(ctx context.Context, took time.Duration) error {
	_, err := order(ctx, d, took, func(reply func(struct{}, error)) { reply(struct{}{}, nil) })
	return err
}

func (d engineDriver) Check(ctx context.Context) error { return d.answer(ctx, 10*time.Millisecond) }

func (d engineDriver) Fetch(ctx context.Context, _ *domain.InstanceSpec, pulling func()) error {
	pulling()
	return d.answer(ctx, time.Second)
}

func (d engineDriver) List(ctx context.Context) (map[string]driver.Unit, error) {
	return order(ctx, d, 20*time.Millisecond, func(reply func(map[string]driver.Unit, error)) {
		units := map[string]driver.Unit{foreignKey: {ContainerID: "foreign", Running: true}}
		for _, c := range d.host.containers {
			units[c.key] = c.unit()
		}
		d.host.w.after(d.host.w.chance.between(0, 50*time.Millisecond), func() { reply(units, nil) })
	})
}

func (d engineDriver) Watch(ctx context.Context, changed func()) {
	for {
		select {
		case <-d.host.news:
			changed()
		case <-ctx.Done():
			return
		}
	}
}

// Start keeps the order of the Docker driver: the plan is written, and the supervisor reads it when it starts.
func (d engineDriver) Start(ctx context.Context, launch driver.Launch) (driver.Unit, error) {
	if d.agent.awake(); d.agent.crashed() {
		return driver.Unit{}, errKilled
	}
	if err := launch.Dir.WritePlan(&instance.Plan{Lease: launch.Lease}); err != nil {
		return driver.Unit{}, err
	}
	h := d.host
	return order(ctx, d, 500*time.Millisecond, func(reply func(driver.Unit, error)) {
		h.w.judgeStart(h, launch.Key)
		c := h.container(launch.Key)
		if c == nil {
			h.created++
			c = &container{host: h, key: launch.Key, number: h.created, born: time.Now(), dir: launch.Dir, spec: launch.Spec}
			h.containers = append(h.containers, c)
		}
		c.start()
		reply(c.unit(), nil)
	})
}

// Remove acts on the container that it finds first, as the Docker driver does, and on none that comes later.
func (d engineDriver) Remove(ctx context.Context, key string, grace time.Duration) error {
	h := d.host
	c, err := order(ctx, d, 20*time.Millisecond, func(reply func(*container, error)) {
		if !d.agent.crashed() {
			h.w.judgeRemoval(h, key)
		}
		reply(h.container(key), nil)
	})
	if c == nil {
		return err
	}
	if grace > 0 {
		if _, err := order(ctx, d, 20*time.Millisecond, func(reply func(struct{}, error)) {
			c.stop(grace, func() { reply(struct{}{}, nil) })
		}); err != nil {
			return err
		}
	}
	_, err = order(ctx, d, 200*time.Millisecond, func(reply func(struct{}, error)) {
		c.die(137, "it is removed")
		h.containers = slices.DeleteFunc(h.containers, func(other *container) bool { return other == c })
		h.news.Wake()
		reply(struct{}{}, nil)
	})
	return err
}

func (engineDriver) TryCards(context.Context, driver.Launch) error { return errors.ErrUnsupported }

func (engineDriver) Fill(context.Context, driver.Launch, domain.Mount, string) error {
	return errors.ErrUnsupported
}

func (engineDriver) Kill(context.Context, string) error { return errors.ErrUnsupported }

func (engineDriver) Logs(context.Context, string, domain.LogOptions, io.Writer, io.Writer) error {
	return errors.ErrUnsupported
}

const (
	// killLead and leasePoll are as in the supervisor.
	killLead  = 250 * time.Millisecond
	leasePoll = 500 * time.Millisecond
)

// container is a supervisor and its command. Like the real one, it hears from the agent only through its directory.
type container struct {
	host   *host
	key    string
	number int
	born   time.Time
	dir    instance.Dir
	spec   *domain.InstanceSpec

	up, running, quitting bool // the first is of the supervisor, and the second of the command
	lease, deadline       time.Duration
	status                instance.Status
	exit                  *domain.Exit
	// turn rises to call off what was planned.
	turn    int
	waiting []func() // for it to die
}

func (c *container) String() string {
	return fmt.Sprintf("%s/%d (%s, %s on %s)", c.spec.Path, c.spec.Index, c.spec.Image, short(c.key), c.host.name)
}

func (c *container) unit() driver.Unit {
	unit := driver.Unit{ContainerID: fmt.Sprint(c.host.name, "-", c.number), Running: c.up, Exit: c.exit}
	if c.up {
		unit.IP = fmt.Sprintf("172.17.%d.%d", c.number/250, c.number%250+2)
	}
	return unit
}

func (c *container) later(wait time.Duration, do func()) {
	turn := c.turn
	c.host.w.after(wait, func() {
		if c.turn == turn {
			do()
		}
	})
}

func (c *container) become(state domain.InstanceState, health domain.Health) {
	c.status.State, c.status.Health = state, health
	if c.dir.WriteStatus(c.status) == nil { // the directory may be gone
		c.host.files.changed(c.dir.StatusFile())
	}
}

func (c *container) start() {
	if c.up {
		return
	}
	c.up, c.quitting, c.exit, c.deadline = true, false, nil, 0
	c.host.news.Wake()
	c.later(c.host.w.chance.between(time.Millisecond, 100*time.Millisecond), func() {
		plan, err := c.dir.ReadPlan()
		if err != nil {
			c.die(1, "it has no plan")
			return
		}
		last, _ := c.dir.ReadStatus()
		c.lease, c.status = plan.Lease, instance.Status{Life: last.Life + 1, Runs: last.Runs}
		c.run()
	})
}

// leaseLeft is how long the command may yet run undisturbed.
func (c *container) leaseLeft() time.Duration {
	deadline, _ := c.dir.ReadLease(c.host.clock)
	c.deadline = max(c.deadline, deadline)
	return instance.WindDown(c.deadline, c.lease) - c.host.clock.Now()
}

func (c *container) run() {
	if c.lease > 0 && c.leaseLeft() <= 0 {
		if c.status.State != domain.InstanceFenced {
			c.become(domain.InstanceFenced, "")
		}
		c.later(leasePoll, c.run)
		return
	}
	w := c.host.w
	w.trace.note(c.host.name, "runs %s", c)
	c.running = true
	w.judgeRun(c)
	c.status.Runs++
	c.status.StartedAt = time.Now().UTC()
	c.become(domain.InstanceStarted, "")
	c.later(w.chance.between(100*time.Millisecond, 2*time.Second), func() {
		if imageOf(c.spec).broken {
			c.become(domain.InstanceStarted, domain.Unhealthy)
		} else {
			c.become(domain.InstanceStarted, domain.Healthy)
		}
	})
	if c.lease > 0 && !without("lease") {
		c.mindLease()
	}
}

func (c *container) mindLease() {
	if left := c.leaseLeft(); left > 0 {
		c.later(left+time.Millisecond, c.mindLease)
		return
	}
	c.windDown(func() {
		c.endCommand("its lease has run out")
		if c.quitting {
			c.finish()
		} else {
			c.run()
		}
	})
}

// windDown asks the command to stop. Some commands take all the time that they are given.
func (c *container) windDown(then func()) {
	c.turn++
	c.become(domain.InstanceStopping, "")
	wait := c.host.w.chance.between(0, time.Second)
	if c.host.w.chance.oneIn(3) {
		wait = instance.Grace(c.spec.StopSeconds)
	}
	if c.lease > 0 {
		wait = max(0, min(wait, c.deadline-killLead-c.host.clock.Now()))
	}
	c.later(wait, then)
}

func (c *container) endCommand(why string) {
	if c.running {
		c.host.w.trace.note(c.host.name, "no longer runs %s: %s", c, why)
		c.running, c.status.StartedAt = false, time.Time{}
		c.host.w.judgeEnd(c, why)
	}
}

func (c *container) finish() {
	c.endCommand("it is stopped")
	if c.status.Life > 0 {
		c.become(domain.InstanceStopped, "")
	}
	c.die(0, "")
}

// stop is `docker stop`, which goes on if its caller dies.
func (c *container) stop(grace time.Duration, done func()) {
	if !c.up {
		done()
		return
	}
	c.waiting = append(c.waiting, done)
	asked := c.quitting || c.status.State == domain.InstanceStopping
	switch c.quitting = true; {
	case !c.running:
		c.finish()
		return
	case !asked:
		c.windDown(c.finish)
	}
	c.later(grace, func() { c.die(137, "its grace is over") })
}

func (c *container) die(code int, why string) {
	if !c.up {
		return
	}
	c.endCommand(why)
	c.turn++
	c.up, c.exit, c.status = false, &domain.Exit{Code: code, At: time.Now().UTC()}, instance.Status{}
	c.host.news.Wake()
	for _, done := range c.waiting {
		done()
	}
	c.waiting = nil
}
