package edge

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"serviced/internal/await"
	"serviced/internal/route"
	"serviced/node/internal/mesh"
)

const (
	// headStart is how long one instance has to accept a connection before the next is tried as well.
	headStart   = 300 * time.Millisecond
	dialTimeout = 5 * time.Second
)

// Clients see these, so they name nothing inside the cluster.
var (
	errNoInstance  = errors.New("the service has no healthy instance")
	errUnreachable = errors.New("no instance of the service accepts connections")
	errLeaving     = errors.New("the service's instances are stopping")
)

type dialFunc = func(ctx context.Context, b *route.Backend, port uint16) (net.Conn, error)

type export struct{ service, endpoint string }

// publications yields what the host serves, in the table's order.
func publications(table *route.Table) iter.Seq2[*route.Service, route.Publication] {
	return func(yield func(*route.Service, route.Publication) bool) {
		for _, id := range table.Served {
			service := table.Services[id]
			if service == nil {
				continue
			}
			for _, public := range service.Public {
				if !yield(service, public) {
					return
				}
			}
		}
	}
}

// targets keeps each export's target, and so its connections, from one table to the next.
type targets struct {
	dial     dialFunc
	log      *slog.Logger
	quota    *mesh.Quota
	byExport map[export]*target
}

func (ts *targets) update(table *route.Table) {
	next := map[export]*target{}
	for service, public := range publications(table) {
		key := export{service.ID, public.Endpoint}
		t := ts.byExport[key]
		if t == nil {
			t = &target{endpoint: public.Endpoint, dial: ts.dial, log: ts.log, quota: ts.quota}
		}
		t.update(service)
		next[key] = t
	}
	for key, t := range ts.byExport {
		if next[key] != nil {
			continue
		}
		// What is no longer published keeps its busy connections for as long as their instances run.
		service := table.Services[key.service]
		if service == nil {
			service = &route.Service{}
		}
		if t.update(withdrawn(service)); t.inUse() {
			next[key] = t
		}
	}
	ts.byExport = next
}

func withdrawn(service *route.Service) *route.Service {
	unfit := &route.Service{Path: service.Path, Backends: slices.Clone(service.Backends)}
	for i := range unfit.Backends {
		unfit.Backends[i].Standing = route.Unready
	}
	return unfit
}

// A target is one published export, with the instances that offer it.
type target struct {
	endpoint  string
	dial      dialFunc
	log       *slog.Logger
	quota     *mesh.Quota         // of links
	upstreams map[place]*upstream // only for update and inUse, under the Edge's lock
	lineup    atomic.Pointer[lineup]
	turn      atomic.Uint64
}

// A place tells an instance from one that took over its key or its address.
type place struct {
	id, ip string
	port   uint16
}

// A lineup is what one table says of a target.
type lineup struct {
	service  *route.Service
	fit      []*upstream
	leaving  bool // some instance is
	outdated chan struct{}
}

func (t *target) name() string { return t.lineup.Load().service.Path }

func (t *target) inUse() bool {
	for _, u := range t.upstreams {
		if u.inUse() {
			return true
		}
	}
	return false
}

func (t *target) update(service *route.Service) {
	previous := t.lineup.Load()
	if previous != nil && previous.service == service {
		return
	}
	best := route.Silent
	for i := range service.Backends {
		if _, ok := service.Backends[i].Offer(t.endpoint); ok {
			best = min(best, service.Backends[i].Standing)
		}
	}
	next := &lineup{service: service, outdated: make(chan struct{})}
	upstreams := map[place]*upstream{}
	for i := range service.Backends {
		backend := &service.Backends[i]
		offer, ok := backend.Offer(t.endpoint)
		if !ok {
			continue
		}
		at := place{backend.ID(), backend.IP, offer.Target()}
		u := t.upstreams[at]
		if u == nil {
			u = newUpstream(t, at.port)
		}
		upstreams[at] = u
		u.update(backend, backend.Standing == best)
		if backend.Standing == best {
			next.fit = append(next.fit, u)
		}
		next.leaving = next.leaving || backend.Standing == route.Leaving
	}
	t.lineup.Store(next)
	if previous != nil {
		close(previous.outdated)
	}
	for at, u := range t.upstreams {
		if upstreams[at] == nil {
			u.remove()
		}
	}
	t.upstreams = upstreams
}

// connect finds a link to a fit instance, which may have been idle for up to maxIdle.
// While instances are leaving, it waits up to handover for a table that has their successors.
func (t *target) connect(ctx context.Context, maxIdle, handover time.Duration) (*link, error) {
	for began := time.Now(); ; {
		lineup := t.lineup.Load()
		l, err := t.connectAmong(ctx, lineup.fit, maxIdle)
		if err == nil {
			return l, nil
		}
		left := handover - time.Since(began)
		expectNews := lineup.leaving || errors.Is(err, errLeaving) || await.Closed(lineup.outdated)
		if !expectNews || left <= 0 {
			return nil, err
		}
		select {
		case <-lineup.outdated:
		case <-time.After(left):
			return nil, err
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (t *target) connectAmong(ctx context.Context, fit []*upstream, maxIdle time.Duration) (*link, error) {
	if len(fit) == 0 {
		return nil, errNoInstance
	}
	// A shunned instance loses its turn, so that the one after it does not get two.
	first := 0
	for range fit {
		if first = int(t.turn.Add(1) % uint64(len(fit))); !fit[first].shunned() {
			break
		}
	}
	if !fit[first].shunned() {
		if l := fit[first].takeIdle(maxIdle); l != nil {
			return l, nil
		}
	}
	var good, shunned []*upstream
	for i := range fit {
		if u := fit[(first+i)%len(fit)]; u.shunned() {
			shunned = append(shunned, u)
		} else {
			good = append(good, u)
		}
	}
	return race(ctx, append(good, shunned...), maxIdle)
}

// race tries the upstreams in order. It starts on the next when one fails or is slow, and the first link wins.
func race(caller context.Context, order []*upstream, maxIdle time.Duration) (*link, error) {
	ctx, cancel := context.WithTimeout(caller, dialTimeout)
	defer cancel()
	type outcome struct {
		link *link
		err  error
	}
	outcomes, over := make(chan outcome), make(chan struct{})
	defer close(over)
	try := func(u *upstream) {
		l, err := u.connect(ctx, maxIdle)
		select {
		case outcomes <- outcome{l, err}:
		case <-over:
			if err == nil {
				l.close()
			}
		}
	}

	failure := errUnreachable
	var slow <-chan time.Time
	for started, failed := 0, 0; failed < len(order); {
		if slow = nil; started < len(order) {
			go try(order[started])
			if started++; started < len(order) {
				slow = time.After(headStart)
			}
		}
		select {
		case o := <-outcomes:
			if o.err == nil {
				return o.link, nil
			}
			if failed++; errors.Is(o.err, mesh.ErrLeaving) {
				failure = errLeaving
			}
		case <-slow:
			order[started-1].shun(errors.New("it is slow to accept a connection"))
		case <-ctx.Done():
			return nil, failure
		}
	}
	return nil, failure
}
