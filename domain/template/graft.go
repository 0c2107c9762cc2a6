package template

import (
	"cmp"
	"slices"

	"serviced/domain"
)

// ParseDefinition reads one service's definition, with its children, in JSON or YAML. An error is of type Faults.
func ParseDefinition(name string, content []byte) (def *domain.Definition, warnings []string, err error) {
	c := newCompiler(nil)
	c.draft = false
	if at := readMap(c.report, name, content, "a service"); at != nil {
		def = c.lone(at, func(*domain.Definition) {})
	}
	if err := c.err(); err != nil {
		return nil, c.warningLines(), err
	}
	return def, c.warningLines(), nil
}

// lone reads a definition that is in no template. Complete may fill it in before it is checked.
func (c *compiler) lone(at *place, complete func(*domain.Definition)) *domain.Definition {
	def := new(domain.Definition)
	from, _ := at.find()
	if decode(c.report, at, from, def); c.read.overflows() {
		return def
	}
	complete(def)
	c.places = append(c.places, at)
	c.definition(at, def)
	c.definitions(at.field("Services"), def.Services)
	return def
}

// Graft deploys a definition below each of some of an application's services, and returns the application and the ID of each copy.
// A service that is there already under the same name is replaced, and keeps its ID, its pool and its other children.
// New ones go to their parent's pool, unless the deployment names one for all. Faults are left for Tree.Check.
func Graft(services []domain.Service, parentIDs []string, def *domain.Definition, d Deployment) (all []domain.Service, ids []string, err error) {
	defs := []domain.Definition{*def}
	if count := len(services) + len(parentIDs)*countDefinitions(defs); count > domain.MaxServices {
		return nil, nil, domain.Errorf(domain.Invalid, "with %s the application would have %d services, and the most is %d", quote(def.Name), count, domain.MaxServices)
	}
	before, all := NewTree(services), slices.Clone(services)
	positions := make(map[string]int, len(all)) // by ID, and for one that replaces another by the ID that it was first given too
	for i := range all {
		positions[all[i].ID] = i
	}
	var grafted []int
	for _, parentID := range parentIDs {
		if before.byID[parentID] == nil {
			return nil, nil, notInTree(parentID)
		}
		for n, s := range d.flatten(nil, defs, parentID) {
			parent, at, given := all[positions[s.ParentServiceID]], len(all), s.ID
			s.ParentServiceID, s.DeploymentID = parent.ID, parent.DeploymentID
			if old := before.byName[sibling{parent.ID, s.Name}]; old == nil {
				s.PoolID = cmp.Or(s.PoolID, parent.PoolID)
				all = append(all, s)
			} else {
				s.ID, s.CreatedAt, s.PoolID, at = old.ID, old.CreatedAt, cmp.Or(s.PoolID, old.PoolID), positions[old.ID]
				if s.ImageID == old.ImageID {
					s.ImagePin = old.ImagePin
				}
				all[at] = s
			}
			if positions[given], grafted = at, append(grafted, at); n == 0 {
				ids = append(ids, s.ID)
			}
		}
	}
	e := &evaluator{report: new(report), tree: newTree(all, new(programs))}
	for _, i := range grafted {
		e.nameApplications(e.tree.placeOf(&all[i]), &all[i])
	}
	return all, ids, nil
}

// Child is the service with that parent and name, or nil. It must not be changed.
func (t *Tree) Child(parentID, name string) *domain.Service { return t.byName[sibling{parentID, name}] }

// Strays lists the services that are below no root, as their parent is missing or they are their own ancestors.
func (t *Tree) Strays() (strays []*domain.Service) {
	children, rooted := t.children(), map[*domain.Service]bool{}
	for _, root := range children[""] {
		for _, s := range below(children, root) {
			rooted[s] = true
		}
	}
	for i := range t.services {
		if s := &t.services[i]; !rooted[s] {
			strays = append(strays, s)
		}
	}
	return strays
}
