package domain

import "regexp"

// CustomStrategyPrefix begins the name of every strategy that a program adds. So no later release
// takes such a name, and a template's HostPolicy can be checked without asking a master.
const CustomStrategyPrefix = "x-"

var customStrategyName = regexp.MustCompile(`^` + CustomStrategyPrefix + `[a-z0-9][a-z0-9_-]{0,60}$`)

// ValidateCustomStrategy checks the name of a strategy that a program adds.
func ValidateCustomStrategy(name string) error {
	if !customStrategyName.MatchString(name) {
		return Errorf(Invalid, "a custom strategy's name is %s and then up to 61 small letters, digits, - or _, not %q", CustomStrategyPrefix, name)
	}
	return nil
}
