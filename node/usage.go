package node

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
	"serviced/internal/usage"
	"serviced/node/internal/machine"
	"serviced/node/internal/meter"
	"serviced/node/internal/runner"
)

// glanceEvery is how often the gauge looks for new instances, and so the shortest time that a figure covers.
const glanceEvery = time.Second

// gauge measures the host and its instances, and tells the masters.
type gauge struct {
	runner  *runner.Runner
	masters *rpc.Masters
	// readHost is nil on a host that shares its machine, whose use is then that of its instances.
	readHost func() (meter.Reading, error)
	log      *slog.Logger

	latest atomic.Pointer[measured]
	// told is whether any master took the last measurement. It is nil until the first has been sent.
	told atomic.Pointer[bool]
}

type measured struct {
	domain.Measurement
	at time.Time
}

// round is the counters at one time.
type round struct {
	at        time.Time
	census    *runner.Census
	host      meter.Reading
	instances map[string]meter.Reading
}

func newGauge(cfg Config, r *runner.Runner, masters *rpc.Masters) *gauge {
	g := &gauge{runner: r, masters: masters, log: cfg.Log}
	switch {
	case cfg.SharesMachine:
	case machine.Confined():
		g.readHost = meter.ReadTopCgroup
	default:
		g.readHost = meter.ReadMachine
	}
	return g
}

// current is nil if the last measurement is too old to be shown.
func (g *gauge) current() *measured {
	if m := g.latest.Load(); m != nil && time.Since(m.at) <= usage.ShelfLife {
		return m
	}
	return nil
}

// run measures until ctx ends. A slow master delays no measurement.
func (g *gauge) run(ctx context.Context) {
	var telling sync.WaitGroup
	defer telling.Wait()
	news := await.NewSignal()
	telling.Go(func() { g.tell(ctx, news) })
	var last round
	// A figure takes two readings, so whatever is read for the first time is soon read again.
	again, warned := false, false
	for await.Pause(ctx, glanceEvery) {
		census := g.runner.Census()
		started := census != nil && (last.census == nil || hasNew(census.Running, last.census.Running))
		if census == nil || !started && !again && time.Since(last.at) < usage.Every-glanceEvery/2 {
			continue
		}
		next, err := g.read(ctx, census)
		if err != nil && !warned {
			g.log.Warn("cannot measure the host, so its use is given as that of its instances", "error", err)
			warned = true
		}
		if last.census != nil {
			g.latest.Store(&measured{next.since(last), next.at})
			news.Wake()
		}
		last, again = next, started
	}
}

func hasNew(now, before map[string]domain.Runtime) bool {
	for key := range now {
		if _, known := before[key]; !known {
			return true
		}
	}
	return false
}

func (g *gauge) read(ctx context.Context, census *runner.Census) (r round, err error) {
	ctx, cancel := context.WithTimeout(ctx, usage.Every)
	defer cancel()
	r = round{at: time.Now(), census: census, instances: g.runner.Read(ctx, census)}
	if g.readHost != nil {
		r.host, err = g.readHost()
	}
	return r, err
}

func (r round) since(earlier round) domain.Measurement {
	m := domain.Measurement{Instances: meter.Rates(earlier.instances, r.instances)}
	var whole bool
	if m.Host, whole = r.host.Since(earlier.host); !whole {
		for _, used := range m.Instances {
			m.Host = m.Host.Plus(used)
		}
	}
	return m
}

func (g *gauge) tell(ctx context.Context, news await.Signal) {
	for {
		select {
		case <-news:
		case <-ctx.Done():
			return
		}
		calling, cancel := context.WithTimeout(ctx, usage.Every)
		told, err := g.masters.TellUsage(calling, g.latest.Load().Measurement)
		cancel()
		if err != nil {
			g.log.Debug("cannot tell every master what the host uses", "error", err)
		}
		g.told.Store(new(told > 0))
	}
}
