package plan

import (
	"fmt"

	"serviced/domain"
)

// usage is what an application's runs in the pool will request once all changes are done. It is kept only while the pool has a quota.
type usage struct{ domain.Quota }

// charge is what an assignment counts for. Best effort commits no cores and no memory.
func charge(a *domain.Assignment) domain.Quota {
	milliGPUs := int64(a.Cards.Len()) * a.Cards.Milli
	if a.BestEffort {
		return domain.Quota{MilliGPUs: milliGPUs, Instances: 1}
	}
	return domain.Quota{Resources: a.Resources, MilliGPUs: milliGPUs, Instances: 1}
}

// count adds a run that stays, or with -1 takes it out.
func (u *usage) count(r *run, sign int) {
	if u != nil {
		u.add(charge(&r.Assignment), sign)
	}
}

func (u *usage) add(amount domain.Quota, sign int) {
	u.Millicores += int64(sign) * amount.Millicores
	u.Memory += domain.Bytes(sign) * amount.Memory
	u.MilliGPUs += int64(sign) * amount.MilliGPUs
	u.Instances += sign * amount.Instances
}

// meter counts an application's usage afresh, or ends the count if the pool has no quota.
func (p *Planner) meter(a *app) {
	if a.usage = nil; p.pool.AppQuota != (domain.Quota{}) {
		a.usage = new(usage)
	}
	for id := range a.wants {
		s := p.services[id]
		if s == nil {
			continue
		}
		if s.usage = a.usage; s.usage == nil {
			continue
		}
		for _, runs := range s.slots {
			for _, r := range runs {
				if !r.leaving {
					s.usage.count(r, 1)
				}
			}
		}
	}
}

// excess names the part of a quota that an ask would go over, if any.
type excess uint8

const (
	withinQuota excess = iota
	overInstances
	overMemory
	overCores
	overGPUs
)

// overQuota says what an application lacks for one more amount. The successor of a run needs
// only what it adds, so that updates and moves go ahead at a quota, and beyond one that was lowered.
func (p *Planner) overQuota(u *usage, amount domain.Quota, succeeded *run) excess {
	var had domain.Quota
	if succeeded != nil {
		had = charge(&succeeded.Assignment)
	}
	switch quota := p.pool.AppQuota; {
	case exceeds(quota.Instances, u.Instances, amount.Instances, had.Instances):
		return overInstances
	case exceeds(quota.Memory, u.Memory, amount.Memory, had.Memory):
		return overMemory
	case exceeds(quota.Millicores, u.Millicores, amount.Millicores, had.Millicores):
		return overCores
	case exceeds(quota.MilliGPUs, u.MilliGPUs, amount.MilliGPUs, had.MilliGPUs):
		return overGPUs
	default:
		return withinQuota
	}
}

func exceeds[N ~int | ~int64](bound, used, amount, had N) bool {
	return bound > 0 && amount > had && used+amount > bound
}

// of is that part of a quota alone, and the flag that sets it.
func (e excess) of(q domain.Quota) (part domain.Quota, flag string) {
	switch e {
	case overInstances:
		return domain.Quota{Instances: q.Instances}, "--quota-instances"
	case overMemory:
		return domain.Quota{Resources: domain.Resources{Memory: q.Memory}}, "--quota-memory"
	case overCores:
		return domain.Quota{Resources: domain.Resources{Millicores: q.Millicores}}, "--quota-cores"
	default:
		return domain.Quota{MilliGPUs: q.MilliGPUs}, "--quota-gpus"
	}
}

func (p *Planner) explainExcess(e excess) string {
	bound, flag := e.of(p.pool.AppQuota)
	return fmt.Sprintf("its application would be over the pool's quota of %s; see `serviced pool set %s %s`", bound, p.pool.ID, flag)
}

func (p *Planner) quotaRemedies(e excess) []string {
	bound, flag := e.of(p.pool.AppQuota)
	return []string{
		"stop or shrink other instances of its application, or request less",
		fmt.Sprintf("raise the quota of each application from %s: `serviced pool set %s %s`", bound, p.pool.ID, flag),
	}
}
