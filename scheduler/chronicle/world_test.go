package chronicle

import (
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// story is a world with the application prod/web, whose changes a test makes one by one.
type story struct {
	*world
	t testing.TB
}

func newStory(t testing.TB, instances int) story {
	s := story{newWorld(), t}
	services := []domain.Service{{ID: "w", PoolID: "default", DeploymentID: "prod", Instances: instances, Settings: domain.Settings{Name: "web", ImageID: "image"}}}
	web := dao.NewApp(&dao.Revision{Tree: template.NewTree(services), Services: []*domain.Service{&services[0]}}, "deploy", time.Time{})
	web.Controls["w"] = domain.Control{Run: true}
	pool := &dao.Pool{Pool: domain.Pool{ID: "default", VirtualIPs: []domain.VirtualIP{{IP: "10.0.0.9"}}}, Backlog: &domain.Backlog{}}
	s.apply(change{pools: map[string]*dao.Pool{"default": pool}, apps: map[string]*app{"w": {web, &dao.Agenda{}}}})
	s.changeHosts(liveHost("a"), liveHost("b"))
	return s
}

func liveHost(id string, runs ...*run) *host {
	h := &host{Host: domain.Host{ID: id, PoolID: "default"}, report: &domain.Report{Name: id}, alive: true, runs: map[runKey]*run{}}
	for _, r := range runs {
		h.runs[r.key()] = r
	}
	return h
}

func webRun(index int, order domain.Order, report domain.InstanceReport) *run {
	return &run{Assignment: &domain.Assignment{App: "w", Service: "w", Index: index, Order: order}, InstanceReport: report}
}

func (s story) changeHosts(hosts ...*host) []domain.Record {
	c := change{pools: s.pools, hosts: map[string]*host{}}
	for _, h := range hosts {
		c.hosts[h.ID] = h
	}
	return s.apply(c)
}

func (s story) changeApp(edit func(*app)) []domain.Record {
	next := &app{s.apps["w"].Copy(), new(*s.apps["w"].agenda)}
	edit(next)
	return s.apply(change{pools: s.pools, apps: map[string]*app{"w": next}})
}

func (s story) changeBacklog(backlog domain.Backlog) []domain.Record {
	pools := maps.Clone(s.pools)
	pools["default"] = &dao.Pool{Pool: pools["default"].Pool, Backlog: &backlog}
	return s.apply(change{pools: pools})
}

func lines(events []domain.Record) (texts []string) {
	for _, e := range events {
		texts = append(texts, fmt.Sprintf("%s %s: %s", e.Level, e.Type, e.Message))
	}
	return texts
}

func (s story) tells(events []domain.Record, wanted ...string) {
	s.t.Helper()
	assert.Equal(s.t, wanted, lines(events))
}

func TestAnInstancesLife(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	on := func(order domain.Order, report domain.InstanceReport) []domain.Record {
		return s.changeHosts(liveHost("a", webRun(0, order, report)))
	}
	s.tells(on(domain.OrderHold, domain.InstanceReport{State: domain.InstanceReady}))
	s.tells(on(domain.OrderRun, domain.InstanceReport{State: domain.InstanceFailed, Message: "no such image"}),
		"info instance.placed: prod/web/0 was placed on host a",
		"error instance.failed: prod/web/0 cannot start on host a: no such image")
	well := domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy, StartedAt: time.Unix(1, 0)}
	s.tells(on(domain.OrderRun, well),
		"info instance.started: prod/web/0 has started on host a",
		"info instance.healthy: prod/web/0 is healthy on host a")

	// Neither a pause nor an agent's restart is a start.
	s.tells(on(domain.OrderRun, domain.InstanceReport{State: domain.InstancePaused, StartedAt: well.StartedAt}))
	s.tells(on(domain.OrderRun, well))
	s.tells(on(domain.OrderRun, domain.InstanceReport{}))
	s.tells(on(domain.OrderRun, well))

	events := on(domain.OrderRun, domain.InstanceReport{
		State: domain.InstanceStarted, StartedAt: time.Unix(3, 0), Restarts: 1, Health: domain.Unhealthy, Message: "check ping failed",
		LastExit: &domain.Exit{Code: 137, OutOfMemory: true, At: time.Unix(2, 0)},
	})
	s.tells(events,
		"error instance.exited: prod/web/0 has exited on host a: it ran out of memory, and was killed with exit code 137",
		"info instance.started: prod/web/0 has started on host a: restart 1",
		"error instance.unhealthy: prod/web/0 is unhealthy on host a: check ping failed")
	assert.Equal(t, domain.Record{
		Kind: domain.RecordEvent, Level: domain.LevelError, Type: "instance.exited", Message: events[0].Message, Fields: map[string]string{"code": "137"},
		PoolID: "default", HostID: "a", HostName: "a", AppID: "w", ServiceID: "w", Path: "prod/web", Index: new(0),
	}, events[0])

	// It keeps its path after its application has gone.
	s.tells(s.apply(change{pools: s.pools, apps: map[string]*app{"w": nil}}), "info app.removed: prod/web was removed")
	s.tells(on(domain.OrderStop, domain.InstanceReport{State: domain.InstanceStopping, LastExit: &domain.Exit{Code: 143, At: time.Unix(4, 0)}}))
	s.tells(on(domain.OrderStop, domain.InstanceReport{State: domain.InstanceStopped}), "info instance.stopped: prod/web/0 has stopped on host a")
	s.tells(s.changeHosts(liveHost("a")))
	assert.Empty(t, s.lastHosts)
}

func TestWhatASilentHostHadMoves(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	holding := func(h *host) *host {
		h.report.Network.Held = map[string]domain.Holding{"10.0.0.9": {Bound: true}}
		return h
	}
	s.tells(s.changeHosts(holding(liveHost("a", webRun(0, domain.OrderRun, domain.InstanceReport{})))),
		"info instance.placed: prod/web/0 was placed on host a",
		"info virtual-ip.bound: virtual IP 10.0.0.9 is on host a")
	silent := holding(liveHost("a", webRun(0, domain.OrderRevoked, domain.InstanceReport{})))
	silent.alive = false
	s.tells(s.changeHosts(silent, holding(liveHost("b", webRun(0, domain.OrderRun, domain.InstanceReport{})))),
		"error host.silent: host a is silent; check the machine, its agent and its way to ZooKeeper",
		"error instance.lost: prod/web/0 was lost with host a",
		"info instance.moved: prod/web/0 was moved to host b: it was on host a, which is silent",
		"info virtual-ip.moved: virtual IP 10.0.0.9 has moved to host b from host a, which is silent")

	// After a stop, another host is no move.
	s.changeApp(func(a *app) { a.Controls["w"] = domain.Control{} })
	s.tells(s.changeHosts(liveHost("a"), liveHost("b")), "info host.up: host a is up",
		"info instance.stopped: prod/web/0 has stopped on host a", "info instance.stopped: prod/web/0 has stopped on host b")
	s.changeApp(func(a *app) { a.Controls["w"] = domain.Control{Run: true} })
	s.tells(s.changeHosts(liveHost("a", webRun(0, domain.OrderRun, domain.InstanceReport{}))), "info instance.placed: prod/web/0 was placed on host a")
}

func TestAHostsTroubles(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	with := func(alive bool, report domain.Report) []domain.Record {
		h := liveHost("a")
		h.alive, h.report, report.Name = alive, &report, "a"
		return s.changeHosts(h)
	}
	s.tells(with(true, domain.Report{Problems: []string{"its disk has 90M free"}}), "warning host.problem: host a: its disk has 90M free")
	s.tells(with(true, domain.Report{Problems: []string{"its disk has 80M free"}}))
	s.tells(with(true, domain.Report{}), "info host.recovered: host a has no more problems")
	s.tells(with(false, domain.Report{Leaving: domain.LeavingRestart}), "info host.restarting: host a is restarting its agent, while its instances run on")
	s.tells(with(false, domain.Report{}))
	s.tells(with(true, domain.Report{}), "info host.up: host a is up")
	s.tells(s.apply(change{pools: s.pools, hosts: map[string]*host{"a": nil}}), "info host.removed: host a was removed")
}

func fleet(hosts int, report domain.InstanceReport) (all []*host) {
	const each = 10
	for i := range hosts {
		var runs []*run
		for j := range each {
			runs = append(runs, webRun(i*each+j, domain.OrderRun, report))
		}
		all = append(all, liveHost("h"+strconv.Itoa(i), runs...))
	}
	return all
}

func TestABurstIsSummedUp(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1000)
	events := s.changeHosts(fleet(100, domain.InstanceReport{State: domain.InstanceFailed, Message: "no such image"})...)
	s.tells(events,
		"info host.joined: 100 hosts of pool default (h0, h1, h10, h11, h12, h13, h14, h15, h16, h17 and 90 more) have joined",
		"info instance.placed: 1000 instances of prod/web were placed on 100 hosts",
		"error instance.failed: 1000 instances of prod/web cannot start on 100 hosts; for instance 0: no such image")
	assert.Equal(t, domain.Record{
		Kind: domain.RecordEvent, Level: domain.LevelInfo, Type: "instance.placed", Message: events[1].Message, Fields: map[string]string{"count": "1000"},
		PoolID: "default", AppID: "w", ServiceID: "w", Path: "prod/web",
	}, events[1])
}

func TestAWaitIsToldOnceForEachCause(t *testing.T) {
	t.Parallel()
	s := newStory(t, 3)
	waits := func(reason string, routine bool, subjects ...string) []domain.Record {
		return s.changeBacklog(domain.Backlog{Waits: []domain.Wait{{Reason: reason, Routine: routine, Subjects: subjects}}})
	}
	s.tells(waits("it is about to start", true, "w/0"))
	s.tells(waits("it needs 2G, but the most free is 1G", false, "w"), "warning instance.waiting: instances of prod/web wait: it needs 2G, but the most free is 1G")
	s.tells(waits("it needs 2G, but the most free is 512M", false, "w"))
	s.tells(waits("its volume is on a silent host", false, "w/2"), "warning instance.waiting: prod/web/2 waits: its volume is on a silent host")
	s.tells(s.changeBacklog(domain.Backlog{Notes: []string{"most hosts are silent"}}), "warning pool.problem: pool default: most hosts are silent")
}

func TestRolloutsOperationsAndEmergencies(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	s.tells(s.changeApp(func(a *app) {
		a.History = append(a.History, dao.Entry{Number: 2, Cause: "apply", State: api.RolloutRolling})
	}),
		"info rollout.begun: revision 2 of prod/web is being rolled out (apply)")
	s.tells(s.changeApp(func(a *app) {
		a.History[1].State, a.History[1].RevertedBy, a.History[1].Message = api.RolloutReverted, 3, "web/0 keeps exiting"
		a.History = append(a.History, dao.Entry{Number: 3, Cause: "automatic revert to 1", State: api.RolloutRolling})
	}),
		"error rollout.reverted: revision 2 of prod/web failed, and is being reverted by revision 3: web/0 keeps exiting",
		"info rollout.begun: revision 3 of prod/web is being rolled out (automatic revert to 1)")
	s.tells(s.changeApp(func(a *app) { a.History[2].State = api.RolloutHealthy }), "info rollout.healthy: revision 3 of prod/web is healthy")

	s.tells(s.changeApp(func(a *app) {
		a.agenda = &dao.Agenda{
			Ended: []domain.Operation{{ID: "1", Kind: domain.OperationSnapshot, Snapshot: "s1", State: domain.OperationSucceeded}},
			Queue: []dao.Task{{Operation: domain.Operation{ID: "2", Kind: domain.OperationMove, Volumes: []string{"data"}, State: domain.OperationRunning}}},
		}
	}), "info snapshot.done: snapshot s1 of prod/web is done", "info move.begun: the move of volume data of prod/web has begun")
	s.tells(s.changeApp(func(a *app) {
		a.agenda.Queue = append([]dao.Task{}, a.agenda.Queue...)
		a.agenda.End("2", "no room", time.Time{})
	}),
		"error move.failed: the move of volume data of prod/web failed: no room")

	events := s.changeApp(func(a *app) { a.Controls["w"] = domain.Control{Run: true, Emergency: "the disk is 98% full"} })
	require.Len(t, events, 1)
	assert.Contains(t, events[0].Message, "prod/web is being stopped in an emergency: the disk is 98% full")
	s.tells(s.changeApp(func(a *app) { a.Controls["w"] = domain.Control{} }), "info service.cleared: the emergency stop of prod/web was cleared")
}

func BenchmarkBurstOf10000(b *testing.B) {
	well := domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy}
	for b.Loop() {
		newStory(b, 10_000).changeHosts(fleet(1000, well)...)
	}
}

func BenchmarkOneHostOf1000(b *testing.B) {
	s, well := newStory(b, 10_000), domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy}
	s.changeHosts(fleet(1000, well)...)
	for b.Loop() {
		s.changeHosts(fleet(1, well)...)
	}
}
