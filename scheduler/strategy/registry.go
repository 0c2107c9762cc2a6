package strategy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
)

// Registry holds strategies by name. It must not change once a master has it.
type Registry map[string]Strategy

// Add registers a strategy under a name that none has yet, which begins with domain.CustomStrategyPrefix.
func (r Registry) Add(name string, s Strategy) error {
	if err := domain.ValidateCustomStrategy(name); err != nil {
		return err
	}
	if _, taken := r[name]; taken {
		return fmt.Errorf("strategy %q: there is one of that name already", name)
	}
	if (s.Rank == nil) == (s.Learn == nil) {
		return fmt.Errorf("strategy %q: it must have one of Rank and Learn", name)
	}
	r[name] = s
	return nil
}

// Names lists the strategies in order.
func (r Registry) Names() []string { return slices.Sorted(maps.Keys(r)) }

// Spelling is the registered form of a name given in any letter case.
func (r Registry) Spelling(name string) (string, error) {
	names := r.Names()
	for _, known := range names {
		if strings.EqualFold(known, name) {
			return known, nil
		}
	}
	return "", domain.Errorf(domain.Invalid, "there is no strategy %q; choose from %s", name, strings.Join(names, ", "))
}
