package domain

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Constraint limits a service to some hosts, by their labels: "KEY=A,B" (one of those values),
// "KEY!=A,B" (none of them, or no such label), "KEY" (has the label) or "!KEY" (lacks it).
type Constraint string

// HostLabel is a label that every host has: its name.
const HostLabel = "host"

// Parse takes a constraint apart. Values is empty if it asks only whether the label is there.
func (c Constraint) Parse() (key string, values []string, negated bool) {
	key, list, compares := strings.Cut(string(c), "=")
	if !compares {
		key, negated = strings.CutPrefix(strings.TrimSpace(key), "!")
		return strings.TrimSpace(key), nil, negated
	}
	key, negated = strings.CutSuffix(key, "!")
	for value := range strings.SplitSeq(strings.TrimPrefix(list, "="), ",") {
		values = append(values, strings.TrimSpace(value))
	}
	return strings.TrimSpace(key), values, negated
}

// Validate checks that a constraint could be met by some labels.
func (c Constraint) Validate() error {
	key, values, _ := c.Parse()
	if !isLabel(key) || slices.ContainsFunc(values, func(v string) bool { return !isLabel(v) }) {
		return Errorf(Invalid, "%q must be KEY=VALUE, KEY!=VALUE, KEY or !KEY, with several values joined by commas; each is %s", c, labelRule)
	}
	return nil
}

// Allows reports whether a host with these labels meets the constraint.
func (c Constraint) Allows(labels map[string]string) bool {
	key, values, negated := c.Parse()
	value, has := labels[key]
	return (has && (len(values) == 0 || slices.Contains(values, value))) != negated
}

var labelPattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._/:-]*$`)

func isLabel(text string) bool {
	return labelPattern.MatchString(text) && utf8.RuneCountInString(text) <= maxName
}

const labelRule = "up to 100 letters, digits and . _ / : -, and starts with a letter or a digit"

// MaxLabels is the most labels that a host may have.
const MaxLabels = 64

// ValidateLabel checks a label's key, or its value.
func ValidateLabel(text string) error {
	if !isLabel(text) {
		return Errorf(Invalid, "%q cannot be part of a label, which is %s", text, labelRule)
	}
	return nil
}
