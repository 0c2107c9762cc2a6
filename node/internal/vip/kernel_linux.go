package vip

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"serviced/domain"
)

// routeProtocol marks the routes that agents add. No routing daemon is registered under it.
const routeProtocol = 83

var (
	virtualLabel       = regexp.MustCompile(labelMark + `[0-9a-f]{4}$`)
	containerInterface = regexp.MustCompile(`^(docker(\d+|_gwbridge)|br-[0-9a-f]{12}|veth[0-9a-f]{7})$`)
)

// unable says why this process can hold no virtual IP, if so.
func unable() string {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return "cannot read its agent's capabilities: " + err.Error()
	}
	const needed = 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_NET_RAW
	if sets[0].Effective&needed != needed {
		return "its agent must run as root, or with CAP_NET_ADMIN and CAP_NET_RAW"
	}
	return ""
}

// dump asks for a list again if it changed while the kernel was giving it.
func dump[T any](k kernel, list func() ([]T, error)) (all []T, err error) {
	for range 5 {
		err = k.inside(func() (err error) {
			all, err = list()
			return err
		})
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return all, err
}

func (k kernel) addresses() ([]netlink.Addr, error) {
	return dump(k, func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_V4) })
}

func (k kernel) describe(a netlink.Addr) binding {
	ip, _ := netip.AddrFromSlice(a.IP.To4())
	bits, _ := a.Mask.Size()
	virtual := a.Flags&unix.IFA_F_PERMANENT == 0 && virtualLabel.MatchString(a.Label)
	return binding{
		ip: ip, subnet: netip.PrefixFrom(ip, bits), link: a.LinkIndex,
		virtual: virtual, ours: virtual && strings.HasSuffix(a.Label, k.tag),
	}
}

func (k kernel) bindings() ([]binding, error) {
	addresses, err := k.addresses()
	if err != nil {
		return nil, err
	}
	bindings := make([]binding, len(addresses))
	for i, a := range addresses {
		bindings[i] = k.describe(a)
	}
	return bindings, nil
}

// claims describes the host's virtual IPs. The kernel does not know their netmasks.
func (k kernel) claims() (claims []domain.Claim, err error) {
	bindings, err := k.bindings()
	for _, b := range bindings {
		if !b.ours {
			continue
		}
		err = errors.Join(err, k.inside(func() error {
			device, err := netlink.LinkByIndex(b.link)
			if err == nil {
				claims = append(claims, domain.Claim{VirtualIP: domain.VirtualIP{IP: b.ip.String(), Netmask: "255.255.255.255", BindInterface: device.Attrs().Name}})
			}
			return err
		}))
	}
	return claims, err
}

// survey lists the host's own interfaces, and the MACs of all the machine's.
func (k kernel) survey() (interfaces []domain.Interface, macs map[string]bool, err error) {
	devices, err := dump(k, netlink.LinkList)
	if err != nil {
		return nil, nil, err
	}
	bindings, err := k.bindings()
	if err != nil {
		return nil, nil, err
	}
	macs = map[string]bool{}
	for _, device := range devices {
		attrs := device.Attrs()
		macs[attrs.HardwareAddr.String()] = true
		if !isUp(attrs) || attrs.Flags&net.FlagLoopback != 0 || containerInterface.MatchString(attrs.Name) {
			continue
		}
		own := domain.Interface{Name: attrs.Name}
		for _, b := range bindings {
			if b.link == attrs.Index && !b.virtual {
				own.Addresses = append(own.Addresses, b.subnet.String())
			}
		}
		if attrs.MasterIndex == 0 || own.Addresses != nil { // a port of a bridge or bond is of no use by itself
			interfaces = append(interfaces, own)
		}
	}
	slices.SortFunc(interfaces, func(a, b domain.Interface) int { return cmp.Compare(a.Name, b.Name) })
	return interfaces, macs, nil
}

func isUp(attrs *netlink.LinkAttrs) bool { return attrs.RawFlags&unix.IFF_LOWER_UP != 0 }

func (k kernel) link(name string) (link, error) {
	var device netlink.Link
	err := k.inside(func() (err error) {
		device, err = netlink.LinkByName(name)
		return err
	})
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing || name == "" {
		return link{problem: fmt.Sprintf("the host has no interface named %q", name)}, nil
	} else if err != nil {
		return link{}, err
	}
	attrs := device.Attrs()
	l := link{name: name, index: attrs.Index, mac: attrs.HardwareAddr}
	switch {
	case attrs.EncapType != "ether" || attrs.RawFlags&unix.IFF_NOARP != 0:
		l.problem = fmt.Sprintf("the interface %s is not Ethernet with ARP", name)
	case attrs.Flags&net.FlagUp == 0:
		l.problem = fmt.Sprintf("the interface %s is down", name)
	case !isUp(attrs):
		l.problem = fmt.Sprintf("the interface %s has no carrier", name)
	}
	return l, nil
}

// bind adds or renews an address. As a /32 it is nobody's primary or secondary, so it takes no other with it
// when it goes. With the scope of the host it answers all the same, but the kernel never picks it as a source.
func (k kernel) bind(s site, d time.Duration) error {
	suffix := labelMark + k.tag
	seconds := int(d / time.Second)
	address := &netlink.Addr{
		IPNet: ipNet(netip.PrefixFrom(s.ip, 32)), LinkIndex: s.link.index, Scope: unix.RT_SCOPE_HOST,
		Label:    s.link.name[:min(len(s.link.name), unix.IFNAMSIZ-1-len(suffix))] + suffix,
		ValidLft: seconds, PreferedLft: seconds,
	}
	return k.inside(func() error {
		if err := netlink.AddrReplace(nil, address); err != nil || !s.route.IsValid() {
			return err
		}
		return netlink.RouteReplace(&netlink.Route{
			Dst: ipNet(s.route), LinkIndex: s.link.index, Scope: netlink.SCOPE_LINK, Protocol: routeProtocol, Priority: metric(s.ip),
		})
	})
}

// metric gives each address a route of its own to its subnet, which any of the operator's outranks.
func metric(ip netip.Addr) int { return int(1<<30 | binary.BigEndian.Uint32(ip.AsSlice())&(1<<30-1)) }

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), 32)}
}

// unbind succeeds once the host does not have the address as a virtual IP.
func (k kernel) unbind(ip netip.Addr) error {
	addresses, err := k.addresses()
	if err != nil {
		return err
	}
	for _, a := range addresses {
		if b := k.describe(a); b.ours && b.ip == ip {
			if err := k.inside(func() error { return netlink.AddrDel(nil, &a) }); err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) {
				return err
			}
		}
	}
	_ = k.sweepRoutes() // a route that stays is still true, and goes with the next sweep
	return nil
}

// sweepRoutes removes the routes whose virtual IPs have gone.
func (k kernel) sweepRoutes() error {
	routes, err := dump(k, func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	})
	if err != nil || len(routes) == 0 {
		return err
	}
	bindings, err := k.bindings()
	if err != nil {
		return err
	}
	for _, route := range routes {
		needed := slices.ContainsFunc(bindings, func(b binding) bool { return b.virtual && b.link == route.LinkIndex && metric(b.ip) == route.Priority })
		if route.Priority >= 1<<30 && !needed {
			route.Flags = 0 // the kernel refuses its own mark of a link that is down
			err = errors.Join(err, k.inside(func() error { return netlink.RouteDel(&route) }))
		}
	}
	return err
}
