package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"serviced/coordinator/zookeeper"
	"serviced/internal/pki"
)

// TLSChange changes how ZooKeeper is spoken to. What it leaves empty stays as it is.
type TLSChange struct {
	pki.ClientTLS
	// DropCA turns TLS off, and DropCert only the client's certificate.
	DropCA, DropCert bool
}

// zooKeeperAccess is how to reach ZooKeeper.
type zooKeeperAccess struct {
	// ZooKeeper is empty on the embedded coordinator.
	ZooKeeper    []string      `json:",omitempty"`
	ZooKeeperTLS pki.ClientTLS `json:",omitzero"`
}

// with lays an operator's flags over what is known.
func (a zooKeeperAccess) with(servers []string, change TLSChange) (zooKeeperAccess, error) {
	if len(servers) > 0 {
		a.ZooKeeper = servers
	}
	secure := &a.ZooKeeperTLS
	if change.DropCA {
		*secure = pki.ClientTLS{}
	}
	if change.CA != "" {
		secure.CA = change.CA
	}
	if change.Cert != "" || change.DropCert {
		secure.Cert, secure.Key = change.Cert, change.Key
	}
	switch {
	case secure.Cert != "" && secure.CA == "":
		return a, errors.New("--zk-cert needs --zk-ca, which turns TLS on")
	case secure.CA != "" && len(a.ZooKeeper) == 0:
		return a, errors.New("--zk-ca needs --zk, since the embedded coordinator has no TLS")
	}
	return a, nil
}

func (a zooKeeperAccess) open(sessionTimeout time.Duration, log *slog.Logger) (*zookeeper.Backend, error) {
	secure, err := a.ZooKeeperTLS.Config()
	if err != nil {
		return nil, fmt.Errorf("cannot read the TLS settings for ZooKeeper: %w", err)
	}
	return zookeeper.New(zookeeper.Config{Servers: a.ZooKeeper, TLS: secure, SessionTimeout: sessionTimeout, Log: log})
}
