package facade

import "context"

// A Turn is a call's place among the few that a master works on at once.
type Turn interface {
	Yield()
	Take(ctx context.Context) error
}

type turnKey struct{}

// WithTurn returns a context whose calls yield the turn while they wait long for a host.
func WithTurn(ctx context.Context, turn Turn) context.Context {
	return context.WithValue(ctx, turnKey{}, turn)
}

// stepAside lets another call have the turn, until resume has waited for it again.
func stepAside(ctx context.Context) (resume func()) {
	turn, ok := ctx.Value(turnKey{}).(Turn)
	if !ok {
		return func() {}
	}
	turn.Yield()
	return func() { _ = turn.Take(ctx) } // it fails only once ctx has ended, which ends the call too
}
