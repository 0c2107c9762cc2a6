package route_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/route"
)

// exporting is a service on another host, with an instance for each port. Each exports the service's name.
func exporting(where string, ports ...uint16) *route.Service {
	name := path.Base(where)
	s := &route.Service{ID: where, App: "app", Path: "prod/" + where}
	for i, port := range ports {
		s.Backends = append(s.Backends, route.Backend{
			HostID: "far", Key: fmt.Sprint(name, i), Index: i, Mesh: "10.0.0.2:22250", IP: "172.17.0.9",
			Offers: []domain.Offer{{Name: "main", Application: name, Port: port}},
		})
	}
	return s
}

func altered(s *route.Service, alter func(*route.Backend)) *route.Service {
	for i := range s.Backends {
		alter(&s.Backends[i])
	}
	return s
}

func called(s *route.Service, names ...string) *route.Service {
	s.Names = names
	return s
}

func without(s *route.Service, index int) *route.Service {
	s.Backends = slices.Delete(s.Backends, index, index+1)
	return s
}

func asProcess(b *route.Backend)  { b.IP, b.Offers[0].Actual = "127.0.0.1", 23000 }
func onLoopback(b *route.Backend) { b.Mesh = "127.0.0.1:4000" }

func sceneOf(services []*route.Service, locals ...route.Local) *route.Scene {
	table := &route.Table{Services: map[string]*route.Service{}}
	for _, s := range services {
		table.Services[s.ID] = s
	}
	return route.NewScene(table, "app", "here", true, locals)
}

// sketch has a line for each listener and name. It also checks what every wiring promises.
func sketch(t *testing.T, wiring *route.Wiring) (lines []string) {
	peer := func(id string) string {
		require.Contains(t, wiring.Peers, id)
		p := wiring.Peers[id]
		require.NotEqual(t, p.IP == "", p.Mesh == "", "one way to %s", id)
		if p.IP != "" {
			return " " + p.Key + "@" + p.IP
		}
		return " " + p.Key
	}
	legs := func(legs []route.Leg) (text string) {
		for _, leg := range legs {
			text += fmt.Sprint(peer(leg.Peer), ":", leg.Port)
		}
		return text
	}
	for _, l := range wiring.Listeners {
		lines = append(lines, fmt.Sprint(l.Port, " ", l.Import, " >", legs(l.Legs)))
	}
	for _, n := range wiring.Names {
		line := n.Name + " >"
		for _, id := range n.Peers {
			line += peer(id)
		}
		for _, port := range slices.Sorted(maps.Keys(n.Ports)) {
			line += fmt.Sprint(" [", port, " >", legs(n.Ports[port]), "]")
		}
		lines = append(lines, line)
	}
	if len(wiring.Own) > 0 {
		lines = append(lines, "own "+strings.Join(wiring.Own, " "))
	}
	data, err := json.Marshal(wiring)
	require.NoError(t, err)
	var stored route.Wiring
	require.NoError(t, json.Unmarshal(data, &stored))
	require.Equal(t, wiring, &stored, "or a new agent would write it again")
	return lines
}

func TestWire(t *testing.T) {
	type services = []*route.Service
	type imports = []domain.Import
	const zkPort, zkName = "{{plus .InstanceID 2181}}", "zk{{plus 1 .InstanceID}}:2181"
	db := domain.Import{Name: "db", Pattern: "db"}
	dbAt := func(address string) imports { return imports{{Name: "db", Pattern: "db", VirtualAddress: address}} }
	for name, c := range map[string]struct {
		before, services services
		locals           []route.Local
		imports          imports
		exports          []domain.Export
		given            map[string]uint16 // makes it a process
		want             []string
		note             string
	}{
		"the export's port": {services: services{exporting("db", 5432, 5432)}, imports: imports{db}, want: []string{"5432 db > db0:5432 db1:5432"}},
		"PortNumber before that": {
			services: services{exporting("db", 5432)}, imports: imports{{Name: "db", Pattern: "db", Port: 6000}}, want: []string{"6000 db > db0:5432"},
		},
		"PortTemplate, as instance 0, before both": {
			services: services{without(exporting("db", 1, 2), 0)}, imports: imports{{Name: "db", Pattern: "db", Port: 6000, PortTemplate: zkPort}},
			want: []string{"2181 db > db1:2"},
		},
		"a PortTemplate that gives no port": {
			services: services{exporting("db", 1)}, imports: imports{{Name: "db", Pattern: "db", PortTemplate: "{{plus 65535 1}}"}}, note: `"65536" is not a number`,
		},
		"a PortTemplate that fails": {
			services: services{exporting("db", 1)}, imports: imports{{Name: "db", Pattern: "db", PortTemplate: "{{nope}}"}}, note: "PortTemplate fails",
		},
		"no listener before an exporter": {services: services{exporting("db")}, imports: imports{{Name: "db", Pattern: "db", Port: 1}}},
		"a listener outlasts its exporters": {
			before: services{exporting("db", 5432)}, services: services{exporting("db")}, imports: imports{db}, want: []string{"5432 db >"},
		},
		"a listener outlasts the exporter whose port it took": {
			before: services{exporting("db", 1, 2)}, services: services{without(exporting("db", 1, 2), 0)}, imports: imports{db},
			want: []string{"1 db > db1:2", "2 db > db1:2"},
		},
		"a listener for each application": {
			services: services{exporting("db_a", 1), exporting("db_b", 2), exporting("other", 3)}, imports: imports{{Name: "db", Pattern: "db_.*"}},
			want: []string{"1 db > db_a0:1", "2 db > db_b0:2"},
		},
		"two applications want one port": {
			services: services{exporting("db_a", 1), exporting("db_b", 2)}, imports: imports{{Name: "db", Pattern: "db_.*", Port: 9}},
			want: []string{"9 db > db_a0:1"}, note: "several applications that the import db matches want port 9",
		},
		"two imports want one port": {
			services: services{exporting("db", 1), exporting("cache", 1)}, imports: imports{db, {Name: "cache", Pattern: "cache"}},
			want: []string{"1 db > db0:1"}, note: "the imports db and cache both want port 1, and db has it",
		},
		"the first keeps it while its exporter moves": {
			before: services{exporting("db", 1), exporting("cache", 1)}, services: services{exporting("cache", 1)}, imports: imports{db, {Name: "cache", Pattern: "cache"}},
			want: []string{"1 db >"}, note: "db has it",
		},
		"and before it has one": {
			services: services{exporting("cache", 1)}, imports: imports{{Name: "db", Pattern: "db", Port: 1}, {Name: "cache", Pattern: "cache"}}, note: "db has it",
		},
		"only TCP": {services: services{altered(exporting("db", 1), func(b *route.Backend) { b.Offers[0].UDP = true })}, imports: imports{db}},
		"only the same application": {
			services: services{{ID: "db", App: "theirs", Names: []string{"db"}, Backends: exporting("db", 1).Backends}}, imports: imports{db},
			locals: []route.Local{{Key: "k", App: "theirs", Service: "db", IP: "172.17.0.2", Offers: []domain.Offer{{Application: "db", Port: 1}}}},
		},
		"an export of UDP leaves the port free": {
			services: services{exporting("db", 53)}, imports: imports{db}, exports: []domain.Export{{Port: 53, Protocol: domain.UDP}}, want: []string{"53 db > db0:53"},
		},

		"import_all adds the index": {
			services: services{exporting("zk", 1, 1)}, imports: imports{{Name: "zk", Pattern: "zk", All: true, Port: 100}},
			want: []string{"100 zk > zk0:1", "101 zk > zk1:1"},
		},
		"import_all runs out of ports": {
			services: services{exporting("zk", 1, 1)}, imports: imports{{Name: "zk", Pattern: "zk", All: true, Port: 65535}},
			want: []string{"65535 zk > zk0:1"}, note: "65536",
		},
		"import_all takes the exports' ports": {
			services: services{exporting("zk", 1, 2, 2)}, imports: imports{{Name: "zk", Pattern: "zk", All: true}},
			want: []string{"1 zk > zk0:1", "2 zk > zk1:2"}, note: "give the import a PortTemplate",
		},
		"two runs of an instance share its listener": {
			services: services{altered(exporting("zk", 1, 1), func(b *route.Backend) { b.Index = 3 })}, imports: imports{{Name: "zk", Pattern: "zk", All: true, Port: 100}},
			want: []string{"103 zk > zk0:1 zk1:1"},
		},
		"a member of a cluster skips its own port, but not its name": {
			services: services{exporting("zk", 2181, 2182)}, exports: []domain.Export{{Port: 2182}},
			imports: imports{{Name: "zk", Pattern: "zk", All: true, Port: 9, PortTemplate: zkPort, VirtualAddress: zkName}},
			want:    []string{"2181 zk > zk0:2181", "zk1 > [2181 > zk0:2181]", "zk2 > [2181 > zk1:2182]"},
		},
		"a member that moves keeps its port and its name": {
			before: services{exporting("zk", 1, 1)}, services: services{exporting("zk", 1)},
			imports: imports{{Name: "zk", Pattern: "zk", All: true, PortTemplate: zkPort, VirtualAddress: zkName}},
			want:    []string{"2181 zk > zk0:1", "2182 zk >", "zk1 > [2181 > zk0:1]", "zk2 > [2181 >]"},
		},
		"members told apart by name alone": {
			services: services{exporting("zk", 1, 1)}, imports: imports{{Name: "zk", Pattern: "zk", All: true, VirtualAddress: zkName}},
			want: []string{"1 zk > zk0:1", "zk1 > [2181 > zk0:1]", "zk2 > [2181 > zk1:1]"},
		},
		"members that all have one name": {
			services: services{exporting("zk", 1, 2)}, imports: imports{{Name: "zk", Pattern: "zk", All: true, VirtualAddress: "zk:5"}},
			want: []string{"1 zk > zk0:1", "2 zk > zk1:2", "zk > [5 > zk0:1]"}, note: "zk:5 of the import zk already leads",
		},

		"a VirtualAddress resolves before an exporter": {imports: dbAt("Store:9"), want: []string{"store > [9 >]"}},
		"a VirtualAddress with a service's name": {
			services: services{called(exporting("db", 1), "db")}, imports: dbAt("db:9"), want: []string{"1 db > db0:1", "db > db0 [9 > db0:1]"},
		},
		"a VirtualAddress with no port":   {services: services{exporting("db", 1)}, imports: dbAt("store"), want: []string{"1 db > db0:1", "store > [1 > db0:1]"}},
		"a VirtualAddress with no host":   {services: services{exporting("db", 1)}, imports: dbAt(":9"), want: []string{"1 db > db0:1", "9 db > db0:1"}},
		"a VirtualAddress on localhost":   {services: services{exporting("db", 1)}, imports: dbAt("127.0.0.1:1"), want: []string{"1 db > db0:1"}},
		"a VirtualAddress with an IP":     {imports: dbAt("10.3.0.1:9"), note: "only a name can be redirected"},
		"a VirtualAddress with a slip":    {imports: dbAt("a\n1.2.3.4 b:9"), note: "is not a host name"},
		"a VirtualAddress with no number": {imports: dbAt("db:http"), note: "is not a number"},

		"names, with and without backends": {
			services: services{called(exporting("db", 1, 1), "db", "pg"), called(exporting("idle"), "idle"), called(exporting("a/web", 1), "web", "www")},
			want:     []string{"db > db0 db1", "idle >", "pg > db0 db1", "own web www"},
		},
		"a name goes with its service": {before: services{called(exporting("db", 1), "db")}},
		"the nearest has a shared name": {
			services: services{called(exporting("b/far", 1), "db"), called(exporting("a/near", 1), "db"), called(exporting("c/far", 1), "db")},
			want:     []string{"db > near0"},
		},
		"a tie has none":           {services: services{called(exporting("b/one", 1), "db"), called(exporting("c/two", 1), "db")}},
		"its own name comes first": {services: services{called(exporting("a/web"), "x"), called(exporting("a/other", 1), "x")}, want: []string{"own x"}},

		"the host's word replaces the table's": {
			services: services{altered(exporting("db", 1, 1), func(b *route.Backend) { b.HostID = "here" })}, imports: imports{db},
			locals: []route.Local{{Key: "new", App: "app", Service: "db", IP: "172.17.0.2", Offers: []domain.Offer{{Application: "db", Port: 1}}}},
			want:   []string{"1 db > new@172.17.0.2:1"},
		},
		"and needs no table": {
			imports: imports{db}, want: []string{"1 db > new@172.17.0.2:1"},
			locals: []route.Local{{Key: "new", App: "app", Service: "db", IP: "172.17.0.2", Offers: []domain.Offer{{Application: "db", Port: 1}}}},
		},
		"another host on this machine": {services: services{altered(exporting("db", 1), onLoopback)}, imports: imports{db}, want: []string{"1 db > db0@172.17.0.9:1"}},
		"a host with no gateway yet": {
			services: services{altered(exporting("db", 1), func(b *route.Backend) { b.Mesh = "" })}, imports: imports{db}, want: []string{"1 db >"},
		},
		"a host that had one": {
			before: services{exporting("db", 1)}, services: services{altered(exporting("db", 1), func(b *route.Backend) { b.Mesh = "" })}, imports: imports{db},
			want: []string{"1 db > db0:1"},
		},
		"a process is reached on its given ports alone": {
			services: services{called(altered(exporting("db", 1), asProcess), "db")}, imports: imports{db}, want: []string{"1 db > db0:23000", "db > [1 > db0:23000]"},
		},
		"a process of this host, through its gateway": {
			services: services{altered(exporting("db", 1), func(b *route.Backend) { b.HostID = "here" })}, imports: imports{db},
			locals: []route.Local{{Key: "db0", App: "app", Service: "db", IP: "127.0.0.1", Offers: []domain.Offer{{Application: "db", Port: 1, Actual: 23000}}}},
			want:   []string{"1 db > db0:23000"},
		},
		"a process that no container can reach": {
			services: services{altered(altered(exporting("db", 1), asProcess), onLoopback)}, imports: imports{db}, want: []string{"1 db >"}, note: "it cannot reach prod/db",
		},

		"a process listens from the start, and has no names": {
			services: services{called(exporting("db"), "db")}, imports: dbAt("store:9"), given: map[string]uint16{"db": 24000}, want: []string{"24000 db >"},
		},
		"a process reaches another directly": {
			services: services{altered(altered(exporting("db", 1), asProcess), onLoopback)}, imports: imports{db, {Name: "all", Pattern: "db", All: true}},
			exports: []domain.Export{{Port: 1}}, given: map[string]uint16{"db": 24000}, want: []string{"24000 db > db0@127.0.0.1:23000"},
		},
		"a process has one port for a pattern": {
			services: services{exporting("db_a", 1), exporting("db_b", 2)}, imports: imports{{Name: "db", Pattern: "db_.*"}}, given: map[string]uint16{"db": 24000},
			want: []string{"24000 db > db_a0:1"}, note: "leads to db_a and not to db_b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			client := route.Client{Service: "a/web", Path: "prod/a/web", Imports: c.imports, Exports: c.exports, Process: c.given != nil, Given: c.given}
			previous, _ := route.Wire(sceneOf(c.before), client, nil)
			scene := sceneOf(c.services, c.locals...)
			wiring, notes := route.Wire(scene, client, previous)
			assert.Equal(t, c.want, sketch(t, wiring))
			if c.note == "" {
				assert.Empty(t, notes)
			} else if assert.Len(t, notes, 1) {
				assert.Contains(t, notes[0], c.note)
			}
			again, _ := route.Wire(scene, client, wiring)
			assert.Equal(t, wiring, again, "the same routes give the same wiring")
		})
	}
}

func TestPeersKeepTheirStanding(t *testing.T) {
	scene := sceneOf([]*route.Service{altered(exporting("db", 1), func(b *route.Backend) { b.Standing = route.Leaving }), exporting("unused", 2)})
	wiring, _ := route.Wire(scene, route.Client{Imports: []domain.Import{{Name: "db", Pattern: "db"}}}, nil)
	assert.Equal(t, map[string]route.Peer{"far/db0": {HostID: "far", Key: "db0", Mesh: "10.0.0.2:22250", Standing: route.Leaving}}, wiring.Peers)
}

func BenchmarkWireInALargeApplication(b *testing.B) {
	var services []*route.Service
	for i := range 100 {
		name := fmt.Sprint("s", i)
		services = append(services, called(exporting(name, slices.Repeat([]uint16{80}, 10)...), name))
	}
	scene := sceneOf(services)
	client := route.Client{Imports: []domain.Import{{Name: "all", Pattern: "s1.*", All: true, PortTemplate: "{{plus .InstanceID 2181}}"}}}
	for b.Loop() {
		route.Wire(scene, client, nil)
	}
}

func TestAnotherMachinesLoopbackIsNotDialledDirectly(t *testing.T) {
	db := exporting("db", 1)
	onLoopback(&db.Backends[0])
	table := &route.Table{Services: map[string]*route.Service{db.ID: db}}
	for ownLoopback, want := range map[bool]string{true: db.Backends[0].IP, false: ""} {
		exporters := route.NewScene(table, "app", "here", ownLoopback, nil).Exporters("", domain.Import{Pattern: "db"}, false)
		require.Len(t, exporters, 1)
		assert.Equal(t, want, exporters[0].Peer.IP)
	}
}
