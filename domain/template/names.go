package template

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"serviced/domain"
)

// hostName allows underscores, as Docker does for the names of Compose services.
var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,62}(\.[A-Za-z0-9_][A-Za-z0-9_-]{0,62})*$`)

func isHostName(name string) bool {
	const maxLength = 253
	return len(name) <= maxLength && hostName.MatchString(name) && net.ParseIP(name) == nil
}

// Names are those by which an application's containers reach a service: its name and aliases,
// in lower case, as far as they can be host names.
func Names(s *domain.Service) (names []string) {
	for _, name := range slices.Concat([]string{s.Name}, s.Aliases) {
		if name = strings.ToLower(name); isHostName(name) && name != "localhost" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

const (
	maxUnmatched = 10
	// maxExporters bounds the instances of one service whose exports are evaluated to find a match.
	maxExporters = 64
)

// Unmatched warns of each import of one application's services that matches none of its exports.
func Unmatched(services []domain.Service) []string {
	if !slices.ContainsFunc(services, imports) {
		return nil
	}
	tree := NewTree(services)
	offered := map[string]bool{}
	for i := range services {
		tree.addExports(offered, services[i].ID)
	}
	var warnings []string
	count, matched := 0, map[string]bool{}
	for i := range services {
		s := &services[i]
		for _, e := range s.Endpoints {
			if e.Purpose == domain.PurposeExport {
				continue
			}
			if _, tried := matched[e.Application]; !tried {
				matched[e.Application] = matchesAny(e.Application, offered)
			}
			if matched[e.Application] {
				continue
			}
			if count++; count <= maxUnmatched {
				warnings = append(warnings, fmt.Sprintf("%s: the import %s matches nothing: no service of the application exports %s over TCP",
					tree.Path(s.ID), quote(e.Name), quote(e.Application)))
			}
		}
	}
	if count > maxUnmatched {
		warnings = append(warnings, fmt.Sprintf("%d more imports match nothing; see `serviced service endpoints SERVICE --imports`", count-maxUnmatched))
	}
	return warnings
}

func imports(s domain.Service) bool {
	return slices.ContainsFunc(s.Endpoints, func(e domain.Endpoint) bool { return e.Purpose != domain.PurposeExport })
}

func (t *Tree) addExports(offered map[string]bool, id string) {
	s := t.byID[id]
	for i := range s.Endpoints {
		e := &s.Endpoints[i]
		if e.Purpose != domain.PurposeExport || e.Protocol == domain.UDP {
			continue
		}
		offered[e.Application] = true
		application := applicationText(t.placeOf(s).field("Endpoints").item(i), e)
		for index := 1; application.varies() && index < min(s.MostInstances(), maxExporters); index++ {
			if r, err := t.renderer(id, index); err == nil {
				offered[r.one(application)] = true
			}
		}
	}
}

func matchesAny(pattern string, offered map[string]bool) bool {
	if regexp.QuoteMeta(pattern) == pattern {
		return offered[pattern]
	}
	whole, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		return false
	}
	for application := range offered {
		if whole.MatchString(application) {
			return true
		}
	}
	return false
}
