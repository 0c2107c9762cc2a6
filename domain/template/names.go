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

// Unmatched warns of each name that one application's services import and that matches none of its exports.
// It leaves out the imports that matched nothing in an earlier state of the application either.
func Unmatched(services []domain.Service, earlier ...domain.Service) (warnings []string) {
	strays := strayImports(services)
	if len(strays) == 0 {
		return nil
	}
	known := map[strayImport]bool{}
	for _, stray := range strayImports(earlier) {
		known[stray] = true
	}
	var firsts []strayImport
	counts := map[string]int{}
	for _, stray := range strays {
		if known[stray] {
			continue
		}
		if counts[stray.pattern]++; counts[stray.pattern] == 1 {
			firsts = append(firsts, stray)
		}
	}
	tree := NewTree(services)
	for _, first := range firsts[:min(len(firsts), maxUnmatched)] {
		others := ""
		if count := counts[first.pattern]; count > 1 {
			others = fmt.Sprintf(" (and %d more like it)", count-1)
		}
		warnings = append(warnings, fmt.Sprintf("%s: the import %s matches nothing%s: no service of the application exports %s over TCP",
			tree.Path(first.serviceID), quote(first.name), others, quote(first.pattern)))
	}
	if more := len(firsts) - maxUnmatched; more > 0 {
		warnings = append(warnings, fmt.Sprintf("imports of %d more names match nothing; see `serviced service endpoints SERVICE --imports`", more))
	}
	return warnings
}

// strayImport is an import that matches no export.
type strayImport struct{ serviceID, name, pattern string }

func strayImports(services []domain.Service) (strays []strayImport) {
	if !slices.ContainsFunc(services, imports) {
		return nil
	}
	tree, offered, matched := NewTree(services), map[string]bool{}, map[string]bool{}
	for i := range services {
		tree.addExports(offered, services[i].ID)
	}
	for i := range services {
		for _, e := range services[i].Endpoints {
			if e.Purpose == domain.PurposeExport {
				continue
			}
			if _, tried := matched[e.Application]; !tried {
				matched[e.Application] = matchesAny(e.Application, offered)
			}
			if !matched[e.Application] {
				strays = append(strays, strayImport{services[i].ID, e.Name, e.Application})
			}
		}
	}
	return strays
}

func imports(s domain.Service) bool {
	return slices.ContainsFunc(s.Endpoints, func(e domain.Endpoint) bool { return e.Purpose != domain.PurposeExport })
}

func (t *Tree) addExports(offered map[string]bool, id string) {
	s := t.byID[id]
	for i := range s.Endpoints {
		e := &s.Endpoints[i]
		if !e.Servable() {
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
	if isLiteral(pattern) {
		return offered[pattern]
	}
	matches := Matcher(pattern)
	for application := range offered {
		if matches(application) {
			return true
		}
	}
	return false
}
