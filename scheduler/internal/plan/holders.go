package plan

import (
	"cmp"
	"slices"

	"serviced/domain"
)

// closed says why a host is given no address at all, if so.
func (h *host) closed() string {
	switch {
	case h.leaving():
		return "it is shut down, declared gone or being removed"
	case !h.up():
		return "it is silent or restarting"
	case h.Draining:
		return "it is draining"
	default:
		return ""
	}
}

func (c *claiming) fit(a *virtualIP, h *host) bool {
	return h.closed() == "" && a.unfit(h, c.now) == ""
}

// best is the fit host that an address without users would go to, or nil.
func (c *claiming) best(a *virtualIP) *host {
	return c.bestOf(a, func(h *host) bool { return c.fit(a, h) })
}

func (c *claiming) bestOf(a *virtualIP, admits func(*host) bool) (best *host) {
	for _, h := range c.hostsByName() {
		if admits(h) && (best == nil || cmp.Or(first(c.serves(h), c.serves(best)), first(!h.Cordoned, !best.Cordoned),
			first(a.failures[h].reason == "", a.failures[best].reason == ""), cmp.Compare(c.load[h], c.load[best])) < 0) {
			best = h
		}
	}
	return best
}

// destination is where an address should be now, or nil if no host is better than its holder, which may be nil too.
func (c *claiming) destination(a *virtualIP, holder *host) *host {
	if h := c.usersHost(a, holder); h != nil {
		return h
	}
	switch standBy := a.claimant(true); {
	case holder != nil && holder.Alive && holder.Leaving == domain.LeavingRestart && !holder.leaving():
		return holder
	case holder != nil && c.fit(a, holder) && c.serves(holder):
		return holder
	case standBy != nil && (holder == nil || !holder.Alive) && c.fit(a, standBy):
		c.addressAlarm = c.now // it may not be the best host to keep it
		return standBy
	}
	switch best := c.best(a); {
	case holder != nil && c.fit(a, holder) && !c.serves(best):
		return holder
	case best != nil:
		return best
	case holder != nil && holder.Alive && !holder.leaving() && a.incapable(holder) == "":
		return holder
	default: // a host that is draining, or that failed before, is better than none
		return c.bestOf(a, func(h *host) bool { return h.up() && !h.leaving() && a.incapable(h) == "" })
	}
}

// uses reports whether a run is meant to be reached at an address, and only on its own host.
func (r *run) uses(a *virtualIP) bool {
	return r.Address == a.IP && r.Order == domain.OrderRun && !r.service.EveryHost
}

// usersHost is where an address must be for the sake of its users, or nil.
func (c *claiming) usersHost(a *virtualIP, holder *host) *host {
	able := func(h *host) bool {
		staying := h != nil && (!h.leaving() || (h.tarries() && slices.ContainsFunc(h.runs, func(r *run) bool { return r.uses(a) })))
		return staying && h.Alive && (h.up() || h == holder) && a.unfit(h, c.now) == ""
	}
	var home *host
	var runs []*run
	if users := c.bands[a.IP]; users != nil {
		home, runs = c.hostOf(users.groupOf(0), nil), users.groupOf(0).runs()
	}
	if able(home) {
		// In a planned move it stays for as long as some user can be reached only where it is.
		if able(holder) && slices.ContainsFunc(runs, func(r *run) bool { return r.host == holder && r.uses(a) && r.serving() && !r.relievedOn(home) }) {
			return holder
		}
		return home
	}
	// Users that should leave their host, or the address, and cannot yet, are still better reached than not.
	if able(holder) && slices.ContainsFunc(holder.runs, func(r *run) bool { return r.uses(a) }) {
		return holder
	}
	if i := slices.IndexFunc(runs, func(r *run) bool { return r.uses(a) && able(r.host) }); i >= 0 {
		return runs[i].host
	}
	return nil
}

// relievedOn reports whether a run's slot is served on a host.
func (r *run) relievedOn(h *host) bool {
	return slices.ContainsFunc(r.service.slots[r.Index], func(other *run) bool {
		return other.host == h && other.Order == domain.OrderRun && other.Address == r.Address && other.healthy()
	})
}

// evenOut moves an address that has no users to a host that has at least two fewer.
func (c *claiming) evenOut(a *virtualIP) {
	holder := a.claimant(false)
	if c.moving || holder == nil || c.load[holder] < 2 || !holder.up() || !holder.Network.Held[a.IP].Bound || c.usersHost(a, holder) != nil {
		return
	}
	to := c.best(a)
	if to != nil && c.load[holder] >= c.load[to]+2 && !to.Cordoned && a.failures[to].reason == "" && c.passed(to.upSince.Add(settling)) {
		c.move(a, to)
	}
}
