package edge

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"serviced/domain"
	"serviced/internal/route"
)

// A socket is where to listen, and what to speak there.
type socket struct {
	ip        netip.Addr // the zero value is every address
	port      uint16
	http, tls bool
}

func (s socket) String() string {
	if !s.ip.IsValid() {
		return fmt.Sprint(":", s.port)
	}
	return netip.AddrPortFrom(s.ip, s.port).String()
}

// covers reports whether what is sent to other's address reaches s.
func (s socket) covers(other socket) bool {
	return s.port == other.port && (!s.ip.IsValid() || s.ip == other.ip)
}

// A site is what one listener serves. It never changes once its plan is made.
type site struct {
	owner  string // for messages
	vhosts map[string]vhost
	// ports has the public ports by local address. The zero address stands for any other.
	ports       map[netip.Addr]*target
	proxyHeader bool
}

type vhost struct {
	target    *target
	httpsOnly bool
}

// find says where a request goes. The target is nil if that is nowhere.
func (s *site) find(host string, local netip.Addr) vhost {
	if len(s.vhosts) > 0 {
		name := canonical(withoutPort(host))
		if v, ok := s.vhosts[name]; ok {
			return v
		}
		label, _, _ := strings.Cut(name, ".")
		if v, ok := s.vhosts[label]; ok {
			return v
		}
	}
	if t := s.ports[local]; t != nil {
		return vhost{target: t}
	}
	return vhost{target: s.ports[netip.Addr{}]}
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func withoutPort(host string) string {
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		return host[:i]
	}
	return host
}

// A plan is what a table asks the edge to listen on, and what it asks in vain.
type plan struct {
	sites    map[socket]*site
	order    []socket
	problems []string
}

// makePlan settles a clash for the virtual hosts, and otherwise for whichever comes first in Served, so all hosts agree.
func makePlan(cfg Config, table *route.Table, targets map[export]*target) plan {
	p := plan{sites: map[socket]*site{}}
	bindIP, err := parseIP(cfg.BindIP)
	if err != nil {
		p.report("cannot listen for virtual hosts and public ports: %v", err)
		return p
	}
	vhosts := map[string]vhost{}
	var owners []string
	for service, public := range publications(table) {
		for _, v := range public.VHosts {
			name, t := canonical(v.Name), targets[export{service.ID, public.Endpoint}]
			if first, taken := vhosts[name]; taken {
				p.report("virtual host %s of %s is taken by %s", name, service.Path, first.target.name())
				continue
			}
			if cfg.HTTPSPort == 0 && (v.HTTPSOnly || cfg.HTTPPort == 0) {
				p.report("virtual host %s of %s is not served: this host's HTTPS port is off", name, service.Path)
				continue
			}
			vhosts[name] = vhost{target: t, httpsOnly: v.HTTPSOnly}
			owners = append(owners, fmt.Sprintf("virtual host %s of %s", name, service.Path))
		}
	}
	for _, s := range []socket{{bindIP, cfg.HTTPPort, true, false}, {bindIP, cfg.HTTPSPort, true, true}} {
		if len(owners) > 0 && s.port != 0 {
			p.add(s, &site{owner: summarize(owners), vhosts: vhosts, ports: map[netip.Addr]*target{}})
		}
	}
	for service, public := range publications(table) {
		for _, port := range public.Ports {
			p.addPort(bindIP, port, service.Path, targets[export{service.ID, public.Endpoint}])
		}
	}
	return p
}

func summarize(owners []string) string {
	if len(owners) == 1 {
		return owners[0]
	}
	return fmt.Sprintf("%s and %d more", owners[0], len(owners)-1)
}

func (p *plan) addPort(bindIP netip.Addr, port domain.PublicPort, path string, t *target) {
	owner := fmt.Sprintf("public port %s of %s", port.PortAddr, path)
	s, err := portSocket(bindIP, port)
	if err != nil {
		p.report("%s: %v", owner, err)
		return
	}
	for _, other := range p.order {
		shared := p.sites[other]
		if shared.vhosts == nil || !other.covers(s) || !s.http || s.tls != other.tls {
			continue
		}
		if first := shared.ports[s.ip]; first != nil {
			p.report("%s is taken by %s", owner, first.name())
		} else {
			shared.ports[s.ip] = t
		}
		return
	}
	p.add(s, &site{owner: owner, ports: map[netip.Addr]*target{{}: t}, proxyHeader: port.ProxyProtocol})
}

func (p *plan) add(s socket, wanted *site) {
	for _, other := range p.order {
		if other.covers(s) || s.covers(other) {
			p.report("cannot listen on %s for %s: it is taken by %s", s, wanted.owner, p.sites[other].owner)
			return
		}
	}
	p.sites[s], p.order = wanted, append(p.order, s)
}

func (p *plan) report(format string, args ...any) {
	p.problems = append(p.problems, fmt.Sprintf(format, args...))
}

func (p *plan) usesTLS() bool {
	for s := range p.sites {
		if s.tls {
			return true
		}
	}
	return false
}

func portSocket(bindIP netip.Addr, port domain.PublicPort) (socket, error) {
	host, number, err := net.SplitHostPort(port.PortAddr)
	if err != nil {
		return socket{}, err
	}
	n, err := strconv.ParseUint(number, 10, 16)
	if err != nil || n == 0 {
		return socket{}, fmt.Errorf("%q is not a port from 1 to 65535", number)
	}
	ip, err := parseIP(host)
	if err != nil {
		return socket{}, err
	}
	if !ip.IsValid() || (bindIP.IsLoopback() && !ip.IsLoopback()) {
		ip = bindIP
	}
	https := port.Protocol == "https"
	return socket{ip: ip, port: uint16(n), http: https || port.Protocol == "http", tls: https || port.UseTLS}, nil
}

// parseIP gives the zero address for any way of saying "everywhere".
func parseIP(text string) (netip.Addr, error) {
	if text == "" {
		return netip.Addr{}, nil
	}
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("%q is not an IP address", text)
	}
	if ip = ip.Unmap(); ip.IsUnspecified() {
		return netip.Addr{}, nil
	}
	return ip, nil
}
