package strategy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"serviced/domain"
)

// Registry holds strategies by name. It must not change once a master has it.
type Registry map[string]Strategy

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,62}$`)

// Add registers a strategy under a name that none has yet, in any letter case.
func (r Registry) Add(name string, s Strategy) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("strategy %q: a name is a letter and then up to 62 letters, digits, - or _", name)
	}
	if known, err := r.Spelling(name); err == nil {
		return fmt.Errorf("strategy %q: there is one named %s already", name, known)
	}
	if (s.Rank == nil) == (s.Learn == nil) {
		return fmt.Errorf("strategy %q: it must have either Rank or Learn", name)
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
