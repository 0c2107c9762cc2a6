package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serviced/domain"
)

const (
	// releasePatience is how long a planned move waits for the old holder to let go.
	releasePatience = 700 * time.Millisecond
	// settling is how long a host must have been up before addresses are moved to it only to even things out.
	settling = 15 * time.Second
)

// claiming is one round of the virtual-IP loop. It follows each plan that may concern it, and its claims are written with that plan.
type claiming struct {
	*Planner
	load map[*host]int
	// moving is set if some address is between holders. Evening out waits for that, and so goes one address at a time.
	moving bool
}

func (p *Planner) claimAll() {
	if !p.addressesStale {
		return
	}
	p.addressesStale, p.addressAlarm = false, time.Time{}
	c := &claiming{Planner: p, load: map[*host]int{}}
	for h := range p.claimants {
		if kept := slices.DeleteFunc(slices.Clone(h.claims), func(claim domain.Claim) bool { return p.addresses[claim.IP] == nil }); len(kept) < len(h.claims) {
			c.write(h, kept)
		}
		c.load[h] = len(h.claims)
	}
	addresses := slices.SortedFunc(maps.Values(p.addresses), func(a, b *virtualIP) int {
		// Those that have no choice come first, so that the others spread around them.
		return cmp.Or(first(p.bands[a.IP] != nil, p.bands[b.IP] != nil), cmp.Compare(a.IP, b.IP))
	})
	for _, a := range addresses {
		c.learn(a)
		c.decide(a)
	}
	var notes []string
	for _, a := range addresses {
		c.evenOut(a)
		if note := c.note(a); note != "" {
			notes = append(notes, note)
		}
	}
	slices.Sort(notes)
	p.backlogStale = p.backlogStale || !slices.Equal(notes, p.addressNotes)
	p.addressNotes = notes
}

// passed reports whether a moment has come, and otherwise asks for another round when it does.
func (c *claiming) passed(at time.Time) bool {
	if at.After(c.now) {
		c.addressAlarm = earliest(c.addressAlarm, at)
	}
	return !at.After(c.now)
}

// learn finds out whether the address is the pool's own, or may be another machine's.
func (c *claiming) learn(a *virtualIP) {
	for _, last := range a.failures {
		c.passed(last.until)
	}
	holder := a.claimant(false)
	if holder == nil {
		a.ours = a.ours || slices.ContainsFunc(c.hostsByName(), func(h *host) bool {
			return h.Alive && h.Network.Held[a.IP].Bound && !h.Network.Held[a.IP].Taken
		})
		return
	}
	held := holder.Network.Held[a.IP]
	a.ours = !held.Taken && (a.ours || held.Bound || a.claims[holder].Manner == domain.TakeOver)
}

func (c *claiming) decide(a *virtualIP) {
	holder := a.claimant(false)
	if holder != nil && !holder.Alive && !c.passed(c.keepsAddressesUntil(holder)) {
		c.cover(a, holder)
		return
	}
	switch to := c.destination(a, holder); {
	case to == nil && holder != nil && !holder.Removing, to != nil && to == holder:
		c.set(a, holder, a.claims[holder].Manner, nil)
	case to == nil:
		a.ours = false // by the time that a host can have it, another machine may
		c.set(a, nil, "", nil)
		a.vacated, a.next = time.Time{}, nil
	default:
		c.move(a, to)
	}
}

// cover leaves a silent holder its claim. Unless it is restarting, another host stands by, and takes its place if it gets no answer.
func (c *claiming) cover(a *virtualIP, holder *host) {
	standBy := a.claimant(true)
	switch {
	case holder.Leaving == domain.LeavingRestart && !c.passed(holder.silentSince.Add(restartGrace)):
		standBy = nil
	case standBy != nil && standBy.Alive && standBy.Network.Held[a.IP].Bound:
		c.set(a, standBy, domain.TakeOver, nil)
		c.addressAlarm = c.now // it may not be the best host to keep it
		return
	case standBy == nil || !c.fit(a, standBy):
		standBy = c.best(a)
	}
	c.set(a, holder, a.claims[holder].Manner, standBy)
}

// move takes the address from its holder, and gives it to another host once no live one has it.
func (c *claiming) move(a *virtualIP, to *host) {
	if a.vacated.IsZero() {
		a.vacated = c.now
	}
	standsBy := a.claimant(true) == to
	held := slices.ContainsFunc(c.hostsByName(), func(h *host) bool { return h != to && h.lists(a.IP) })
	switch {
	case held && !standsBy && !c.passed(a.vacated.Add(releasePatience)):
		c.set(a, nil, "", nil)
		a.next, c.moving = to, true
	case a.ours:
		c.set(a, to, domain.TakeOver, nil)
	default:
		c.set(a, to, domain.ProbeFirst, nil)
	}
}

func (h *host) lists(ip string) bool {
	_, listed := h.Network.Held[ip]
	return listed && h.Alive
}

// releasing reports whether a planned move waits for a host.
func (p *Planner) releasing(h *host) bool {
	for ip := range h.Network.Held {
		if a := p.addresses[ip]; a != nil && a.next != nil && h.lists(ip) {
			return true
		}
	}
	return false
}

// set makes these the only claims on an address. Either host may be nil.
func (c *claiming) set(a *virtualIP, holder *host, manner domain.Manner, standBy *host) {
	want := map[*host]domain.Claim{}
	if standBy != nil {
		want[standBy] = domain.Claim{VirtualIP: a.VirtualIP, Manner: domain.StandBy}
	}
	if holder != nil {
		want[holder] = domain.Claim{VirtualIP: a.VirtualIP, Manner: manner}
		a.vacated, a.next = time.Time{}, nil
	}
	if maps.Equal(want, a.claims) {
		return
	}
	concerned := maps.Clone(a.claims)
	maps.Copy(concerned, want)
	for h := range concerned {
		claims := slices.DeleteFunc(slices.Clone(h.claims), func(claim domain.Claim) bool { return claim.IP == a.IP })
		if claim, wanted := want[h]; wanted {
			claims = append(claims, claim)
			slices.SortFunc(claims, func(x, y domain.Claim) int { return cmp.Compare(x.IP, y.IP) })
		}
		if !slices.Equal(claims, h.claims) {
			c.write(h, claims)
		}
	}
	if users := c.bands[a.IP]; users != nil {
		c.stir(users)
	}
}

func (c *claiming) write(h *host, claims []domain.Claim) {
	if len(claims) == 0 {
		claims = nil
	}
	c.setClaims(h, claims)
	c.load[h] = len(claims)
	c.changed.add(h)
}

// note says why an address is not bound where it should be, if that needs an operator.
func (c *claiming) note(a *virtualIP) string {
	h := a.bearer()
	if h != nil && h.Alive && h.Network.Held[a.IP].Taken {
		return fmt.Sprintf("virtual IP %s on interface %s of host %s: %s", a.IP, a.BindInterface, h.Name, h.Network.Held[a.IP].Problem)
	}
	if (h != nil && h.Alive && !h.leaving() && a.unfit(h, c.now) == "") || c.best(a) != nil {
		return ""
	}
	counts, examples := map[string]int{}, map[string]string{}
	for _, h := range slices.Backward(c.hostsByName()) {
		reason := cmp.Or(h.closed(), a.unfit(h, c.now))
		counts[reason], examples[reason] = counts[reason]+1, h.Name
	}
	var parts []string
	for reason, count := range counts {
		who := examples[reason]
		if count > 1 {
			who += fmt.Sprintf(" and %d more", count-1)
		}
		parts = append(parts, who+": "+reason)
	}
	slices.Sort(parts)
	const maxParts = 5
	return fmt.Sprintf("no host can take virtual IP %s on interface %s: %s", a.IP, a.BindInterface,
		cmp.Or(strings.Join(parts[:min(len(parts), maxParts)], "; "), "the pool has no hosts"))
}
