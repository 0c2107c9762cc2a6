package runner

import (
	"context"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/gpu"
)

// admitCards is the host's own check of the cards that the leader chose, before each start.
func (l *loop) admitCards(s *slot) (gpu.Access, error) {
	grant := s.assignment.Cards
	if grant.IDs == "" {
		return gpu.Access{}, nil
	}
	var others []domain.CardGrant
	for _, other := range l.slots {
		// One that has been started before keeps its place, and one that is ending is for the leader to wait for.
		if a := other.assignment; !s.hasDir && other.hasDir && a != nil && a.Order != domain.OrderStop && other.refusal == "" {
			others = append(others, a.Cards)
		}
	}
	access, err := l.cards.Stock().Admit(grant, others)
	if err != nil {
		return gpu.Access{}, driver.RefusalError(err.Error())
	}
	return access, nil
}

// tryCards refuses a hold whose cards cannot be handed over, before its gang starts or its predecessor stops for it.
func (r *Runner) tryCards(ctx context.Context, a *domain.Assignment, spec *domain.InstanceSpec) (err error) {
	if a.Order != domain.OrderHold || a.Cards.IDs == "" {
		return nil
	}
	launch := driver.Launch{Key: a.Key(), Spec: spec}
	if launch.Cards, err = r.cards.Stock().Admit(a.Cards, nil); err != nil {
		return driver.RefusalError(err.Error())
	}
	if launch.Supervisor, err = r.copies.Current(); err != nil {
		return err
	}
	return r.drivers[a.Runtime].TryCards(ctx, launch)
}
