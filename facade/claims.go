package facade

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/claims"
)

// book is who has claimed what, and which ports the daemons need.
type book struct {
	vhosts map[string]claims.Claim
	// anyVHost stands for them all: with it, the serving hosts listen on the vhostPorts.
	anyVHost claims.Claim
	ports    map[uint16][]claims.Claim
	paths    map[string]string // by service ID
	// daemonPorts says whose each is, and vhostPorts which protocol each speaks.
	daemonPorts, vhostPorts map[uint16]string
}

func newBook(hosts []*dao.Host, masters []*dao.Master) *book {
	b := &book{
		vhosts: map[string]claims.Claim{}, ports: map[uint16][]claims.Claim{}, paths: map[string]string{},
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

func (b *book) add(c claims.Claim, path string) {
	b.paths[c.ServiceID] = path
	if c.Kind != api.PublicVHost {
		b.ports[c.Port.Port] = append(b.ports[c.Port.Port], c)
		return
	}
	b.vhosts[c.VHost], b.anyVHost = c, cmp.Or(b.anyVHost, c)
}

func (b *book) addApp(app *dao.App) {
	for _, service := range app.Services {
		for _, c := range claims.Of(service, app.Controls[service.ID].Address.IP) {
			b.add(c, app.Tree.Path(service.ID))
		}
	}
}

// obstacle says why a claim cannot be had, or is empty. It completes a sentence that starts with the claim.
func (b *book) obstacle(c claims.Claim) string {
	if c.Kind == api.PublicVHost {
		return b.vhostObstacle(c)
	}
	if i := slices.IndexFunc(b.ports[c.Port.Port], c.Clashes); i >= 0 {
		other := b.ports[c.Port.Port][i]
		if other.Same(c) {
			return "is taken by " + b.paths[other.ServiceID]
		}
		return fmt.Sprintf("clashes with %s of %s", other, b.paths[other.ServiceID])
	}
	if c.Kind == api.PublicPort {
		return b.daemonObstacle(c)
	}
	return ""
}

func (b *book) vhostObstacle(c claims.Claim) string {
	if other, taken := b.vhosts[c.VHost]; taken {
		return "is taken by " + b.paths[other.ServiceID]
	}
	for _, port := range slices.Sorted(maps.Keys(b.vhostPorts)) {
		protocol := b.vhostPorts[port]
		for _, other := range b.ports[port] {
			if other.Kind == api.PublicPort && other.Protocol != protocol {
				return fmt.Sprintf("needs port %d for %s, which clashes with %s of %s", port, protocol, other, b.paths[other.ServiceID])
			}
		}
	}
	return ""
}

// daemonObstacle says which port of serviced's own is in a claim's way, or is empty.
func (b *book) daemonObstacle(c claims.Claim) string {
	protocol := b.vhostPorts[c.Port.Port]
	switch owner := b.daemonPorts[c.Port.Port]; {
	case c.Port.Protocol == domain.UDP:
		return ""
	case owner != "":
		return "is the port of " + owner
	case protocol != "" && protocol != c.Protocol && len(b.vhosts) > 0:
		return fmt.Sprintf("is where virtual hosts are served over %s, such as %s of %s", protocol, b.anyVHost.VHost, b.paths[b.anyVHost.ServiceID])
	default:
		return ""
	}
}

// free reports whether a service could have its AddressConfig ports on an IP.
func (b *book) free(s *domain.Service, ip string) bool {
	return !slices.ContainsFunc(claims.OfAddress(s, ip), func(c claims.Claim) bool { return b.obstacle(c) != "" })
}

// users counts the services that are assigned each IP.
func (b *book) users() map[string]int {
	counts, seen := map[string]int{}, map[string]bool{}
	for _, onPort := range b.ports {
		for _, c := range onPort {
			if c.Kind == api.PublicAddress && !seen[c.ServiceID] {
				seen[c.ServiceID] = true
				counts[c.Port.IP]++
			}
		}
	}
	return counts
}
