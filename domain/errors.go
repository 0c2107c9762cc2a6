package domain

import (
	"errors"
	"fmt"
)

// Kind is a class of failure that callers tell apart, on either side of the network.
type Kind string

// The kinds of failure.
const (
	Invalid         Kind = "invalid"         // the input is wrong, and nothing changed
	NotFound        Kind = "not_found"       // something named does not exist
	Conflict        Kind = "conflict"        // the request does not fit the present state
	Unauthenticated Kind = "unauthenticated" // the credential is missing or wrong
	Forbidden       Kind = "forbidden"       // the caller's rights do not allow it
	Throttled       Kind = "throttled"       // there were too many tries; wait
	Unavailable     Kind = "unavailable"     // nothing changed, and another master or a later try may succeed
	Uncertain       Kind = "uncertain"       // the change may or may not have been made
	Internal        Kind = "internal"
)

// Error is a failure of a known kind, worded for the operator.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// KindOf is the kind of the first Error that err wraps: Internal if there is none, and empty for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return Internal
}
