package facade

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/claims"
)

// describePublic lists every way in which a service is published, enabled or not.
func (n *network) describePublic(app *dao.App, service *domain.Service) (list []api.PublicEndpoint) {
	for i := range service.Endpoints {
		e := &service.Endpoints[i]
		add := func(kind, name string, enabled bool, public api.Publication, reached []api.Reach) {
			public.Type, public.Endpoint, public.Name, public.Enabled = kind, e.Application, name, enabled
			if !enabled {
				reached = nil
			}
			list = append(list, api.PublicEndpoint{
				ServiceID: service.ID, Service: service.Name, Path: app.Tree.Path(service.ID), EndpointName: e.Name, Publication: public, Reached: reached,
			})
		}
		if e.Servable() {
			for _, vhost := range e.VHostList {
				add(api.PublicVHost, vhost.Name, vhost.Enabled, api.Publication{Protocol: api.ProtocolHTTPS, HTTPSOnly: vhost.HTTPSOnly}, n.reachVHost(service, vhost))
			}
			for _, port := range e.PortList {
				add(api.PublicPort, port.PortAddr, port.Enabled, api.Publication{Protocol: claims.ProtocolOf(port), ProxyProtocol: port.ProxyProtocol}, n.reachPort(service, port))
			}
		}
		if e.Purpose != domain.PurposeExport || service.Runtime() != domain.RuntimeDocker {
			continue
		}
		if ip, config := app.Controls[service.ID].Address.IP, e.AddressConfig; config.Port != 0 && ip != "" {
			port := domain.HostPort{IP: ip, Port: config.Port, Protocol: config.Protocol}
			add(api.PublicAddress, claims.PortAddr(port), true, api.Publication{Protocol: config.Protocol}, []api.Reach{{At: port.String()}})
		}
		if port := e.HostPort; port.Port != 0 {
			add(api.PublicHostPort, claims.PortAddr(port), true, api.Publication{Protocol: cmp.Or(port.Protocol, e.Protocol, domain.TCP)}, nil)
		}
	}
	return list
}

// entrances are the enabled ways into an application.
func (n *network) entrances(app *dao.App) (list []api.PublicEndpoint) {
	for _, service := range app.Services {
		list = append(list, n.describePublic(app, service)...)
	}
	return slices.DeleteFunc(list, func(p api.PublicEndpoint) bool { return !p.Enabled })
}

// reaches gathers hosts under the places at which they answer.
type reaches []api.Reach

func (r *reaches) add(at string, host *dao.Host) {
	i := slices.IndexFunc(*r, func(reach api.Reach) bool { return reach.At == at })
	if i < 0 {
		i, *r = len(*r), append(*r, api.Reach{At: at})
	}
	(*r)[i].Hosts = append((*r)[i].Hosts, host.Report.Name)
}

func (n *network) reachVHost(service *domain.Service, vhost domain.VHost) (found reaches) {
	c := claims.OfVHost(service, vhost)
	for _, host := range n.servers(c, service.PoolID) {
		name, ports := c.VHost, host.Report.Network
		// A first label is enough, and browsers resolve all below localhost by themselves.
		if name != "localhost" && !strings.Contains(name, ".") && net.ParseIP(hostOf(host.Report.Address)).IsLoopback() {
			name += ".localhost"
		}
		if ports.HTTPPort != 0 && !vhost.HTTPSOnly {
			found.add(locate(api.ProtocolHTTP, name, ports.HTTPPort), host)
		}
		if ports.HTTPSPort != 0 {
			found.add(locate(api.ProtocolHTTPS, name, ports.HTTPSPort), host)
		}
	}
	return found
}

func (n *network) reachPort(service *domain.Service, public domain.PublicPort) (found reaches) {
	c := claims.OfPort(service, public)
	for _, host := range n.servers(c, service.PoolID) {
		found.add(locate(c.Protocol, cmp.Or(c.Port.IP, hostOf(host.Report.Address)), c.Port.Port), host)
	}
	return found
}

// locate is a URL for HTTP, and otherwise an address.
func locate(protocol, host string, port uint16) string {
	address := net.JoinHostPort(host, strconv.Itoa(int(port)))
	switch protocol {
	case api.ProtocolHTTP:
		return "http://" + strings.TrimSuffix(address, ":80")
	case api.ProtocolHTTPS:
		return "https://" + strings.TrimSuffix(address, ":443")
	default:
		return address
	}
}
