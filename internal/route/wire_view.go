package route

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"

	"serviced/domain"
)

// View is one application as one host sees it: what the wirings of its instances there have in common.
type View struct {
	// services are in order of Path. This host's backends are its Locals.
	services []*Service
	// ways are keyed by Backend.ID.
	ways map[string]way
	// exports are the TCP offers by Application, in order of Index.
	exports      map[string][]export
	applications []string
	// named are the services that answer to each name.
	named map[string][]*Service
}

// way is how a backend is reached.
type way struct {
	backend *Backend
	path    string
	// direct means that it is on this machine.
	direct bool
}

type export struct {
	domain.Offer
	peer  string
	index int
}

// NewView lays what a host knows at first hand over a table, which may be nil.
func NewView(table *Table, app, hostID string, locals []Local) *View {
	v := &View{ways: map[string]way{}, exports: map[string][]export{}, named: map[string][]*Service{}}
	v.services = overlay(cmp.Or(table, &Table{}), app, hostID, locals)
	for _, s := range v.services {
		for _, name := range s.Names {
			if !slices.Contains(v.named[name], s) {
				v.named[name] = append(v.named[name], s)
			}
		}
		for i := range s.Backends {
			b := &s.Backends[i]
			v.ways[b.ID()] = way{backend: b, path: s.Path, direct: b.HostID == hostID || b.OnThisMachine()}
			for _, offer := range b.Offers {
				if !offer.UDP {
					v.exports[offer.Application] = append(v.exports[offer.Application], export{Offer: offer, peer: b.ID(), index: b.Index})
				}
			}
		}
	}
	v.applications = slices.Sorted(maps.Keys(v.exports))
	for _, exports := range v.exports {
		slices.SortStableFunc(exports, func(a, b export) int { return a.index - b.index })
	}
	return v
}

// overlay copies an application's services, with the host's own backends replaced.
func overlay(table *Table, app, hostID string, locals []Local) []*Service {
	services, ownMesh := map[string]*Service{}, ""
	for id, s := range table.Services {
		if s.App != app {
			continue
		}
		services[id] = &Service{ID: id, Path: s.Path, Names: s.Names}
		for _, b := range s.Backends {
			if b.HostID == hostID {
				ownMesh = max(ownMesh, b.Mesh)
			} else {
				services[id].Backends = append(services[id].Backends, b)
			}
		}
	}
	for _, l := range locals {
		if l.App != app {
			continue
		}
		s := cmp.Or(services[l.Service], &Service{ID: l.Service, Path: l.Service})
		s.Backends = append(s.Backends, Backend{HostID: hostID, Key: l.Key, Index: l.Index, Mesh: ownMesh, IP: l.IP, Standing: l.Standing, Offers: l.Offers})
		services[l.Service] = s
	}
	for _, s := range services {
		slices.SortFunc(s.Backends, func(a, b Backend) int {
			return cmp.Or(a.Index-b.Index, strings.Compare(a.HostID, b.HostID), strings.Compare(a.Key, b.Key))
		})
	}
	return slices.SortedFunc(maps.Values(services), func(a, b *Service) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.ID, b.ID))
	})
}

func (w way) process() bool { return net.ParseIP(w.backend.IP).IsLoopback() }

// peer is the backend as a process or a container reaches it. It has neither IP nor Mesh if that cannot.
func (w way) peer(fromProcess bool) Peer {
	b := w.backend
	peer := Peer{HostID: b.HostID, Key: b.Key, Standing: b.Standing}
	switch {
	case w.direct && (fromProcess || !w.process()):
		peer.IP = b.IP
	case !b.OnThisMachine(): // a container's loopback is its own
		peer.Mesh = b.Mesh
	}
	return peer
}

// matched are the applications that an import matches, in order.
func (v *View) matched(imp domain.Import) (applications []string) {
	matches := matcher(imp.Pattern)
	for _, application := range v.applications {
		if matches(application) {
			applications = append(applications, application)
		}
	}
	return applications
}

// Exporter is an instance with an export that an import matches.
type Exporter struct {
	Path  string
	Index int
	Peer  Peer
	Port  uint16
	// Obstacle says why it cannot be connected to, if that is known without trying.
	Obstacle string
}

// Exporters are those of an import of a process or of a container.
func (v *View) Exporters(imp domain.Import, fromProcess bool) (exporters []Exporter) {
	for _, application := range v.matched(imp) {
		for _, e := range v.exports[application] {
			w := v.ways[e.peer]
			exporter := Exporter{Path: w.path, Index: e.index, Peer: w.peer(fromProcess), Port: e.Target()}
			switch {
			case exporter.Peer.IP != "" || exporter.Peer.Mesh != "":
			case w.backend.Mesh == "":
				exporter.Obstacle = "the gateway of its host is not known to listen"
			default:
				exporter.Obstacle = "it is a process on a host that listens on loopback, which no container can reach"
			}
			exporters = append(exporters, exporter)
		}
	}
	return exporters
}
