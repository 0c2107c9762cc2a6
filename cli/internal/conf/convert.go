package conf

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// These turn a setting as the original writes it into the value of a flag.

func boolean(text string) (string, error) {
	switch strings.ToLower(text) {
	case "1", "true", "t", "yes":
		return "true", nil
	case "0", "false", "f", "no":
		return "false", nil
	default:
		return "", fmt.Errorf("%q is neither 1, true or yes, nor 0, false or no", text)
	}
}

// port also takes the colon that the original puts before some.
func port(text string) (string, error) {
	n, err := strconv.ParseUint(strings.TrimPrefix(text, ":"), 10, 16)
	if err != nil {
		return "", fmt.Errorf("%q is not a port, which is a number up to 65535", text)
	}
	return strconv.FormatUint(n, 10), nil
}

func portOnAllAddresses(text string) (string, error) {
	number, err := port(text)
	return net.JoinHostPort("", number), err
}

// countOf gives a whole number its unit.
func countOf(unit string) func(string) (string, error) {
	return func(text string) (string, error) {
		if _, err := strconv.ParseUint(text, 10, 31); err != nil {
			return "", fmt.Errorf("%q is not a whole number", text)
		}
		return text + unit, nil
	}
}

// hoursUnlessSaid leaves what has a unit for the flag to check.
func hoursUnlessSaid(text string) (string, error) {
	if _, err := strconv.ParseUint(text, 10, 31); err == nil {
		text += "h"
	}
	return text, nil
}

// level takes the original's degrees of verbosity too.
func level(text string) (string, error) {
	switch n, err := strconv.Atoi(text); {
	case err != nil:
		return text, nil //nolint:nilerr // it is a name, which the flag checks
	case n > 0:
		return "debug", nil
	default:
		return "info", nil
	}
}
