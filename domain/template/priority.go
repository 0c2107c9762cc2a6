package template

import "serviced/domain"

// priority checks the keys that say who waits, and who may be evicted.
func (v *validator) priority(at *place, s *domain.Settings) {
	v.within(at.field("Priority"), int64(s.Priority), -domain.MaxPriority, domain.MaxPriority)
	v.within(at.field("MinAvailable"), int64(s.MinAvailable), 0, domain.MaxInstances)
}

// idleMinimum warns of a minimum that the service does not reach.
func (v *validator) idleMinimum(at *place, instances int, s *domain.Settings) {
	if !s.EveryHost && instances > 0 && s.MinAvailable > instances {
		v.warn(at.field("MinAvailable"), "is %d, but the service has only %d: none of them will be evicted", s.MinAvailable, instances)
	}
}
