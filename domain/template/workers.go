package template

import "serviced/domain"

// workers checks the keys of a worker group, but for its instance count.
func (v *validator) workers(at *place, commandKey, command string, s *domain.Settings) {
	group := at.field("Workers")
	if s.Workers == (domain.WorkerGroup{}) && !group.given() {
		return
	}
	required := func(key string, n int, meaning string) {
		if n == 0 && !group.field(key).given() {
			v.fault(group.field(key), "is required: it is %s", meaning)
		}
	}
	required("Capacity", s.Workers.Capacity, "the amount that each worker offers")
	required("Max", s.Workers.Max, "the most workers that may run")
	v.within(group.field("Capacity"), int64(s.Workers.Capacity), 1, domain.MaxAmount)
	v.within(group.field("Max"), int64(s.Workers.Max), 1, domain.MaxWorkers)
	v.within(group.field("IdleSeconds"), int64(s.Workers.IdleSeconds), 0, day)
	if s.Workers.IdleSeconds == 0 && group.field("IdleSeconds").given() {
		v.warn(group.field("IdleSeconds"), "0 means the default of %d: write 1 to stop idle workers at once", domain.DefaultIdleSeconds)
	}
	if s.ImageID == "" && command == "" {
		v.fault(group, "needs an ImageID or a %s for the workers to run", commandKey)
	}
	refuse := func(set bool, at *place, why string) {
		if set {
			v.fault(at, "cannot go with Workers, since %s", why)
		}
	}
	refuse(s.EveryHost, at.field("EveryHost"), "jobs decide how many workers run")
	refuse(s.Gang != nil, at.field("Gang"), "workers start and stop singly")
	refuse(s.Colocate != "", at.field("Colocate"), "workers start and stop singly")
	refuse(len(s.ChangeOptions) > 0, at.field("ChangeOptions"), "workers come and go, and each would restart the others")
	refuse(s.Update.Canary > 0, at.field("Update").field("Canary"), "there may be no worker to try the update on")
	refuse(s.NeedsAddress(), at.field("Endpoints"), "an AddressConfig needs an instance that stays")
}

// uncounted refuses a key that gives a worker group a number of instances.
func (v *validator) uncounted(at *place, set bool, s *domain.Settings) {
	if set && s.IsGroup() {
		v.fault(at, "cannot go with Workers, since jobs decide how many run, up to Workers.Max: leave it out, or make it 0")
	}
}
