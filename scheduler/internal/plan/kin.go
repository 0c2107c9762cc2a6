package plan

import (
	"maps"
	"slices"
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

// kinship holds each volume's kin, by name.
type kinship map[string]*kin

// kinOf joins the volumes that any one instance uses. Stopped services count, or they might never start again.
func kinOf(services []Service) kinship {
	k := kinship{}
	for i := range services {
		s := &services[i]
		for index := 0; s.HasData && index < s.Instances; index++ {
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
// an instance that uses both, or of a virtual IP that their users share.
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
	return k.of(names)
}

func (s *Service) volumeNames(index int) []string {
	if !s.HasData || s.Volumes == nil {
		return nil
	}
	return s.Volumes.VolumeNames(s.ID, index)
}
