package template

import "serviced/domain"

// hosts checks the keys that say which hosts will do.
func (v *validator) hosts(at *place, s *domain.Settings) {
	v.within(at.field("CPUClass"), int64(s.CPUClass), 0, domain.MaxCPUClass)
	if len(s.Tolerations) > domain.MaxTaints {
		v.fault(at.field("Tolerations"), "may have %d entries, not %d", domain.MaxTaints, len(s.Tolerations))
		return
	}
	for i, toleration := range s.Tolerations {
		if err := toleration.Validate(); err != nil {
			v.fault(at.field("Tolerations").item(i), "%v", err)
		}
	}
}
