package facade

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// claim is a name or a port that a service takes from the whole cluster. It is comparable.
type claim struct {
	kind      string // such as api.PublicVHost
	vhost     string
	port      domain.HostPort
	protocol  string // of a public port
	serviceID string
}

func (c claim) String() string {
	switch c.kind {
	case api.PublicVHost:
		return "the virtual host " + c.vhost
	case api.PublicPort:
		return "the public port " + portAddr(c.port)
	case api.PublicAddress:
		return "the assigned port " + c.port.String()
	default:
		return "the host port " + c.port.String()
	}
}

// served reports whether it is the serving hosts that answer it, and not the instance's own.
func (c claim) served() bool { return c.kind == api.PublicVHost || c.kind == api.PublicPort }

// clashes leaves host ports to the planner, which keeps their users apart, unless a public port takes one from every host.
func (c claim) clashes(other claim) bool {
	if c.kind == api.PublicVHost || other.kind == api.PublicVHost {
		return c.vhost == other.vhost
	}
	return c.port.Clashes(other.port) &&
		(c.kind == api.PublicPort || other.kind == api.PublicPort || (c.kind == api.PublicAddress && other.kind == api.PublicAddress))
}

func vhostClaim(s *domain.Service, vhost domain.VHost) claim {
	return claim{kind: api.PublicVHost, vhost: strings.ToLower(vhost.Name), serviceID: s.ID}
}

func portClaim(s *domain.Service, public domain.PublicPort) claim {
	port, _ := parsePortAddr(public.PortAddr) // it was checked when it was stored
	return claim{kind: api.PublicPort, port: port, protocol: protocolOf(public), serviceID: s.ID}
}

// addressClaims are the ports that a service would take on an IP.
func addressClaims(s *domain.Service, ip string) (claims []claim) {
	for i := range s.Endpoints {
		if e := &s.Endpoints[i]; e.Purpose == domain.PurposeExport && e.AddressConfig.Port != 0 && ip != "" {
			port := domain.HostPort{IP: ip, Port: e.AddressConfig.Port, Protocol: e.AddressConfig.Protocol}
			claims = append(claims, claim{kind: api.PublicAddress, port: port, serviceID: s.ID})
		}
	}
	return claims
}

// claimsOf leaves out what is disabled.
func claimsOf(s *domain.Service, ip string) []claim {
	claims := addressClaims(s, ip)
	for _, port := range s.HostPorts("") {
		claims = append(claims, claim{kind: api.PublicHostPort, port: port, serviceID: s.ID})
	}
	for i := range s.Endpoints {
		e := &s.Endpoints[i]
		if !servable(e) {
			continue
		}
		for _, public := range e.PortList {
			if public.Enabled {
				claims = append(claims, portClaim(s, public))
			}
		}
		for _, vhost := range e.VHostList {
			if vhost.Enabled {
				claims = append(claims, vhostClaim(s, vhost))
			}
		}
	}
	return claims
}

func servable(e *domain.Endpoint) bool {
	return e.Purpose == domain.PurposeExport && e.Protocol != domain.UDP
}

// parsePortAddr reads PORT, :PORT or IP:PORT, and gives each address one spelling.
func parsePortAddr(text string) (domain.HostPort, error) {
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
	if ip.IsUnspecified() {
		return domain.HostPort{Port: uint16(number)}, nil
	}
	return domain.HostPort{IP: ip.Unmap().String(), Port: uint16(number)}, nil
}

func portAddr(p domain.HostPort) string { return net.JoinHostPort(p.IP, strconv.Itoa(int(p.Port))) }

func protocolOf(public domain.PublicPort) string {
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

// book is who has claimed what, and which ports the daemons need.
type book struct {
	vhosts map[string]claim
	// anyVHost stands for them all: with it, the serving hosts listen on the vhostPorts.
	anyVHost claim
	ports    map[uint16][]claim
	paths    map[string]string // by service ID
	// daemonPorts says whose each is, and vhostPorts which protocol each speaks.
	daemonPorts, vhostPorts map[uint16]string
}

func newBook(hosts []*dao.Host, masters []*dao.Master) *book {
	b := &book{
		vhosts: map[string]claim{}, ports: map[uint16][]claim{}, paths: map[string]string{},
		daemonPorts: map[uint16]string{}, vhostPorts: map[uint16]string{},
	}
	reserve := func(address, owner string) {
		if _, digits, err := net.SplitHostPort(address); err == nil {
			number, _ := strconv.ParseUint(digits, 10, 16)
			b.daemonPorts[uint16(number)] = owner
		}
	}
	for _, host := range hosts {
		report := host.Report
		reserve(report.Address, "the agent of host "+report.Name)
		reserve(report.Network.Mesh, "the gateway of host "+report.Name)
		b.vhostPorts[report.Network.HTTPPort], b.vhostPorts[report.Network.HTTPSPort] = api.ProtocolHTTP, api.ProtocolHTTPS
	}
	for _, master := range masters {
		reserve(master.Address, "master "+master.Name)
	}
	delete(b.vhostPorts, 0)
	return b
}

func (b *book) add(c claim, path string) {
	b.paths[c.serviceID] = path
	if c.kind != api.PublicVHost {
		b.ports[c.port.Port] = append(b.ports[c.port.Port], c)
		return
	}
	b.vhosts[c.vhost], b.anyVHost = c, cmp.Or(b.anyVHost, c)
}

func (b *book) addApp(app *dao.App) {
	for _, service := range app.Services {
		for _, c := range claimsOf(service, app.Controls[service.ID].Address.IP) {
			b.add(c, app.Tree.Path(service.ID))
		}
	}
}

// obstacle says why a claim cannot be had, or is empty. It completes a sentence that starts with the claim.
func (b *book) obstacle(c claim) string {
	if c.kind == api.PublicVHost {
		return b.vhostObstacle(c)
	}
	if i := slices.IndexFunc(b.ports[c.port.Port], c.clashes); i >= 0 {
		other := b.ports[c.port.Port][i]
		if other.String() == c.String() {
			return "is taken by " + b.paths[other.serviceID]
		}
		return fmt.Sprintf("clashes with %s of %s", other, b.paths[other.serviceID])
	}
	if c.kind == api.PublicPort {
		return b.daemonObstacle(c)
	}
	return ""
}

func (b *book) vhostObstacle(c claim) string {
	if other, taken := b.vhosts[c.vhost]; taken {
		return "is taken by " + b.paths[other.serviceID]
	}
	for _, port := range slices.Sorted(maps.Keys(b.vhostPorts)) {
		protocol := b.vhostPorts[port]
		for _, other := range b.ports[port] {
			if other.kind == api.PublicPort && other.protocol != protocol {
				return fmt.Sprintf("needs port %d for %s, which clashes with %s of %s", port, protocol, other, b.paths[other.serviceID])
			}
		}
	}
	return ""
}

// daemonObstacle says which port of serviced's own is in a claim's way, or is empty.
func (b *book) daemonObstacle(c claim) string {
	protocol := b.vhostPorts[c.port.Port]
	switch owner := b.daemonPorts[c.port.Port]; {
	case c.port.Protocol == domain.UDP:
		return ""
	case owner != "":
		return "is the port of " + owner
	case protocol != "" && protocol != c.protocol && len(b.vhosts) > 0:
		return fmt.Sprintf("is where virtual hosts are served over %s, such as %s of %s", protocol, b.anyVHost.vhost, b.paths[b.anyVHost.serviceID])
	default:
		return ""
	}
}

// free reports whether a service could have its AddressConfig ports on an IP.
func (b *book) free(s *domain.Service, ip string) bool {
	return !slices.ContainsFunc(addressClaims(s, ip), func(c claim) bool { return b.obstacle(c) != "" })
}

// users counts the services that are assigned each IP.
func (b *book) users() map[string]int {
	counts, seen := map[string]int{}, map[string]bool{}
	for _, claims := range b.ports {
		for _, c := range claims {
			if c.kind == api.PublicAddress && !seen[c.serviceID] {
				seen[c.serviceID] = true
				counts[c.port.IP]++
			}
		}
	}
	return counts
}
