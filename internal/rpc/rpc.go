// Package rpc carries calls and streams between daemons under mutual TLS.
// A daemon has one port; the name that a client asks for in the handshake picks the role that answers.
package rpc

import (
	"context"
	"io"
	"strings"

	"serviced/domain"
	"serviced/internal/pki"
)

// MasterName is the name under which masters answer daemons, and by which hosts know a master.
const MasterName = "rpc.serviced.internal"

const hostSuffix = ".host.serviced.internal"

// HostName is the only name in a host's certificate.
func HostName(hostID string) string { return hostID + hostSuffix }

const appSuffix = ".app.serviced.internal"

// PassName is the only name in the certificate that an application's instance on a host is given.
func PassName(appID, hostID string) string { return appID + "." + hostID + appSuffix }

// Bearer says whose certificate has that name. A host's own has no appID, and a master's has neither.
func Bearer(name string) (appID, hostID string) {
	if hostID, ok := strings.CutSuffix(name, hostSuffix); ok {
		return "", hostID
	}
	if both, ok := strings.CutSuffix(name, appSuffix); ok {
		if appID, hostID, ok = strings.Cut(both, "."); ok && appID != "" {
			return appID, hostID
		}
	}
	return "", ""
}

const (
	pathJoinHost   = "/v1/join-host"
	pathJoinMaster = "/v1/join-master"
	pathHello      = "/v1/hello"
	pathSpec       = "/v1/spec"
	pathLogs       = "/v1/logs"
)

// Master is what a master does for other daemons. The host IDs are proven by certificate.
type Master interface {
	JoinHost(ctx context.Context, request HostJoin) (*HostWelcome, error)
	JoinMaster(ctx context.Context, request MasterJoin) (*MasterWelcome, error)
	Hello(ctx context.Context, hostID string) (*Greeting, error)
	Spec(ctx context.Context, hostID string, request domain.SpecRequest) (*domain.InstanceSpec, error)
}

// Agent is what an agent does for masters.
type Agent interface {
	Logs(ctx context.Context, key string, options domain.LogOptions, stdout, stderr io.Writer) error
}

// Directory says where a cluster's servers are.
type Directory struct {
	Masters []string
	// ZooKeeper is empty on the embedded coordinator.
	ZooKeeper            []string      `json:",omitempty"`
	ZooKeeperTLS         pki.ClientTLS `json:",omitzero"`
	SessionTimeoutMillis int64
}

// HostJoin asks to become a host. Asking again with the same key gives the same host.
type HostJoin struct {
	Secret      []byte
	CertRequest []byte
	Name        string
	Address     string
	// FormerCert is that of a host which the cluster has forgotten. It keeps the host its ID.
	FormerCert []byte `json:",omitempty"`
}

// HostWelcome is a host's identity.
type HostWelcome struct {
	ClusterID string
	HostID    string
	PoolID    string
	CA        []byte
	Cert      []byte
	Password  string // for the coordinator
	Epoch     int64
	Directory Directory
	// NATAddress, if set, is the address that the host is to give as its own.
	NATAddress string `json:",omitempty"`
}

// MasterJoin asks to become a master.
type MasterJoin struct {
	Secret []byte
}

// MasterWelcome holds the cluster's secrets.
type MasterWelcome struct {
	ClusterID string
	Key       pki.Key
	CA        pki.CA
	PoolID    string // for the master's own agent
	Directory Directory
}

// Greeting tells a host where it stands.
type Greeting struct {
	Directory Directory
	// Sure is set if the master has just heard from the coordinator. Otherwise its directory may be wrong.
	Sure bool `json:",omitempty"`
	// Unknown is set only when the master is sure that the cluster has no such host.
	Unknown bool `json:",omitempty"`
	// Epoch changes when an operator accepts a coordinator that has lost data.
	Epoch int64
}
