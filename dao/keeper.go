package dao

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"serviced/coordinator"
	"serviced/internal/await"
	"serviced/internal/diskfile"
	"serviced/internal/pki"
)

const (
	connectPatience = 4 * time.Second
	recheckPause    = time.Second
	unreachableHint = "check that a majority of the ZooKeeper servers is running, and that this machine can reach them; `serviced doctor` tests each"
)

var (
	errConnecting   = errors.New("it has not answered yet; " + unreachableHint)
	errDisconnected = errors.New("the connection was lost; " + unreachableHint)
)

// connect gives up soon, with a hint for the operator.
func connect(ctx context.Context, backend coordinator.Backend, as coordinator.Identity) (coordinator.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	session, err := backend.Connect(ctx, as)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, unreachableHint)
	}
	return session, nil
}

func connectMaster(ctx context.Context, backend coordinator.Backend, cluster Cluster) (coordinator.Session, error) {
	return connect(ctx, backend, masterIdentity(cluster.Key))
}

// Run keeps a session and feeds the cache until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var chores sync.WaitGroup
	defer chores.Wait()
	saved := s.position()
	chores.Go(func() { s.doChores(ctx, saved) })
	chores.Go(func() { s.keepCopy(ctx) })
	chores.Go(func() { s.vitals.keepMark(ctx) })
	for ctx.Err() == nil {
		session, err := connectMaster(ctx, s.backend, s.cluster)
		if err == nil {
			err = s.keep(ctx, session)
			session.Close()
		}
		if ctx.Err() != nil {
			return
		}
		s.setState(nil, err)
		wait := recheckPause
		if errors.Is(err, errDisconnected) {
			wait = retryPause
		}
		select {
		case <-time.After(wait):
		case <-s.retry:
		case <-ctx.Done():
		}
	}
}

// keep follows one session until it ends or its data cannot be trusted.
func (s *Store) keep(ctx context.Context, session coordinator.Session) error {
	ctx, cancel := context.WithCancel(ctx)
	var mirrors sync.WaitGroup
	defer mirrors.Wait()
	defer cancel()
	verified := newGate(session)
	failed := make(chan error, 2)
	for _, mirror := range []*coordinator.Mirror{s.catalog, s.runtime} {
		mirrors.Go(func() { failed <- mirror.Run(ctx, verified) })
	}
	presence := child(liveMastersDir, s.self.ID+"."+pki.RandomID(8))
	mirrors.Go(func() { s.renew(ctx, verified, presence) })
	for {
		link, changed := session.Link()
		again, err := s.admit(ctx, verified, link, presence)
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-again:
		case <-s.distrust:
		case err := <-failed:
			if coordinator.Unanswered(err) {
				return errDisconnected
			}
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// admit opens the gate for a link that is up and leads to the right data. If it cannot tell yet, it says when to try again.
func (s *Store) admit(ctx context.Context, verified *gate, link coordinator.Link, presence string) (again <-chan time.Time, err error) {
	current, _ := verified.Link()
	if current != link {
		verified.set(coordinator.Link{Count: current.Count})
		if s.Connected() {
			s.setState(nil, errDisconnected)
		}
	}
	if !link.Up {
		return nil, nil
	}
	epoch := s.position().Epoch
	if err = s.verify(ctx, verified.Session); err == nil {
		err = s.register(ctx, verified.Session, presence)
	}
	switch {
	case coordinator.Unanswered(err):
		if diskfile.IsFull(err) { // the embedded coordinator's
			s.setState(nil, err)
		}
		return time.After(recheckPause), nil
	case err != nil:
		return nil, err
	case epoch != s.position().Epoch && current.Count > 0:
		return nil, errDisconnected // versions may have gone back, which only a new session allows for
	}
	verified.set(link)
	s.setState(verified, nil)
	return nil, nil
}

// register records this master and marks it as live. It may be repeated.
func (s *Store) register(ctx context.Context, session coordinator.Session, presence string) error {
	path, record := child(mastersDir, s.self.ID), encode(s.self)
	if err := s.refuseTwin(ctx, session); err != nil {
		return err
	}
	live := coordinator.CreateEphemeral(presence, s.renewal(), s.grant)
	err := session.Commit(ctx, coordinator.Set(path, record, coordinator.AnyVersion), live)
	if errors.Is(err, coordinator.ErrNoNode) {
		err = session.Commit(ctx, coordinator.Create(path, record, s.grant), live)
	}
	if errors.Is(err, coordinator.ErrExists) {
		return nil
	}
	return err
}

// refuseTwin keeps a copy of a master's data directory from taking the place of that master while it lives.
func (s *Store) refuseTwin(ctx context.Context, session coordinator.Session) error {
	last, err := session.Get(ctx, child(mastersDir, s.self.ID), nil)
	if errors.Is(err, coordinator.ErrNoNode) {
		return nil
	}
	if err != nil {
		return err
	}
	twin, unreadable := decode[Master](last.Data)
	live, err := session.Children(ctx, liveMastersDir, nil)
	if unreadable == nil && twin.Address != s.self.Address && slices.ContainsFunc(live, func(name string) bool { return strings.HasPrefix(name, s.self.ID+".") }) {
		return fmt.Errorf("a master with this one's identity is running at %s. If this data directory is a copy, empty it and use `serviced server --join`", twin.Address)
	}
	return err
}

func (s *Store) setState(session *gate, trouble error) {
	s.mu.Lock()
	before := s.trouble
	if before == nil {
		s.lostAt = time.Now()
	}
	s.session, s.trouble = session, trouble
	close(s.changed)
	s.changed = make(chan struct{})
	s.mu.Unlock()
	s.feeds.publish(TopicSeats, "")
	switch {
	case trouble != nil && (before == nil || before.Error() != trouble.Error()):
		s.log.Warn("cannot use "+s.where(), "reason", trouble)
	case trouble == nil && before != nil && !errors.Is(before, errConnecting):
		s.log.Info("using " + s.where() + " again")
	}
}

// doChores saves the position and deletes spent receipts, off the path of any request.
func (s *Store) doChores(ctx context.Context, saved Position) {
	for ctx.Err() == nil {
		select {
		case <-s.chores:
			saved = s.save(saved)
			s.deleteReceipts(ctx)
			await.Pause(ctx, time.Second)
		case <-ctx.Done():
		}
	}
	s.save(saved)
}

// save remembers the position if it has moved on, and returns the one that is now on disk.
func (s *Store) save(saved Position) Position {
	position := s.position()
	if position == saved {
		return saved
	}
	if err := s.remember(position); err != nil {
		s.log.Warn("cannot save the cluster's position, so a coordinator that loses data may go unnoticed after a restart", "error", err)
		return saved
	}
	return position
}

func (s *Store) deleteReceipts(ctx context.Context) {
	s.mu.Lock()
	session, spent := s.session, s.receipts
	s.receipts = nil
	s.mu.Unlock()
	if session == nil {
		return
	}
	ops := make([]coordinator.Op, len(spent))
	for i, path := range spent {
		ops[i] = coordinator.Delete(path, coordinator.AnyVersion)
	}
	for _, batch := range coordinator.Batches(ops, 0) {
		_ = session.Commit(ctx, batch...) // the janitor takes what is left
	}
}
