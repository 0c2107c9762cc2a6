package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/internal/format"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const identityFormat format.Version = 1

// identity is what a host keeps on disk of its place in the cluster.
type identity struct {
	Key pki.PrivateKey
	rpc.HostWelcome
	// WorkVersion is that of the newest work seen in the Epoch.
	WorkVersion int32
}

// membership is a host's identity and its dealings with masters. Only the uplink's goroutine changes it.
type membership struct {
	identity
	cfg     Config
	creds   *pki.Credentials
	masters *rpc.Masters
}

func openMembership(ctx context.Context, cfg Config) (*membership, error) {
	m := &membership{cfg: cfg}
	if err := identityFormat.ReadFile(m.path(), &m.identity); err != nil {
		return nil, err
	}
	switch {
	case m.HostID == "" && cfg.Invitation == nil:
		return nil, fmt.Errorf("this host has not joined a cluster (%s holds no identity); "+
			"run `serviced host token POOL` on a master, and give what it prints to --join", cfg.DataDir)
	case m.HostID == "":
		if err := m.join(ctx); err != nil {
			return nil, err
		}
	case cfg.Invitation != nil && !cfg.Invitation.Pins(m.CA):
		return nil, fmt.Errorf("%s belongs to a host of another cluster (%s); remove the host there, or use another --data-dir", cfg.DataDir, m.ClusterID)
	}
	var err error
	if m.creds, err = pki.LoadCredentials(m.CA, m.Cert, m.Key); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", m.path(), err)
	}
	m.masters = rpc.NewMasters(m.creds, m.masterAddresses())
	return m, nil
}

func (m *membership) path() string { return filepath.Join(m.cfg.DataDir, "identity.json") }

func (m *membership) save() error { return identityFormat.WriteFile(m.path(), m.identity) }

func (m *membership) forget() error { return os.Remove(m.path()) }

func (m *membership) join(ctx context.Context) (err error) {
	if m.Key == nil {
		// The key is saved first, so that a join whose reply is lost makes no second host when it is repeated.
		if m.Key, err = pki.NewPrivateKey(); err != nil {
			return err
		}
		if err := m.save(); err != nil {
			return err
		}
	}
	request, err := m.Key.Request()
	if err != nil {
		return err
	}
	invitation := m.cfg.Invitation
	welcome, err := invitation.Join(ctx, rpc.HostJoin{CertRequest: request, Name: m.cfg.Name, Address: m.cfg.Address(invitation.Masters)})
	if err != nil {
		return fmt.Errorf("join the cluster: %w", err)
	}
	m.HostWelcome, m.WorkVersion = *welcome, 0
	m.cfg.Log.Info("joined the cluster", "host", m.HostID, "pool", m.PoolID)
	return m.save()
}

// masterAddresses includes a token's, which lets an operator point a host at masters that have all moved.
func (m *membership) masterAddresses() []string {
	addresses := slices.Clone(m.Directory.Masters)
	if m.cfg.Invitation != nil {
		addresses = append(addresses, m.cfg.Invitation.Masters...)
	}
	if m.cfg.LocalMaster != "" {
		addresses = append(addresses, m.cfg.LocalMaster)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// learn takes on a change to the identity. Failing to save it loses nothing until the agent restarts.
func (m *membership) learn(directory rpc.Directory, epoch int64, workVersion int32) {
	if reflect.DeepEqual(directory, m.Directory) && epoch == m.Epoch && workVersion == m.WorkVersion {
		return
	}
	m.Directory, m.Epoch, m.WorkVersion = directory, epoch, workVersion
	m.masters.SetAddresses(m.masterAddresses())
	if err := m.save(); err != nil {
		m.cfg.Log.Warn("cannot save what the host knows of the cluster", "error", err)
	}
}

func (m *membership) learnWork(stamp dao.Stamp, version int32) {
	directory := m.Directory
	directory.Masters = strings.Split(stamp.Masters, ",")
	m.learn(directory, stamp.Epoch, version)
}

var errForgotten = errors.New("the cluster lost its record of this host along with other data; " +
	"its instances run on unmanaged until the agent is started with a new token, which stops those that the cluster does not know")

// consult asks a master what to make of trouble with the coordinator. It returns nil if the trouble stands as it is.
func (m *membership) consult(ctx context.Context, mayRejoin bool) error {
	greeting, err := m.masters.Hello(ctx)
	if err != nil {
		return nil //nolint:nilerr // without a master's word, nothing is concluded
	}
	if !greeting.Unknown {
		// A master without the coordinator may not know the other masters, but it knows its own settings.
		greeting.Directory.Masters = m.Directory.Masters
		m.learn(greeting.Directory, m.Epoch, m.WorkVersion)
		return nil
	}
	if mayRejoin && m.cfg.Invitation != nil {
		if err = m.join(ctx); err == nil {
			return nil
		}
		m.cfg.Log.Warn("cannot join again", "error", err)
	}
	if greeting.Epoch != m.Epoch {
		return errForgotten
	}
	return ErrRemoved
}
