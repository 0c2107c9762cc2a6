package template

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"serviced/domain"
)

// Tree is the services of one application, ready to evaluate. It is safe for concurrent use.
type Tree struct {
	services []domain.Service
	byID     map[string]*domain.Service
	byName   map[sibling]*domain.Service
	clashes  map[sibling]bool
	programs *programs
	graph    func() *graph
	shapes   sync.Map // by instance
	volumes  sync.Map // their names, by instance
}

type sibling struct{ parentID, name string }

// NewTree indexes an application. It copies the services, but not their maps and slices, which must not change afterwards.
func NewTree(services []domain.Service) *Tree { return newTree(slices.Clone(services), new(programs)) }

func newTree(services []domain.Service, parsed *programs) *Tree {
	t := &Tree{
		services: services,
		byID:     make(map[string]*domain.Service, len(services)),
		byName:   make(map[sibling]*domain.Service, len(services)),
		clashes:  map[sibling]bool{},
		programs: parsed,
	}
	for i := range services {
		s := &services[i]
		name := sibling{s.ParentServiceID, s.Name}
		if t.byName[name] != nil {
			t.clashes[name] = true
		}
		t.byID[s.ID], t.byName[name] = s, s
	}
	t.graph = sync.OnceValue(func() *graph { return newGraph(t) })
	return t
}

// Service is the service with that ID, or nil. It must not be changed.
func (t *Tree) Service(id string) *domain.Service { return t.byID[id] }

// lineage is s and then its ancestors. It ends even if they form a ring.
func (t *Tree) lineage(s *domain.Service) iter.Seq[*domain.Service] {
	return func(yield func(*domain.Service) bool) {
		for next, left := s, len(t.services); next != nil && left > 0 && yield(next); left-- {
			next = t.byID[next.ParentServiceID]
		}
	}
}

func (t *Tree) rootOf(s *domain.Service) (root *domain.Service) {
	for ancestor := range t.lineage(s) {
		root = ancestor
	}
	return root
}

// descend follows names down from a service. It is nil where they lead nowhere.
func (t *Tree) descend(from *domain.Service, names []string) *domain.Service {
	for _, name := range names {
		if from != nil {
			from = t.byName[sibling{from.ID, name}]
		}
	}
	return from
}

// children lists the services by their parent's ID.
func (t *Tree) children() map[string][]*domain.Service {
	children := map[string][]*domain.Service{}
	for i := range t.services {
		s := &t.services[i]
		children[s.ParentServiceID] = append(children[s.ParentServiceID], s)
	}
	return children
}

// below is a service and all below it, each before its children. It ends even if they form a ring.
func below(children map[string][]*domain.Service, s *domain.Service) (all []*domain.Service) {
	seen := map[*domain.Service]bool{}
	var visit func(*domain.Service)
	visit = func(s *domain.Service) {
		if !seen[s] {
			seen[s], all = true, append(all, s)
			for _, child := range children[s.ID] {
				visit(child)
			}
		}
	}
	visit(s)
	return all
}

// inOrder is every service, each before its children.
func (t *Tree) inOrder() (all []*domain.Service) {
	children := t.children()
	for i := range t.services {
		if s := &t.services[i]; t.byID[s.ParentServiceID] == nil {
			all = append(all, below(children, s)...)
		}
	}
	return all
}

// Path names a service for people: its deployment, ancestors and name, joined by slashes. It is empty for an unknown ID.
func (t *Tree) Path(id string) string {
	s := t.byID[id]
	if s == nil {
		return ""
	}
	var names []string
	for ancestor := range t.lineage(s) {
		names = append(names, ancestor.Name)
	}
	names = append(names, s.DeploymentID)
	slices.Reverse(names)
	return strings.Join(names, "/")
}

func (t *Tree) placeOf(s *domain.Service) *place { return top(&document{name: t.Path(s.ID)}) }

func notInTree(id string) error {
	return domain.Errorf(domain.NotFound, "the application has no service with the ID %s", quote(id))
}

// Check makes sure that the application is not too large, that siblings have different names, that every DependsOn can be met,
// and that the templates of the given services (all, if none is given) evaluate for each of their instances.
// An unknown ID aside, the error is of type Faults.
func (t *Tree) Check(ids ...string) error {
	e := &evaluator{report: new(report), tree: t}
	if !t.checkSize(e.report) {
		return e.err()
	}
	t.checkNames(e.report)
	t.checkOrder(e.report, t.placeOf)
	t.checkGroups(e.report, t.placeOf)
	if len(ids) == 0 {
		for i := range t.services {
			ids = append(ids, t.services[i].ID)
		}
	}
	for _, id := range ids {
		s := t.byID[id]
		if s == nil {
			return notInTree(id)
		}
		e.check(t.placeOf(s), "Startup", s)
	}
	return e.err()
}

func (t *Tree) checkNames(r *report) {
	for i := range t.services {
		s := &t.services[i]
		if name := (sibling{s.ParentServiceID, s.Name}); t.clashes[name] && t.byName[name] == s {
			r.fault(t.placeOf(s).field("Name"), nameTaken, quote(s.Name))
		}
	}
}

// check evaluates every text as instance 0, and those that vary as each further instance. A text draws one fault at most.
func (e *evaluator) check(at *place, commandKey string, s *domain.Service) {
	dot := viewOf(s, 0)
	e.instance = usage{}
	fails := func(t text) bool {
		_, ok := e.result(t, dot)
		return !ok
	}
	var varying []text
	for _, t := range textsOf(at, commandKey, s.Startup, &s.Settings) {
		if t.varies() {
			varying = append(varying, t)
		} else {
			fails(t)
		}
	}
	count, shared := 1, e.instance
	if s.Runtime() != "" {
		count = min(max(s.MostInstances(), 1), domain.MaxInstances)
	}
	for ; dot.InstanceID < count && len(varying) > 0; dot.InstanceID++ {
		e.instance = shared
		varying = slices.DeleteFunc(varying, fails)
	}
}
