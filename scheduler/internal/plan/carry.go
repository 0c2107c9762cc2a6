package plan

import (
	"cmp"
	"maps"
	"slices"

	"serviced/domain"
)

// A move carries an instance over as it is. Otherwise a drain would roll out a stored edit, which nobody would judge.

// onlyMoves reports whether a keeper needs a successor for nothing but a move: its own, or one that restarts all instances.
func (r *run) onlyMoves() bool {
	switch s := r.service; {
	case r.renewing():
		return false
	case s.Together == "":
		return r.outdated()
	default:
		return s.shifting
	}
}

// carried is the run that a slot's next assignment must be like, if a move is all that calls for one.
func (s *service) carried(index int) *run {
	if keeper := s.keeper(index); keeper != nil {
		if keeper.onlyMoves() {
			return keeper
		}
		return nil
	}
	hold := s.hold(index)
	if hold == nil {
		hold = cmp.Or(s.dropped[index], s.parked[index])
	}
	if hold == nil || !hold.carries || hold.renewing() || hold.surplus() || s.Halted != "" || (s.Together != "" && !s.shifting) {
		return nil
	}
	return hold
}

// markCarriers notes which holds are for moves, as their predecessors may be gone before they start. That is not stored:
// a hold that was found without its predecessor counts as one for as long as it is out of shape.
func (s *service) markCarriers() {
	for index, runs := range s.slots {
		if hold := s.hold(index); hold != nil && hold.carries && hold.found != nil && len(runs) == 1 && hold.Shape == s.shape(index) {
			hold.carries = false
		}
	}
	s.shifting = s.mustShift()
	for index := range s.slots {
		if hold := s.hold(index); hold != nil && s.keeper(index) != nil {
			hold.carries = s.carried(index) != nil
		}
	}
}

// mustShift reports whether moves, and nothing else, call for the restart of all instances.
func (s *service) mustShift() (moves bool) {
	if s.Together == "" || s.EveryHost {
		return false
	}
	for index, runs := range s.slots {
		keeper, hold := s.keeper(index), s.hold(index)
		counts := index == 0 || s.Together == domain.RestartAllOnInstanceChanged
		switch {
		case keeper != nil && !keeper.renewing():
			moves = moves || keeper.outdated()
		case keeper == nil && hold != nil && hold.carries && !hold.renewing():
			moves = true
		case counts && slices.ContainsFunc(runs, func(r *run) bool { return r.Order == domain.OrderRun || r == hold }):
			return false
		}
	}
	return moves
}

// park remembers the runs that stop only because a volume is locked or was replaced, so that they come back with no edit.
// After a halt, all come back as their revision then is.
func (s *service) park() {
	if s.Halted != "" {
		s.former, s.parked = nil, nil
	}
	maps.DeleteFunc(s.parked, func(index int, r *run) bool { return r.surplus() || s.keeper(index) != nil })
	if !s.usesVolumes() || s.Halted != "" || s.EveryHost {
		return
	}
	for index, runs := range s.slots {
		for _, r := range runs {
			if r.Order != domain.OrderRun || !r.suspended() || r.surplus() || s.keeper(index) != nil {
				continue
			}
			if s.parked == nil {
				s.parked = map[int]*run{}
			}
			if old := s.parked[index]; old == nil || betterFirst(r, old) < 0 {
				s.parked[index] = &run{Assignment: r.Assignment, host: r.host, service: s, carries: true}
			}
		}
	}
}
