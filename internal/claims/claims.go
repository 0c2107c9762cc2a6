// Package claims says which names and ports a service takes from the whole cluster, and which of them clash.
package claims

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
)

// Claim is a name or a port that a service takes from the whole cluster. It is comparable.
type Claim struct {
	Kind      string // such as api.PublicVHost
	VHost     string
	Port      domain.HostPort
	Protocol  string // of a public port
	ServiceID string
}

func (c Claim) String() string {
	switch c.Kind {
	case api.PublicVHost:
		return "the virtual host " + c.VHost
	case api.PublicPort:
		return "the public port " + PortAddr(c.Port)
	case api.PublicAddress:
		return "the assigned port " + c.Port.String()
	default:
		return "the host port " + c.Port.String()
	}
}

// Served reports whether it is the serving hosts that answer it, and not the instance's own.
func (c Claim) Served() bool { return c.Kind == api.PublicVHost || c.Kind == api.PublicPort }

// Same reports whether two are for one name or port, whoever has it and whatever it speaks.
func (c Claim) Same(other Claim) bool {
	return c.Kind == other.Kind && c.VHost == other.VHost && c.Port == other.Port
}

// Clashes leaves host ports to the planner, which keeps their users apart, unless a public port takes one from every host.
func (c Claim) Clashes(other Claim) bool {
	if c.Kind == api.PublicVHost || other.Kind == api.PublicVHost {
		return c.VHost == other.VHost
	}
	return c.Port.Clashes(other.Port) &&
		(c.Kind == api.PublicPort || other.Kind == api.PublicPort || (c.Kind == api.PublicAddress && other.Kind == api.PublicAddress))
}

// OfVHost is the claim that a virtual host makes while it is enabled.
func OfVHost(s *domain.Service, vhost domain.VHost) Claim {
	return Claim{Kind: api.PublicVHost, VHost: strings.ToLower(vhost.Name), ServiceID: s.ID}
}

// OfPort is the claim that a public port makes while it is enabled.
func OfPort(s *domain.Service, public domain.PublicPort) Claim {
	port, _ := ParsePortAddr(public.PortAddr) // it was checked when it was stored
	return Claim{Kind: api.PublicPort, Port: port, Protocol: ProtocolOf(public), ServiceID: s.ID}
}

// OfAddress lists the ports that a service would take on an IP.
func OfAddress(s *domain.Service, ip string) (claims []Claim) {
	for i := range s.Endpoints {
		if e := &s.Endpoints[i]; e.Purpose == domain.PurposeExport && e.AddressConfig.Port != 0 && ip != "" {
			port := domain.HostPort{IP: ip, Port: e.AddressConfig.Port, Protocol: e.AddressConfig.Protocol}
			claims = append(claims, Claim{Kind: api.PublicAddress, Port: port, ServiceID: s.ID})
		}
	}
	return claims
}

// Of lists a service's claims, given the IP that it is assigned, if any. It leaves out what is disabled.
func Of(s *domain.Service, ip string) []Claim {
	claims := OfAddress(s, ip)
	for _, port := range s.HostPorts("") {
		claims = append(claims, Claim{Kind: api.PublicHostPort, Port: port, ServiceID: s.ID})
	}
	for i := range s.Endpoints {
		e := &s.Endpoints[i]
		if !e.Servable() {
			continue
		}
		for _, public := range e.PortList {
			if public.Enabled {
				claims = append(claims, OfPort(s, public))
			}
		}
		for _, vhost := range e.VHostList {
			if vhost.Enabled {
				claims = append(claims, OfVHost(s, vhost))
			}
		}
	}
	return claims
}

// ParsePortAddr reads PORT, :PORT or IP:PORT, and gives each address one spelling.
func ParsePortAddr(text string) (domain.HostPort, error) {
	address := strings.TrimSpace(text)
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		digits = address
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	ip, ipErr := netip.ParseAddr(cmp.Or(host, "0.0.0.0"))
	if err != nil || ipErr != nil || number == 0 {
		return domain.HostPort{}, domain.Errorf(domain.Invalid, "a public port must be :PORT or IP:PORT, with a port from 1 to 65535, not %q", text)
	}
	if ip = ip.Unmap(); ip.IsUnspecified() {
		return domain.HostPort{Port: uint16(number)}, nil
	}
	return domain.HostPort{IP: ip.String(), Port: uint16(number)}, nil
}

// PortAddr is the spelling that ParsePortAddr reads.
func PortAddr(p domain.HostPort) string { return net.JoinHostPort(p.IP, strconv.Itoa(int(p.Port))) }

// ProtocolOf is what a public port speaks, such as api.ProtocolHTTPS.
func ProtocolOf(public domain.PublicPort) string {
	switch {
	case public.Protocol == api.ProtocolHTTPS, public.Protocol == api.ProtocolHTTP && public.UseTLS:
		return api.ProtocolHTTPS
	case public.Protocol == api.ProtocolHTTP:
		return api.ProtocolHTTP
	case public.UseTLS:
		return api.ProtocolOtherTLS
	default:
		return api.ProtocolOther
	}
}

// Disable turns off the virtual host or public port that makes a claim. It copies what it changes, since a service shares its slices.
func Disable(s *domain.Service, unwanted Claim) {
	s.Endpoints = slices.Clone(s.Endpoints)
	for i := range s.Endpoints {
		e := &s.Endpoints[i]
		e.VHostList, e.PortList = slices.Clone(e.VHostList), slices.Clone(e.PortList)
		for n, vhost := range e.VHostList {
			e.VHostList[n].Enabled = vhost.Enabled && OfVHost(s, vhost) != unwanted
		}
		for n, public := range e.PortList {
			e.PortList[n].Enabled = public.Enabled && OfPort(s, public) != unwanted
		}
	}
}
