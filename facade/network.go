package facade

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/claims"
	"serviced/scheduler/cards"
)

// network is the pools' and hosts' addresses, as the cache has them at one time.
type network struct {
	hosts []*dao.Host
	pools []*dao.Pool
	// chosen is set if some host is labelled to serve everything.
	chosen bool
}

func (s state) network() *network { return newNetwork(s.store.Hosts(), s.store.Pools()) }

func newNetwork(hosts []*dao.Host, pools []*dao.Pool) *network {
	return &network{hosts: hosts, pools: pools, chosen: slices.ContainsFunc(hosts, func(h *dao.Host) bool { return h.Chosen() })}
}

// inPool reports whether a service of a pool may keep an address. It reads no report, so it needs no sync.
func (s state) inPool(address domain.Address, poolID string) bool {
	switch {
	case address.IP == "":
		return false
	case address.HostID != "":
		host := s.store.Host(address.HostID)
		return host != nil && host.PoolID == poolID
	default:
		pool := s.store.Pool(poolID)
		return pool != nil && hasVirtualIP(pool, address.IP)
	}
}

func hasVirtualIP(pool *dao.Pool, ip string) bool {
	return slices.ContainsFunc(pool.VirtualIPs, func(v domain.VirtualIP) bool { return v.IP == ip })
}

// poolOf is the pool that has a virtual IP, or nil.
func (n *network) poolOf(ip string) *dao.Pool {
	if i := slices.IndexFunc(n.pools, func(pool *dao.Pool) bool { return hasVirtualIP(pool, ip) }); i >= 0 {
		return n.pools[i]
	}
	return nil
}

func (n *network) hostsWhere(test func(*dao.Host) bool) (hosts []*dao.Host) {
	for _, host := range n.hosts {
		if test(host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (n *network) owners(ip string) []*dao.Host {
	return n.hostsWhere(func(h *dao.Host) bool {
		return slices.ContainsFunc(ownIPs(h), func(own api.PoolIP) bool { return own.IPAddress == ip })
	})
}

// hostOf is the name or IP in a host:port.
func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// ownIPs are a host's IPv4 addresses, with that of its agent first.
func ownIPs(host *dao.Host) (list []api.PoolIP) {
	agent := hostOf(host.Report.Address)
	if ip, err := netip.ParseAddr(agent); err == nil && ip.Is4() {
		list = append(list, api.PoolIP{IPAddress: agent})
	}
	for _, link := range host.Report.Network.Interfaces {
		for _, address := range link.Addresses {
			prefix, err := netip.ParsePrefix(address)
			if err != nil || !prefix.Addr().Is4() {
				continue
			}
			own := api.PoolIP{InterfaceName: link.Name, IPAddress: prefix.Addr().String(), Netmask: dotted(prefix.Bits())}
			if own.IPAddress == agent {
				list[0] = own
			} else {
				list = append(list, own)
			}
		}
	}
	return list
}

func dotted(bits int) string { return net.IP(net.CIDRMask(bits, 32)).String() }

// choose finds an address on which a service's ports are free: a virtual IP, or else that of a host that could run it.
// Of several, it takes the one with the fewest users. It is zero if there is none.
func (n *network) choose(service *domain.Service, b *book) domain.Address {
	var virtual, own []domain.Address
	for _, pool := range n.pools {
		for i := 0; pool.ID == service.PoolID && i < len(pool.VirtualIPs); i++ {
			virtual = append(virtual, domain.Address{IP: pool.VirtualIPs[i].IP})
		}
	}
	for _, host := range byFitness(n.hostsWhere(func(h *dao.Host) bool { return suits(h, service) }), service) {
		if ips := ownIPs(host); len(ips) > 0 {
			own = append(own, domain.Address{IP: ips[0].IPAddress, HostID: host.ID})
		}
	}
	users := b.users()
	for _, addresses := range [][]domain.Address{virtual, own} {
		if addresses = slices.DeleteFunc(addresses, func(a domain.Address) bool { return !b.free(service, a.IP) }); len(addresses) > 0 {
			return slices.MinFunc(addresses, func(x, y domain.Address) int { return cmp.Compare(users[x.IP], users[y.IP]) })
		}
	}
	return domain.Address{}
}

func noAddress(service *domain.Service) string {
	return fmt.Sprintf("pool %s has no virtual IP, and no host that could run it, with its ports free", service.PoolID)
}

// suits reports whether a host could take a service now, its load aside.
func suits(host *dao.Host, service *domain.Service) bool {
	return host.PoolID == service.PoolID && hostState(host) == api.HostUp && !host.Cordoned && mismatch(host, service) == "" &&
		host.Capacity(host.Report).Memory >= service.Request().Memory && cards.CouldMeet(host.Report.Cards, service.GPU)
}

// mismatch says what in a host's taints, class, runtimes or labels keeps a service off it, or is empty.
func mismatch(host *dao.Host, service *domain.Service) string {
	switch {
	case domain.Untolerated(host.Taints, service.Tolerations) != "":
		return "tainted"
	case host.Report.CPUClass < service.CPUClass:
		return fmt.Sprintf("below CPU class %d", service.CPUClass)
	case !slices.Contains(host.Report.Runtimes, service.Runtime()):
		return fmt.Sprintf("without the %s runtime", service.Runtime())
	}
	labels := map[string]string{domain.HostLabel: host.Report.Name}
	maps.Copy(labels, host.Labels)
	for _, constraint := range service.Constraints {
		if !constraint.Allows(labels) {
			return fmt.Sprintf("not meeting the constraint %q", constraint)
		}
	}
	return ""
}

// byFitness sorts hosts: those that suit a service, then those that run it already, then by load.
func byFitness(hosts []*dao.Host, service *domain.Service) []*dao.Host {
	rank := make(map[*dao.Host]int, len(hosts))
	for _, host := range hosts {
		switch assigned := assignments(host); {
		case !suits(host, service):
			rank[host] = 2*domain.MaxHostInstances + 1
		case slices.ContainsFunc(assigned, func(a domain.Assignment) bool { return a.Service == service.ID }):
			rank[host] = -1
		default:
			rank[host] = len(assigned)
		}
	}
	slices.SortStableFunc(hosts, func(a, b *dao.Host) int { return cmp.Compare(rank[a], rank[b]) })
	return hosts
}

// lookUp says what an IP is to a service's pool. Several hosts have one address if they share a machine.
func (n *network) lookUp(ip string, service *domain.Service) (domain.Address, error) {
	elsewhere := ""
	if pool := n.poolOf(ip); pool != nil {
		if pool.ID == service.PoolID {
			return domain.Address{IP: ip}, nil
		}
		elsewhere = ", but of pool " + pool.ID
	}
	for _, host := range byFitness(n.owners(ip), service) {
		if host.PoolID == service.PoolID {
			return domain.Address{IP: ip, HostID: host.ID}, nil
		}
		elsewhere = ", but of pool " + host.PoolID
	}
	return domain.Address{}, domain.Errorf(domain.NotFound, "%s is not an address of pool %s%s; see `serviced pool list-ips %s`", ip, service.PoolID, elsewhere, service.PoolID)
}

// servers are the hosts that are up and answer a virtual host or a public port of a pool, or would if they held its IP.
func (n *network) servers(c claims.Claim, poolID string) []*dao.Host {
	pool, owners := (*dao.Pool)(nil), []*dao.Host(nil)
	anywhere := c.Port.IP == "" || net.ParseIP(c.Port.IP).IsLoopback()
	if !anywhere {
		pool, owners = n.poolOf(c.Port.IP), n.owners(c.Port.IP)
	}
	return n.hostsWhere(func(h *dao.Host) bool {
		ports := h.Report.Network
		// A gateway serves on while its agent restarts.
		return (h.Alive || h.Report.Leaving == domain.LeavingRestart) && !ports.NoEdge && h.Serves(poolID, n.chosen) &&
			(c.Kind != api.PublicVHost || ports.HTTPPort != 0 || ports.HTTPSPort != 0) &&
			(anywhere || slices.Contains(owners, h) || (pool != nil && pool.ID == h.PoolID))
	})
}

// unserved says why nothing answers a claim, or is empty. It completes a sentence that starts with the claim.
func (n *network) unserved(c claims.Claim, poolID string) string {
	switch {
	case !c.Served() || len(n.servers(c, poolID)) > 0:
		return ""
	case len(n.servers(claims.Claim{}, poolID)) == 0 && n.chosen:
		return "is served by no host, as none that is labelled ingress=true is up"
	case len(n.servers(claims.Claim{}, poolID)) == 0:
		return fmt.Sprintf("is served by no host, as pool %s has none that is up and not labelled ingress=false; "+
			"choose one with `serviced host label HOST ingress=true`", poolID)
	case c.Kind == api.PublicVHost:
		return "is served by no host, as those that would have no port for HTTP or HTTPS"
	case n.poolOf(c.Port.IP) == nil && len(n.owners(c.Port.IP)) == 0:
		return fmt.Sprintf("is served by no host, as %s is neither a virtual IP nor a host's own", c.Port.IP)
	default:
		return fmt.Sprintf("is served by no host, as none that can have %s is up and serves pool %s; see the label ingress", c.Port.IP, poolID)
	}
}

// addNetwork reports virtual IPs that are in trouble, and what is published in vain.
func (p *problems) addNetwork(s *survey) {
	n := newNetwork(s.hosts, s.poolList)
	for _, pool := range s.poolList {
		for _, virtual := range pool.VirtualIPs {
			// The leader's notes are listed already.
			if ip := n.describeVirtualIP(pool, virtual); ip.Problem != "" && noteOn(pool, virtual.IP) == "" {
				p.fail(api.Problem{Subject: "virtual IP " + ip.IPAddress, PoolID: pool.ID}, "%s", ip.Problem)
			}
		}
	}
	b := newBook(s.hosts, s.masters)
	for _, app := range s.apps {
		for _, service := range app.Services {
			control, lastDoubt := app.Controls[service.ID], ""
			for _, c := range claims.Of(service, control.Address.IP) {
				path := app.Tree.Path(service.ID)
				if obstacle := b.obstacle(c); obstacle != "" {
					p.fail(aboutService(app, service), "%s %s", c, obstacle)
				}
				b.add(c, path)
				if doubt := n.unserved(c, service.PoolID); doubt != "" && doubt != lastDoubt && control.Wants(service) {
					p.fail(aboutService(app, service), "%s %s", c, doubt)
					lastDoubt = doubt
				}
			}
		}
	}
}
