package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
)

const aheadProblem = "ZooKeeper holds older work than this host has seen, as after a restore from a backup. " +
	"The host changes nothing until you run `serviced cluster confirm`"

// uplink is the runner's link to the cluster. This file is its side towards the runner.
type uplink struct {
	member      *membership
	machine     string
	coordinator func(rpc.Directory) (coordinator.Backend, error)
	log         *slog.Logger

	online       chan struct{}
	goneOnline   func()
	reportDue    await.Signal
	stockDue     await.Signal
	aheadChanged await.Signal
	// twinPatience outlasts a session that this machine left behind when it rebooted.
	twinPatience time.Duration

	mu      sync.Mutex
	session *dao.HostSession // set while work is
	work    *domain.Work
	version int32
	changed chan struct{}
	// tookOver is when this machine became the host in place of another, whose leases may last a while yet.
	tookOver time.Time
	// ahead is set once the coordinator has shown older work, and until a new epoch says to accept that.
	ahead bool

	report       *domain.Report
	network      domain.HostNetwork
	problems     []string // of the network
	made, stored int      // count the reports
	flushed      chan struct{}

	stock atomic.Pointer[domain.Stock]
}

func newUplink(member *membership, machine string, backend func(rpc.Directory) (coordinator.Backend, error), log *slog.Logger) *uplink {
	u := &uplink{
		member: member, machine: machine, coordinator: backend, log: log,
		online: make(chan struct{}), reportDue: await.NewSignal(), stockDue: await.NewSignal(), aheadChanged: await.NewSignal(),
		changed: make(chan struct{}), flushed: make(chan struct{}),
	}
	u.goneOnline = sync.OnceFunc(func() { close(u.online) })
	return u
}

func (u *uplink) Work() (*domain.Work, int32, <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.work, u.version, u.changed
}

func (u *uplink) setWork(session *dao.HostSession, work *domain.Work, version int32) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if work == nil && u.work == nil {
		return
	}
	u.session, u.work, u.version = session, work, version
	close(u.changed)
	u.changed = make(chan struct{})
}

func (u *uplink) Confirm(ctx context.Context, version int32) error {
	u.mu.Lock()
	session, work, tookOver := u.session, u.work, u.tookOver
	u.mu.Unlock()
	if session == nil {
		return coordinator.ErrUnavailable
	}
	if !tookOver.IsZero() && slices.ContainsFunc(work.Assignments, func(a domain.Assignment) bool { return time.Since(tookOver) < a.LeaseWithMargin() }) {
		return errors.New("the host has rebooted or moved, and the leases from before that must lapse first")
	}
	return session.Confirm(ctx, version)
}

func (u *uplink) noteTakeOver() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.tookOver = time.Now()
}

func (u *uplink) Report(report domain.Report) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.report = &report
	u.made++
	u.reportDue.Wake()
}

func (u *uplink) setStock(stock domain.Stock) {
	u.stock.Store(&stock)
	u.stockDue.Wake()
}

// setAhead reports whether that is news.
func (u *uplink) setAhead(ahead bool) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ahead == ahead {
		return false
	}
	u.ahead = ahead
	u.made++
	u.aheadChanged.Wake()
	return true
}

func (u *uplink) isAhead() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.ahead
}

// setNetwork gives the part of the reports that the runner does not know.
func (u *uplink) setNetwork(network domain.HostNetwork, problems []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if reflect.DeepEqual(network, u.network) && slices.Equal(problems, u.problems) {
		return
	}
	u.network, u.problems = network, problems
	if u.report != nil {
		u.made++
		u.reportDue.Wake()
	}
}

// send stores the newest report, if it has not been stored or force is set.
func (u *uplink) send(ctx context.Context, force bool, store func(context.Context, *domain.Report) error) error {
	u.mu.Lock()
	report, made, due := *u.report, u.made, force || u.made != u.stored
	report.Machine, report.Network, report.Problems = u.machine, u.network, slices.Concat(report.Problems, u.problems)
	if report.Ahead = u.ahead; report.Ahead {
		report.Problems = append(report.Problems, aheadProblem)
	}
	u.mu.Unlock()
	if !due {
		return nil
	}
	if err := store(ctx, &report); err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stored = made
	close(u.flushed)
	u.flushed = make(chan struct{})
	return nil
}

func (u *uplink) Flush(ctx context.Context) error {
	for wanted := 0; ; {
		u.mu.Lock()
		wanted = cmp.Or(wanted, u.made)
		done, flushed := u.stored >= wanted, u.flushed
		u.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-flushed:
		case <-ctx.Done():
			return fmt.Errorf("store the host's report: %w", errors.Join(coordinator.ErrUnavailable, ctx.Err()))
		}
	}
}

func (u *uplink) Spec(ctx context.Context, request domain.SpecRequest) (*domain.InstanceSpec, error) {
	return u.member.masters.Spec(ctx, request)
}
