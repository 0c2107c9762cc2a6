package domain

import (
	"cmp"
	"slices"
	"strings"
)

// Taint keeps off a host all services that do not tolerate it: "KEY" or "KEY=VALUE".
type Taint string

// Toleration lets a service onto hosts with a taint: "KEY" for any value, "KEY=VALUE", or "*" for all taints.
type Toleration string

const (
	// TolerateAll matches every taint.
	TolerateAll Toleration = "*"
	// MaxTaints is the most taints that a host may have, and the most tolerations that a service may.
	MaxTaints = 64
	// MaxCPUClass is the highest class that a host can be given.
	MaxCPUClass = 100
)

// Key is the part before any value. A host has at most one taint with each key.
func (t Taint) Key() string {
	key, _, _ := strings.Cut(string(t), "=")
	return key
}

// Validate checks a taint's form.
func (t Taint) Validate() error {
	if !isPair(string(t)) {
		return Errorf(Invalid, "the taint %.120q must be KEY or KEY=VALUE; each is %s", t, labelRule)
	}
	if strings.HasSuffix(string(t), "-") {
		return Errorf(Invalid, "the taint %q cannot end with -, which stands for removing one", t)
	}
	return nil
}

// Validate checks a toleration's form.
func (t Toleration) Validate() error {
	if t != TolerateAll && !isPair(string(t)) {
		return Errorf(Invalid, `%.120q must be KEY, KEY=VALUE or "*"; each is %s`, t, labelRule)
	}
	return nil
}

func isPair(text string) bool {
	key, value, hasValue := strings.Cut(text, "=")
	return isLabel(key) && (!hasValue || isLabel(value))
}

// ToleratedBy reports whether any of some tolerations matches the taint.
func (t Taint) ToleratedBy(tolerations []Toleration) bool {
	return slices.ContainsFunc(tolerations, func(match Toleration) bool {
		return match == TolerateAll || string(match) == string(t) || string(match) == t.Key()
	})
}

// Untolerated is the first of a host's taints that keeps a service off it, or empty if none does.
func Untolerated(taints []Taint, tolerations []Toleration) Taint {
	for _, taint := range taints {
		if !taint.ToleratedBy(tolerations) {
			return taint
		}
	}
	return ""
}

// Retaint is some taints, in order, after those with some keys are removed and others are added in place of any with their keys.
func Retaint(old, add []Taint, remove []string) ([]Taint, error) {
	if len(add) > MaxTaints || len(remove) > MaxTaints {
		return nil, Errorf(Invalid, "a host may have %d taints, and this change names %d", MaxTaints, max(len(add), len(remove)))
	}
	named := map[string]bool{}
	for _, key := range remove {
		if !isLabel(key) {
			return nil, Errorf(Invalid, "%.120q is not the key of a taint, which is %s", key, labelRule)
		}
		named[key] = true
	}
	for _, taint := range add {
		if err := taint.Validate(); err != nil {
			return nil, err
		}
		if named[taint.Key()] {
			return nil, Errorf(Invalid, "the taint %q is given twice", taint.Key())
		}
		named[taint.Key()] = true
	}
	taints := append(slices.DeleteFunc(slices.Clone(old), func(t Taint) bool { return named[t.Key()] }), add...)
	if len(taints) > MaxTaints {
		return nil, Errorf(Invalid, "a host may have %d taints, and this one would have %d", MaxTaints, len(taints))
	}
	slices.SortFunc(taints, func(a, b Taint) int { return cmp.Compare(a.Key(), b.Key()) })
	return taints, nil
}
