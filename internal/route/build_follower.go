package route

import (
	"slices"
	"strings"

	"serviced/domain"
)

// Follower is what one host has been told of an Atlas.
type Follower struct {
	hostID string
	told   *Table // nil at first. It is not shared, so it is changed in place
}

// NewFollower starts from an empty table.
func NewFollower(hostID string) *Follower { return &Follower{hostID: hostID} }

// Advance gives what a Build changed for a follower. It fails if the host is no member, or its table might lack something,
// and the follower then starts again from an empty table.
func (a *Atlas) Advance(f *Follower, change Change) (Update, error) {
	if f.told == nil || change.redraws(f) {
		next, err := a.table(f.hostID)
		if err != nil {
			f.told = nil
			return Update{}, err
		}
		if f.told == nil {
			f.told = &Table{}
		}
		update := f.told.Diff(next)
		f.told = next
		return update, nil
	}
	var update Update
	for id := range change.services {
		if f.told.Services[id] == nil {
			continue
		}
		if update.Services == nil {
			update.Services = map[string]*Service{}
		}
		built := a.services[id].built
		update.Services[id], f.told.Services[id] = built, built
	}
	return update, nil
}

// redraws reports whether more may have changed for a follower than the contents of its services.
func (c Change) redraws(f *Follower) bool {
	_, own := c.hosts[f.hostID]
	return c.everyone || own || len(c.apps) > 0 && slices.ContainsFunc(f.told.Apps, func(id string) bool {
		_, changed := c.apps[id]
		return changed
	})
}

func (a *Atlas) table(hostID string) (*Table, error) {
	p, member := a.hosts[hostID]
	if !member {
		return nil, domain.Errorf(domain.NotFound, "host %s is not a member of this cluster; join it again with a new token", hostID)
	}
	front := a.front(p.host)
	t := &Table{
		Services: make(map[string]*Service, len(front.served)),
		Outline: Outline{
			Apps: p.apps, Served: front.served, Members: a.members, Certificates: front.certificates, API: slices.Contains(a.apiPools, p.host.PoolID),
		},
	}
	for _, id := range front.served {
		t.Services[id] = a.services[id].built
	}
	for _, appID := range p.apps {
		if app := a.apps[appID]; app != nil {
			for id := range app.services {
				t.Services[id] = a.services[id].built
			}
		}
	}
	if why := a.doubt(p, t); why != "" {
		return nil, domain.Errorf(domain.Unavailable, "this host's routes might be incomplete, so it keeps those that it has: %s; see `serviced status`", why)
	}
	return t, nil
}

// front is what the hosts that serve the same pools have in common.
type front struct {
	served       []string
	certificates []domain.Certificate
}

func (a *Atlas) front(host *domain.Host) front {
	var pools []string
	for poolID := range a.public {
		if host.Serves(poolID, a.chosen) {
			pools = append(pools, poolID)
		}
	}
	key := strings.Join(sortedSet(pools), "/") // no pool's ID has a slash
	f, known := a.fronts[key]
	if known {
		return f
	}
	var public []Publication
	for _, poolID := range pools {
		for _, id := range a.public[poolID] {
			f.served, public = append(f.served, id), append(public, a.services[id].built.Public...)
		}
	}
	slices.Sort(f.served)
	for _, c := range a.certificates {
		if slices.ContainsFunc(public, c.neededBy) {
			f.certificates = append(f.certificates, c.Certificate)
		}
	}
	a.fronts[key] = f
	return f
}

// Covering is a certificate with the names that it is for, in lower case.
type Covering struct {
	domain.Certificate
	Names []string
}

// neededBy holds for any certificate at a TLS port, where a client may ask for any name.
func (c Covering) neededBy(p Publication) bool {
	return slices.ContainsFunc(p.Ports, func(port domain.PublicPort) bool { return port.UseTLS || strings.EqualFold(port.Protocol, "https") }) ||
		slices.ContainsFunc(p.VHosts, func(vhost domain.VHost) bool {
			return slices.ContainsFunc(c.Names, func(name string) bool { return covers(name, strings.ToLower(vhost.Name)) })
		})
}

// covers reports whether a virtual host answers for something that a certificate's name matches. One of a single label answers for LABEL.ANYTHING.
func covers(name, vhost string) bool {
	label, parent, _ := strings.Cut(name, ".")
	wanted, wantedParent, dotted := strings.Cut(vhost, ".")
	return (label == wanted || label == "*") && (!dotted || parent == wantedParent)
}
