package gateway

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/route"
	"serviced/node/internal/selfcopy"
)

// Config is what a Handle needs.
type Config struct {
	Settings
	// Dir is absolute. A gateway quits when it is deleted.
	Dir string
	// Supervisors has their copy of the binary, which the gateway shares. It may be nil.
	Supervisors *selfcopy.Store
	// InProcess runs the gateway in the agent's process, which it then cannot outlive.
	InProcess bool
	// Changed is called when State may have changed. It must not block.
	Changed func()
	Log     *slog.Logger
}

// State is what a host reports of its gateway.
type State struct {
	// MeshPort is 0 until it listens.
	MeshPort uint16
	Problems []string
}

// wishes are what the agent wants of its gateway. Each is replaced whole, and is nil until the agent knows.
type wishes struct {
	table *route.Table
	// recalled is set while the table is from disk, and so may be older than that of a gateway that has run on.
	recalled bool
	locals   *[]route.Local
	keep     *bool
	quiet    *[]string
	papers   *Papers
}

// needGateway is true from a host's first assignment, so that its gateway listens by the time an instance does.
func (w wishes) needGateway() bool {
	return w.table != nil && len(w.table.Apps)+len(w.table.Served) > 0 || w.locals != nil && len(*w.locals) > 0 || w.keep != nil && *w.keep
}

// Handle is an agent's hold on its host's gateway.
type Handle struct {
	cfg    Config
	dir    directory
	copies *selfcopy.Store
	wake   await.Signal
	inside sync.WaitGroup // gateways in this process

	mu        sync.Mutex
	wishes    wishes
	status    *status              // nil while there is no gateway
	lingering map[*session]*status // the gateways that were replaced
	looked    bool                 // for a gateway that an earlier agent left
	state     State
	changed   chan struct{}
}

// NewHandle does nothing until Run. The table is the one that the agent last saved, and may be nil.
func NewHandle(cfg Config, recalled *route.Table) *Handle {
	dir := directory(cfg.Dir)
	return &Handle{
		cfg: cfg, dir: dir, copies: selfcopy.NewTwinStore(dir.join("program"), cfg.Supervisors), wishes: wishes{table: recalled, recalled: true},
		wake: await.NewSignal(), changed: make(chan struct{}),
	}
}

// State keeps the mesh port while a gateway is being started again.
func (h *Handle) State() State {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state
}

// SetTable never blocks.
func (h *Handle) SetTable(table *route.Table) {
	h.wish(func(w *wishes) { w.table, w.recalled = table, false })
}

// SetLocal never blocks. Until it is first called, a gateway that has run on keeps the list that it has.
func (h *Handle) SetLocal(locals []route.Local) {
	h.wish(func(w *wishes) { w.locals = listOf(locals) })
}

// SetPapers never blocks, and cuts no connection.
func (h *Handle) SetPapers(papers Papers) {
	h.wish(func(w *wishes) { w.papers = &papers })
}

// listOf is never JSON's null, which would mean no change.
func listOf[T any](items []T) *[]T { return new(append([]T{}, items...)) }

func (h *Handle) wish(change func(*wishes)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.wishes)
	h.wake.Wake()
	h.announce()
}

func (h *Handle) announce() {
	close(h.changed)
	h.changed = make(chan struct{})
}

// until waits for a condition, which is called under the lock.
func (h *Handle) until(ctx context.Context, done func() bool) error {
	for {
		h.mu.Lock()
		ok, changed := done(), h.changed
		h.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Drain returns once every gateway has seen the instance as Leaving and has no public
// connection to it, or its DrainSeconds are up, or there is no gateway.
func (h *Handle) Drain(ctx context.Context, key string) {
	h.mu.Lock()
	patience := h.wishes.drainTime(key)
	h.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = h.until(ctx, func() bool {
		return h.wishes.local(key) == nil || h.all(func(s *status) bool { return slices.Contains(s.Drained, key) })
	})
}

func (w wishes) local(key string) *route.Local {
	if w.locals == nil {
		return nil
	}
	if i := slices.IndexFunc(*w.locals, func(l route.Local) bool { return l.Key == key }); i >= 0 {
		return &(*w.locals)[i]
	}
	return nil
}

func (w wishes) drainTime(key string) time.Duration {
	seconds := 0
	if local := w.local(key); local != nil && w.table != nil && w.table.Services[local.Service] != nil {
		seconds = w.table.Services[local.Service].DrainSeconds
	}
	return time.Duration(cmp.Or(seconds, domain.DefaultDrainSeconds)) * time.Second
}

// Quiesce gets the edge's clients off a local address, and keeps them off until resume.
func (h *Handle) Quiesce(ctx context.Context, ip string) (resume func()) {
	h.wish(func(w *wishes) { w.quiet = listOf(append(slices.Clone(*cmp.Or(w.quiet, new([]string))), ip)) })
	_ = h.until(ctx, func() bool { return h.all(func(s *status) bool { return slices.Contains(s.Quiet, ip) }) })
	return sync.OnceFunc(func() {
		h.wish(func(w *wishes) {
			i := slices.Index(*w.quiet, ip)
			w.quiet = listOf(slices.Delete(slices.Clone(*w.quiet), i, i+1))
		})
	})
}

// Keep says whether the gateway is to hold the virtual IPs that the host has bound, and returns once that is so.
// Those that it stops holding stay bound for long enough that the agent can take them back.
// Once it has returned nil, State tells of any gateway that an earlier agent left.
func (h *Handle) Keep(ctx context.Context, keep bool) error {
	h.wish(func(w *wishes) { w.keep = &keep })
	return h.until(ctx, func() bool { return h.looked && keep == (h.status != nil && h.status.Keeping) })
}

// observe takes in what the loop knows: the status of the gateway, if there is one, and why no new one starts.
func (h *Handle) observe(now *status, problem string) {
	h.mu.Lock()
	h.status, h.looked = now, true
	switch {
	case now != nil && now.Started:
		h.state = State{MeshPort: now.MeshPort, Problems: now.Problems}
	case problem != "":
		h.state = State{}
	default:
		h.state.Problems = nil
	}
	if problem != "" {
		h.state.Problems = append(slices.Clip(h.state.Problems), problem)
	}
	h.announce()
	h.mu.Unlock()
	h.cfg.Changed()
}
