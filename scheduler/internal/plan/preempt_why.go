package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/clip"
)

// noteEvicted remembers, until a slot has a place again, the path of the service that it had to make room for.
func (s *service) noteEvicted(index int, path string) {
	if s.evictedFor == nil {
		s.evictedFor = map[int]string{}
	}
	s.evictedFor[index] = path
}

// maxTraces bounds the evictions that a host's work tells of after they are over.
const maxTraces = 50

// leaveTrace is for a run that is released.
func (r *run) leaveTrace() {
	if h := r.host; r.EvictedFor != "" || r.Shed != "" {
		h.justEvicted = append(h.justEvicted, domain.Eviction{App: r.App, Service: r.Service, Index: r.Index, Serial: r.Serial, For: r.EvictedFor, Shed: r.Shed})
	} else if r.refusal != "" {
		why := clip.Bytes(r.refusal, domain.MaxMessageBytes) // the work must fit in one request, whatever a host says
		h.justEvicted = append(h.justEvicted, domain.Eviction{App: r.App, Service: r.Service, Index: r.Index, Serial: r.Serial, Refusal: why})
	}
}

// traces adds those of this plan, which were released in no order. The old list is left as it is, since stored work shares it.
func (h *host) traces() []domain.Eviction {
	if len(h.justEvicted) > 0 {
		slices.SortFunc(h.justEvicted, func(a, b domain.Eviction) int { return cmp.Compare(a.Serial, b.Serial) })
		all := slices.Concat(h.evicted, h.justEvicted)
		h.evicted, h.justEvicted = all[max(0, len(all)-maxTraces):], nil
	}
	return h.evicted
}

// blameEvictions has the slots that were evicted, and have found no other place, say so.
func (s *service) blameEvictions() {
	for index, path := range s.evictedFor {
		if !s.has(index) || s.EveryHost || !s.vacant(index) {
			delete(s.evictedFor, index)
		} else if why := s.whyVacant(index); why != "" {
			s.stick(index, wait{reason: fmt.Sprintf("it was evicted for %s, which has a higher priority; %s", path, why), evictedFor: path})
		}
	}
}

// recallEvictions goes by the orders to stop as well, which are stored before the backlog is.
func (p *Planner) recallEvictions(waits []domain.Wait) {
	for _, w := range waits {
		for i := 0; w.EvictedFor != "" && i < len(w.Subjects); i++ {
			id, number, _ := strings.Cut(w.Subjects[i], "/")
			if index, err := strconv.Atoi(number); err == nil && p.services[id] != nil {
				p.services[id].noteEvicted(index, w.EvictedFor)
			}
		}
	}
	for _, h := range p.hostsByName() {
		for _, r := range h.runs {
			if newcomer := p.services[r.EvictedFor]; newcomer != nil {
				r.service.noteEvicted(r.Index, newcomer.Path)
			}
		}
	}
}

// evictionSteps lists the runs that this plan evicts.
func (p *Planner) evictionSteps(s *service) (steps []api.Step) {
	for index, runs := range s.slots {
		for _, r := range runs {
			if newcomer := p.services[r.EvictedFor]; newcomer != nil && r.found != nil && *r.found != domain.OrderStop {
				steps = append(steps, api.Step{
					Action: api.ActionEvict, ServiceID: s.ID, Path: s.Path, Index: index, From: r.host.Name,
					Reason: fmt.Sprintf("for %s, whose priority %d is above its %d", newcomer.Path, newcomer.Priority, s.Priority),
				})
			}
		}
	}
	return steps
}

// excuse ends the reason for which a service waits although there are others of lower priority.
func (e *eviction) excuse() string {
	switch {
	case e.guarded != nil:
		return fmt.Sprintf("; no eviction makes the room, with %s keeping its MinAvailable of %d", e.guarded.Path, e.guarded.MinAvailable)
	case e.sighted:
		return "; evicting those of lower priority would not make the room"
	default:
		return ""
	}
}

// priorityRules are the rules of the queue, of eviction and of the quota that bear on a service.
func (p *Planner) priorityRules(s *service) (rules []string) {
	switch {
	case p.pool.Preemption && s.EveryHost:
		rules = append(rules, fmt.Sprintf("its priority is %d: it may evict services with a lower one, and is never evicted", s.Priority))
	case p.pool.Preemption && !s.BestEffort:
		rules = append(rules, fmt.Sprintf("its priority is %d: it may evict services with a lower one, and be evicted for those with a higher one", s.Priority))
	case len(p.queue.ranked) > 0:
		rules = append(rules, fmt.Sprintf("its priority is %d: it gets room before services with a lower one, and evicts nothing", s.Priority))
	}
	if p.pool.Preemption && s.MinAvailable > 0 {
		rules = append(rules, fmt.Sprintf("eviction leaves it at least %d available", s.MinAvailable))
	}
	if p.pool.QueueOrder == domain.QueueOldest {
		rules = append(rules, "among services of one priority, that which has waited longest gets room first")
	}
	if u := s.usage; u != nil {
		rules = append(rules, fmt.Sprintf("the quota of each application in the pool is %s; its application has %s", p.pool.AppQuota, u.Quota))
	}
	return rules
}

// evictionRemedies tries what preemption, or a higher priority, would do for a service.
func (p *Planner) evictionRemedies(s *service) []string {
	if !s.lacksPlace() || !p.mayEvict(s.fellows()) {
		return nil
	}
	allow := fmt.Sprintf("`serviced pool set %s --preemption`", p.pool.ID)
	e := p.weighEviction(s, math.MaxInt)
	defer e.abandon()
	if len(e.victims) == 0 {
		return nil
	}
	dearest := e.victims[len(e.victims)-1]
	path, highest := cmp.Or(dearest.slots[0].service.Path, "others"), dearest.cost.highest
	switch {
	case highest < s.Priority && !p.pool.Preemption:
		return []string{fmt.Sprintf("let it evict those of lower priority, such as %s: %s", path, allow)}
	case highest >= s.Priority && highest < domain.MaxPriority && p.pool.Preemption:
		return []string{fmt.Sprintf("let it evict %s: raise its Priority above %d", path, highest)}
	default:
		return nil
	}
}
