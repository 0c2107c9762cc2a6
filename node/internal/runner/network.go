package runner

import (
	"context"
	"net"
	"reflect"
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/route"
)

// Network is the runner's link to the host's routes and its gateway.
type Network interface {
	// Routes is the newest table, which is nil until one is known, and a channel that closes when it changes.
	Routes() (table *route.Table, changed <-chan struct{})
	// Pass is the renewed one for an application's instances, or nil. The channel of Routes also closes when it changes.
	Pass(appID string) *domain.Pass
	// SetLocal never blocks. It is first called once the runner has adopted what runs, so a restart of
	// the agent unlists nothing. The list is in order of Key, and the runner does not modify it afterwards.
	SetLocal([]route.Local)
	// Drain returns once the gateway has seen the instance as Leaving and has no public connection
	// to it, or its DrainSeconds are up, or there is no gateway, or ctx has ended.
	Drain(ctx context.Context, key string)
}

const (
	// loopback is the IP of every process.
	loopback = "127.0.0.1"
	// routePatience is how long an instance that is ready for its first start waits for the routes of its application.
	routePatience = 2 * time.Second
	// quietDrain is how long a drain may take before it is worth a report.
	quietDrain = 500 * time.Millisecond
)

// ip is where the host reaches the instance. It is empty unless that runs, since the engine gives it to the next container.
func (s *slot) ip(at situation) string {
	// With the runtime away, the supervisor's last word is the best there is.
	heard := s.status.Life != s.deadLife
	switch {
	case at.finished, !at.running && (at.surveyed || !heard), heard && s.status.State == domain.InstanceStopped:
		return ""
	case s.runtime == domain.RuntimeProcess:
		return loopback
	case s.unit == nil:
		return ""
	default:
		return s.unit.IP
	}
}

func (s *slot) offers() []domain.Offer {
	if s.spec == nil {
		return nil
	}
	return offers(s.spec, s.ports)
}

// local is what the host knows of an instance that can be connected to. The report is what it says of it.
func (s *slot) local(at situation, report domain.InstanceReport) (route.Local, bool) {
	local := route.Local{Key: s.key, IP: report.IP, Offers: report.Offers, Standing: route.Unready}
	switch {
	case at.ending():
		local.Standing = route.Leaving
	case report.Health == domain.Healthy:
		local.Standing = route.Healthy
	}
	switch {
	case s.assignment != nil:
		local.App, local.Service, local.Index = s.assignment.App, s.assignment.Service, s.assignment.Index
	case s.spec != nil:
		local.App, local.Service, local.Index = s.spec.AppID, s.spec.ServiceID, s.spec.Index
	}
	return local, local.IP != "" && local.App != ""
}

// list tells the gateway and the host's own instances what runs here, unless they know.
func (l *loop) list(locals []route.Local) {
	slices.SortFunc(locals, func(a, b route.Local) int { return strings.Compare(a.Key, b.Key) })
	if l.listed && reflect.DeepEqual(locals, l.locals) {
		return
	}
	l.locals, l.listed = locals, true
	l.switchboard.setLocal(locals)
	if l.cfg.Network != nil {
		l.cfg.Network.SetLocal(locals)
	}
}

// awaitsRoutes spares an instance a first run in which its imports and names lead nowhere.
func (l *loop) awaitsRoutes(s *slot, now time.Duration) bool {
	return now < s.routesBy && !s.launched && s.assignment != nil && s.spec != nil &&
		(len(s.spec.Imports) > 0 || s.runtime == domain.RuntimeDocker) && !l.switchboard.covers(s.assignment.App)
}

// drain lets public traffic leave an instance. It comes after the list that has it as Leaving.
func (l *loop) drain(ctx context.Context, s *slot) {
	key := s.key
	listed := slices.ContainsFunc(l.locals, func(local route.Local) bool { return local.Key == key })
	s.drainingAt = l.clock.Now() + quietDrain
	l.step(ctx, s, actionDrain, func(ctx context.Context) (func(), error) {
		if listed {
			l.cfg.Network.Drain(ctx, key)
		}
		return func() { s.drained = true }, ctx.Err()
	})
}

// claimIP corrects any instance whose container died unseen, and left its IP to this one.
func (l *loop) claimIP(s *slot) {
	for _, other := range l.slots {
		if other != s && other.unit != nil && other.unit.IP == s.unit.IP {
			other.unit.IP = ""
		}
	}
}

// onLoopback reports whether the host at that address is known only to its own machine, as those of `serviced dev` are.
func onLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
