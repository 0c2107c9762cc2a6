package custody

import (
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/internal/claims"
)

func claimsOfApp(app *dao.App) (all []claims.Claim) {
	for _, s := range app.Services {
		all = append(all, claims.Of(s, app.Controls[s.ID].Address.IP)...)
	}
	return all
}

// sameClaims reports whether some services claim nothing that an application does not have already.
func sameClaims(app *dao.App, services []domain.Service, controls map[string]domain.Control) bool {
	held := claimsOfApp(app)
	return !slices.ContainsFunc(services, func(s domain.Service) bool {
		return slices.ContainsFunc(claims.Of(&s, controls[s.ID].Address.IP), func(c claims.Claim) bool { return !slices.ContainsFunc(held, c.Same) })
	})
}

// giveWay disables what other applications have claimed since an application last had it, and takes away an address that is no longer free.
func giveWay(app *dao.App, services []domain.Service, controls map[string]domain.Control, others []*dao.App) (warnings []string) {
	held, owners := claimsOfApp(app), map[claims.Claim]string{}
	for _, other := range others {
		for _, c := range claimsOfApp(other) {
			owners[c] = other.Tree.Path(other.ID)
		}
	}
	ownerOf := func(c claims.Claim) string {
		for theirs, owner := range owners {
			if c.Clashes(theirs) && !slices.ContainsFunc(held, c.Same) {
				return owner
			}
		}
		return ""
	}
	tree := template.NewTree(services)
	for i := range services {
		s := &services[i]
		for _, c := range claims.Of(s, controls[s.ID].Address.IP) {
			owner := ownerOf(c)
			if owner == "" {
				continue
			}
			outcome := "so it is disabled; see `serviced service public-endpoints`"
			switch c.Kind {
			case api.PublicAddress:
				control := controls[s.ID]
				control.Address = domain.Address{}
				controls[s.ID], outcome = control, "so the service waits for `serviced service assign-ip`"
			case api.PublicHostPort:
				outcome = "so no host that serves public ports can run the service"
			}
			claims.Disable(s, c)
			warnings = append(warnings, fmt.Sprintf("%s: %s is now taken by %s, %s", tree.Path(s.ID), c, owner, outcome))
		}
	}
	return warnings
}
