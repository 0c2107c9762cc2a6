package plan

import (
	"cmp"
	"fmt"
	"slices"

	"serviced/domain"
)

// A volume on a host's own disk pins its users to that host, from when it is entered. Until then its place
// is that of its kin: the host of those that are entered, or else of the first hold that would make one.

// beingMoved is why an instance stays on a host that is to be emptied.
const beingMoved = "it runs on, as its volume is being moved"

// ledger is what an application has on disks. It never changes, so what is worked out from it can be kept.
type ledger struct {
	domain.Data
	pool domain.Pool
	kin  kinship
}

// footing is what a ledger means for one run.
type footing struct {
	ledger *ledger
	// locked is set if one of its volumes is, and stale if they are no longer the copies that it was placed with.
	locked, stale bool
	// pinned is set if its host has one of them, and fresh if one has yet to be entered.
	pinned, fresh bool
}

func (r *run) footing() footing {
	l := r.service.ledger
	if r.Volumes == "" || l == nil {
		return footing{}
	}
	if r.judged.ledger != l {
		names := r.Volumes.List()
		r.judged = footing{ledger: l, stale: r.Data != l.Stamp(names, &l.pool)}
		for _, name := range names {
			live, entered := l.Volumes[name]
			r.judged.locked = r.judged.locked || live.Locked != ""
			r.judged.pinned = r.judged.pinned || live.HostID == r.host.ID
			r.judged.fresh = r.judged.fresh || !entered
		}
	}
	return r.judged
}

// suspended reports whether a run must stop for the sake of its application's data.
func (r *run) suspended() bool {
	f := r.footing()
	return r.service.Halted != "" || f.locked || f.stale
}

// sheltered reports whether a run stays on a host that is being emptied, until its volume has left.
func (r *run) sheltered() bool { return r.footing().pinned && !r.service.EveryHost }

// noteSheltered says why instances stay on hosts that are being emptied.
func (s *service) noteSheltered() {
	if !s.usesVolumes() {
		return
	}
	for index := range s.slots {
		r := s.keeper(index)
		if r != nil && r.sheltered() && (r.host.Draining || r.host.Removing) && s.hold(index) == nil && s.stuck[index].reason == "" {
			s.stick(index, wait{reason: beingMoved, routine: true})
		}
	}
}

// expelled reports whether a run's host is leaving, and will not wait for it.
func (r *run) expelled() bool { return r.host.leaving() && (!r.sheltered() || !r.host.tarries()) }

// tarries reports whether a host is being removed, and still works.
func (h *host) tarries() bool {
	return h.Removing && !h.Gone && (h.Alive || h.Leaving == domain.LeavingRestart) && h.Leaving != domain.LeavingShutdown
}

func (s *service) stamp(a domain.Assignment) domain.Assignment {
	if a.Volumes != "" && s.ledger != nil {
		a.Data = s.ledger.Stamp(a.Volumes.List(), &s.ledger.pool)
	}
	return a
}

func volumeBytes(a *domain.Assignment) int {
	const overhead = 40 // two keys and a stamp
	if a.Volumes == "" {
		return 0
	}
	return len(a.Volumes) + overhead
}

// berth is where an assignment's volumes let it be.
type berth struct {
	// hostID is the only host that will do, if set, and volume the reason.
	hostID, volume string
	// entered is set if that volume is, and own unless it is only kin. fresh is set if any of the assignment's own is not entered.
	entered, own, fresh bool
	// obstacle says why no host will do.
	obstacle wait
}

func (p *Planner) berthOf(s *service, volumes domain.VolumeNames) (b berth) {
	l := s.ledger
	if volumes == "" || l == nil {
		return b
	}
	var fresh []string
	for _, name := range volumes.List() {
		switch live, entered := l.Volumes[name]; {
		case !entered:
			b.fresh, fresh = true, append(fresh, name)
		case live.Locked != "":
			return berth{obstacle: wait{reason: fmt.Sprintf("its volume %s is locked: %s", name, live.Locked), routine: true}}
		case live.PoolID != p.pool.ID:
			b.obstacle.reason = fmt.Sprintf("its volume %s is in pool %s; move the service there, or bring the volume here with `serviced volume move`", name, live.PoolID)
		case live.HostID == "" || live.HostID == b.hostID:
		case b.hostID == "":
			b.hostID, b.volume, b.entered, b.own = live.HostID, name, true, true
		default:
			b.obstacle.reason = p.explainParted(l.Volumes[b.volume].Copy, live.Copy)
		}
	}
	if b.hostID != "" || len(fresh) == 0 || p.pool.Shared.Path != "" {
		return b
	}
	for _, name := range l.kin.of(fresh) {
		if live := l.Volumes[name]; live.HostID != "" && live.PoolID == p.pool.ID {
			b.hostID, b.volume, b.entered = live.HostID, name, true
			return b
		}
	}
	if founder := p.founder(l.kin[fresh[0]]); founder != nil {
		b.hostID, b.volume = founder.host.ID, fresh[0]
	}
	return b
}

// explainParted says how to bring two volumes onto one host. Nothing can be moved from a host that is lost.
func (p *Planner) explainParted(a, b domain.Copy) string {
	advice := "bring them together with `serviced volume move`"
	for _, c := range []domain.Copy{a, b} {
		if h := p.hosts[c.HostID]; h == nil || h.Gone {
			advice = fmt.Sprintf("%s is gone, so bring %s back with `serviced volume restore`, or give it up with `serviced volume remove`", p.hostName(c.HostID), c.Name)
		}
	}
	return fmt.Sprintf("its volumes %s and %s are on different hosts, %s and %s; %s", a.Name, b.Name, p.hostName(a.HostID), p.hostName(b.HostID), advice)
}

func (p *Planner) hostName(id string) string {
	if h := p.hosts[id]; h != nil {
		return h.Name
	}
	return id
}

// moor narrows an ask to where its volumes are, or to hosts that could take all that will share them.
func (p *Planner) moor(want *ask, a *domain.Assignment) {
	s := want.service
	want.berth = p.berthOf(s, a.Volumes)
	switch b := &want.berth; {
	case b.obstacle.reason != "":
	case b.hostID != "" && want.hostID != "" && b.hostID != want.hostID:
		tied := *want
		tied.berth = berth{}
		b.obstacle.reason = fmt.Sprintf("its volume %s is on host %s, but %s; run `serviced volume move`, or `serviced service assign-ip %s IP`",
			b.volume, p.hostName(b.hostID), p.describeTie(tied), s.ID)
	case b.hostID != "":
		want.hostID, want.hint, want.mates = b.hostID, nil, nil
	case b.fresh && !s.EveryHost && want.hostID == "" && p.pool.Shared.Path == "":
		alone := want.mates
		if mates := p.kinBeside(want, a); len(mates) > 0 {
			if want.mates = &mates; p.newMarket(*want).best() == nil {
				want.mates = alone // a part is better than nothing
			}
		}
	}
}

// unmoored reports whether a hold's volumes rule out its host. What other holds have chosen does not count, as they may yet be dropped.
func (p *Planner) unmoored(hold *run) bool {
	b := p.berthOf(hold.service, hold.Volumes)
	return b.obstacle.reason != "" || (b.entered && b.hostID != hold.host.ID) || (b.fresh && p.diskTrouble(hold.host) != "")
}

// diskTrouble says why no volume should be made on a host, if so.
func (p *Planner) diskTrouble(h *host) string {
	shared := p.pool.Shared.Path
	for i := 0; h.Stock != nil && i < len(h.Stock.Disks); i++ {
		disk := &h.Stock.Disks[i]
		if trouble := cmp.Or(disk.Problem, disk.Filling); trouble != "" && disk.Shared == (shared != "") && (!disk.Shared || within(disk.Path, shared)) {
			return trouble
		}
	}
	return ""
}

// volumeHost is the host that a group's volumes hold it to, for as long as that one can serve.
func (p *Planner) volumeHost(g group) *host {
	for _, s := range g.members {
		for n := 0; s.usesVolumes() && n < s.Count; n++ {
			index := s.nth(n)
			a := s.readdress(s.outline(index))
			if keeper := s.keeper(index); keeper != nil && !keeper.renewing() {
				a = s.readdress(keeper.Assignment)
			}
			if a.Volumes == "" || !s.binds(&a) {
				continue
			}
			b := p.berthOf(s, a.Volumes)
			if h := p.hosts[b.hostID]; b.entered && h != nil && h.Alive && (!h.leaving() || h.tarries()) && p.unfitFor(g, h) == "" {
				return h
			}
		}
	}
	return nil
}

// explainBerth says why the host that has an instance's volume cannot take it.
func (p *Planner) explainBerth(want ask) string {
	const loss = "run `serviced volume restore` to go on from a snapshot, or `serviced volume remove` to start empty"
	h, where := p.hosts[want.hostID], p.describeTie(want)
	switch {
	case h == nil:
		return where + ", which was removed; " + loss
	case h.Gone:
		return where + ", which was declared gone; bring it back, or " + loss
	case !h.Alive:
		return fmt.Sprintf("%s, which is silent; if it is lost for good, run `serviced host declare-gone %s`, and then %s", where, h.ID, loss)
	}
	_, broken := p.consider(want, h)
	text := fmt.Sprintf("no host fits: %s, which is %s", where, p.describeOne(want, broken.first(), h))
	if want.berth.entered && h.up() {
		text += "; `serviced volume move` takes it elsewhere"
	}
	return text
}

// mooring is the indexes of a service on every host whose volumes are each their own, and exist.
type mooring struct {
	indexes set[int]
	// homes holds the lowest of them that is on each host and not in use elsewhere, by the host's ID.
	homes map[string]int
}

func (p *Planner) mooredIndexes(s *service) (m mooring) {
	if !s.HasData || s.ledger == nil {
		return m
	}
	m = mooring{indexes: set[int]{}, homes: map[string]int{}}
	for index := range len(s.ledger.Volumes) + len(p.hosts) {
		names, next := s.volumeNames(index), s.volumeNames(index+1)
		for _, name := range names {
			if live := s.ledger.Volumes[name]; live.HostID != "" && !slices.Contains(next, name) {
				m.indexes.add(index)
				elsewhere := slices.ContainsFunc(s.slots[index], func(r *run) bool { return r.host.ID != live.HostID })
				if _, taken := m.homes[live.HostID]; !taken && !elsewhere {
					m.homes[live.HostID] = index
				}
			}
		}
	}
	return m
}
