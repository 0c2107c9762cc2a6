package runner

import "serviced/domain"

// askPause passes Assignment.Paused on to the supervisor. A cached work may be older than what that was last told.
func (l *loop) askPause(s *slot) {
	if s.assignment == nil || !s.hasDir || s.removing() || !l.workKnown {
		return
	}
	paused := s.assignment.Paused
	if s.pauseAsked != nil && *s.pauseAsked == paused {
		return
	}
	s.pauseAsked, s.pauseProblem = &paused, ""
	if err := l.dir(s.slotID).AskPause(paused); err != nil {
		s.pauseAsked, s.pauseProblem = nil, "the agent cannot tell the supervisor: "+err.Error()
	}
}

// pauseUnheard is the state of an instance whose supervisor has yet to act on Assignment.Paused, and is empty for any other.
func pauseUnheard(paused bool, state domain.InstanceState) domain.InstanceState {
	switch {
	case paused && state == domain.InstanceStarted:
		return domain.InstancePausing
	case !paused && (state == domain.InstancePausing || state == domain.InstancePaused):
		return domain.InstanceResuming
	default:
		return ""
	}
}
