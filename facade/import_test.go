package facade_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

const exportedShop = `[
{"ID": "isvc-zookeeper", "Name": "ZooKeeper", "ParentServiceID": "isvc-internalservices"},
{"ID": "db1", "Name": "db", "ParentServiceID": "site1", "PoolID": "remote", "DeploymentID": "prod", "Startup": "serve", "ImageID": "shop1/db:latest",
 "Instances": 3, "InstanceLimits": {"Min": 1}, "DesiredState": 1, "Launch": "manual", "Context": {"size": "9"},
 "OriginalConfigs": {"main": {"Filename": "/etc/a", "Content": "stock"}, "/etc/b": {"Filename": "/etc/b", "Content": "b"}},
 "ConfigFiles": {"main": {"Filename": "/etc/a", "Content": "stock"}, "/etc/a": {"Filename": "/etc/a", "Content": "edited"}},
 "Volumes": [{"ResourcePath": "db/{{.InstanceID}}", "ContainerPath": "/data"}],
 "MonitoringProfile": {"MetricConfigs": [{"ID": "metrics"}], "GraphConfigs": [{"ID": "internalUsage", "builtin": true}], "ThresholdConfigs": null},
 "Endpoints": [{"Name": "log", "Purpose": "export", "Protocol": "udp", "PortNumber": 514, "Application": "log",
   "AddressConfig": {"Port": 514, "Protocol": "udp"}, "AddressAssignment": {"IPAddr": "192.0.2.7"}}]},
{"ID": "site1", "Name": "site", "ParentServiceID": "group1", "PoolID": "default", "DeploymentID": "prod", "Tags": ["collector"]},
{"ID": "site2", "Name": "annex", "ParentServiceID": "group1", "PoolID": "default", "DeploymentID": "prod", "Tags": ["collector"]},
{"ID": "group1", "Name": "sites", "ParentServiceID": "shop1", "PoolID": "default", "DeploymentID": "prod"},
{"ID": "shop1", "Name": "shop", "PoolID": "default", "DeploymentID": "prod", "Startup": "serve", "ImageID": "localhost:5000/shop1/core", "Instances": 1,
 "CreatedAt": "2020-01-02T03:04:05Z"}]`

func (m *master) importing(request api.Import, files ...string) (api.Imported, error) {
	for _, file := range files {
		request.Files = append(request.Files, document(file))
	}
	return m.Apps.Import(m.ctx, request)
}

func (m *master) imported(request api.Import, files ...string) (api.ImportedApp, string) {
	m.t.Helper()
	done, err := m.importing(request, files...)
	require.NoError(m.t, err)
	return done.Apps[0], strings.Join(done.Warnings, "\n")
}

func (m *master) shopRevisions() int {
	m.t.Helper()
	history, err := m.Apps.History(m.ctx, "shop1")
	require.NoError(m.t, err)
	return len(history)
}

func TestAnExportIsImportedOnceAsItRan(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	planned, _ := m.imported(api.Import{DryRun: true}, exportedShop)
	require.Empty(t, m.list())

	app, warnings := m.imported(api.Import{Images: map[string]string{"core": "team/core:7", "typo": "x"}}, exportedShop)
	assert.Equal(t, planned.Added, app.Added)
	assert.Equal(t, api.NamedVolume{Name: "db/2", PoolID: "default", ImageID: "localhost:5000/shop1/db:latest"}, app.Volumes[2])
	for _, want := range []string{
		"left out, as this cluster has its own: isvc-zookeeper", "there is no pool remote", "renamed localhost:5000/shop1/db:latest", "--map db,NEW",
		"had the address 192.0.2.7", `"db" was running, but is launched manually`, `no service has the image "typo"`,
	} {
		assert.Contains(t, warnings, want)
	}
	db := m.get("db")
	assert.Equal(t, []any{"db1", 3, domain.DesiredStop, "9", "team/core:7"}, []any{db.ID, db.Instances, db.DesiredState, db.Context["size"], m.get("shop").ImageID})
	assert.Equal(t, map[string]domain.ConfigFile{"main": {Filename: "/etc/a", Content: "edited"}, "/etc/b": {Filename: "/etc/b", Content: "b"}}, db.ConfigFiles)
	assert.Empty(t, db.MonitoringProfile)

	m.ok(m.edit("shop", func(s *domain.Service) { s.Name = "store" }))
	again, warnings := m.imported(api.Import{}, exportedShop)
	assert.Empty(t, again.Added)
	assert.Contains(t, warnings, "prod/store is here already")
	assert.Equal(t, 2, m.shopRevisions())

	copied, warnings := m.imported(api.Import{DeploymentID: "test"}, exportedShop)
	assert.Contains(t, warnings, "get new IDs")
	assert.NotEqual(t, "shop1", copied.ID)
	m.imported(api.Import{DeploymentID: "test"}, exportedShop)
	assert.Len(t, m.list(), 10)
}

func TestAFaultyExportChangesNothing(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	with := func(service string) string { return strings.TrimSuffix(exportedShop, "]") + ",\n" + service + "]" }
	for file, want := range map[string]string{
		with(`{"ID": "x", "Name": "x", "ParentServiceID": "gone"}`):                 `app.yaml:16: [6].ParentServiceID: no service in the list has the ID "gone"`,
		with(`{"ID": "x", "Name": "x", "ParentServiceID": "x"}`):                    "in a circle",
		with(`{"ID": "db1", "Name": "x"}`):                                          "is also the ID of [1]",
		with(`{"ID": "../x", "Name": "x"}`):                                         "small letters, digits and dashes",
		with(`{"ID": "x", "Name": "x", "HasChildren": false}`):                      "only a summary",
		with(`{"ID": "x", "Name": "x", "DeploymentID": "b", "Startup": "{{.No}}"}`): "b/x: Startup",
		`[{"ID": "isvc-a"}]`:            "no service to import",
		`{"serviceDefinition": {}}`:     "--parent",
		`{"Name": "a", "Services": []}`: "serviced apply",
	} {
		m.refused(domain.Invalid, want)(m.importing(api.Import{}, file))
	}
	m.refused(domain.Conflict, "another application named shop")(m.importing(api.Import{}, with(`{"ID": "x", "Name": "Shop", "DeploymentID": "prod"}`)))
	m.refused(domain.NotFound, "pool")(m.importing(api.Import{PoolID: "none"}, exportedShop))
	assert.Empty(t, m.list())
}

func TestZenPacksGoBelowEveryMatch(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.imported(api.Import{}, exportedShop)
	pack := func(path, name string) string {
		return `{"servicePath": "` + path + `", "serviceDefinition": {"Name": "` + name + `", "Command": "poll", "ImageID": "", "Instances": {"Min": 1},
			"Endpoints": [{"Name": "e", "Purpose": "export", "PortNumber": 80, "Application": "{{(parent .).Name}}_` + name + `"}]}}`
	}
	top := api.Import{ParentID: "shop1"}
	m.refused(domain.NotFound, `"/hub" leads to no service`)(m.importing(top, pack("/collector", "ping"), pack("/hub", "trap")))
	assert.Equal(t, 1, m.shopRevisions())

	app, _ := m.imported(api.Import{ParentID: "site2"}, pack("/collector", "ping"))
	assert.Equal(t, []string{"prod/shop/sites/annex/ping"}, app.Added)
	ping := m.get("ping")
	assert.Equal(t, []string{"localhost:5000/shop1/core", "annex_ping"}, []string{ping.ImageID, ping.Endpoints[0].Application})

	app, warnings := m.imported(top, pack("/collector", "ping"), pack("/=sites", "trap"))
	assert.Equal(t, []string{"prod/shop/sites/site/ping", "prod/shop/sites/trap"}, app.Added)
	assert.Contains(t, warnings, "annex/ping is here already")
	m.imported(top, pack("/collector", "ping"))
	assert.Equal(t, 3, m.shopRevisions())
}

func TestSeveralServicesChangeInOneRevision(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.imported(api.Import{}, exportedShop)
	moved := func(name, parentID string) api.Document {
		service := m.get(name)
		service.ParentServiceID = parentID
		text, err := json.Marshal(service)
		require.NoError(t, err)
		return document(string(text))
	}
	revise := func(changes api.ServiceChanges) (api.Result, error) { return m.Services.Revise(m.ctx, "db1", changes) }
	sites := api.Graft{ParentID: "shop1", Definition: document("{Name: sites, Description: new, Services: [{Name: third}]}")}
	m.refused(domain.Conflict, "set Overwrite")(revise(api.ServiceChanges{Modified: []api.Document{moved("db", "shop1")}, Deploy: []api.Graft{sites}}))
	m.refused(domain.Invalid, "does not lead up")(revise(api.ServiceChanges{Modified: []api.Document{moved("sites", "db1")}}))
	m.refused(domain.Invalid, "does not lead up")(revise(api.ServiceChanges{Added: []api.Document{document("Name: tenant")}}))

	sites.Overwrite = true
	result := m.ok(revise(api.ServiceChanges{
		Modified: []api.Document{moved("db", "new"), moved("annex", "group1")},
		Added:    []api.Document{document("{ID: new, Name: store, ParentServiceID: shop1}")},
		Deploy:   []api.Graft{sites},
	}))
	assert.Equal(t, []string{"group1", m.id("store"), "db1"}, result.IDs)
	var paths []string
	for _, service := range m.list() {
		paths = append(paths, strings.TrimPrefix(service.Path, "prod/shop"))
	}
	assert.Equal(t, []string{"", "/sites", "/sites/annex", "/sites/site", "/sites/third", "/store", "/store/db"}, paths)
	assert.Equal(t, 2, m.shopRevisions())
}

func TestAnImportKeepsAnAddressThatThePoolHas(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	for _, ip := range []string{"192.0.2.6", "192.0.2.7", "192.0.2.8"} {
		m.ok(m.addIP(domain.DefaultPool, ip, "24", "eth0"))
	}
	_, warnings := m.imported(api.Import{ManualAssignIPs: true}, exportedShop)
	assert.NotContains(t, warnings, "address")
	assert.Equal(t, "192.0.2.7", m.address("db").IP)
}

func TestALimitedCallerImportsOnlyIntoItsPoolsAndChoosesNoID(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	blue := m.operatorOf("blue")
	limited := func(pool, file string) (api.Imported, error) {
		return m.Apps.Import(blue, api.Import{PoolID: pool, Files: []api.Document{document(file)}})
	}
	m.refused(domain.Forbidden, "would be in pool default")(limited("", exportedShop))
	m.refused(domain.Forbidden, "only an admin")(limited("blue", strings.Replace(exportedShop, `"Instances": 3`, `"Privileged": true, "Instances": 3`, 1)))
	_, err := limited("blue", exportedShop)
	require.NoError(t, err)
	assert.NotEqual(t, "shop1", m.id("shop"))
}
