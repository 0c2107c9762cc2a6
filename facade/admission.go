package facade

import (
	"context"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/claims"
)

// assigning says which services are given an address if they lack one.
type assigning int

const (
	assignNew   assigning = iota // those that have just come to need one, or have lost theirs
	assignAll                    // any
	assignNone                   // none, as the operator will do it
	assignGiven                  // none, and the addresses that are there stand or refuse the change
)

func assignUnless(manual bool) assigning {
	if manual {
		return assignNone
	}
	return assignAll
}

// proposal is an application as a change would leave it.
type proposal struct {
	old      *dao.App // nil for a new one
	services []domain.Service
	// controls are given their addresses in place.
	controls  map[string]domain.Control
	assigning assigning
	// disables turns off a virtual host or a public port that clashes, in services, where otherwise the change is refused.
	disables bool
	// reviewed asks for warnings about all that it publishes, and not only about what is new.
	reviewed bool
}

// candidate is a proposed service that claims something, or needs an address.
type candidate struct {
	*proposal
	service *domain.Service
	was     *domain.Service
	path    string
	// kept are the claims that it had already. They are not checked again, so a clash that a rollback made stops no other change.
	kept, fresh []claims.Claim
	// seeking is set if its address is yet to be found, and former is the one that it would rather have.
	seeking bool
	former  domain.Address
}

// admit checks a change against the caller's rights and its claims against the whole cluster, and settles its addresses.
// Only a change that claims something new is made alone, so that other deploys and edits do not overtake one another.
func (s state) admit(ctx context.Context, tx *dao.Tx, proposals ...*proposal) (warnings []string, err error) {
	var candidates []*candidate
	for _, p := range proposals {
		if err := s.checkProposal(ctx, p); err != nil {
			return nil, err
		}
		if err := s.checkHostPolicies(p); err != nil {
			return nil, err
		}
		if p.old != nil {
			if err := s.checkDependants(ctx, tx, p.old, p.services); err != nil {
				return nil, err
			}
		}
		candidates, warnings = append(candidates, s.candidates(p)...), append(warnings, s.newlyGuarded(p)...)
	}
	warnings = append(warnings, s.misfits(proposals)...)
	if !slices.ContainsFunc(candidates, func(c *candidate) bool { return c.reviewed || c.seeking || len(c.fresh) > 0 }) {
		return warnings, nil
	}
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	network := s.network()
	a := admission{network: network, book: newBook(network.hosts, s.store.Masters())}
	for _, app := range s.store.Apps() {
		if !slices.ContainsFunc(proposals, func(p *proposal) bool { return p.old != nil && p.old.ID == app.ID }) {
			a.book.addApp(app)
		}
	}
	if err := a.decide(candidates); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(candidates, func(c *candidate) bool { return len(c.fresh) > 0 }) {
		tx.Alone()
	}
	return append(warnings, a.warnings...), nil
}

func (s state) candidates(p *proposal) (candidates []*candidate) {
	var tree *template.Tree
	for i := range p.services {
		c := &candidate{proposal: p, service: &p.services[i]}
		var before []claims.Claim
		if p.old != nil {
			if c.was = p.old.Tree.Service(c.service.ID); c.was != nil {
				before = claims.Of(c.was, p.old.Controls[c.service.ID].Address.IP)
			}
		}
		c.reconsider(s)
		for _, claim := range claims.Of(c.service, c.address().IP) {
			if slices.Contains(before, claim) && !slices.Contains(c.kept, claim) {
				c.kept = append(c.kept, claim)
			} else {
				c.fresh = append(c.fresh, claim)
			}
		}
		if len(c.kept)+len(c.fresh) > 0 || c.service.NeedsAddress() {
			if tree == nil {
				tree = template.NewTree(p.services)
			}
			c.path, candidates = tree.Path(c.service.ID), append(candidates, c)
		}
	}
	return candidates
}

func (c *candidate) address() domain.Address { return c.controls[c.service.ID].Address }

func (c *candidate) setAddress(address domain.Address) {
	if control := c.controls[c.service.ID]; control.Address != address {
		control.Address = address
		c.controls[c.service.ID] = control
	}
}

// reconsider drops an address that is no longer needed or no longer of the service's pool, and notes whether to seek another.
func (c *candidate) reconsider(s state) {
	address, needed := c.address(), c.was != nil && c.was.NeedsAddress()
	inPool := s.inPool(address, c.service.PoolID)
	switch {
	case c.assigning == assignGiven:
	case !c.service.NeedsAddress():
		// It stays while instances use it, or may again: a leader reverts a failed update with no help from here.
		if stays := inPool && c.was != nil && c.controls[c.service.ID].Run &&
			(needed || c.old.Current().Rolling() || publishing(s.store.Hosts())[c.service.ID]); !stays {
			c.setAddress(domain.Address{})
		}
	case needed && inPool:
	default:
		if inPool {
			c.former = address
		}
		c.seeking = c.assigning == assignAll || !needed || address.IP != "" || c.was.PoolID != c.service.PoolID
		c.setAddress(domain.Address{})
	}
}

// admission decides on the claims of one change.
type admission struct {
	*network
	book     *book
	warnings []string
}

func (a *admission) warn(format string, args ...any) {
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}

func (a *admission) decide(candidates []*candidate) error {
	for _, c := range candidates {
		for _, claim := range c.kept {
			a.book.add(claim, c.path)
		}
	}
	// What can be disabled comes last, so that it is what gives way.
	for _, served := range []bool{false, true} {
		for _, c := range candidates {
			if err := a.enter(c, served); err != nil {
				return err
			}
		}
	}
	for _, c := range candidates {
		if c.seeking {
			a.seek(c)
		}
	}
	for _, c := range candidates {
		a.review(c)
	}
	return nil
}

func (a *admission) enter(c *candidate, served bool) error {
	for _, claim := range c.fresh {
		if claim.Served() != served {
			continue
		}
		switch obstacle := a.book.obstacle(claim); {
		case obstacle == "":
			a.book.add(claim, c.path)
		case c.disables && served:
			claims.Disable(c.service, claim)
			a.warn("%s: %s %s, so it is disabled; see `serviced service public-endpoints`", c.path, claim, obstacle)
		default:
			return domain.Errorf(domain.Conflict, "%s: %s %s", c.path, claim, obstacle)
		}
	}
	return nil
}

func (a *admission) seek(c *candidate) {
	address := c.former
	if address.IP == "" || !a.book.free(c.service, address.IP) {
		if c.assigning == assignNone {
			return
		}
		address = a.choose(c.service, a.book)
	}
	c.setAddress(address)
	for _, claim := range claims.OfAddress(c.service, address.IP) {
		a.book.add(claim, c.path)
		c.fresh = append(c.fresh, claim)
	}
}

// review warns of what is accepted but will not work as things stand.
func (a *admission) review(c *candidate) {
	if c.service.NeedsAddress() && c.address().IP == "" && (c.reviewed || c.seeking) {
		why := "has no address"
		if c.seeking && c.assigning != assignNone {
			why += ", as " + noAddress(c.service)
		}
		a.warn("%s %s; it cannot start until `serviced service assign-ip` gives it one", c.path, why)
	}
	for _, claim := range claims.Of(c.service, c.address().IP) {
		if !c.reviewed && !slices.Contains(c.fresh, claim) {
			continue
		}
		if doubt := a.unserved(claim, c.service.PoolID); doubt != "" {
			a.warn("%s: %s %s", c.path, claim, doubt)
		}
		switch obstacle := a.book.daemonObstacle(claim); {
		case claim.Served():
		case c.service.Runtime() != domain.RuntimeDocker:
			a.warn("%s: %s does nothing without an ImageID; a public port works for a process too", c.path, claim)
		case obstacle != "":
			a.warn("%s: %s %s, so a host that needs it for that cannot run the service", c.path, claim, obstacle)
		}
	}
}

// idle warns of the keys and imports of some applications that do nothing.
func idle(apps [][]domain.Service) []string {
	warnings := template.Inert(slices.Concat(apps...))
	for _, services := range apps {
		warnings = append(warnings, template.Unmatched(services)...)
	}
	return warnings
}
