package vip

import (
	"fmt"
	"net"
	"net/netip"
	"time"

	"serviced/domain"
)

// link is an interface that claims name.
type link struct {
	name    string
	index   int
	mac     net.HardwareAddr
	problem string // why it can have no virtual IP now
}

// binding is an IPv4 address that the machine has.
type binding struct {
	ip     netip.Addr
	subnet netip.Prefix
	link   int
	// virtual is set if any agent bound it, and ours if this host's did.
	virtual, ours bool
}

// view is what the kernel last said of the interfaces that matter.
type view struct {
	at       time.Time
	unable   string
	links    map[string]link
	bindings []binding
}

// site is where and how a claim's address is bound, unless there is an obstacle.
type site struct {
	ip   netip.Addr
	link link
	// route is the address's subnet, if none of the interface's own addresses leads there.
	route    netip.Prefix
	obstacle domain.Holding
}

// refreshed looks at the kernel again, and has the wires listen for the claims' addresses.
// What cannot be read stays as it was, so that a hiccup drops no address.
func (v view) refreshed(k kernel, w *wires, claims []domain.Claim) view {
	next := view{at: time.Now(), links: map[string]link{}}
	var err error
	if next.bindings, err = k.bindings(); err != nil {
		if next.bindings = v.bindings; v.bindings == nil {
			next.unable = "cannot list its addresses: " + err.Error()
		}
	}
	wanted := map[string]interest{}
	for _, claim := range claims {
		name := claim.BindInterface
		l, seen := next.links[name]
		if !seen {
			if l, err = k.link(name); err != nil {
				if l, seen = v.links[name]; !seen {
					l.problem = fmt.Sprintf("cannot look up the interface %s: %v", name, err)
				}
			}
			next.links[name] = l
		}
		if s := next.site(claim); s.obstacle.Problem == "" {
			wanted[name] = interest{l, append(wanted[name].ips, s.ip)}
		}
	}
	for name, err := range w.listen(wanted) {
		next.links[name] = link{problem: fmt.Sprintf("cannot listen for ARP on %s: %v", name, err)}
	}
	return next
}

func (v view) site(claim domain.Claim) site {
	blocked := func(format string, args ...any) site {
		return site{obstacle: domain.Holding{Problem: fmt.Sprintf(format, args...)}}
	}
	if v.unable != "" {
		return blocked("the host cannot hold %s: %s", claim.IP, v.unable)
	}
	ip, err := netip.ParseAddr(claim.IP)
	if err != nil || !ip.Is4() || (!ip.IsGlobalUnicast() && !ip.IsLinkLocalUnicast()) {
		return blocked("%q is not an IPv4 address that a host can hold", claim.IP)
	}
	bits, size := net.IPMask(net.ParseIP(claim.Netmask).To4()).Size()
	if size == 0 || bits == 0 {
		return blocked("the netmask of %s is %q, not one such as 255.255.255.0", ip, claim.Netmask)
	}
	s := site{ip: ip, link: v.links[claim.BindInterface]}
	if s.link.problem != "" {
		return blocked("cannot bind %s: %s", ip, s.link.problem)
	}
	if !netip.PrefixFrom(ip, bits).IsSingleIP() {
		s.route = netip.PrefixFrom(ip, bits).Masked()
	}
	for _, b := range v.bindings {
		if b.ip == ip && !b.ours {
			// Any other host would find this one answering.
			s = blocked("%s is already an address of this machine, so it is left alone; take it off the machine, or choose another", ip)
			s.obstacle.Taken = true
			return s
		}
		if !b.virtual && b.link == s.link.index && !b.subnet.IsSingleIP() && b.subnet.Contains(ip) {
			s.route = netip.Prefix{}
		}
	}
	return s
}
