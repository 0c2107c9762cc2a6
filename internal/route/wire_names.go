package route

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"serviced/domain"
)

type nameAndPort struct {
	name string
	port uint16
}

// nameServices gives each name to the nearest service that has it.
func (w *wirer) nameServices() {
	for name, services := range w.scene.named {
		if slices.ContainsFunc(services, func(s *Service) bool { return s.ID == w.client.Service }) {
			w.own = append(w.own, name)
		} else if nearest(w.client.Path, services) != nil {
			w.names[name] = Name{Name: name}
		}
	}
	w.own = append(w.own, w.scene.jobNames[w.client.Service]...)
	slices.Sort(w.own)
	for _, s := range w.scene.services { // in order, for the sake of the notes
		for _, name := range s.Names {
			if _, listed := w.names[name]; listed && nearest(w.client.Path, w.scene.named[name]) == s {
				w.names[name] = w.nameOf(name, s)
			}
		}
	}
}

// nearest is the service that is the fewest steps from path in the tree, or nil if there is a tie.
func nearest(path string, services []*Service) (found *Service) {
	if len(services) == 1 {
		return services[0]
	}
	from, least := strings.Split(path, "/"), -1
	for _, s := range services {
		to, shared := strings.Split(s.Path, "/"), 0
		for shared < min(len(from), len(to)) && from[shared] == to[shared] {
			shared++
		}
		if steps := len(from) + len(to) - 2*shared; least < 0 || steps < least {
			found, least = s, steps
		} else if steps == least {
			found = nil
		}
	}
	return found
}

// nameOf leads to any port of a service's containers, but only to the exports of its processes, whose other ports are the host's.
func (w *wirer) nameOf(text string, s *Service) Name {
	name := Name{Name: text}
	for i := range s.Backends {
		b := &s.Backends[i]
		switch id := b.ID(); {
		case !w.scene.ways[id].process:
			if w.reach(id) {
				name.Peers = append(name.Peers, id)
			}
		case len(b.Offers) > 0 && w.reach(id):
			for _, offer := range b.Offers {
				if !offer.UDP {
					name.lead(offer.Port, append(name.Ports[offer.Port], Leg{Peer: id, Port: offer.Target()}))
				}
			}
		}
	}
	for port := range name.Ports { // a service has both while it changes its runtime
		for _, id := range name.Peers {
			name.Ports[port] = append(name.Ports[port], Leg{Peer: id, Port: port})
		}
	}
	return name
}

func (n *Name) lead(port uint16, legs []Leg) {
	if n.Ports == nil {
		n.Ports = map[uint16][]Leg{}
	}
	n.Ports[port] = legs
}

// nameImport makes an import's VirtualAddress lead to a group, whose own port is local.
func (w *wirer) nameImport(imp domain.Import, local uint16, g group, legs []Leg) {
	if imp.VirtualAddress == "" {
		return
	}
	at, err := virtualAddress(imp.VirtualAddress, g.index, local)
	switch holder, taken := w.virtual[at]; {
	case err != nil:
		w.note("the VirtualAddress of the import %s is not used: %v", imp.Name, err)
	case at.name == "":
		if at.port != local {
			w.listen(imp, at.port, g, legs)
		}
	case taken:
		w.note("the VirtualAddress %s:%d of the import %s already leads to an exporter of %s", at.name, at.port, imp.Name, holder)
	default:
		name := w.names[at.name]
		if name.Name = at.name; at.port != 0 {
			name.lead(at.port, legs)
			w.virtual[at] = imp.Name
		}
		w.names[at.name] = name
	}
}

var hostName = regexp.MustCompile(`^\w[\w.-]{0,252}$`)

// virtualAddress has no name if the address is on localhost, and the port local if it gives none.
func virtualAddress(source string, index int, local uint16) (at nameAndPort, err error) {
	text, err := forExporter(source, index)
	if err != nil {
		return at, err
	}
	at = nameAndPort{name: strings.ToLower(strings.TrimSpace(text)), port: local}
	if host, port, splitErr := net.SplitHostPort(at.name); splitErr == nil {
		at.name = host
		at.port, err = parsePort(port)
	}
	switch ip := net.ParseIP(at.name); {
	case at.name == "", at.name == "localhost", ip.Equal(net.IPv4(127, 0, 0, 1)), ip.Equal(net.IPv6loopback), ip.IsUnspecified():
		at.name = ""
	case ip != nil:
		err = fmt.Errorf("%s is an IP address, and only a name can be redirected", at.name)
	case !hostName.MatchString(at.name):
		err = fmt.Errorf("%q is not a host name", at.name)
	}
	return at, err
}

// keepNames lets the names of single exporters resolve while those move.
func (w *wirer) keepNames(imp domain.Import) {
	if !imp.All || imp.VirtualAddress == "" {
		return
	}
	for _, old := range w.previous.Names {
		if _, listed := w.names[old.Name]; listed || len(old.Ports) == 0 {
			continue
		}
		kept := Name{Name: old.Name}
		for port := range old.Ports {
			kept.lead(port, nil)
		}
		w.names[old.Name] = kept
	}
}
