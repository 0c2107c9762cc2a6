package template

import (
	"cmp"
	"slices"
	"time"

	"serviced/domain"
)

// Merge makes next, one application from Instantiate, the successor of current. A service at the same path below
// the root keeps its ID and CreatedAt, and its UpdatedAt too if nothing else differs. The root comes first.
// A service with no PoolID keeps its pool, or if it is new takes its parent's. One with no ImagePin keeps that of the same ImageID.
func Merge(current, next []domain.Service, now time.Time) []domain.Service {
	before := NewTree(current)
	var root *domain.Service
	if len(current) > 0 {
		root = before.rootOf(&before.services[0])
	}
	merged := make([]domain.Service, 0, len(next))
	positions := make(map[string]int, len(next)) // by the ID in next
	for _, from := range NewTree(next).inOrder() {
		s, old := *from, root
		if i, ok := positions[s.ParentServiceID]; ok {
			s.ParentServiceID = merged[i].ID
			if old = before.byName[sibling{s.ParentServiceID, s.Name}]; old == nil {
				s.PoolID = cmp.Or(s.PoolID, merged[i].PoolID)
			}
		}
		s.CreatedAt, s.UpdatedAt, s.Endpoints = now, now, slices.Clone(s.Endpoints)
		if old != nil {
			s.ID, s.CreatedAt, s.PoolID = old.ID, old.CreatedAt, cmp.Or(s.PoolID, old.PoolID)
			if s.ImageID == old.ImageID {
				s.ImagePin = cmp.Or(s.ImagePin, old.ImagePin)
			}
		}
		positions[from.ID] = len(merged)
		merged = append(merged, s)
	}
	// An endpoint's name may hold an ID. Faults are left for Check.
	e := &evaluator{report: new(report), tree: newTree(merged, new(programs))}
	for i := range merged {
		s := &merged[i]
		e.nameApplications(e.tree.placeOf(s), s)
		if old := before.byID[s.ID]; old != nil && len(compare("", old, s)) == 0 {
			s.UpdatedAt = old.UpdatedAt
		}
	}
	return merged
}

// Clone copies a service, stopped. The suffix is added to its name, its exports and the paths of its volumes;
// if it is empty, it is a dash and 12 characters of the new ID. The copy has none of the aliases, virtual hosts and
// public ports, which only one service can have. It shares maps and slices with s.
func Clone(s domain.Service, newID, suffix string, now time.Time) domain.Service {
	suffix = cmp.Or(suffix, "-"+newID[:min(len(newID), 12)])
	s.ID, s.Name, s.CreatedAt, s.UpdatedAt = newID, s.Name+suffix, now, now
	s.DesiredState, s.CurrentState, s.Aliases = domain.DesiredStop, "", nil
	s.Endpoints, s.Volumes = slices.Clone(s.Endpoints), slices.Clone(s.Volumes)
	for i := range s.Endpoints {
		if e := &s.Endpoints[i]; e.Purpose == domain.PurposeExport {
			e.ApplicationTemplate = cmp.Or(e.ApplicationTemplate, e.Application) + Literal(suffix)
			e.Name, e.Application, e.VHostList, e.PortList = e.Name+suffix, e.Application+suffix, nil, nil
		}
	}
	for i := range s.Volumes {
		s.Volumes[i].ResourcePath += Literal(suffix)
	}
	return s
}
