package route

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"

	"serviced/domain"
)

// Scene is one application as one host sees it: what the wirings of its instances there have in common.
type Scene struct {
	// services are in order of Path. This host's backends are its Locals.
	services []*Service
	// ways are keyed by Backend.ID.
	ways map[string]way
	// exports are the TCP offers by Application, in order of Index.
	exports      map[string][]export
	applications []string
	// named are the services that answer to each name.
	named map[string][]*Service
	// jobNames are those of each job's service, by its ID.
	jobNames map[string][]string
}

// way is how a backend is reached.
type way struct {
	backend *Backend
	path    string
	// direct means that it is on this machine, and loopback that its host listens there.
	direct, loopback, process bool
}

type export struct {
	domain.Offer
	peer  string
	index int
	// job is the ID of the only service that may import it, if it is a task's.
	job string
}

// NewScene lays what a host knows at first hand over a table, which may be nil. Only a host that
// listens on loopback itself shares a machine with others that do.
func NewScene(table *Table, app, hostID string, onLoopback bool, locals []Local) *Scene {
	c := &Scene{ways: map[string]way{}, exports: map[string][]export{}, named: map[string][]*Service{}, jobNames: map[string][]string{}}
	c.services = overlay(cmp.Or(table, &Table{}), app, hostID, locals)
	for _, s := range c.services {
		job := ""
		if s.Job {
			job, c.jobNames[s.ID], s.Names = s.ID, s.Names, nil
		}
		for _, name := range s.Names {
			if !slices.Contains(c.named[name], s) {
				c.named[name] = append(c.named[name], s)
			}
		}
		for i := range s.Backends {
			b := &s.Backends[i]
			id, loopback := b.ID(), b.OnLoopback() && (onLoopback || b.HostID == hostID)
			c.ways[id] = way{backend: b, path: s.Path, direct: b.HostID == hostID || loopback, loopback: loopback, process: net.ParseIP(b.IP).IsLoopback()}
			for _, offer := range b.Offers {
				if !offer.UDP {
					c.exports[offer.Application] = append(c.exports[offer.Application], export{Offer: offer, peer: id, index: b.Index, job: job})
				}
			}
		}
	}
	c.applications = slices.Sorted(maps.Keys(c.exports))
	for _, exports := range c.exports {
		slices.SortStableFunc(exports, func(a, b export) int { return a.index - b.index })
	}
	return c
}

// overlay copies an application's services, with the host's own backends replaced.
func overlay(table *Table, app, hostID string, locals []Local) []*Service {
	services, ownMesh := map[string]*Service{}, ""
	for id, s := range table.Services {
		if s.App != app {
			continue
		}
		services[id] = &Service{ID: id, Path: s.Path, Job: s.Job, Names: s.Names}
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

// peer is the backend as a process or a container reaches it. It has neither IP nor Mesh if that cannot.
func (w way) peer(fromProcess bool) Peer {
	b := w.backend
	peer := Peer{HostID: b.HostID, Key: b.Key, Standing: b.Standing}
	switch {
	case w.direct && (fromProcess || !w.process):
		peer.IP = b.IP
	case !w.loopback: // a container's loopback is its own
		peer.Mesh = b.Mesh
	}
	return peer
}

// matched are the exports that a service's import matches, for each application in order.
func (c *Scene) matched(serviceID string, imp domain.Import) (found [][]export) {
	matches := matcher(imp.Pattern)
	hidden := func(e export) bool { return e.job != "" && e.job != serviceID }
	for _, application := range c.applications {
		if !matches(application) {
			continue
		}
		exports := c.exports[application]
		if slices.ContainsFunc(exports, hidden) {
			exports = slices.DeleteFunc(slices.Clone(exports), hidden)
		}
		if len(exports) > 0 {
			found = append(found, exports)
		}
	}
	return found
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

// Exporters are those of a service's import, for a process or a container.
func (c *Scene) Exporters(serviceID string, imp domain.Import, fromProcess bool) (exporters []Exporter) {
	for _, exports := range c.matched(serviceID, imp) {
		for _, e := range exports {
			w := c.ways[e.peer]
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
