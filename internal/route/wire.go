package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

// The ports at which the original's containers find the API. The first is plain HTTP, despite its number.
const apiPort, secureAPIPort = 443, 5443

// Client is an instance to be wired, or a shell.
type Client struct {
	Service, Path string
	Exports       []domain.Export
	Imports       []domain.Import
	// Process means that it shares the host's localhost. Given then has the port of each import that it can have, by name.
	Process bool
	Given   map[string]uint16
	// API means that it may use the API.
	API bool
}

// Wire works out a client's wiring, and notes what it asked for and does not get.
// The listeners of its previous wiring, which may be nil, are kept: while an exporter moves, connections are closed rather than refused.
func Wire(scene *Scene, client Client, previous *Wiring) (_ *Wiring, notes []string) {
	w := &wirer{
		scene: scene, client: client, previous: cmp.Or(previous, &Wiring{}),
		peers: map[string]Peer{}, listeners: map[uint16]Listener{}, reserved: map[uint16]string{},
		names: map[string]Name{}, virtual: map[nameAndPort]string{},
	}
	if !client.Process {
		w.nameServices()
	}
	for _, imp := range client.Imports {
		if client.Process {
			w.importAsProcess(imp)
		} else {
			w.importAsContainer(imp)
		}
	}
	wiring := &Wiring{
		Listeners: slices.SortedFunc(maps.Values(w.listeners), func(a, b Listener) int { return cmp.Compare(a.Port, b.Port) }),
		Names:     slices.SortedFunc(maps.Values(w.names), func(a, b Name) int { return strings.Compare(a.Name, b.Name) }),
	}
	if len(w.peers) > 0 {
		wiring.Peers = w.peers
	}
	for _, port := range []uint16{apiPort, secureAPIPort} {
		if _, imported := w.listeners[port]; client.API && !imported && !w.exports(port) {
			wiring.API = append(wiring.API, port)
		}
	}
	for _, name := range w.own {
		if _, taken := w.names[name]; !taken {
			wiring.Own = append(wiring.Own, name)
		}
	}
	return wiring, w.notes
}

// wirer is the state of Wire.
type wirer struct {
	scene    *Scene
	client   Client
	previous *Wiring

	peers     map[string]Peer
	listeners map[uint16]Listener
	// reserved and virtual say which import has each local port and each VirtualAddress.
	reserved map[uint16]string
	virtual  map[nameAndPort]string
	names    map[string]Name
	own      []string
	notes    []string
}

// maxNotes is more than an instance's message has room for.
const maxNotes = 8

func (w *wirer) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(w.notes) < maxNotes && !slices.Contains(w.notes, note) {
		w.notes = append(w.notes, note)
	}
}

// reach lists a backend among the peers, and reports whether it can be connected to.
func (w *wirer) reach(id string) bool {
	way := w.scene.ways[id]
	peer := way.peer(w.client.Process)
	if peer.IP == "" && peer.Mesh == "" {
		if way.backend.Mesh != "" {
			w.note("it cannot reach %s, a process on a host that listens on loopback", way.path)
			return false
		}
		// Its host has not said where its gateway is, which is no reason to cut a connection.
		if peer.Mesh = w.previous.Peers[id].Mesh; peer.Mesh == "" {
			return false
		}
	}
	w.peers[id] = peer
	return true
}

func (w *wirer) legs(exports []export) (legs []Leg) {
	for _, e := range exports {
		if w.reach(e.peer) {
			legs = append(legs, Leg{Peer: e.peer, Port: e.Target()})
		}
	}
	return legs
}

func (w *wirer) importAsProcess(imp domain.Import) {
	port := w.client.Given[imp.Name]
	if port == 0 {
		return
	}
	listener := Listener{Port: port, Import: imp.Name}
	if found := w.scene.matched(w.client.Service, imp); len(found) > 0 {
		listener.Legs = w.legs(found[0])
		var others []string
		for _, exports := range found[1:] {
			others = append(others, exports[0].Application)
		}
		if len(others) > 0 {
			w.note("as a process it has one port for the import %s, which leads to %s and not to %s", imp.Name, found[0][0].Application, strings.Join(others, ", "))
		}
	}
	w.listeners[port] = listener
}

// group is the exporters that share a listener.
type group struct {
	// index is what the import's templates see as .InstanceID.
	index   int
	exports []export
}

func (w *wirer) groups(imp domain.Import) (groups []group) {
	for _, exports := range w.scene.matched(w.client.Service, imp) {
		if !imp.All {
			groups = append(groups, group{exports: exports})
			continue
		}
		for i, e := range exports {
			if i == 0 || e.index != exports[i-1].index { // an instance has two runs while it is replaced
				groups = append(groups, group{index: e.index})
			}
			last := &groups[len(groups)-1]
			last.exports = append(last.exports, e)
		}
	}
	return groups
}

func (w *wirer) importAsContainer(imp domain.Import) {
	groups := w.groups(imp)
	if len(groups) == 0 && !imp.All {
		groups = []group{{}} // its port and its VirtualAddress are its own from the start
	}
	var served [][]Leg
	for _, g := range groups {
		port, err := LocalPort(imp, g.index)
		if err != nil {
			w.note("the import %s has no port: %v", imp.Name, err)
		} else if port == 0 && len(g.exports) > 0 {
			port = g.exports[0].Port
		}
		legs := w.legs(g.exports)
		served = append(served, legs)
		// Exporters that all have one port are told apart by their VirtualAddress alone.
		if byNameAlone := imp.VirtualAddress != "" && w.reserved[port] == imp.Name; !byNameAlone {
			w.listen(imp, port, g, legs)
		}
		w.nameImport(imp, port, g, legs)
	}
	w.keepListeners(imp, served)
	w.keepNames(imp)
}

// LocalPort is the port that an import asks for, towards the exporter of that index. It is 0 if that is left to the export.
func LocalPort(imp domain.Import, index int) (uint16, error) {
	text := strconv.Itoa(int(imp.Port) + index)
	switch {
	case imp.PortTemplate != "":
		var err error
		if text, err = forExporter(imp.PortTemplate, index); err != nil {
			return 0, fmt.Errorf("its PortTemplate fails: %w", err)
		}
	case imp.Port == 0:
		return 0, nil
	}
	return parsePort(text)
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a number from 1 to 65535", text)
	}
	return uint16(port), nil
}

func (w *wirer) exports(port uint16) bool {
	return slices.ContainsFunc(w.client.Exports, func(e domain.Export) bool { return e.Port == port && e.Protocol != domain.UDP })
}

// listen gives a port to a group, unless the instance itself or an earlier import has it.
func (w *wirer) listen(imp domain.Import, port uint16, g group, legs []Leg) {
	switch holder, taken := w.reserved[port]; {
	case port == 0, w.exports(port):
	case !taken:
		w.reserved[port] = imp.Name
		if len(g.exports) > 0 {
			w.listeners[port] = Listener{Port: port, Import: imp.Name, Legs: legs}
		}
	case holder != imp.Name:
		w.note("the imports %s and %s both want port %d, and %s has it", holder, imp.Name, port, holder)
	case imp.All:
		w.note("several exporters of the import %s want port %d, and the first has it: give the import a PortTemplate", imp.Name, port)
	default:
		w.note("several applications that the import %s matches want port %d, and the first has it: narrow its Application", imp.Name, port)
	}
}

// keepListeners keeps an import's earlier listeners that nothing has replaced. served are the legs of its groups.
func (w *wirer) keepListeners(imp domain.Import, served [][]Leg) {
	for _, old := range w.previous.Listeners {
		_, replaced := w.listeners[old.Port]
		if holder, taken := w.reserved[old.Port]; old.Import != imp.Name || replaced || taken && holder != imp.Name {
			continue
		}
		kept := Listener{Port: old.Port, Import: imp.Name}
		// Where each exporter has a port of its own, the one that the listener took its port from may have gone and left the rest.
		for _, legs := range served {
			if !imp.All && slices.ContainsFunc(legs, func(leg Leg) bool { return slices.Contains(old.Legs, leg) }) {
				kept.Legs = legs
			}
		}
		w.reserved[old.Port], w.listeners[old.Port] = imp.Name, kept
	}
}
