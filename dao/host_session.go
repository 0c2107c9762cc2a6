package dao

import (
	"context"
	"errors"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/pki"
)

// ErrNoHost means that the coordinator has no nodes for the host: it was removed, or the coordinator has lost data.
var ErrNoHost = errors.New("the coordinator has no record of this host")

// HostSession is an agent's session, under its host's own identity.
type HostSession struct {
	session  coordinator.Session
	identity coordinator.Identity
	hostID   string
	presence string
}

// ConnectHost opens a session. The host counts as alive only after Announce.
func ConnectHost(ctx context.Context, backend coordinator.Backend, hostID, password string) (*HostSession, error) {
	identity := hostIdentity(hostID, password)
	session, err := connect(ctx, backend, identity)
	if err != nil {
		return nil, err
	}
	return &HostSession{session: session, identity: identity, hostID: hostID, presence: child(child(aliveDir, hostID), pki.RandomID(16))}, nil
}

// Link is the state of the connection, and a channel that closes when that changes.
func (h *HostSession) Link() (coordinator.Link, <-chan struct{}) { return h.session.Link() }

// Done closes when the session has ended.
func (h *HostSession) Done() <-chan struct{} { return h.session.Done() }

// Close ends the session, and with it the host's presence.
func (h *HostSession) Close() { h.session.Close() }

// Announce stores a report and marks the host as alive, in one step. It may be repeated.
// It passes through the quorum, so work read after it is current.
func (h *HostSession) Announce(ctx context.Context, report *domain.Report) error {
	presence := coordinator.CreateEphemeral(h.presence, nil, coordinator.Grant{To: h.identity, Rights: coordinator.Read})
	err := h.session.Commit(ctx, h.reportOp(report), presence)
	if errors.Is(err, coordinator.ErrExists) {
		return h.Report(ctx, report)
	}
	return hostError(err)
}

// Report stores a report.
func (h *HostSession) Report(ctx context.Context, report *domain.Report) error {
	return hostError(h.session.Commit(ctx, h.reportOp(report)))
}

func (h *HostSession) reportOp(report *domain.Report) coordinator.Op {
	return coordinator.Set(child(reportsDir, h.hostID), encode(report), coordinator.AnyVersion)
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
