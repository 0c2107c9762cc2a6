package node

import (
	"context"
	"fmt"

	"serviced/internal/pki"
)

// HostOf is the ID of the host whose data directory that is, or empty if it has not joined.
func HostOf(dataDir string) (string, error) {
	var stored identity
	err := identityFormat.ReadFile(identityPath(dataDir), &stored)
	return stored.HostID, err
}

// Register joins by cfg.Invitation under a new key, even if the machine is that host already.
// No agent may be open on the directory. After a failure, the host has the key that it had.
func Register(ctx context.Context, cfg Config) error {
	m, err := readMembership(cfg)
	switch {
	case err != nil:
		return err
	case m.HostID == "":
		return m.join(ctx)
	}
	if m.NextKey == nil {
		if m.NextKey, err = pki.NewPrivateKey(); err != nil {
			return err
		}
		if err := m.save(); err != nil {
			return err
		}
	}
	welcome, err := m.apply(ctx, m.NextKey)
	if err != nil {
		return err
	}
	if welcome.HostID != m.HostID {
		return fmt.Errorf("the invitation was for host %s, and this machine is host %s", welcome.HostID, m.HostID)
	}
	if err := replaceCert(cfg.DataDir, m.HostID, welcome.Cert); err != nil {
		return err
	}
	m.Key, m.NextKey, m.Cert, m.NATAddress = m.NextKey, nil, welcome.Cert, welcome.NATAddress
	cfg.Log.Info("the host has a new key", "host", m.HostID)
	return m.save()
}
