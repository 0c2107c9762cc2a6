package plan

import (
	"maps"
	"slices"

	"serviced/domain"
)

// Volumes names the volumes of each instance.
type Volumes interface {
	VolumeNames(serviceID string, index int) []string
}

type slot struct {
	serviceID string
	index     int
}

// kin is volumes that must be on one host, if they are on hosts' own disks, and the slots that use them.
type kin struct {
	names []string
	slots []slot
}

func (k *kin) has(name string) bool { return slices.Contains(k.names, name) }

// kinship holds each volume's kin, by name.
type kinship map[string]*kin

// kinOf joins the volumes that any one instance uses. Stopped services count, or they might never start again.
func kinOf(services []Service) kinship {
	k, most := kinship{}, 0
	for i := range services {
		if !services[i].Job {
			most = max(most, services[i].Instances)
		}
	}
	for i := range services {
		s := &services[i]
		if !s.HasData {
			continue
		}
		indexes := s.possible()
		if s.EveryHost { // it may have any index that another has
			indexes = upTo(most)
		}
		for index := range indexes {
			if joined := k.join(s.volumeNames(index)); joined != nil {
				joined.slots = append(joined.slots, slot{s.ID, index})
			}
		}
	}
	return k
}

func (k kinship) join(names []string) (joined *kin) {
	for _, name := range names {
		other := k[name]
		if other == nil {
			other = &kin{names: []string{name}}
			k[name] = other
		}
		if joined == nil || joined == other {
			joined = other
			continue
		}
		if len(other.names) > len(joined.names) {
			joined, other = other, joined
		}
		joined.names, joined.slots = append(joined.names, other.names...), append(joined.slots, other.slots...)
		for _, moved := range other.names {
			k[moved] = joined
		}
	}
	return joined
}

// of lists some volumes and all their kin, in order.
func (k kinship) of(names []string) []string {
	all := set[string]{}
	for _, name := range names {
		if k[name] != nil && !all.has(name) {
			for _, relative := range k[name].names {
				all.add(relative)
			}
		}
		all.add(name)
	}
	return slices.Sorted(maps.Keys(all))
}

// Companions lists the volumes that must be on one host with some others, and those: for the sake of
// an instance or a Colocate group that uses both, or of a virtual IP that their users share.
func Companions(services []Service, names []string) []string {
	k, byAddress := kinOf(services), map[string][]string{}
	for i := range services {
		s := &services[i]
		address := s.Control.Address
		for index := 0; s.NeedsAddress && address.IP != "" && !s.EveryHost && index < s.Instances; index++ {
			byAddress[address.IP] = append(byAddress[address.IP], s.volumeNames(index)...)
		}
	}
	for _, together := range byAddress {
		k.join(together)
	}
	for _, u := range usersIn(services) {
		k.join(u.names)
	}
	return k.of(names)
}

// user is an instance, and the volumes that pin it: its own, or those of its Colocate group.
type user struct {
	*Service
	index int
	names []string
}

func usersIn(services []Service) (users []user) {
	type pod struct {
		colocate string
		index    int
	}
	pooled := map[pod][]string{}
	for i := range services {
		s := &services[i]
		if s.Colocate == "" {
			continue
		}
		for index := range s.roomFor() {
			pooled[pod{s.Colocate, index}] = append(pooled[pod{s.Colocate, index}], s.volumeNames(index)...)
		}
	}
	for i := range services {
		s := &services[i]
		for index := range s.roomFor() {
			names, colocated := pooled[pod{s.Colocate, index}]
			if !colocated {
				names = s.volumeNames(index)
			}
			if len(names) > 0 {
				users = append(users, user{s, index, names})
			}
		}
	}
	return users
}

func (u user) usesAny(names []string) bool {
	return slices.ContainsFunc(u.names, func(name string) bool { return slices.Contains(names, name) })
}

func (s *Service) volumeNames(index int) []string {
	if !s.HasData || s.Volumes == nil {
		return nil
	}
	return s.Volumes.VolumeNames(s.ID, index)
}

// founder is the hold that chooses the host for some kin, none of which is entered, or nil.
func (p *Planner) founder(k *kin) *run {
	for i := 0; k != nil && i < len(k.slots); i++ {
		s, indexes := p.services[k.slots[i].serviceID], []int{k.slots[i].index}
		if s == nil {
			continue
		}
		if s.EveryHost { // it may have more than are listed
			indexes = slices.Sorted(maps.Keys(s.slots))
		}
		for _, index := range indexes {
			if hold := s.hold(index); hold != nil && hold.footing().fresh && !hold.unwanted() && slices.ContainsFunc(hold.Volumes.List(), k.has) {
				return hold
			}
		}
	}
	return nil
}

// kinBeside is what the others need that will share an assignment's new volumes, and any mates that it has already.
func (p *Planner) kinBeside(own *ask, a *domain.Assignment) (asks []ask) {
	if own.mates != nil {
		asks = slices.Clone(*own.mates)
	}
	p.eachVacantKin(own.service, a, func(s *service, other domain.Assignment) {
		mate := ask{service: s, request: other.Resources, runtime: other.Runtime, ports: other.Ports, gpu: s.askCards(&other)}
		if s.binds(&other) {
			p.bind(&mate, other.Index)
			mate.mates = nil
		}
		if own.mates == nil || mate.group != own.group {
			asks = append(asks, mate)
		}
	})
	return asks
}

// eachVacantKin visits the drafts of the other slots that will share an assignment's volumes, and need a host.
func (p *Planner) eachVacantKin(own *service, a *domain.Assignment, visit func(*service, domain.Assignment)) {
	k := own.ledger.kin[a.Volumes.List()[0]]
	for i := 0; k != nil && i < min(len(k.slots), domain.MaxHostInstances); i++ {
		s, index := p.services[k.slots[i].serviceID], k.slots[i].index
		if s != nil && !s.EveryHost && s.has(index) && s.vacant(index) && (s != own || index != a.Index) {
			visit(s, s.draft(index))
		}
	}
}

// gatherKin reserves the room that was found for the others who share a new volume, before another service can take it.
func (p *Planner) gatherKin(own *service, a *domain.Assignment, h *host) {
	p.eachVacantKin(own, a, func(s *service, other domain.Assignment) {
		if p.dirty.has(s) && !s.inUnit() && p.admits(p.askFor(s, &other, nil), h) {
			p.assign(s, other, h)
		}
	})
}

// addSharers has all of an application's services that share volumes looked at, if one is.
func (p *Planner) addSharers() {
	changed := set[*app]{}
	for s := range p.dirty {
		if s.HasData && p.apps[s.App] != nil && p.apps[s.App].sharers.has(s.ID) {
			changed.add(p.apps[s.App])
		}
	}
	for a := range changed {
		for id := range a.sharers {
			if s := p.services[id]; s != nil {
				p.dirty.add(s)
			}
		}
	}
}
