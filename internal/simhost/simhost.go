// Package simhost simulates hosts for tests and benchmarks. They join with a token, and hold
// coordinator sessions under their own identities, as real ones do. They run nothing.
package simhost

import (
	"context"
	"fmt"
	"sync"
	"time"

	"serviced/coordinator"
	"serviced/coordinator/zookeeper"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const connectTries = 5

// Host is a simulated host that is alive.
type Host struct {
	rpc.HostWelcome
	key   pki.PrivateKey
	cable cable
	watch watch

	heard     func(domain.Assignment)
	blankSpec *domain.InstanceSpec // stands for every spec, if set

	// Only Obey uses these.
	report     domain.Report
	outcomes   map[string]*domain.Outcome // by key
	lastSerial int64

	// Only Obey changes these, but for closed, so it reads them without the lock.
	mu          sync.Mutex
	session     *dao.HostSession
	announcedOn coordinator.Link
	reportedOn  coordinator.Link
	running     map[string]*domain.InstanceSpec // by key
	starts      int
	closed      bool
}

// Option changes how a host obeys.
type Option func(*Host)

// WithListener has Obey call heard as soon as it has read an assignment that is new to the host. It must not block.
func WithListener(heard func(domain.Assignment)) Option { return func(h *Host) { h.heard = heard } }

// WithoutSpecs has a host report instances as running with no call to a master.
func WithoutSpecs() Option { return func(h *Host) { h.blankSpec = &domain.InstanceSpec{} } }

// Join makes a host with the given cores and memory, and a Docker engine that is only claimed.
func Join(ctx context.Context, tokenText, name string, cores int, memory domain.Bytes, options ...Option) (*Host, error) {
	h := &Host{
		watch: watch{changed: await.NewSignal()}, heard: func(domain.Assignment) {}, outcomes: map[string]*domain.Outcome{},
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
	for tries := 1; ; tries++ { // an agent tries again too
		err := h.connect(ctx)
		if err == nil {
			if err = h.announce(ctx); err == nil {
				return h, nil
			}
			h.session.Close()
		}
		if tries == connectTries || !await.Pause(ctx, reconnectPause) {
			return nil, fmt.Errorf("connect simulated host %s: %w", name, err)
		}
	}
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

// connect opens a new session, unless the host has been closed.
func (h *Host) connect(ctx context.Context) error {
	backend, err := zookeeper.New(zookeeper.Config{
		Servers: h.Directory.ZooKeeper, SessionTimeout: time.Duration(h.Directory.SessionTimeoutMillis) * time.Millisecond, Dial: h.cable.dial,
	})
	if err != nil {
		return err
	}
	session, err := dao.ConnectHost(ctx, backend, h.HostID, h.Password)
	if err != nil {
		return err
	}
	h.mu.Lock()
	closed := h.closed
	h.session, h.announcedOn, h.reportedOn = session, coordinator.Link{}, coordinator.Link{}
	h.mu.Unlock()
	if closed {
		session.Close()
	}
	return nil
}

// announce marks the host as alive, once on each connection.
func (h *Host) announce(ctx context.Context) error {
	link, _ := h.session.Link()
	if link.Up && link == h.announcedOn {
		return nil
	}
	if err := h.session.Announce(ctx, &h.report); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.announcedOn = link
	return nil
}

// Close ends the host's session, and its Obey.
func (h *Host) Close() {
	h.mu.Lock()
	session := h.session
	h.closed = true
	h.mu.Unlock()
	session.Close()
}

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
	for _, spec := range h.running {
		specs = append(specs, spec)
	}
	return specs
}
