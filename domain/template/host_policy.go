package template

import (
	"strings"

	"serviced/domain"
)

func isCustomPolicy(name string) bool {
	return strings.HasPrefix(strings.ToLower(name), domain.CustomStrategyPrefix)
}

func respellHostPolicy(name *string) {
	if respell(name, hostPolicies); isCustomPolicy(*name) {
		*name = strings.ToLower(*name)
	}
}

// hostPolicy leaves it to a master to say whether there is such a custom strategy.
func (v *validator) hostPolicy(at *place, name string) {
	if !isCustomPolicy(name) {
		oneOf(v.report, at, name, hostPolicies)
	} else if err := domain.ValidateCustomStrategy(name); err != nil {
		v.fault(at, "%v", err)
	}
}
