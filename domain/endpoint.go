package domain

import (
	"cmp"
	"time"
)

// The purposes of an endpoint.
const (
	PurposeExport    = "export"
	PurposeImport    = "import"
	PurposeImportAll = "import_all"
)

// The transports. An endpoint that names none uses TCP.
const (
	TCP = "tcp"
	UDP = "udp"
)

// Servable reports whether an endpoint is an export over TCP. No other can be imported, or have virtual hosts and public ports.
func (e *Endpoint) Servable() bool { return e.Purpose == PurposeExport && e.Protocol != UDP }

// DefaultDrainSeconds lets ordinary requests finish, and keeps a WebSocket from holding up an update for long.
const DefaultDrainSeconds = 10

// Drain is DrainSeconds with its default filled in.
func (s *Settings) Drain() time.Duration {
	return time.Duration(cmp.Or(s.DrainSeconds, DefaultDrainSeconds)) * time.Second
}

// Export is an export, evaluated for one instance. It leaves out virtual hosts and public ports, which change without a restart.
type Export struct {
	Name          string
	Application   string
	Protocol      string `json:",omitempty"`
	Port          uint16
	AddressConfig AddressConfig `json:",omitzero"`
	HostPort      HostPort      `json:",omitzero"`
}

// Import is an import, evaluated for one instance.
type Import struct {
	Name string
	// Pattern is a regular expression that an export's whole Application must match.
	Pattern string
	// All asks for one port for each exporting instance.
	All  bool   `json:",omitempty"`
	Port uint16 `json:",omitempty"`
	// These two are still templates, since they depend on the exporter: see template.ForExporter.
	PortTemplate   string `json:",omitempty"`
	VirtualAddress string `json:",omitempty"`
}

// Offer is an export of a running instance.
type Offer struct {
	Name        string
	Application string
	Port        uint16
	// Actual is the port that a process was given in place of Port.
	Actual uint16 `json:",omitempty"`
	UDP    bool   `json:",omitempty"`
}

// Target is the port to connect to, at the instance's IP.
func (o Offer) Target() uint16 { return cmp.Or(o.Actual, o.Port) }

// Pass lets an instance reach its own application on other hosts, and nothing else. All are DER.
type Pass struct {
	CA, Cert, Key []byte
}

// Certificate is one of the operator's, for virtual hosts and public ports. Both parts are PEM.
type Certificate struct {
	Name       string
	Chain, Key []byte
}

// IngressLabel chooses the hosts that serve virtual hosts and public ports.
const IngressLabel = "ingress"

// Serves reports whether a host serves what a service of some pool publishes. One labelled ingress=true serves
// everything. While the cluster has none (chosen is false), each host serves its own pool, unless it is labelled ingress=false.
func (h *Host) Serves(poolID string, chosen bool) bool {
	return h.Chosen() || (!chosen && h.PoolID == poolID && h.Labels[IngressLabel] != "false")
}

// Chosen reports whether the host is labelled ingress=true.
func (h *Host) Chosen() bool { return h.Labels[IngressLabel] == "true" }

// Finding is the outcome of trying one of an instance's endpoints.
type Finding struct {
	Endpoint string
	// Peer is the exporter that an import was tried against, as PATH/INDEX on HOST.
	Peer string `json:",omitempty"`
	// Error is empty if the connection was made.
	Error string `json:",omitempty"`
}
