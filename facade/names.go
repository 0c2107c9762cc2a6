package facade

import (
	"slices"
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

// kinship is how well the earlier parts of a name fit. It settles ties, so that a service's own path always names it alone.
type kinship int

const (
	unrelated kinship = iota
	inDeployment
	nearestAncestors
	wholePath
)

// findServices applies the naming rules: [DEPLOYMENT/][ANCESTOR/...]NAME[/N], in any letter case.
func findServices(apps []*dao.App, rights domain.Rights, name string, suffixOnly bool) []api.Match {
	parts := strings.Split(strings.Trim(name, "/"), "/")
	last := len(parts) - 1
	matches, how := closest(apps, rights, parts, suffixOnly)
	// A service whose whole name is a number wins over an instance of its parent.
	if index, err := strconv.ParseUint(parts[last], 10, 31); err == nil && last > 0 && how < wholeName {
		if owners, _ := closest(apps, rights, parts[:last], suffixOnly); len(owners) > 0 {
			matches = owners
			for i := range matches {
				matches[i].Index = new(int(index))
			}
		}
	}
	return matches
}

func closest(apps []*dao.App, rights domain.Rights, parts []string, suffixOnly bool) ([]api.Match, closeness) {
	matches, best, bestKin := []api.Match{}, partOfName, inDeployment
	last := len(parts) - 1
	for _, app := range apps {
		for _, service := range app.Services {
			how := fit(service, parts[last], suffixOnly)
			if how < best || !rights.Reaches(service.PoolID) {
				continue
			}
			kin := under(app, service, parts[:last])
			if kin == unrelated || (how == best && kin < bestKin) {
				continue
			}
			if how > best || kin > bestKin {
				matches, best, bestKin = matches[:0], how, kin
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

// under says whether the names are the service's nearest ancestors. The first may be its deployment instead.
func under(app *dao.App, service *domain.Service, ancestors []string) kinship {
	if len(ancestors) == 0 {
		return nearestAncestors
	}
	above := app.Tree.Service(service.ParentServiceID)
	for _, name := range slices.Backward(ancestors[1:]) {
		if above == nil || !strings.EqualFold(name, above.Name) {
			return unrelated
		}
		above = app.Tree.Service(above.ParentServiceID)
	}
	switch deployment := strings.EqualFold(ancestors[0], service.DeploymentID); {
	case deployment && above == nil:
		return wholePath
	case above != nil && strings.EqualFold(ancestors[0], above.Name):
		return nearestAncestors
	case deployment:
		return inDeployment
	default:
		return unrelated
	}
}
