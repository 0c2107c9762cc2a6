package domain

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
)

// VirtualIP is an IPv4 address that one of its pool's hosts holds at a time.
type VirtualIP struct {
	IP string
	// Netmask is dotted, as 255.255.255.0.
	Netmask       string
	BindInterface string
}

// Claim tells a host to hold a virtual IP.
type Claim struct {
	VirtualIP
	Manner Manner `json:",omitempty"`
}

// Manner says how a host is to come by an address that it does not hold yet.
type Manner string

// The manners.
const (
	// ProbeFirst takes the address only if no machine answers for it, and otherwise reports which does and tries again.
	ProbeFirst Manner = ""
	// TakeOver binds it at once: whoever answers for it is its last holder, who lets go on hearing the claim.
	TakeOver Manner = "take-over"
	// StandBy is ProbeFirst for a host that covers for a silent holder. An answer is then no fault, and it never defends the address.
	StandBy Manner = "stand-by"
)

// Address is the IP that a service was assigned.
type Address struct {
	IP string
	// HostID is the host whose own address it is. It is empty for a virtual IP.
	HostID string `json:",omitempty"`
}

// HostNetwork is what a host says of its network.
type HostNetwork struct {
	// Mesh is the host:port at which other hosts reach its instances. It is empty until its gateway listens.
	Mesh string `json:",omitempty"`
	// IdleMeshPort is the one that its gateway is to listen on, while it has had no need to.
	IdleMeshPort uint16 `json:",omitempty"`
	// HTTPPort and HTTPSPort are where it would serve virtual hosts.
	HTTPPort  uint16 `json:",omitempty"`
	HTTPSPort uint16 `json:",omitempty"`
	// NoEdge is set while it can serve no virtual host or public port, as when its gateway keeps failing.
	NoEdge bool `json:",omitempty"`
	// Interfaces leave out loopback, those of containers, and virtual IPs.
	Interfaces []Interface `json:",omitempty"`
	// NoVirtualIPs says why it can hold none, if so.
	NoVirtualIPs string `json:",omitempty"`
	// Held has an entry for each virtual IP that it is told to hold, or has yet to let go of, by IP.
	Held map[string]Holding `json:",omitempty"`
}

// Interface is a network interface that is up.
type Interface struct {
	Name string
	// Addresses are its own IPv4 addresses, as 10.0.0.5/24.
	Addresses []string `json:",omitempty"`
}

// Holding is what became of a claim.
type Holding struct {
	Bound bool `json:",omitempty"`
	// Problem says why it is not bound, or who else answers for it.
	Problem string `json:",omitempty"`
	// Taken is set if the problem is another machine that answers, which another host would meet too.
	Taken bool `json:",omitempty"`
}

// HostPort is a port of a host. With no IP it is on all of the host's addresses, and with no Protocol it is TCP.
type HostPort struct {
	IP       string `json:",omitempty"`
	Port     uint16
	Protocol string `json:",omitempty"`
}

// String is as 10.0.0.5:514/udp, or :80/tcp.
func (p HostPort) String() string {
	return net.JoinHostPort(p.IP, strconv.Itoa(int(p.Port))) + "/" + cmp.Or(p.Protocol, TCP)
}

// Clashes reports whether one host cannot have both.
func (p HostPort) Clashes(other HostPort) bool {
	return p.Port == other.Port && cmp.Or(p.Protocol, TCP) == cmp.Or(other.Protocol, TCP) &&
		(p.IP == other.IP || p.everywhere() || other.everywhere())
}

func (p HostPort) everywhere() bool { return p.IP == "" || net.ParseIP(p.IP).IsUnspecified() }

// HostPorts is a sorted list of HostPort, joined by spaces, so that assignments stay comparable.
type HostPorts string

// JoinPorts makes a HostPorts.
func JoinPorts(ports []HostPort) HostPorts {
	words := make([]string, len(ports))
	for i, port := range ports {
		words[i] = port.String()
	}
	slices.Sort(words)
	return HostPorts(strings.Join(words, " "))
}

// List undoes JoinPorts.
func (h HostPorts) List() (ports []HostPort) {
	for word := range strings.FieldsSeq(string(h)) {
		address, protocol, _ := strings.Cut(word, "/")
		ip, digits, _ := net.SplitHostPort(address)
		port, _ := strconv.ParseUint(digits, 10, 16)
		ports = append(ports, HostPort{IP: ip, Port: uint16(port), Protocol: protocol})
	}
	return ports
}

// NeedsAddress reports whether the service has an AddressConfig.
func (s *Settings) NeedsAddress() bool {
	return slices.ContainsFunc(s.Endpoints, func(e Endpoint) bool { return e.Purpose == PurposeExport && e.AddressConfig.Port != 0 })
}

// HostPorts are those that each instance takes on its host, given the IP that the service was assigned.
func (s *Settings) HostPorts(ip string) (ports []HostPort) {
	for i := range s.Endpoints {
		e := &s.Endpoints[i]
		if e.Purpose != PurposeExport {
			continue
		}
		if e.AddressConfig.Port != 0 && ip != "" {
			ports = append(ports, HostPort{IP: ip, Port: e.AddressConfig.Port, Protocol: e.AddressConfig.Protocol})
		}
		if e.HostPort.Port != 0 {
			ports = append(ports, HostPort{IP: e.HostPort.IP, Port: e.HostPort.Port, Protocol: cmp.Or(e.HostPort.Protocol, e.Protocol)})
		}
	}
	return ports
}
