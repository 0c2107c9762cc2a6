package template

import (
	"iter"
	"slices"
	"strings"

	"serviced/domain"
)

// Dependencies are the IDs of the runnable services that must be healthy before this one starts. A grouping
// service stands for all below it, on either side of DependsOn. Names that Check would refuse are left out.
// Nothing waits for a job or a worker group, of which no instance need ever run.
func (t *Tree) Dependencies(id string) []string {
	var ids []string
	seen := map[string]bool{}
	for l := range t.graph().linksOf(t.byID[id]) {
		for _, s := range l.target.members {
			if !seen[s.ID] {
				seen[s.ID] = true
				ids = append(ids, s.ID)
			}
		}
	}
	return ids
}

// graph is a tree's DependsOn, with each name looked up.
type graph struct {
	tree     *Tree
	links    map[*domain.Service][]link
	targets  map[*domain.Service]*target
	children map[string][]*domain.Service
	named    map[sibling][]*domain.Service // by application and name
}

// link is one entry of DependsOn.
type link struct {
	owner *domain.Service
	index int
	// matches are the services that the name could mean. Only with exactly one is there a target.
	matches []*domain.Service
	target  *target
}

// target is the runnable services that a name stands for.
type target struct {
	members []*domain.Service
	last    *domain.Service // the one whose StartLevel comes last
}

func newGraph(t *Tree) *graph {
	g := &graph{tree: t}
	if !slices.ContainsFunc(t.services, func(s domain.Service) bool { return len(s.DependsOn) > 0 }) {
		return g
	}
	g.links, g.targets = map[*domain.Service][]link{}, map[*domain.Service]*target{}
	g.children, g.named = t.children(), map[sibling][]*domain.Service{}
	for i := range t.services {
		s := &t.services[i]
		if key := (sibling{t.rootOf(s).ID, s.Name}); s.JobKind == "" {
			g.named[key] = append(g.named[key], s)
		}
	}
	for i := range t.services {
		s := &t.services[i]
		for index, name := range s.DependsOn {
			l := link{owner: s, index: index, matches: g.lookUp(s, name)}
			if len(l.matches) == 1 {
				l.target = g.targetOf(l.matches[0])
			}
			g.links[s] = append(g.links[s], l)
		}
	}
	return g
}

// lookUp reads a name or a path from beside the service, then from the root, and last as the end of any path.
// It finds no job, whose name must not change what the application's own names mean.
func (g *graph) lookUp(from *domain.Service, name string) []*domain.Service {
	t, root, parts := g.tree, g.tree.rootOf(from), strings.Split(name, "/")
	if s := t.descend(t.byID[from.ParentServiceID], parts); s != nil && s.JobKind == "" {
		return []*domain.Service{s}
	}
	if s := t.descend(root, parts[1:]); s != nil && s.JobKind == "" && len(parts) > 1 && parts[0] == root.Name {
		return []*domain.Service{s}
	}
	candidates := g.named[sibling{root.ID, parts[len(parts)-1]}]
	if len(parts) == 1 {
		return candidates
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(s *domain.Service) bool {
		return !strings.HasSuffix("/"+t.Path(s.ID), "/"+name)
	})
}

func (g *graph) targetOf(named *domain.Service) *target {
	if known := g.targets[named]; known != nil {
		return known
	}
	result := new(target)
	g.targets[named] = result
	members := []*domain.Service{named}
	if named.Runtime() == "" {
		members = below(g.children, named)
	}
	for _, s := range members {
		if s.Runtime() != "" && !s.Elastic() {
			result.members = append(result.members, s)
			if result.last == nil || startsAfter(s, result.last) {
				result.last = s
			}
		}
	}
	return result
}

// startsAfter compares StartLevels, of which 0 is the last.
func startsAfter(a, b *domain.Service) bool {
	return b.StartLevel != 0 && (a.StartLevel == 0 || a.StartLevel > b.StartLevel)
}

// linksOf gives the links that have a target and hold for a service: its own, and those of the groups above it.
func (g *graph) linksOf(s *domain.Service) iter.Seq[link] {
	return func(yield func(link) bool) {
		for owner := range g.tree.lineage(s) {
			if owner != s && owner.Runtime() != "" {
				continue
			}
			for _, l := range g.links[owner] {
				if l.target != nil && !yield(l) {
					return
				}
			}
		}
	}
}

// orderChecker finds the dependencies that could never be met.
type orderChecker struct {
	*report
	*graph
	placeOf func(*domain.Service) *place
	chain   []*domain.Service
	onChain map[*domain.Service]int // one more than its position
	done    map[*target]bool
}

func (t *Tree) checkOrder(r *report, placeOf func(*domain.Service) *place) {
	c := orderChecker{report: r, graph: t.graph(), placeOf: placeOf, onChain: map[*domain.Service]int{}, done: map[*target]bool{}}
	for i := range t.services {
		s := &t.services[i]
		for _, l := range c.links[s] {
			c.name(l)
		}
		if s.Runtime() != "" && len(c.links) > 0 {
			c.levels(s)
			c.cycles(s)
		}
	}
}

func (c *orderChecker) at(l link) *place { return c.placeOf(l.owner).field("DependsOn").item(l.index) }

// label is a service's path from its root, as DependsOn would take it.
func (c *orderChecker) label(s *domain.Service) string {
	return strings.TrimPrefix(c.tree.Path(s.ID), s.DeploymentID+"/")
}

func (c *orderChecker) name(l link) {
	switch name := l.owner.DependsOn[l.index]; {
	case len(l.matches) > 1:
		c.fault(c.at(l), "%s could be any of %d services: write a path, such as %s or %s",
			quote(name), len(l.matches), c.label(l.matches[0]), c.label(l.matches[1]))
	case len(l.matches) == 0:
		c.fault(c.at(l), "the application has no service %s%s", quote(name), c.hint(l.owner, name))
	case l.matches[0].IsGroup():
		c.fault(c.at(l), "%s is a worker group, which runs only while it has jobs, so nothing can wait for it", quote(name))
	}
}

func (c *orderChecker) hint(from *domain.Service, name string) string {
	if c.faults.full() {
		return ""
	}
	root := c.tree.rootOf(from)
	for _, s := range below(c.children, root) {
		if s != from && s.JobKind == "" && (strings.EqualFold(s.Name, name) || len(name) > 2 && sameLetters(s.Name, name)) {
			return ": did you mean " + quote(s.Name) + "?"
		}
	}
	if strings.ContainsAny(name, ", ") {
		return ": write several names as a list"
	}
	return ""
}

// levels finds every cycle that StartLevel has a part in, since each has a dependency on a later level.
func (c *orderChecker) levels(s *domain.Service) {
	for l := range c.linksOf(s) {
		if last := l.target.last; last != nil && startsAfter(last, s) {
			c.fault(c.at(l), "makes a cycle with StartLevel: %s (level %d) waits for %s (level %d), which starts after it; levels start 1, 2, 3 and so on, and 0 last",
				c.label(s), s.StartLevel, c.label(last), last.StartLevel)
		}
	}
}

func (c *orderChecker) cycles(s *domain.Service) {
	c.chain = append(c.chain, s)
	c.onChain[s] = len(c.chain)
	for l := range c.linksOf(s) {
		for i := 0; i < len(l.target.members) && !c.done[l.target]; i++ {
			next := l.target.members[i]
			if position := c.onChain[next]; position > 0 {
				c.fault(c.at(l), "makes a cycle, in which each waits for the next: %s", c.describe(c.chain[position-1:]))
				break
			}
			c.cycles(next)
		}
		c.done[l.target] = true
	}
	c.chain = c.chain[:len(c.chain)-1]
	delete(c.onChain, s)
}

func (c *orderChecker) describe(cycle []*domain.Service) string {
	const maxShown = 20
	var labels []string
	for _, s := range cycle[:min(len(cycle), maxShown)] {
		labels = append(labels, c.label(s))
	}
	if len(cycle) > maxShown {
		labels = append(labels, "...")
	}
	return strings.Join(append(labels, labels[0]), " -> ")
}
