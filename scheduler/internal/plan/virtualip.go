package plan

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"serviced/domain"
)

// failureMemory is how long a host is not offered a virtual IP that it could not bind, unless no other can have it.
const failureMemory = 5 * time.Minute

// virtualIP is one of the pool's. All but its claims may be forgotten, at the price of a slower move.
type virtualIP struct {
	domain.VirtualIP
	claims map[*host]domain.Claim
	// ours is set once a host has bound it, so that whoever answers for it is its last holder.
	ours bool
	// vacated is when it was first seen to have no claim, and next is where it was then to go.
	vacated time.Time
	next    *host
	// failures last until the host binds it, or its agent or its interfaces change.
	failures map[*host]failure
}

type failure struct {
	reason string
	until  time.Time // zero while the host still reports it
}

// SetIngress says whether any host of the cluster is labelled to serve public traffic.
func (p *Planner) SetIngress(chosen bool) {
	p.addressesStale = p.addressesStale || chosen != p.ingressChosen
	p.ingressChosen = chosen
}

// setVirtualIPs follows the pool's list, and takes back the claims on any others.
func (p *Planner) setVirtualIPs() {
	old := p.addresses
	p.addresses, p.addressesStale = map[string]*virtualIP{}, true
	for _, v := range p.pool.VirtualIPs {
		a := old[v.IP]
		if a == nil {
			a = &virtualIP{claims: map[*host]domain.Claim{}, failures: map[*host]failure{}}
		}
		a.VirtualIP, p.addresses[v.IP] = v, a
	}
	for _, h := range p.hosts {
		p.setClaims(h, h.claims)
		p.noteFailures(h, p.now)
	}
}

// setClaims notes the claims that a host has. The slice is never changed, as plans share it.
func (p *Planner) setClaims(h *host, claims []domain.Claim) {
	for _, claim := range h.claims {
		if a := p.addresses[claim.IP]; a != nil {
			delete(a.claims, h)
		}
	}
	h.claims = claims
	delete(p.claimants, h)
	for _, claim := range claims {
		p.claimants.add(h)
		if a := p.addresses[claim.IP]; a != nil {
			a.claims[h] = claim
		}
	}
}

// noteNetwork takes in a host's news of its interfaces and addresses.
func (p *Planner) noteNetwork(h *host, old *Host, now time.Time) {
	if len(p.addresses) == 0 || (old.Alive == h.Alive && reflect.DeepEqual(old.Network, h.Network)) {
		return
	}
	if old.Alive != h.Alive || !reflect.DeepEqual(old.Network.Interfaces, h.Network.Interfaces) {
		for _, a := range p.addresses {
			delete(a.failures, h)
		}
	}
	p.noteFailures(h, now)
	p.reviewAddresses()
}

func (p *Planner) noteFailures(h *host, now time.Time) {
	for _, a := range p.addresses {
		_, claimed := a.claims[h] // a host that returns may at first report on claims that it has lost
		switch held, last := h.Network.Held[a.IP], a.failures[h]; {
		case held.Bound || held.Taken:
			delete(a.failures, h)
		case held.Problem != "" && claimed:
			a.failures[h] = failure{reason: held.Problem}
		case last.reason != "" && last.until.IsZero():
			a.failures[h] = failure{reason: last.reason, until: now.Add(failureMemory)}
		}
	}
}

// reviewAddresses has every virtual IP and its users looked at.
func (p *Planner) reviewAddresses() {
	p.addressesStale = true
	for ip := range p.addresses {
		for i := 0; p.bands[ip] != nil && i < len(p.bands[ip].members); i++ {
			p.dirty.add(p.bands[ip].members[i])
		}
	}
}

// forgetHost is for one whose claims are gone.
func (p *Planner) forgetHost(h *host) {
	for _, a := range p.addresses {
		delete(a.failures, h)
		if a.next == h {
			a.next = nil
		}
	}
}

// incapable says what a host lacks for the address, if anything.
func (a *virtualIP) incapable(h *host) string {
	switch {
	case h.Network.NoVirtualIPs != "":
		return h.Network.NoVirtualIPs
	case !slices.ContainsFunc(h.Network.Interfaces, func(i domain.Interface) bool { return i.Name == a.BindInterface }):
		return fmt.Sprintf("it has no interface %s that is up", a.BindInterface)
	default:
		return ""
	}
}

// unfit is incapable, or else the host's own recent failure to bind the address.
func (a *virtualIP) unfit(h *host, now time.Time) string {
	if last := a.failures[h]; last.reason != "" && (last.until.IsZero() || last.until.After(now)) {
		return cmp.Or(a.incapable(h), last.reason)
	}
	return a.incapable(h)
}

// claimant is the host that holds the address, or the one that stands by. There are several only after a plan was written in part.
func (a *virtualIP) claimant(standBy bool) *host {
	hosts := slices.DeleteFunc(slices.Collect(maps.Keys(a.claims)), func(h *host) bool { return (a.claims[h].Manner == domain.StandBy) != standBy })
	if len(hosts) == 0 {
		return nil
	}
	return slices.MinFunc(hosts, func(x, y *host) int {
		return cmp.Or(first(x.Alive, y.Alive), first(x.Network.Held[a.IP].Bound, y.Network.Held[a.IP].Bound), cmp.Compare(x.ID, y.ID))
	})
}

// bearer is the host that holds the address or is about to, or nil.
func (a *virtualIP) bearer() *host { return cmp.Or(a.claimant(false), a.next) }

// keepsAddressesUntil is when a silent host's virtual IPs are taken from it. They wait neither for the pool's
// connection timeout nor after a mass loss: a wrong move costs little, as the two hosts settle it between them.
func (p *Planner) keepsAddressesUntil(h *host) time.Time {
	switch {
	case h.leaving():
		return time.Time{}
	case h.Leaving == domain.LeavingRestart:
		return latest(h.silentSince.Add(restartGrace), p.graceUntil)
	default:
		return p.graceUntil
	}
}

func (p *Planner) serves(h *host) bool {
	return !h.Network.NoEdge && (&domain.Host{PoolID: p.pool.ID, Labels: h.Labels}).Serves(p.pool.ID, p.ingressChosen)
}
