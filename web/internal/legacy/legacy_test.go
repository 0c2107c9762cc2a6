package legacy

import (
	"encoding/json"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func files(contents map[string]string) map[string]domain.ConfigFile {
	return mapValues(contents, func(content string) domain.ConfigFile { return domain.ConfigFile{Content: content} })
}

func withFiles(contents map[string]string) api.WholeService {
	return api.WholeService{Service: domain.Service{ID: "s", Settings: domain.Settings{ConfigFiles: files(contents)}}}
}

func TestChangesToEitherSetOfFilesAreKept(t *testing.T) {
	type set = map[string]string
	old := set{"a": "old", "b": "old"}
	stored := NewTree([]api.WholeService{withFiles(old)})
	for name, test := range map[string]struct{ own, originals, want set }{
		"neither":                {old, old, old},
		"no originals are sent":  {set{"a": "new"}, nil, set{"a": "new"}},
		"its own":                {set{"a": "new", "c": "new"}, old, set{"a": "new", "c": "new"}},
		"the originals":          {old, set{"a": "new", "c": "new"}, set{"a": "new", "c": "new"}},
		"both, and its own wins": {set{"a": "own", "b": "own"}, set{"a": "new"}, set{"a": "own", "b": "own"}},
	} {
		sent, err := json.Marshal(map[string]any{"ID": "s", "configfiles": files(test.own), "OriginalConfigs": files(test.originals)})
		require.NoError(t, err)
		var folded domain.Service
		require.NoError(t, json.Unmarshal(FoldConfigs(sent, "", stored), &folded))
		assert.Equal(t, files(test.want), folded.ConfigFiles, name)
		assert.Equal(t, "s", folded.ID, name)
	}
}

func TestFilters(t *testing.T) {
	now := time.Unix(1e9, 0)
	service := func(id, parent, app string, age time.Duration, tags ...string) api.WholeService {
		return api.WholeService{AppID: app, Service: domain.Service{ID: id, ParentServiceID: parent, UpdatedAt: now.Add(-age), Settings: domain.Settings{Name: id, Tags: tags}}}
	}
	tree := NewTree([]api.WholeService{
		service("zenoss", "", "zenoss", time.Hour), service("zenhub", "zenoss", "zenoss", time.Second, "daemon", "hub"),
		service("worker", "zenhub", "zenoss", time.Hour, "daemon"), service("shop", "", "shop", time.Hour),
	})
	ids := func(list []api.WholeService) []string {
		return Map(list, func(s api.WholeService) string { return s.ID })
	}
	for text, want := range map[string][]string{
		"since=0&name=&tags=&tenants=false": {"zenoss", "zenhub", "worker", "shop"},
		"name=^zen":                         {"zenoss", "zenhub"},
		"tags=daemon,hub":                   {"zenhub"},
		"tenantID=shop":                     {"shop"},
		"tenants":                           {"zenoss", "shop"},
		"since=2000":                        {"zenhub"},
	} {
		query, err := url.ParseQuery(text)
		require.NoError(t, err)
		filter, err := ParseFilter(query, now)
		require.NoError(t, err)
		assert.Equal(t, want, ids(tree.Where(filter.Picks)), text)
	}
	assert.Equal(t, []string{"zenhub", "worker"}, ids(tree.Subtree("zenhub")))
}

func TestStatesKeepToTheOriginalsWords(t *testing.T) {
	s := api.WholeService{Service: domain.Service{CurrentState: api.ServiceUpdating, Settings: domain.Settings{HealthChecks: map[string]domain.HealthCheck{"up": {}}}}}
	assert.Equal(t, "restarting", NewService(s).CurrentState)
	for state, want := range map[domain.InstanceState][2]string{
		domain.InstanceAssigned: {"starting", "not_running"}, domain.InstanceStarted: {"started", "unknown"}, domain.InstanceFailed: {"pending_restart", "not_running"},
	} {
		got := NewInstance(Placed{api.Instance{InstanceReport: domain.InstanceReport{State: state}}, &s})
		assert.Equal(t, want, [2]string{got.CurrentState, string(got.HealthStatus["up"])})
	}
}

func TestAnAssignedAddressIsOnItsEndpoint(t *testing.T) {
	s := api.WholeService{Address: domain.Address{IP: "192.0.2.7"}, Service: domain.Service{ID: "s", PoolID: "p", Settings: domain.Settings{
		Endpoints: []domain.Endpoint{{Name: "http"}, {Name: "syslog", AddressConfig: domain.AddressConfig{Port: 514, Protocol: "udp"}}},
	}}}
	endpoints := NewService(s).Endpoints
	assert.Zero(t, *endpoints[0].AddressAssignment)
	assert.Equal(t, assignment{AssignmentType: "virtual", PoolID: "p", IPAddr: "192.0.2.7", ServiceID: "s", EndpointName: "syslog", Port: 514}, *endpoints[1].AddressAssignment)
	assigned := IPAssignments([]api.WholeService{s}, nil)
	require.Len(t, assigned, 1)
	assert.Equal(t, "192.0.2.7", assigned[0].IPAddress)
}
