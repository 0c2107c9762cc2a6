package template

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"serviced/domain"
)

// Tree is the services of one application, ready to evaluate. It is safe for concurrent use.
type Tree struct {
	services []domain.Service
	byID     map[string]*domain.Service
	byName   map[sibling]*domain.Service
	clashes  map[sibling]bool
	programs *programs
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

// Spec evaluates what a host needs to run one instance. The index may lie past the service's present count.
func (t *Tree) Spec(id string, index int) (*domain.InstanceSpec, error) {
	s := t.byID[id]
	switch {
	case s == nil:
		return nil, notInTree(id)
	case index < 0 || index >= domain.MaxInstances:
		return nil, domain.Errorf(domain.Invalid, "%s has no instance %d", t.Path(id), index)
	case s.Runtime() == "":
		return nil, domain.Errorf(domain.Invalid, "%s has no image and no command, so it has no instances", t.Path(id))
	}
	at, dot, e := t.placeOf(s), viewOf(s, index), &evaluator{report: new(report), tree: t}
	result := func(source text) string {
		value, _ := e.result(source, dot)
		return value
	}
	spec := &domain.InstanceSpec{
		ServiceID: id, Path: at.doc.name, Index: index,
		Image: s.ImageID, RunAs: s.RunAs, PIDFile: s.PIDFile,
		Command:     result(commandText(at.field("Startup"), s.Startup, &s.Settings)),
		Hostname:    result(hostnameText(at, &s.Settings)),
		MemoryLimit: s.MemoryLimit, CPUShares: s.CPUShares,
		OomKillDisable: s.OomKillDisable, OomScoreAdj: s.OomScoreAdj, Privileged: s.Privileged,
	}
	for ancestor := range t.lineage(s) {
		spec.AppID = ancestor.ID
	}
	for i := range s.Environment {
		if variable := result(variableText(at, &s.Settings, i)); variable != "" {
			spec.Environment = append(spec.Environment, variable)
		}
	}
	files := map[string]domain.ConfigFile{}
	for label, file := range sorted(s.ConfigFiles) {
		name, content := fileTexts(at, &s.Settings, label)
		file.Filename, file.Content = path.Clean(result(name)), result(content)
		files[file.Filename] = file
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		spec.Files = append(spec.Files, files[name])
	}
	if err := e.err(); err != nil {
		return nil, err
	}
	return spec, nil
}

// Check makes sure that siblings have different names, and that the templates of the given services
// (all, if none is given) evaluate for each of their instances. An unknown ID aside, the error is of type Faults.
func (t *Tree) Check(ids ...string) error {
	e := &evaluator{report: new(report), tree: t}
	t.checkNames(e.report)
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
		count = min(max(s.Instances, 1), domain.MaxInstances)
	}
	for ; dot.InstanceID < count && len(varying) > 0; dot.InstanceID++ {
		e.instance = shared
		varying = slices.DeleteFunc(varying, fails)
	}
}
