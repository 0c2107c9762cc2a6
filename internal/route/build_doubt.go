package route

import (
	"reflect"
	"slices"
	"strings"
)

// doubts are the records that cannot be used and that the atlas has never read. It has no last routes to keep for them,
// but the hosts may have, so those that they concern are given no table.
type doubts struct {
	hosts map[string]hostDoubt
	apps  map[string]string // why, by ID
}

type hostDoubt struct {
	why string
	// services are those that it may run unlisted.
	services []string
}

// DoubtHost is SetHost for a host of which some record cannot be used. It keeps its last routes, if it has any.
func (a *Atlas) DoubtHost(s Sighting, why string) {
	id := s.Host.ID
	old, doubted := a.doubts.hosts[id]
	if last, known := a.hosts[id]; known && !doubted {
		a.SetHost(Presence{host: s.Host, apps: last.apps, services: last.services})
		return
	}
	doubt := hostDoubt{why: why, services: s.unmatched()}
	delete(a.doubts.hosts, id)
	a.SetHost(s.Presence())
	a.doubts.hosts[id] = doubt
	a.change.everyone = a.change.everyone || !reflect.DeepEqual(old, doubt)
}

// unmatched lists the services that only one of the work and the report tells of.
func (s Sighting) unmatched() (services []string) {
	assigned := set{}
	for i := range s.Work.Assignments {
		a := &s.Work.Assignments[i]
		assigned[a.Key()] = struct{}{}
		if _, reported := s.Report.Instances[a.Key()]; !reported {
			services = append(services, a.Service)
		}
	}
	for key, report := range s.Report.Instances {
		if _, known := assigned[key]; !known && report.IP != "" {
			words := strings.Split(key, "-") // the service, the index and the serial
			services = append(services, strings.Join(words[:max(0, len(words)-2)], "-"))
		}
	}
	return sortedSet(services)
}

// DoubtApp is SetApp for an application that cannot be read. It keeps its last routes, if it has any.
func (a *Atlas) DoubtApp(appID, why string) {
	if app := a.apps[appID]; app == nil || app.tree == nil {
		a.doubts.apps[appID], a.change.everyone = why, true
	}
}

// doubt says why a host's table might lack something, if so.
func (a *Atlas) doubt(p Presence, t *Table) string {
	for id, doubt := range a.doubts.hosts {
		if id == p.host.ID || slices.ContainsFunc(doubt.services, func(id string) bool { return t.Services[id] != nil }) {
			return doubt.why
		}
	}
	for appID, why := range a.doubts.apps {
		if slices.Contains(p.apps, appID) || a.mayServe(p, a.apps[appID]) {
			return why
		}
	}
	return ""
}

// mayServe reports whether an application exports something in a pool that the host serves.
func (a *Atlas) mayServe(p Presence, app *atlasApp) bool {
	if app == nil {
		return false
	}
	for id := range app.services {
		for hostID, backends := range a.services[id].shares {
			if len(backends[0].Offers) > 0 && p.host.Serves(a.hosts[hostID].host.PoolID, a.chosen) {
				return true
			}
		}
	}
	return false
}
