package custody

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// claim is a name or a port that a service takes from the whole cluster.
type claim struct {
	kind  string // such as api.PublicVHost
	vhost string
	port  domain.HostPort
}

// clashes leaves host ports to the planner, unless a public port takes one from every host.
func (c claim) clashes(other claim) bool {
	if c.kind == api.PublicVHost || other.kind == api.PublicVHost {
		return c.vhost == other.vhost
	}
	return c.port.Clashes(other.port) &&
		(c.kind == api.PublicPort || other.kind == api.PublicPort || (c.kind == api.PublicAddress && other.kind == api.PublicAddress))
}

func vhostClaim(vhost domain.VHost) claim {
	return claim{kind: api.PublicVHost, vhost: strings.ToLower(vhost.Name)}
}

// portClaim reads a PortAddr, which was checked when it was stored.
func portClaim(public domain.PublicPort) claim {
	address := strings.TrimSpace(public.PortAddr)
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	host, digits, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(cmp.Or(digits, address), 10, 16)
	c := claim{kind: api.PublicPort, port: domain.HostPort{Port: uint16(number)}}
	if ip, err := netip.ParseAddr(host); err == nil {
		c.port.IP = ip.Unmap().String()
	}
	return c
}

// claimsOf leaves out what is disabled.
func claimsOf(s *domain.Service, control domain.Control) (claims []claim) {
	for _, port := range s.HostPorts("") {
		claims = append(claims, claim{kind: api.PublicHostPort, port: port})
	}
	for i := range s.Endpoints {
		e := &s.Endpoints[i]
		if config := e.AddressConfig; e.Purpose == domain.PurposeExport && config.Port != 0 && control.Address.IP != "" {
			claims = append(claims, claim{kind: api.PublicAddress, port: domain.HostPort{IP: control.Address.IP, Port: config.Port, Protocol: config.Protocol}})
		}
		if e.Purpose != domain.PurposeExport || e.Protocol == domain.UDP {
			continue
		}
		for _, vhost := range e.VHostList {
			if vhost.Enabled {
				claims = append(claims, vhostClaim(vhost))
			}
		}
		for _, public := range e.PortList {
			if public.Enabled {
				claims = append(claims, portClaim(public))
			}
		}
	}
	return claims
}

func claimsOfApp(app *dao.App) (claims []claim) {
	for _, s := range app.Services {
		claims = append(claims, claimsOf(s, app.Controls[s.ID])...)
	}
	return claims
}

// sameClaims reports whether some services claim nothing that an application does not have already.
func sameClaims(app *dao.App, services []domain.Service, controls map[string]domain.Control) bool {
	held := claimsOfApp(app)
	return !slices.ContainsFunc(services, func(s domain.Service) bool {
		return slices.ContainsFunc(claimsOf(&s, controls[s.ID]), func(c claim) bool { return !slices.Contains(held, c) })
	})
}

// giveWay disables what other applications have claimed since an application last had it, and takes away an address that is no longer free.
func giveWay(app *dao.App, services []domain.Service, controls map[string]domain.Control, others []*dao.App) (warnings []string) {
	held, owners := claimsOfApp(app), map[claim]string{}
	for _, other := range others {
		for _, c := range claimsOfApp(other) {
			owners[c] = other.Tree.Path(other.ID)
		}
	}
	ownerOf := func(c claim) string {
		for theirs, owner := range owners {
			if c.clashes(theirs) && !slices.Contains(held, c) {
				return owner
			}
		}
		return ""
	}
	tree := template.NewTree(services)
	for i := range services {
		s := &services[i]
		for _, c := range claimsOf(s, controls[s.ID]) {
			owner := ownerOf(c)
			if owner == "" {
				continue
			}
			what, outcome := "the port "+c.port.String(), "so it is disabled; see `serviced service public-endpoints`"
			switch c.kind {
			case api.PublicVHost:
				what = "the virtual host " + c.vhost
			case api.PublicAddress:
				control := controls[s.ID]
				control.Address = domain.Address{}
				controls[s.ID], outcome = control, "so the service waits for `serviced service assign-ip`"
			case api.PublicHostPort:
				outcome = "so no host that serves public ports can run the service"
			}
			disable(s, c)
			warnings = append(warnings, fmt.Sprintf("%s: %s is now taken by %s, %s", tree.Path(s.ID), what, owner, outcome))
		}
	}
	return warnings
}

// disable copies what it changes, since a service shares its slices.
func disable(s *domain.Service, unwanted claim) {
	s.Endpoints = slices.Clone(s.Endpoints)
	for i := range s.Endpoints {
		e := &s.Endpoints[i]
		e.VHostList, e.PortList = slices.Clone(e.VHostList), slices.Clone(e.PortList)
		for n, vhost := range e.VHostList {
			e.VHostList[n].Enabled = vhost.Enabled && vhostClaim(vhost) != unwanted
		}
		for n, public := range e.PortList {
			e.PortList[n].Enabled = public.Enabled && portClaim(public) != unwanted
		}
	}
}
