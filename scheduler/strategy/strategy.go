// Package strategy ranks the hosts that could take an instance.
package strategy

import (
	"maps"
	"slices"
	"strings"

	"serviced/domain"
)

// Candidate is a host with room for one more instance of a service.
type Candidate struct {
	Capacity domain.Resources
	// Committed is the sum of the host's requests, with the newcomer's added.
	Committed domain.Resources
	// Instances counts what the host has already, and Siblings those of the newcomer's service.
	Instances int
	Siblings  int
	// Weightless is set if the newcomer requests nothing.
	Weightless bool
}

// Score is the committed fraction of the host's cores plus that of its memory.
func (c Candidate) Score() float64 {
	return float64(c.Committed.Millicores)/float64(max(c.Capacity.Millicores, 1)) +
		float64(c.Committed.Memory)/float64(max(c.Capacity.Memory, 1))
}

// Overcommitted reports whether the newcomer requests something, and more cores would be requested than the host has.
// Such hosts come after all others, whatever their rank.
func (c Candidate) Overcommitted() bool { return !c.Weightless && c.shortOfCores() }

func (c Candidate) shortOfCores() bool { return c.Committed.Millicores > c.Capacity.Millicores }

// Rank orders hosts element by element, lowest first. Equal ranks go by the hosts' names.
type Rank [3]float64

// Strategy ranks a candidate, or refuses it. The answer may depend on nothing else.
type Strategy func(Candidate) (rank Rank, ok bool)

// Registry holds strategies by name.
type Registry map[string]Strategy

// Builtin is a new registry with the built-in strategies.
func Builtin() Registry {
	return Registry{
		domain.StrategyBalance:         balance,
		domain.StrategyLeastCommitted:  balance,
		domain.StrategyPack:            pack,
		domain.StrategyNone:            firstFit,
		domain.StrategyPreferSeparate:  preferSeparate,
		domain.StrategyRequireSeparate: requireSeparate,
	}
}

// Spelling is the registered form of a name given in any letter case.
func (r Registry) Spelling(name string) (string, error) {
	names := slices.Sorted(maps.Keys(r))
	for _, known := range names {
		if strings.EqualFold(known, name) {
			return known, nil
		}
	}
	return "", domain.Errorf(domain.Invalid, "there is no strategy %q; choose from %s", name, strings.Join(names, ", "))
}

// balance goes by counts for what requests nothing: that changes no score, so all of it would go to one host.
func balance(c Candidate) (Rank, bool) {
	if c.Weightless {
		return Rank{float64(c.Siblings), float64(c.Instances)}, true
	}
	return Rank{c.Score(), float64(c.Instances)}, true
}

// pack and firstFit spread whatever no host has the cores for, rather than bury one host in it.
func pack(c Candidate) (Rank, bool) {
	if c.shortOfCores() {
		return balance(c)
	}
	return Rank{-c.Score(), -float64(c.Instances)}, true
}

func firstFit(c Candidate) (Rank, bool) {
	if c.shortOfCores() {
		return balance(c)
	}
	return Rank{}, true
}

func preferSeparate(c Candidate) (Rank, bool) {
	rank, _ := balance(c)
	return Rank{float64(c.Siblings), rank[0], rank[1]}, true
}

func requireSeparate(c Candidate) (Rank, bool) {
	rank, _ := balance(c)
	return rank, c.Siblings == 0
}
