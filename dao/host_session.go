package dao

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/pki"
)

// ErrNoHost means that the coordinator has no nodes for the host: it was removed, or the coordinator has lost data.
var ErrNoHost = errors.New("the coordinator has no record of this host")

// ErrTwin means that another machine is alive under the host's identity. After a reboot that is so until the old session expires.
var ErrTwin = errors.New("another machine is running as this host")

// HostSession is an agent's session, under its host's own identity.
type HostSession struct {
	session  coordinator.Session
	identity coordinator.Identity
	hostID   string
	nonce    string
	tookOver bool
}

// ConnectHost opens a session. The host counts as alive only after Announce.
func ConnectHost(ctx context.Context, backend coordinator.Backend, hostID, password string) (*HostSession, error) {
	identity := hostIdentity(hostID, password)
	session, err := connect(ctx, backend, identity)
	if err != nil {
		return nil, err
	}
	return &HostSession{session: session, identity: identity, hostID: hostID, nonce: pki.RandomID(16)}, nil
}

// Link is the state of the connection, and a channel that closes when that changes.
func (h *HostSession) Link() (coordinator.Link, <-chan struct{}) { return h.session.Link() }

// Timeout is how long the session outlives its connection.
func (h *HostSession) Timeout() time.Duration { return h.session.Timeout() }

// Done closes when the session has ended.
func (h *HostSession) Done() <-chan struct{} { return h.session.Done() }

// Close ends the session, and with it the host's presence.
func (h *HostSession) Close() { h.session.Close() }

// Announce stores a report and marks the host as alive, in one step, unless another machine is alive as this host.
// It may be repeated. It passes through the quorum, so work read after it is current.
func (h *HostSession) Announce(ctx context.Context, report *domain.Report) error {
	for {
		// The report's version decides between two machines that announce themselves at once.
		if err := h.announce(ctx, report); !errors.Is(err, coordinator.ErrBadVersion) {
			return hostError(err)
		}
	}
}

func (h *HostSession) announce(ctx context.Context, report *domain.Report) error {
	last, err := h.session.Get(ctx, child(reportsDir, h.hostID), nil)
	if errors.Is(err, coordinator.ErrNoNode) {
		// This server may lag behind the join.
		if err = h.session.Commit(ctx, coordinator.Check(child(reportsDir, h.hostID), coordinator.AnyVersion)); err == nil {
			err = coordinator.ErrBadVersion
		}
	}
	if err != nil {
		return err
	}
	alive, own := child(aliveDir, h.hostID), report.Machine+"-"
	presences, err := h.session.Children(ctx, alive, nil)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(presences, func(name string) bool { return !strings.HasPrefix(name, own) }) {
		return ErrTwin
	}
	if before, err := decode[domain.Report](last.Data); err != nil || (before.Machine != "" && before.Machine != report.Machine) {
		h.tookOver = true
	}
	ops := []coordinator.Op{coordinator.Set(child(reportsDir, h.hostID), encode(report), last.Version)}
	if !slices.Contains(presences, own+h.nonce) {
		ops = append(ops, coordinator.CreateEphemeral(child(alive, own+h.nonce), nil, coordinator.Grant{To: h.identity, Rights: coordinator.Read}))
	}
	return h.session.Commit(ctx, ops...)
}

// TookOver reports whether Announce found that another machine, or an earlier boot of this one, was this host last.
func (h *HostSession) TookOver() bool { return h.tookOver }

// Report stores a report.
func (h *HostSession) Report(ctx context.Context, report *domain.Report) error {
	return hostError(h.session.Commit(ctx, coordinator.Set(child(reportsDir, h.hostID), encode(report), coordinator.AnyVersion)))
}

// SetStock stores what the host has on its disks.
func (h *HostSession) SetStock(ctx context.Context, stock *domain.Stock) error {
	return hostError(h.session.Commit(ctx, coordinator.Set(child(stocksDir, h.hostID), encode(stock), coordinator.AnyVersion)))
}

// Work reads the host's work, and tells the watcher once when it changes.
func (h *HostSession) Work(ctx context.Context, watcher coordinator.Watcher) (*Work, error) {
	node, err := h.session.Get(ctx, child(workDir, h.hostID), watcher)
	if err != nil {
		return nil, hostError(err)
	}
	return newWork(h.hostID, node), nil
}

// Confirm succeeds only if the quorum holds that version of the work as current.
func (h *HostSession) Confirm(ctx context.Context, version int32) error {
	return hostError(h.session.Commit(ctx, coordinator.Check(child(workDir, h.hostID), version)))
}

func hostError(err error) error {
	if errors.Is(err, coordinator.ErrNoNode) || errors.Is(err, coordinator.ErrDenied) {
		return ErrNoHost
	}
	return err
}
