package plan

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/scheduler/cards"
	"serviced/scheduler/strategy"
)

// Misfits says what of one application's services in a pool could not run even if all its hosts were up and empty.
// It goes by how many instances each has when it runs. A pool with no hosts is judged only by its quota.
func Misfits(pool domain.Pool, all iter.Seq[Host], services []Service) (warnings []string) {
	services = slices.DeleteFunc(slices.Clone(services), func(s Service) bool { return s.Runtime == "" || s.Instances == 0 })
	if hosts := hostsInDoubt(&pool, all, services); len(hosts) > 0 {
		warnings = append(hostMisfits(pool, hosts, services), apartMisfits(pool, hosts, services)...)
	}
	if warning := quotaMisfit(pool, services); warning != "" {
		warnings = append(warnings, warning)
	}
	return warnings
}

// hostsInDoubt lists the hosts to judge by, in order of name. Every apply asks, so it gives none as soon as
// each service has found a host, unless some are placed with regard to others.
func hostsInDoubt(pool *domain.Pool, all iter.Seq[Host], services []Service) (hosts []Host) {
	doubtful := slices.Clone(services)
	for h := range all {
		if h.Removing || h.Gone {
			continue
		}
		hosts = append(hosts, h)
		doubtful = slices.DeleteFunc(doubtful, func(s Service) bool {
			return s.Gang.Path == "" && s.Colocate == "" && s.Apart == "" && len(misfitOn(pool, &h, &s).lacks) == 0
		})
		if len(doubtful) == 0 {
			return nil
		}
	}
	slices.SortFunc(hosts, func(a, b Host) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return hosts
}

// misfit is what keeps an instance from one empty host.
type misfit struct {
	host  string
	lacks []string
	// gap sums the fractions of its requests that the host lacks.
	gap float64
	// soft is set if the host lacks only cores, which the pool does not bound.
	soft bool
}

func (f *misfit) add(gap float64, format string, args ...any) {
	f.gap, f.lacks = f.gap+gap, append(f.lacks, fmt.Sprintf(format, args...))
}

func fractionShort[N ~int | ~int64](has, needs N) float64 { return 1 - float64(has)/float64(needs) }

func misfitOn(pool *domain.Pool, h *Host, s *Service) misfit {
	f := misfit{host: h.Name}
	memory, millicores := domain.Bytes(float64(h.Capacity.Memory)*pool.MemoryRatio), int64(float64(h.Capacity.Millicores)*cmp.Or(pool.CPURatio, 1))
	needs := s.Request
	if s.BestEffort {
		needs, memory, millicores = s.Estimate, min(h.Capacity.Memory, cmp.Or(h.Memory, h.Capacity.Memory)/100*idleMark), h.Capacity.Millicores
	}
	if needs.Memory > memory {
		f.add(fractionShort(memory, needs.Memory), "allows %s of memory, not %s", memory, needs.Memory)
	}
	if needs.Millicores > millicores {
		f.add(fractionShort(millicores, needs.Millicores), "allows %g cores, not %g", inCores(millicores), inCores(needs.Millicores))
	}
	if s.GPU.Cards() > 0 {
		if bare, request := cards.Bare(h.Cards), cards.For(s.GPU); !cards.Fits(bare, request) {
			f.add(1/float64(1+len(bare)), "lacks %s (%s)", request, cards.Lack(bare, request))
		}
	}
	if h.CPUClass < s.CPUClass {
		f.add(fractionShort(h.CPUClass, s.CPUClass), "has CPU class %d, not %d", h.CPUClass, s.CPUClass)
	}
	if taint := domain.Untolerated(h.Taints, s.Tolerations); taint != "" {
		f.add(0, "has the taint %s, which is not tolerated", taint)
	}
	for i, constraint := range s.Constraints {
		if !Allows(s.Constraints[i:i+1], h.Name, h.Labels) {
			f.add(0, "is not labelled to meet %s", constraint)
		}
	}
	f.soft = len(f.lacks) == 1 && needs.Millicores > millicores && pool.CPURatio == 0 && !s.BestEffort
	return f
}

// nearestHost lacks nothing if any host would do.
func nearestHost(pool *domain.Pool, hosts []Host, s *Service) (best misfit) {
	for i := range hosts {
		f := misfitOn(pool, &hosts[i], s)
		if len(f.lacks) == 0 {
			return f
		}
		if i == 0 || cmp.Or(first(f.soft, best.soft), cmp.Compare(len(f.lacks), len(best.lacks)), cmp.Compare(f.gap, best.gap), cmp.Compare(f.host, best.host)) < 0 {
			best = f
		}
	}
	return best
}

// unit is services that are placed together: a gang, by its path, or a Colocate group, by its name.
type unit struct{ gang, colocate string }

func hostMisfits(pool domain.Pool, hosts []Host, services []Service) (warnings []string) {
	var units []unit
	members, hopeless := map[unit][]Service{}, set[string]{}
	for _, s := range services {
		switch f := nearestHost(&pool, hosts, &s); {
		case f.soft:
			warnings = append(warnings, fmt.Sprintf("%s: no host in pool %s has the cores that it requests, so it will overcommit one; the nearest, %s, %s", s.Path, pool.ID, f.host, f.lacks[0]))
		case len(f.lacks) > 0:
			hopeless.add(s.ID)
			warnings = append(warnings, fmt.Sprintf("%s: no host in pool %s could run it, even if empty; the nearest, %s, %s", s.Path, pool.ID, f.host, strings.Join(f.lacks, ", and ")))
		}
		for _, u := range []unit{{colocate: s.Colocate}, {gang: s.Gang.Path}} {
			if u == (unit{}) || s.EveryHost {
				continue
			}
			if members[u] = append(members[u], s); len(members[u]) == 1 {
				units = append(units, u)
			}
		}
	}
	for _, u := range units {
		if slices.ContainsFunc(members[u], func(s Service) bool { return hopeless.has(s.ID) }) {
			continue
		}
		switch why := u.tryAlone(pool, hosts, members[u]); {
		case why == "":
		case u.gang != "":
			warnings = append(warnings, fmt.Sprintf("%s: its gang would not fit in pool %s, even if that were empty: %s", u.gang, pool.ID, why))
		default:
			warnings = append(warnings, fmt.Sprintf("%s: no host in pool %s could run its Colocate group %s, even if empty: %s", members[u][0].Path, pool.ID, u.colocate, why))
		}
	}
	return warnings
}

// apartMisfits names the Apart groups that have more instances than there are hosts for any of them.
func apartMisfits(pool domain.Pool, hosts []Host, services []Service) (warnings []string) {
	groups := map[string][]Service{}
	for _, s := range services {
		if s.Apart != "" {
			groups[s.Apart] = append(groups[s.Apart], s)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		instances, usable := 0, set[int]{}
		for _, s := range groups[name] {
			instances += s.Instances
			for i := range hosts {
				if f := misfitOn(&pool, &hosts[i], &s); len(f.lacks) == 0 || f.soft {
					usable.add(i)
				}
			}
		}
		if len(usable) > 0 && len(usable) < instances { // with none, each member has its own warning
			warnings = append(warnings, fmt.Sprintf("%s: its Apart group %s needs %d hosts, but pool %s has %d that could run it",
				groups[name][0].Path, name, instances, pool.ID, len(usable)))
		}
	}
	return warnings
}

// tryAlone has a planner place a unit in an empty pool, and says why it cannot.
func (u unit) tryAlone(pool domain.Pool, hosts []Host, members []Service) string {
	now := time.Unix(0, 0)
	p := New(domain.Pool{ID: pool.ID, Strategy: domain.StrategyBalance, MemoryRatio: pool.MemoryRatio, CPURatio: pool.CPURatio}, strategy.Builtin(), 0, now)
	for _, h := range hosts {
		p.AddHost(Host{
			Standing: Standing{Capacity: h.Capacity, CPUClass: h.CPUClass, Alive: true}, Runtimes: []domain.Runtime{domain.RuntimeDocker},
			ID: h.ID, Name: h.Name, Labels: h.Labels, Taints: h.Taints, Cards: h.Cards,
		}, &domain.Work{}, now)
	}
	bare := make([]Service, len(members))
	for i, s := range members {
		bare[i] = Service{
			ID: s.ID, App: s.App, Path: s.Path, Instances: s.Instances, Count: s.Instances, Control: domain.Control{Run: true}, Runtime: domain.RuntimeDocker,
			Request: s.Request, GPU: s.GPU, Constraints: s.Constraints, Tolerations: s.Tolerations, CPUClass: s.CPUClass,
			Gang: s.Gang, Colocate: s.Colocate, Apart: s.Apart,
		}
		if s.Strategy == domain.StrategyRequireSeparate {
			bare[i].Strategy = s.Strategy
		}
		if !s.NeedsAddress {
			bare[i].Ports = s.Ports
		}
		if u.gang == "" {
			bare[i].Gang, bare[i].Instances, bare[i].Count = Gang{}, 1, 1
		}
	}
	p.SetApp(bare[0].App, bare)
	if len(p.Plan(now).Work) > 0 {
		return ""
	}
	s := p.services[bare[0].ID]
	return cmp.Or(s.whyVacant(0), "no host fits")
}

func quotaMisfit(pool domain.Pool, services []Service) string {
	if pool.AppQuota == (domain.Quota{}) || len(services) == 0 {
		return ""
	}
	var sum usage
	for _, s := range services {
		each := charge(&domain.Assignment{Resources: s.Request, BestEffort: s.BestEffort})
		each.MilliGPUs = int64(s.GPU.Cards()) * s.GPU.Terms().Milli
		sum.add(each, s.Instances)
	}
	over := (&Planner{pool: pool}).overQuota(&usage{}, sum.Quota, nil)
	if over == withinQuota {
		return ""
	}
	bound, flag := over.of(pool.AppQuota)
	needed, _ := over.of(sum.Quota)
	return fmt.Sprintf("%s: its application needs %s in pool %s, where the quota is %s, so not all of it can run; see `serviced pool set %[3]s %[5]s`",
		services[0].Path, needed, pool.ID, bound, flag)
}
