package facade

import (
	"serviced/domain"
	"serviced/domain/api"
)

// condition says how the instance itself does. One that runs well is healthy even if its move or its update is stuck.
func (i *instance) condition() api.Condition {
	switch {
	case i.failing():
		return api.ConditionFailing
	case i.State == domain.InstanceWaiting && (i.vacant || i.stuck):
		return api.ConditionWaiting
	case i.State == domain.InstanceStarted && i.Health == domain.Healthy:
		return api.ConditionHealthy
	default:
		return api.ConditionChanging
	}
}

// countInto adds instances to a sum, but not the places that are merely reserved for successors, nor lost copies that have one.
func countInto(sum *api.Tally, instances []instance) {
	for n := range instances {
		switch i := &instances[n]; {
		case i.State == domain.InstanceWaiting && !i.vacant:
		case i.State == domain.InstanceUnknown && !i.has(domain.OrderRun) && n+1 < len(instances) && instances[n+1].Index == i.Index:
		case i.Condition == api.ConditionHealthy:
			sum.Healthy++
		case i.Condition == api.ConditionChanging:
			sum.Changing++
		case i.Condition == api.ConditionFailing:
			sum.Failing++
		default:
			sum.Waiting++
		}
	}
}
