package facade

import (
	"strconv"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// closeness is how well a name fits a service. Only the closest matches count.
type closeness int

const (
	noMatch closeness = iota
	partOfName
	wholeName
	exactName
	wholeID
)

// findServices applies the naming rules: [DEPLOYMENT/][ANCESTOR/...]NAME[/N], in any letter case.
func findServices(apps []*dao.App, name string, suffixOnly bool) []api.Match {
	parts := strings.Split(strings.Trim(name, "/"), "/")
	last := len(parts) - 1
	matches, how := closest(apps, parts, suffixOnly)
	// A service whose whole name is a number wins over an instance of its parent.
	if index, err := strconv.ParseUint(parts[last], 10, 31); err == nil && last > 0 && how < wholeName {
		matches, _ = closest(apps, parts[:last], suffixOnly)
		for i := range matches {
			matches[i].Index = new(int(index))
		}
	}
	return matches
}

func closest(apps []*dao.App, parts []string, suffixOnly bool) ([]api.Match, closeness) {
	matches, best := []api.Match{}, partOfName
	last := len(parts) - 1
	for _, app := range apps {
		for _, service := range app.Services {
			how := fit(service, parts[last], suffixOnly)
			if how < best || !under(app, service, parts[:last]) {
				continue
			}
			if how > best {
				matches, best = matches[:0], how
			}
			matches = append(matches, api.Match{ID: service.ID, Name: service.Name, Path: app.Tree.Path(service.ID)})
		}
	}
	return matches, best
}

func fit(service *domain.Service, wanted string, suffixOnly bool) closeness {
	name, lower := strings.ToLower(service.Name), strings.ToLower(wanted)
	switch {
	case wanted == "":
		return noMatch
	case service.ID == lower:
		return wholeID
	case service.Name == wanted:
		return exactName
	case name == lower:
		return wholeName
	case strings.HasSuffix(name, lower), !suffixOnly && strings.Contains(name, lower):
		return partOfName
	default:
		return noMatch
	}
}

// under reports whether the names are the service's nearest ancestors. The first may be its deployment instead.
func under(app *dao.App, service *domain.Service, ancestors []string) bool {
	at := service
	for i := len(ancestors) - 1; i >= 0; i-- {
		if i == 0 && strings.EqualFold(ancestors[0], service.DeploymentID) {
			return true
		}
		if at = app.Tree.Service(at.ParentServiceID); at == nil || !strings.EqualFold(ancestors[i], at.Name) {
			return false
		}
	}
	return true
}
