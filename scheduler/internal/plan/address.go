package plan

import (
	"fmt"
	"slices"
	"time"

	"serviced/domain"
)

// addressPatience is how long an old copy outlasts a healthy successor while their virtual IP has yet to move, unless it escorts another.
const addressPatience = time.Minute

// AddressWait says why a service that needs an address cannot start with the one that it has, if so.
func AddressWait(pool *domain.Pool, serviceID string, address domain.Address) string {
	switch {
	case address.IP == "":
		return fmt.Sprintf("it has an AddressConfig but no address; run `serviced service assign-ip %s`", serviceID)
	case address.HostID == "" && !slices.ContainsFunc(pool.VirtualIPs, func(v domain.VirtualIP) bool { return v.IP == address.IP }):
		return fmt.Sprintf("its address %s is not a virtual IP of pool %s; add it with `serviced pool add-virtual-ip`, or run `serviced service assign-ip %s`",
			address.IP, pool.ID, serviceID)
	default:
		return ""
	}
}

// tie keeps a service with its address. One that is on every host is wherever a virtual IP goes.
func (s *service) tie() tie {
	switch address := s.Control.Address; {
	case s.colocated():
		return tie{name: s.App + "/" + s.Colocate, perIndex: true}
	case address.HostID != "":
		return tie{hostID: address.HostID}
	case s.EveryHost || s.addressless:
		return tie{}
	default:
		return tie{name: address.IP}
	}
}

// binds reports whether an assignment is subject to its service's tie.
func (s *service) binds(a *domain.Assignment) bool {
	return s.colocated() || (a.Address != "" && a.Address == s.Control.Address.IP)
}

// needsAddress goes by the assignment's own settings, which may be older than the service's.
func (s *service) needsAddress(a *domain.Assignment) bool {
	return a.Address != "" || (s.NeedsAddress && a.Shape == s.shape(a.Index))
}

// misaddressed reports whether a run has another address than its service, or one that is no more.
func (r *run) misaddressed() bool {
	s := r.service
	return s.needsAddress(&r.Assignment) && (s.addressless || r.Address != s.Control.Address.IP)
}

// readdress gives an assignment that is like an earlier one its service's present address.
func (s *service) readdress(a domain.Assignment) domain.Assignment {
	ip := s.Control.Address.IP
	switch {
	case ip == "" || ip == a.Address || !s.needsAddress(&a):
	case a.Shape == s.shape(a.Index):
		a.Address, a.Ports = ip, s.Ports
	default:
		ports := a.Ports.List()
		for i := range ports {
			if ports[i].IP == a.Address {
				ports[i].IP = ip
			}
		}
		a.Address, a.Ports = ip, domain.JoinPorts(ports)
	}
	return a
}

// unfitFor says why a host cannot have a group, if so.
func (p *Planner) unfitFor(g group, h *host) string {
	if g.band == nil || p.addresses[g.name] == nil {
		return ""
	}
	return p.addresses[g.name].unfit(h, p.now)
}

// hintFor is the host that a group would rather have, or nil.
func (p *Planner) hintFor(g group) *host {
	if a := p.addresses[g.name]; a != nil {
		return a.bearer()
	}
	return nil
}

// forsaken reports whether a run is on a silent host that its virtual IP has left, or is free to leave.
func (p *Planner) forsaken(r *run) bool {
	h, s := r.host, r.service
	if h.Alive || s.band == nil || p.addresses[r.Address] == nil {
		return false
	}
	holder := p.addresses[r.Address].bearer()
	return (holder != nil && holder != h && h.Leaving != domain.LeavingRestart) || p.reached(s, p.keepsAddressesUntil(h))
}

// stranded reports whether a run is to follow its virtual IP now, though its host is not yet lost: no client can reach it there.
func (p *Planner) stranded(r *run) bool {
	return r.Address != "" && !r.Exclusive && !r.service.Exclusive && p.forsaken(r)
}

// awaitsAddress reports whether an old copy still gets the clients that its healthy successor is to have.
func (p *Planner) awaitsAddress(old, successor *run) bool {
	a := p.addresses[old.Address]
	if a == nil || old.Address != successor.Address || old.host == successor.host || successor.host.Network.Held[a.IP].Bound {
		return false
	}
	if !a.ours && !old.host.Network.Held[a.IP].Bound { // nobody reaches it there either
		return false
	}
	if old.escorts {
		old.outlasting = time.Time{}
		return true
	}
	if old.outlasting.IsZero() {
		old.outlasting = p.now
	}
	return !p.reached(old.service, old.outlasting.Add(addressPatience))
}

// explainTie says why the only host that will do cannot take an instance.
func (p *Planner) explainTie(want ask) string {
	s, h := want.service, p.hosts[want.hostID]
	address := s.Control.Address
	if h == nil {
		return fmt.Sprintf("no host fits: its address %s belongs to host %s, which is not in pool %s; run `serviced service assign-ip %s`",
			address.IP, want.hostID, p.pool.ID, s.ID)
	}
	_, broken := p.consider(want, h)
	return fmt.Sprintf("no host fits: %s, which is %s", p.describeTie(want), p.describe(want, broken.first(), h))
}

func (p *Planner) describeTie(want ask) string {
	s, name := want.service, want.hostID
	if h := p.hosts[want.hostID]; h != nil {
		name = h.Name
	}
	switch b := want.berth; {
	case b.own:
		return fmt.Sprintf("its volume %s is on host %s", b.volume, name)
	case b.entered:
		return fmt.Sprintf("its new volume must be beside volume %s, on host %s", b.volume, name)
	case b.hostID != "":
		return fmt.Sprintf("its new volume %s has its place on host %s", b.volume, name)
	}
	if s.colocated() {
		return fmt.Sprintf("it is colocated with %s on host %s", matesOf(s), name)
	}
	if want.group.band == nil {
		return fmt.Sprintf("its address %s belongs to host %s", s.Control.Address.IP, name)
	}
	return fmt.Sprintf("it shares virtual IP %s with %s on host %s", want.group.name, matesOf(s), name)
}
