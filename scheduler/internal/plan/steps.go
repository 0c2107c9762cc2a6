package plan

import (
	"cmp"
	"slices"

	"serviced/domain"
	"serviced/domain/api"
)

// Steps says what is yet to happen to each instance. It is for a planner that has been loaded and has made one plan.
func (p *Planner) Steps() []api.Step {
	var steps []api.Step
	for _, s := range p.services {
		steps = append(steps, p.evictionSteps(s)...)
		steps = append(steps, s.shedSteps()...)
		wanted := set[int]{}
		for _, index := range s.indexes() {
			wanted.add(index)
			steps = s.appendSteps(steps, index, true)
		}
		for index := range s.slots {
			if !wanted.has(index) {
				steps = s.appendSteps(steps, index, false)
			}
		}
		if s.EveryHost && s.unplaced != "" {
			steps = append(steps, api.Step{Action: api.ActionWait, ServiceID: s.ID, Path: s.Path, Index: len(s.slots), Reason: s.unplaced})
		}
	}
	slices.SortFunc(steps, CompareSteps)
	return steps
}

// CompareSteps orders steps by service and index.
func CompareSteps(a, b api.Step) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.ServiceID, b.ServiceID), cmp.Compare(a.Index, b.Index),
		cmp.Compare(a.Action, b.Action), cmp.Compare(a.From, b.From))
}

func (s *service) appendSteps(steps []api.Step, index int, wanted bool) []api.Step {
	var from []*run
	var to *run
	for _, r := range slices.SortedFunc(slices.Values(s.slots[index]), betterFirst) {
		switch {
		case r.found == nil, *r.found == domain.OrderHold:
			to = r
		case r.EvictedFor != "", r.Shed != "": // that is a step of its own
		case r.leaving && *r.found != domain.OrderStop:
			from = append(from, r)
		}
	}
	step := api.Step{ServiceID: s.ID, Path: s.Path, Index: index}
	keeper := s.keeper(index)
	if to == nil && len(from) > 0 && from[0].superseded {
		to = keeper // it has started, and its predecessor has yet to stop
	}
	switch {
	case to != nil && len(from) > 0:
		step.Action, step.From, step.To = api.ActionMove, from[0].host.Name, to.host.Name
		if from[0].host == to.host {
			step.Action = api.ActionReplace
		}
		from = from[1:]
	case to != nil:
		step.Action, step.To = api.ActionStart, to.host.Name
	case !wanted:
	case keeper == nil:
		step.Action, step.Reason = api.ActionWait, s.whyVacant(index)
	case s.stuck[index].reason != "" || keeper.behind() || keeper.due():
		step.Action, step.From, step.Reason = api.ActionWait, keeper.host.Name, s.whyKept(keeper)
	}
	if to != nil {
		step.Cards = to.Cards.IDs
	}
	if step.Action != "" {
		steps = append(steps, step)
	}
	for _, r := range from {
		steps = append(steps, api.Step{Action: api.ActionStop, ServiceID: s.ID, Path: s.Path, Index: index, From: r.host.Name})
	}
	return steps
}

func (s *service) whyVacant(index int) string { return cmp.Or(s.stuck[index].reason, s.unplaced) }

// whyKept says why an instance that is due for a successor has none.
func (s *service) whyKept(keeper *run) string {
	switch {
	case s.stuck[keeper.Index].reason != "":
		return s.stuck[keeper.Index].reason
	case keeper.due():
		return "its host is out of reach"
	case s.Control.Halted:
		return "the update has failed, and goes no further"
	default:
		return "it is updated once the canaries are promoted"
	}
}
