// Package simhost simulates hosts for tests and benchmarks. They join with a token, and hold
// coordinator sessions under their own identities, as real ones do. They run nothing.
package simhost

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"serviced/coordinator/zookeeper"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

// Host is a simulated host that is alive.
type Host struct {
	rpc.HostWelcome
	key     pki.PrivateKey
	report  domain.Report
	session *dao.HostSession
	changed await.Signal

	decide   func(domain.Assignment) *domain.Outcome
	outcomes map[string]*domain.Outcome // by key; only Obey uses it

	mu    sync.Mutex
	specs map[string]*domain.InstanceSpec
}

// Option gives a host more than cores and memory.
type Option func(*Host)

// WithCards gives a host cards.
func WithCards(cards ...domain.Card) Option { return func(h *Host) { h.report.Cards = cards } }

// WithCPUClass gives a host a CPU class.
func WithCPUClass(class int) Option { return func(h *Host) { h.report.CPUClass = class } }

// Join makes a host with the given cores and memory, and a Docker engine that is only claimed.
func Join(ctx context.Context, tokenText, name string, cores int, memory domain.Bytes, options ...Option) (*Host, error) {
	h := &Host{
		specs: map[string]*domain.InstanceSpec{}, changed: await.NewSignal(), decide: succeed, outcomes: map[string]*domain.Outcome{},
		report: domain.Report{
			Name: name, Address: "127.0.0.1:1", Version: "simulated", Cores: cores, Memory: memory, Runtimes: []domain.Runtime{domain.RuntimeDocker},
			Network: network(name),
		},
	}
	for _, option := range options {
		option(h)
	}
	if err := h.join(ctx, tokenText); err != nil {
		return nil, fmt.Errorf("join simulated host %s: %w", name, err)
	}
	return h, h.Connect(ctx)
}

func (h *Host) join(ctx context.Context, tokenText string) error {
	token, err := pki.ParseToken(tokenText)
	if err != nil {
		return err
	}
	if h.key, err = pki.NewPrivateKey(); err != nil {
		return err
	}
	request, err := h.key.Request()
	if err != nil {
		return err
	}
	masters := rpc.NewJoiner(token)
	defer masters.Close()
	welcome, err := masters.JoinHost(ctx, rpc.HostJoin{Secret: token.Secret, CertRequest: request, Name: h.report.Name, Address: h.report.Address})
	if err != nil {
		return err
	}
	h.HostWelcome = *welcome
	return nil
}

// Connect makes the host alive again after Close.
func (h *Host) Connect(ctx context.Context) error {
	backend, err := zookeeper.New(zookeeper.Config{
		Servers: h.Directory.ZooKeeper, SessionTimeout: time.Duration(h.Directory.SessionTimeoutMillis) * time.Millisecond,
	})
	if err != nil {
		return err
	}
	if h.session, err = dao.ConnectHost(ctx, backend, h.HostID, h.Password); err != nil {
		return err
	}
	if err := h.session.Announce(ctx, &h.report); err != nil {
		h.session.Close()
		return fmt.Errorf("announce simulated host %s: %w", h.report.Name, err)
	}
	return nil
}

// Close makes the host silent.
func (h *Host) Close() { h.session.Close() }

// Masters is a client that shows the host's certificate.
func (h *Host) Masters() (*rpc.Masters, error) {
	creds, err := pki.LoadCredentials(h.CA, h.Cert, h.key)
	if err != nil {
		return nil, err
	}
	return rpc.NewMasters(creds, h.Directory.Masters), nil
}

// Specs are those of the instances that the host pretends to run.
func (h *Host) Specs() []*domain.InstanceSpec {
	h.mu.Lock()
	defer h.mu.Unlock()
	var specs []*domain.InstanceSpec
	for _, spec := range h.specs {
		specs = append(specs, spec)
	}
	return specs
}

// Obey watches the host's work, fetches each spec and reports every order and claim as carried out, until ctx or the session ends.
func (h *Host) Obey(ctx context.Context) error {
	masters, err := h.Masters()
	if err != nil {
		return err
	}
	defer masters.Close()
	for {
		err := h.obeyOnce(ctx, masters)
		if errors.Is(err, dao.ErrNoHost) || ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("simulated host %s: %w", h.report.Name, err)
		}
		select {
		case <-h.changed:
		case <-h.session.Done():
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (h *Host) obeyOnce(ctx context.Context, masters *rpc.Masters) error {
	stored, err := h.session.Work(ctx, h.changed)
	if err != nil {
		return err
	}
	work, _, err := stored.Read()
	if err != nil {
		return err
	}
	h.forgetOutcomes(work)
	specs, states := map[string]*domain.InstanceSpec{}, map[string]domain.InstanceReport{}
	for _, a := range work.Assignments {
		outcome := h.outcomes[a.Key()]
		if a.Order == domain.OrderStop {
			states[a.Key()] = domain.InstanceReport{State: domain.InstanceStopped, Outcome: outcome}
			continue
		}
		if outcome != nil {
			states[a.Key()] = finished(outcome)
			continue
		}
		spec := h.specs[a.Key()]
		if spec == nil {
			spec, err = masters.Spec(ctx, domain.SpecRequest{App: a.App, Revision: a.Revision, Service: a.Service, Index: a.Index})
		}
		if err != nil {
			states[a.Key()], err = domain.InstanceReport{State: domain.InstanceFailed, Message: err.Error()}, nil
			continue
		}
		if a.Order == domain.OrderHold {
			states[a.Key()] = domain.InstanceReport{State: domain.InstanceReady}
			continue
		}
		if h.finish(a) {
			states[a.Key()] = finished(h.outcomes[a.Key()])
			continue
		}
		specs[a.Key()], states[a.Key()] = spec, started(spec)
	}
	h.mu.Lock()
	h.specs, h.report.Instances, h.report.Network.Held = specs, states, hold(work.Claims)
	h.mu.Unlock()
	return h.session.Report(ctx, &h.report)
}
