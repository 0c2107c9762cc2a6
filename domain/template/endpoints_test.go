package template_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
)

const ensemble = `Endpoints:
  - {Name: client, Purpose: export, Application: "zk{{.InstanceID}}", PortNumber: 1, PortTemplate: "{{plus .InstanceID 2181}}", VHosts: [zk]}
  - {Name: peers, Purpose: import_all, Application: "zk.*", PortNumber: 2181, VirtualAddress: "zk{{plus 1 .InstanceID}}:2181"}`

func TestSpecEvaluatesEndpointsForEachInstance(t *testing.T) {
	services := mustDeploy(t, withService("Command: run", ensemble))
	spec, err := template.NewTree(services).Spec(services[0].ID, 2)
	require.NoError(t, err)
	assert.Equal(t, []domain.Export{{Name: "client", Application: "zk2", Port: 2183}}, spec.Exports)
	require.Equal(t, []domain.Import{{Name: "peers", Pattern: "zk.*", All: true, Port: 2181, VirtualAddress: "zk{{plus 1 .InstanceID}}:2181"}}, spec.Imports)
	address, err := template.ForExporter(spec.Imports[0].VirtualAddress, 4)
	require.NoError(t, err)
	assert.Equal(t, "zk5:2181", address)
}

func TestPublishingRestartsNothing(t *testing.T) {
	services := mustDeploy(t, withService("Command: run", ensemble))
	shape := func() string { return template.NewTree(services).Shape(services[0].ID, 0) }
	before := shape()
	e := &services[0].Endpoints[0]
	e.VHostList, e.PortList, services[0].Aliases, services[0].DrainSeconds = nil, []domain.PublicPort{{PortAddr: ":1"}}, []string{"a"}, 1
	assert.Equal(t, before, shape())
	e.HostPort.Port = 80
	assert.NotEqual(t, before, shape())
}

func TestBadEndpointsAreRefused(t *testing.T) {
	export := func(keys string) string {
		return "Endpoints: [{Name: e, Purpose: export, Application: a, PortNumber: 1, " + keys + "}]"
	}
	for keys, want := range map[string]string{
		export(`VHosts: ["http://shop"]`):                                                             "Name: must be a host name",
		export(`VHosts: ["a b"]`):                                                                     "Name: must be a host name",
		export(`PortList: [{PortAddr: "shop:80"}]`):                                                   "must be :port or ip:port",
		export(`PortList: [{PortAddr: 80, Protocol: http, ProxyProtocol: true}]`):                     "is for TCP ports",
		export(`HostPort: {IP: 10.0.0.1}`):                                                            "HostPort.Port: must be from 1 to 65535",
		export(`HostPort: {IP: here, Port: 1}`):                                                       "must be an IP address",
		export(`HostPort: {Port: 5}, AddressConfig: {Port: 5, Protocol: tcp}`):                        "two of them take the port 5/tcp",
		export(`PortList: [{PortAddr: 80, Enabled: true}, {PortAddr: "10.0.0.1:80", Enabled: true}]`): "is taken twice",
		`Aliases: ["a/b"]`: "Aliases[0]: must be a host name",
		`Endpoints: [{Name: e, Purpose: import, Application: a, VirtualAddress: "{{.Name}}:1"}]`: "may use only .InstanceID",
	} {
		parsed, _, err := template.Parse("app", withService("Command: run", keys))
		if err == nil {
			_, err = template.Instantiate(parsed, deployment())
		}
		requireOneFault(t, err, want)
	}
}

func TestIdleEndpointKeysWarn(t *testing.T) {
	for keys, want := range map[string]string{
		"Purpose: import, VHosts: [a]":                              "VHostList: does nothing on an import",
		"Purpose: import, Protocol: udp":                            "imports carry only TCP",
		"Purpose: export, Protocol: udp, PortList: [{PortAddr: 1}]": "PortList: does nothing for UDP",
		"Purpose: export, VirtualAddress: 'a:1'":                    "VirtualAddress: does nothing on an export",
	} {
		_, warnings, err := template.Parse("app", withService("Command: run", "Endpoints: [{Name: e, Application: a, PortNumber: 1, "+keys+"}]"))
		require.NoError(t, err)
		require.Len(t, warnings, 1, keys)
		assert.Contains(t, warnings[0], want)
	}
}

func TestUnmatchedNamesTheImport(t *testing.T) {
	services := mustDeploy(t, withService("Command: run", ensemble,
		"- {Name: second, Purpose: import, Application: zk1}", "- {Name: part, Purpose: import, Application: 'z|k0'}"))
	services[0].Instances = 2
	warnings := template.Unmatched(services)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], `web: the import "part" matches nothing`)
}

func TestAnImportThatIsNoExpressionMatchesItsOwnText(t *testing.T) {
	unmatched := func(pattern, application string) []string {
		return template.Unmatched([]domain.Service{{ID: "app", Settings: domain.Settings{Name: "app", Endpoints: []domain.Endpoint{
			{Name: "in", Purpose: domain.PurposeImport, Application: pattern},
			{Name: "out", Purpose: domain.PurposeExport, Application: application, PortNumber: 1},
		}}}})
	}
	assert.Empty(t, unmatched("c++(1", "c++(1"))
	assert.Len(t, unmatched("a)|(b", "about"), 1)
}

func TestAnImportThatManyLackHidesNoOther(t *testing.T) {
	importer := func(id, pattern string) domain.Service {
		return domain.Service{ID: id, ParentServiceID: "app", Settings: domain.Settings{
			Name: id, Endpoints: []domain.Endpoint{{Name: "in", Purpose: domain.PurposeImport, Application: pattern}},
		}}
	}
	earlier := []domain.Service{{ID: "app"}}
	for _, id := range "abcdefghijkl" {
		earlier = append(earlier, importer(string(id), "metrics"))
	}
	services := append(slices.Clone(earlier), importer("web", "db"))
	warnings := template.Unmatched(services)
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], `/a: the import "in" matches nothing (and 11 more like it)`)
	assert.Contains(t, warnings[1], `/web: the import "in" matches nothing: no service of the application exports "db"`)
	assert.Equal(t, warnings[1:], template.Unmatched(services, earlier...))
}

func TestNamesAreThoseThatCanBeHostNames(t *testing.T) {
	names := func(name string, aliases ...string) []string {
		return template.Names(&domain.Service{Settings: domain.Settings{Name: name, Aliases: aliases}})
	}
	assert.Equal(t, []string{"my_db", "db.internal"}, names("My_DB", "db.internal", "my_db"))
	assert.Empty(t, names("User Interface", "localhost", "10.0.0.1"))
}
