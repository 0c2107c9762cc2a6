package facade

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/claims"
)

// publishing holds the IDs of the services that have an instance on an address, whatever their settings are now.
func publishing(hosts []*dao.Host) map[string]bool {
	ids := map[string]bool{}
	for _, host := range hosts {
		for _, a := range assignments(host) {
			if a.Address != "" && a.Order != domain.OrderStop {
				ids[a.Service] = true
			}
		}
	}
	return ids
}

// usersOfAddresses gives the paths of the services that use each. A port that names one has no HostID.
func (s state) usersOfAddresses() map[domain.Address][]string {
	users, running := map[domain.Address][]string{}, publishing(s.store.Hosts())
	for _, app := range s.store.Apps() {
		for _, service := range app.Services {
			used := map[domain.Address]bool{app.Controls[service.ID].Address: service.NeedsAddress() || running[service.ID]}
			for i := range service.Endpoints {
				used[domain.Address{IP: service.Endpoints[i].HostPort.IP}] = true
				for _, public := range service.Endpoints[i].PortList {
					used[domain.Address{IP: claims.OfPort(service, public).Port.IP}] = true
				}
			}
			for address, uses := range used {
				if uses && address.IP != "" {
					users[address] = append(users[address], app.Tree.Path(service.ID))
				}
			}
		}
	}
	return users
}

// IPs gives a pool's virtual IPs, and then its hosts' own addresses.
func (p Pools) IPs(ctx context.Context, id string) ([]api.PoolIP, error) {
	if err := p.refresh(ctx); err != nil {
		return nil, err
	}
	pool, n, users := p.pool(ctx, id), p.network(), p.usersOfAddresses()
	if pool == nil {
		return nil, noPool(id)
	}
	list := []api.PoolIP{}
	for _, virtual := range pool.VirtualIPs {
		ip := n.describeVirtualIP(pool, virtual)
		ip.Services = users[domain.Address{IP: virtual.IP}]
		list = append(list, ip)
	}
	for _, host := range n.hostsWhere(func(h *dao.Host) bool { return h.PoolID == id }) {
		for _, ip := range ownIPs(host) {
			ip.Type, ip.HostID, ip.HostName, ip.State = api.IPStatic, host.ID, host.Report.Name, string(hostState(host))
			ip.Services = slices.Concat(users[domain.Address{IP: ip.IPAddress, HostID: host.ID}], users[domain.Address{IP: ip.IPAddress}])
			slices.Sort(ip.Services)
			ip.Services = slices.Compact(ip.Services)
			list = append(list, ip)
		}
	}
	return list, nil
}

// describeVirtualIP goes by the host that has come furthest, of those that are told to hold it.
func (n *network) describeVirtualIP(pool *dao.Pool, virtual domain.VirtualIP) api.PoolIP {
	ip := api.PoolIP{InterfaceName: virtual.BindInterface, IPAddress: virtual.IP, Type: api.IPVirtual, Netmask: virtual.Netmask, State: api.IPUnbound}
	progress := []string{api.IPUnbound, api.IPPending, api.IPTaken, api.IPBound}
	for _, host := range n.hostsWhere(func(h *dao.Host) bool { return h.PoolID == pool.ID }) {
		work, _, _ := host.Work.Read()
		holding, state := host.Report.Network.Held[virtual.IP], api.IPPending
		switch {
		case !slices.ContainsFunc(work.Claims, func(c domain.Claim) bool { return c.IP == virtual.IP }):
			continue
		case !host.Alive:
			state, holding.Problem = api.IPUnbound, "it is silent, so it is not known to hold the address"
		case holding.Taken:
			state, holding.Problem = api.IPTaken, cmp.Or(holding.Problem, "another machine answers for it")
		case holding.Bound:
			state = api.IPBound
		}
		if ip.HostID == "" || slices.Index(progress, state) > slices.Index(progress, ip.State) {
			ip.HostID, ip.HostName, ip.State = host.ID, host.Report.Name, state
			if holding.Problem != "" {
				ip.Problem = "on host " + ip.HostName + ", " + holding.Problem
			} else if state == api.IPBound {
				ip.Problem = ""
			}
		}
	}
	if ip.Problem == "" && ip.State != api.IPBound {
		ip.Problem = noteOn(pool, virtual.IP)
	}
	return ip
}

// addressTopic comes before the address in each of a leader's notes on one.
const addressTopic = "virtual IP "

// noteOn is what a pool's leader has to say of an address, if anything.
func noteOn(pool *dao.Pool, ip string) string {
	for _, note := range pool.Backlog.Notes {
		if strings.Contains(note, addressTopic+ip+" ") {
			return note
		}
	}
	return ""
}
