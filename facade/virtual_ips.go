package facade

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

const (
	maxVirtualIPs = 1000
	// bindPatience lets a leader pick a host, and the host find out whether another machine answers.
	bindPatience = 5 * time.Second
)

var interfacePattern = regexp.MustCompile(`^[!-.0-9;-~]{1,15}$`) // printable, with no slash or colon

func parseIPv4(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || !ip.Is4() {
		return ip, domain.Errorf(domain.Invalid, "%q is not an IPv4 address, such as 10.0.0.50", text)
	}
	return ip, nil
}

func parseNetmask(text string) (bits int, err error) {
	if mask, err := netip.ParseAddr(text); err == nil && mask.Is4() {
		bits, _ = net.IPMask(mask.AsSlice()).Size()
	} else {
		bits, _ = strconv.Atoi(strings.TrimPrefix(text, "/"))
	}
	if bits < 1 || bits > 32 {
		return 0, domain.Errorf(domain.Invalid, "%q is not a netmask, such as 255.255.255.0, or a prefix length from 1 to 32", text)
	}
	return bits, nil
}

// parseVirtualIP checks what can be checked without the cluster, and gives each part its one spelling.
func parseVirtualIP(v domain.VirtualIP) (domain.VirtualIP, error) {
	ip, err := parseIPv4(v.IP)
	if err != nil {
		return v, err
	}
	bits, err := parseNetmask(v.Netmask)
	if err != nil {
		return v, err
	}
	if !interfacePattern.MatchString(v.BindInterface) {
		return v, domain.Errorf(domain.Invalid, "%q is not the name of a network interface, such as eth0", v.BindInterface)
	}
	if what := specialUse(ip, bits); what != "" {
		return v, domain.Errorf(domain.Invalid, "%s cannot be a virtual IP: it is %s", ip, what)
	}
	return domain.VirtualIP{IP: ip.String(), Netmask: dotted(bits), BindInterface: v.BindInterface}, nil
}

// specialUse says why no machine can have an address, or is empty.
func specialUse(ip netip.Addr, bits int) string {
	octets, subnet := ip.As4(), netip.PrefixFrom(ip, bits).Masked()
	hostBits := ^uint32(0) >> bits
	switch part := binary.BigEndian.Uint32(octets[:]) & hostBits; {
	case ip.IsLoopback():
		return "a loopback address"
	case ip.IsMulticast():
		return "a multicast address"
	case bits < 31 && part == 0:
		return "the network address of " + subnet.String()
	case bits < 31 && part == hostBits:
		return "the broadcast address of " + subnet.String()
	case octets[0] == 0 || octets[0] >= 240:
		return "a reserved address"
	default:
		return ""
	}
}

// AddVirtualIP gives a pool an address, and waits a little for a host to bind it. If another machine answers for it, it is taken out again.
func (p Pools) AddVirtualIP(ctx context.Context, id string, request domain.VirtualIP) (api.Result, error) {
	virtual, err := parseVirtualIP(request)
	if err != nil {
		return api.Result{}, err
	}
	hasHosts := false
	result, err := p.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := p.sync(ctx); err != nil {
			return err
		}
		old, n := p.pool(ctx, id), p.network()
		if old == nil {
			return noPool(id)
		}
		if err := n.checkUnused(virtual.IP, old, p.store.Masters()); err != nil {
			return err
		}
		hosts := n.hostsWhere(func(h *dao.Host) bool {
			return h.PoolID == id && h.Alive && (len(h.Report.Network.Interfaces) > 0 || h.Report.Network.NoVirtualIPs != "")
		})
		if result.Warnings, err = checkInterface(virtual.BindInterface, id, hosts); err != nil {
			return err
		}
		if len(hosts) > 0 && !slices.ContainsFunc(hosts, func(h *dao.Host) bool { return inSubnet(h, virtual) }) {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s is in no subnet that a host of pool %s has on %s, so only clients that are on that link, "+
				"or are routed to it, will reach it", virtual.IP, id, virtual.BindInterface))
		}
		pool := old.Pool
		pool.VirtualIPs, pool.UpdatedAt = append(slices.Clone(pool.VirtualIPs), virtual), now()
		tx.SetPool(old, pool)
		tx.Alone() // or two pools could each take it
		result.IDs, hasHosts = append(result.IDs, virtual.IP), len(hosts) > 0
		return nil
	})
	if err != nil || !hasHosts {
		return result, err
	}
	switch ip := p.awaitBinding(ctx, id, virtual); {
	case ip.State == api.IPTaken:
		if _, err := p.RemoveVirtualIP(context.WithoutCancel(ctx), id, virtual.IP); err != nil {
			return api.Result{}, domain.Errorf(domain.Conflict, "%s is in use (%s), and is still in the pool: %v", virtual.IP, ip.Problem, err)
		}
		return api.Result{}, domain.Errorf(domain.Conflict, "%s is in use, so it was not added: %s", virtual.IP, ip.Problem)
	case ip.Problem != "":
		result.Warnings = append(result.Warnings, fmt.Sprintf("%s: %s; see `serviced pool list-ips %s`", virtual.IP, ip.Problem, id))
	case ip.State != api.IPBound:
		result.Warnings = append(result.Warnings, fmt.Sprintf("no host has bound %s yet; see `serviced pool list-ips %s`", virtual.IP, id))
	}
	return result, nil
}

func (p Pools) awaitBinding(ctx context.Context, poolID string, virtual domain.VirtualIP) (ip api.PoolIP) {
	ctx, cancel := context.WithTimeout(ctx, bindPatience)
	defer cancel()
	p.await(ctx, func() bool {
		pool := p.store.Pool(poolID)
		if pool == nil {
			return true
		}
		ip = p.network().describeVirtualIP(pool, virtual)
		return ip.State == api.IPBound || ip.State == api.IPTaken
	})
	return ip
}

func (n *network) checkUnused(ip string, pool *dao.Pool, masters []*dao.Master) error {
	if other := n.poolOf(ip); other != nil {
		return domain.Errorf(domain.Conflict, "%s is a virtual IP of pool %s already", ip, other.ID)
	}
	if owners := n.owners(ip); len(owners) > 0 {
		return domain.Errorf(domain.Conflict, "%s is the own address of host %s", ip, owners[0].Report.Name)
	}
	for _, master := range masters {
		if hostOf(master.Address) == ip {
			return domain.Errorf(domain.Conflict, "%s is the own address of master %s", ip, master.Name)
		}
	}
	if len(pool.VirtualIPs) >= maxVirtualIPs {
		return domain.Errorf(domain.Conflict, "pool %s has %d virtual IPs, which is the most that it may have", pool.ID, maxVirtualIPs)
	}
	return nil
}

// checkInterface refuses an interface on which none of a pool's reporting hosts could hold an address.
func checkInterface(name, poolID string, hosts []*dao.Host) (warnings []string, err error) {
	var unable, lacking []string
	others := map[string]bool{}
	for _, host := range hosts {
		report := host.Report
		if report.Network.NoVirtualIPs != "" {
			unable = append(unable, report.Name+": "+report.Network.NoVirtualIPs)
		} else if !slices.ContainsFunc(report.Network.Interfaces, func(i domain.Interface) bool { return i.Name == name }) {
			lacking = append(lacking, report.Name)
			for _, link := range report.Network.Interfaces {
				others[link.Name] = true
			}
		}
	}
	switch {
	case len(hosts) == 0:
		return []string{fmt.Sprintf("pool %s has no host that is up, so the interface %s is not checked, and nothing holds the address yet", poolID, name)}, nil
	case len(unable) == len(hosts):
		return nil, domain.Errorf(domain.Conflict, "no host of pool %s can hold a virtual IP; for example, %s", poolID, unable[0])
	case len(unable)+len(lacking) == len(hosts):
		return nil, domain.Errorf(domain.Invalid, "no host of pool %s that can hold a virtual IP has the interface %s; they have %s",
			poolID, name, few(slices.Sorted(maps.Keys(others))))
	}
	if len(lacking) > 0 {
		warnings = append(warnings, fmt.Sprintf("these hosts have no interface %s, and will not hold the address: %s", name, few(lacking)))
	}
	if len(unable) > 0 {
		warnings = append(warnings, "these hosts can hold no virtual IP: "+few(unable))
	}
	return warnings, nil
}

func inSubnet(host *dao.Host, virtual domain.VirtualIP) bool {
	return slices.ContainsFunc(host.Report.Network.Interfaces, func(link domain.Interface) bool {
		return link.Name == virtual.BindInterface && slices.ContainsFunc(link.Addresses, func(address string) bool {
			_, subnet, err := net.ParseCIDR(address)
			return err == nil && subnet.Contains(net.ParseIP(virtual.IP))
		})
	})
}

// RemoveVirtualIP takes an address that no service uses out of a pool.
func (p Pools) RemoveVirtualIP(ctx context.Context, id, address string) (api.Result, error) {
	parsed, err := parseIPv4(address)
	if err != nil {
		return api.Result{}, err
	}
	ip := parsed.String()
	return p.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := p.sync(ctx); err != nil {
			return err
		}
		old := p.pool(ctx, id)
		if old == nil {
			return noPool(id)
		}
		if !hasVirtualIP(old, ip) {
			return domain.Errorf(domain.NotFound, "pool %s has no virtual IP %s; see `serviced pool list-ips %s`", id, ip, id)
		}
		if users := p.usersOfAddresses()[domain.Address{IP: ip}]; len(users) > 0 {
			return domain.Errorf(domain.Conflict, "%s is used by %s; first use `serviced service assign-ip` or `remove-ip`, or remove the port that names it", ip, few(users))
		}
		pool := old.Pool
		pool.VirtualIPs, pool.UpdatedAt = slices.DeleteFunc(slices.Clone(pool.VirtualIPs), func(v domain.VirtualIP) bool { return v.IP == ip }), now()
		tx.SetPool(old, pool)
		tx.Alone() // or a service could be assigned it meanwhile
		result.IDs = append(result.IDs, ip)
		return nil
	})
}
