package ensemble

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"serviced/coordinator/zookeeper"
	"serviced/internal/await"
	"serviced/internal/pki"
)

const (
	dialPatience  = 2 * time.Second
	startPatience = time.Minute
	pollPause     = 250 * time.Millisecond
)

func listens(ctx context.Context, member netip.Addr) bool {
	conn, err := (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, "tcp", netip.AddrPortFrom(member, clientPort).String())
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// CheckUnformed refuses to found an ensemble if another member runs already: the two would have different secrets.
func (m *Machine) CheckUnformed(ctx context.Context, members []netip.Addr) error {
	for _, member := range members {
		if !slices.Contains(m.addresses, member) && listens(ctx, member) {
			return fmt.Errorf("%s runs ZooKeeper with TLS already; run this same command there, and give the token that it prints to `serviced zookeeper join` here. With --force it makes a new secret all the same", member)
		}
	}
	return nil
}

func (m *Member) awaitListening(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for !listens(ctx, m.Address) {
		if !await.Pause(ctx, pollPause) {
			return fmt.Errorf("ZooKeeper was started, but does not listen on port %d; see %s, and check that 1 GiB of memory is free", clientPort, logFile)
		}
	}
	return nil
}

// AwaitQuorum waits until this member serves clients, which takes a majority, and tells of each member either way.
func (m *Member) AwaitQuorum(ctx context.Context, patience time.Duration) ([]zookeeper.Server, error) {
	credentials, err := m.ensemble.credentials(m.Address)
	if err != nil {
		return nil, err
	}
	secure, err := pki.ClientTLS{CA: credentials.ca, Cert: credentials.client, Key: credentials.client}.Config()
	if err != nil {
		return nil, err
	}
	backend, err := zookeeper.New(zookeeper.Config{Servers: m.ensemble.servers(), TLS: secure})
	if err != nil {
		return nil, err
	}
	self := slices.Index(m.ensemble.Members, m.Address)
	for end := time.Now().Add(patience); ; {
		servers := backend.Inspect(ctx, true)
		if servers[self].Failure == "" {
			return servers, nil
		}
		if time.Now().After(end) || !await.Pause(ctx, 2*pollPause) {
			return servers, fmt.Errorf("this member runs, but is in no quorum yet. It needs most of %s to have joined with the same token, "+
				"and TCP ports %d, %d and %d open between them. Its log is %s", m.ensemble, clientPort, quorumPort, electionPort, logFile)
		}
	}
}
