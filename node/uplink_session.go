package node

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
)

const (
	retryPause     = 100 * time.Millisecond
	reconnectPause = time.Second
)

var errNoNodes = errors.New("ZooKeeper is empty or has no record of this host; nothing is being stopped, and `serviced status` says more")

// run keeps a session until ctx ends or the host is removed.
func (u *uplink) run(ctx context.Context) error {
	// The host must not count as alive on the strength of a report from its last life.
	select {
	case <-u.reportDue:
	case <-ctx.Done():
		return nil
	}
	said := ""
	var twinSince time.Time
	for {
		err := u.serve(ctx, func() {
			if said != "" {
				said = ""
				u.log.Info("in touch with the cluster again")
			}
		})
		if await.Closed(ctx.Done()) {
			return nil
		}
		if errors.Is(err, coordinator.ErrSessionEnded) {
			continue
		}
		if !errors.Is(err, dao.ErrTwin) {
			twinSince = time.Time{}
		} else if twinSince = cmp.Or(twinSince, time.Now()); time.Since(twinSince) > u.twinPatience && !await.Closed(u.online) {
			return u.member.twinError()
		}
		if errors.Is(err, dao.ErrNoHost) {
			err = errNoNodes
		}
		if verdict := u.member.consult(ctx, !await.Closed(u.online)); errors.Is(verdict, ErrRemoved) {
			return verdict
		} else if verdict != nil {
			err = verdict
		}
		if said != err.Error() && ctx.Err() == nil {
			said = err.Error()
			u.log.Warn("out of touch with the cluster; the host's instances run on", "reason", err)
		}
		await.Pause(ctx, reconnectPause/2+rand.N(reconnectPause))
	}
}

// serve follows the host's work and sends its reports for the life of one session.
func (u *uplink) serve(ctx context.Context, announced func()) error {
	backend, err := u.coordinator(u.member.Directory)
	if err != nil {
		return err
	}
	session, err := dao.ConnectHost(ctx, backend, u.member.HostID, u.member.Password)
	if err != nil {
		return err
	}
	defer session.Close()
	defer u.setWork(nil, nil, 0)
	u.twinPatience = 2 * session.Timeout()
	f := follower{uplink: u, session: session, workChanged: await.NewSignal(), announced: announced}
	for {
		link, linkChanged := session.Link()
		var again <-chan time.Time
		if err := f.catchUp(ctx, link); errors.Is(err, coordinator.ErrUnavailable) || errors.Is(err, coordinator.ErrUncertain) {
			again = time.After(retryPause)
		} else if err != nil {
			return err
		}
		select {
		case <-f.workChanged:
			f.workRead = false
		case <-u.reportDue:
		case <-u.stockDue:
		case to := <-u.member.moves:
			u.member.move(backend, to)
		case <-again:
		case <-linkChanged:
		case <-session.Done():
			return coordinator.ErrSessionEnded
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// follower is the uplink's progress within one session.
type follower struct {
	*uplink
	session       *dao.HostSession
	workChanged   await.Signal
	announced     func()
	link          coordinator.Link // the one that the host was announced on
	workRead      bool
	stockSent     *domain.Stock
	tookOverNoted bool
}

func (f *follower) catchUp(ctx context.Context, link coordinator.Link) error {
	if link != f.link {
		f.setWork(nil, nil, 0)
		if !link.Up {
			return nil
		}
		err := f.send(ctx, true, f.session.Announce)
		if f.session.TookOver() && !f.tookOverNoted {
			f.noteTakeOver() // even after a lost reply, since the next try finds this machine's own report
			f.tookOverNoted = err == nil
		}
		if err != nil {
			return err
		}
		f.link, f.workRead, f.stockSent = link, false, nil
		f.goneOnline()
		f.announced()
	}
	if !f.workRead {
		if err := f.readWork(ctx); err != nil {
			return err
		}
		f.workRead = true
	}
	if err := f.send(ctx, false, f.session.Report); err != nil {
		return err
	}
	return f.sendStock(ctx)
}

func (f *follower) sendStock(ctx context.Context) error {
	stock := f.stock.Load()
	if stock == f.stockSent {
		return nil
	}
	if err := f.session.SetStock(ctx, stock); err != nil {
		return err
	}
	f.stockSent = stock
	return nil
}

// readWork passes work on only if it is no older than what the host has acted on.
func (f *follower) readWork(ctx context.Context) error {
	stored, err := f.session.Work(ctx, f.workChanged)
	if err != nil {
		return err
	}
	work, stamp, err := stored.Read()
	if err != nil {
		return err
	}
	seen := f.member.identity
	older := stamp.Epoch < seen.Epoch || (stamp.Epoch == seen.Epoch && (f.ahead || stored.Version-seen.WorkVersion < 0))
	if f.setAhead(older) && older {
		f.log.Warn(aheadProblem)
	}
	if older {
		f.setWork(nil, nil, 0)
		return nil
	}
	f.setWork(f.session, work, stored.Version)
	f.member.learnWork(stamp, stored.Version)
	return nil
}
