package runner

import (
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
