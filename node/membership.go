package node

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"serviced/dao"
	"serviced/internal/format"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const identityFormat format.Version = 1

// identity is what a host keeps on disk of its place in the cluster.
type identity struct {
	Key pki.PrivateKey
	// NextKey is saved before it is registered, so that a lost reply does not lose it.
	NextKey pki.PrivateKey `json:",omitempty"`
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
	// hello asks any master how the host stands.
	hello func(context.Context) (*rpc.Greeting, error)
	// zooKeeperTLS is the Directory's, for other goroutines.
	zooKeeperTLS atomic.Pointer[pki.ClientTLS]
	moves        chan move
}

// readMembership refuses an invitation to another cluster than the host's.
func readMembership(cfg Config) (*membership, error) {
	m := &membership{cfg: cfg, moves: make(chan move)}
	if err := identityFormat.ReadFile(m.path(), &m.identity); err != nil {
		return nil, err
	}
	if m.HostID != "" && cfg.Invitation != nil && !cfg.Invitation.Pins(m.CA) {
		return nil, fmt.Errorf("%s belongs to a host of another cluster (%s); remove the host there, or use another --data-dir", cfg.DataDir, m.ClusterID)
	}
	return m, nil
}

func openMembership(ctx context.Context, cfg Config) (*membership, error) {
	m, err := readMembership(cfg)
	switch {
	case err != nil:
		return nil, err
	case m.HostID == "" && cfg.Invitation == nil:
		return nil, fmt.Errorf("this host has not joined a cluster (%s holds no identity); "+
			"run `serviced host token POOL` on a master, and give what it prints to --join; or use `serviced host add` there, and `serviced host register` here", cfg.DataDir)
	case m.HostID == "":
		if err := m.join(ctx); err != nil {
			return nil, err
		}
	}
	if m.creds, err = pki.LoadCredentials(m.CA, m.Cert, m.Key); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", m.path(), err)
	}
	m.zooKeeperTLS.Store(new(m.Directory.ZooKeeperTLS))
	m.masters = rpc.NewMasters(m.creds, m.masterAddresses())
	m.hello = m.masters.Hello
	return m, nil
}

func identityPath(dataDir string) string { return filepath.Join(dataDir, "identity.json") }

// HasJoined reports whether a data directory is that of a host. One that cannot be read counts as such.
func HasJoined(dataDir string) bool {
	hostID, err := HostOf(dataDir)
	return err != nil || hostID != ""
}

func (m *membership) path() string { return identityPath(m.cfg.DataDir) }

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
	welcome, err := m.apply(ctx, m.Key)
	if err != nil {
		return err
	}
	m.HostWelcome, m.WorkVersion = *welcome, 0
	m.zooKeeperTLS.Store(new(m.Directory.ZooKeeperTLS))
	m.cfg.Log.Info("joined the cluster", "host", m.HostID, "pool", m.PoolID)
	return m.save()
}

// apply asks the masters of the invitation to certify a key.
func (m *membership) apply(ctx context.Context, key pki.PrivateKey) (*rpc.HostWelcome, error) {
	request, err := key.Request()
	if err != nil {
		return nil, err
	}
	invitation := m.cfg.Invitation
	welcome, err := invitation.Join(ctx, rpc.HostJoin{CertRequest: request, Name: m.cfg.Name, Address: m.cfg.Address(invitation.Masters), FormerCert: m.Cert})
	if err != nil {
		return nil, fmt.Errorf("join the cluster: %w", err)
	}
	return welcome, nil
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
	m.zooKeeperTLS.Store(new(directory.ZooKeeperTLS))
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

// machineID is the same for every agent that this boot of this machine runs from one directory.
func machineID(dataDir, address string) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // elsewhere the rest must do
	ip, _, _ := net.SplitHostPort(address)
	sum := sha256.Sum256(fmt.Appendf(boot, "\x00%s\x00%s", dataDir, ip))
	return hex.EncodeToString(sum[:8])
}

func (m *membership) twinError() error {
	return fmt.Errorf("%w, so %s must be a copy of its data directory. To make this machine a host of its own, remove that directory and "+
		"any containers labelled serviced.host=%s from this machine, and start the agent with --join and a token", dao.ErrTwin, m.cfg.DataDir, m.HostID)
}

var errForgotten = errors.New("the cluster lost its record of this host along with other data; " +
	"its instances run on unmanaged until it is started with --join and a new token, which stops them")

// consult asks a master what to make of trouble with the coordinator. It returns nil if the trouble stands as it is.
func (m *membership) consult(ctx context.Context, mayRejoin bool) error {
	greeting, err := m.hello(ctx)
	if err != nil {
		return nil //nolint:nilerr // without a master's word, nothing is concluded
	}
	if !greeting.Unknown {
		if greeting.Sure && !m.dropsTLS(m.Directory.ZooKeeperTLS, greeting.Directory.ZooKeeperTLS) {
			m.learn(greeting.Directory, m.Epoch, m.WorkVersion)
		}
		return nil
	}
	if invitation := m.cfg.Invitation; mayRejoin && invitation != nil && (!invitation.Standing || greeting.Epoch == m.Epoch) {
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
