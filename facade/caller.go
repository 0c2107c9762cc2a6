package facade

import (
	"context"

	"serviced/domain"
)

type callerKey struct{}

// As returns a context whose calls are made for a caller, and with their rights.
func As(ctx context.Context, caller domain.Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf is who a call is made for. Without As it is the master itself, which may do anything.
func CallerOf(ctx context.Context) domain.Caller {
	if caller, ok := ctx.Value(callerKey{}).(domain.Caller); ok {
		return caller
	}
	return domain.Caller{User: "serviced", Rights: domain.Rights{Role: domain.RoleAdmin}}
}
