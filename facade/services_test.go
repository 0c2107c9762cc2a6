package facade_test

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func TestNaming(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", `{Name: t, Services: [{Name: Core, Services: [
		{Name: Infra, Services: [{Name: redis}, {Name: collectorredis}, {Name: Core}]},
		{Name: User Interface, Services: [{Name: Zope}, {Name: "7"}]},
		{Name: node01}]}]}`, false)
	m.deploy("test", `{Name: t, Services: [{Name: Lab, Services: [{Name: Zope}, {Name: zope}]}]}`, false)
	const redis, collector, zope = "prod/Core/Infra/redis", "prod/Core/Infra/collectorredis", "prod/Core/User Interface/Zope"
	id := m.id(redis)
	find := func(name string, suffixOnly bool) (paths []string) {
		matches, err := m.Services.Find(m.ctx, name, suffixOnly)
		require.NoError(t, err)
		for _, match := range matches {
			if match.Index != nil {
				match.Path += fmt.Sprintf("#%d", *match.Index)
			}
			paths = append(paths, match.Path)
		}
		return paths
	}
	for name, want := range map[string][]string{
		"redis": {redis}, "REDIS": {redis}, "edis": {collector, redis}, "collector": {collector},
		id: {redis}, strings.ToUpper(id): {redis}, id[:20]: nil, id + "/3": {redis + "#3"},
		"Zope": {zope, "test/Lab/Zope"}, "ZOPE": {zope, "test/Lab/Zope", "test/Lab/zope"},
		"user interface/zope": {zope}, "prod/zope": {zope}, "/PROD/core/infra/redis/": {redis},
		"Core/redis": nil, "nfra/redis": nil, "test/redis": nil, "x/prod/Core": nil,
		"redis/0": {redis + "#0"}, "edis/2": {collector + "#2", redis + "#2"}, "redis/-1": nil, "redis/99999999999": nil,
		"User Interface/7": {"prod/Core/User Interface/7"}, "prod/01": {"prod/Core/node01"},
		"": nil, "/": nil, "nothing": nil,
	} {
		assert.Equal(t, want, find(name, false), name)
	}
	assert.Empty(t, find("collector", true))
	assert.Equal(t, []string{collector}, find("orredis", true))
	for _, service := range m.list() {
		assert.Equal(t, []string{service.Path}, find(service.Path, false), "a path names one service")
	}
}

func TestTemplates(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	id := m.ok(m.Templates.Add(m.ctx, document(shop))).IDs[0]
	assert.Equal(t, []string{id}, m.ok(m.Templates.Add(m.ctx, document(shop))).IDs)
	m.refused(domain.Invalid, "app.yaml:1")(m.Templates.Add(m.ctx, document("{Name: x, Services: [{Name: y, Launch: never}]}")))
	other, _ := m.another("m2", dao.Position{})
	other.sync()
	template, err := other.Templates.Get(m.ctx, "shop")
	require.NoError(t, err)
	assert.Len(t, template.Services[0].Services, 3)

	m.ok(m.Templates.Add(m.ctx, document(shop+"Version: two")))
	m.refused(domain.Conflict, id)(m.Templates.Deploy(m.ctx, api.Deployment{TemplateID: "shop", DeploymentID: "prod"}))
	other.ok(other.Templates.Deploy(m.ctx, api.Deployment{TemplateID: id, DeploymentID: "prod"}))
	m.ok(m.Templates.Remove(m.ctx, id))
	m.refused(domain.NotFound, id)(m.Templates.Remove(m.ctx, id))
	list, err := m.Templates.List(m.ctx)
	require.NoError(t, err)
	assert.Len(t, list, 1)
	assert.Len(t, m.list(), 5)
}

func TestADeployIsAllOrNothing(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	const pair = `{Name: t, Services: [{Name: one, Command: x}, {Name: two, Command: '%s'}]}`
	good := new(document(fmt.Sprintf(pair, "y")))
	for want, request := range map[string]api.Deployment{
		"d/two":             {DeploymentID: "d", Template: new(document(fmt.Sprintf(pair, `run {{(parent .).Name}}`)))},
		`pool "p" not`:      {DeploymentID: "d", Template: good, PoolID: "p"},
		"deployment ID":     {DeploymentID: "a/b", Template: good},
		"either TemplateID": {DeploymentID: "d"},
		`template "x" not`:  {DeploymentID: "d", TemplateID: "x"},
	} {
		_, err := m.Templates.Deploy(m.ctx, request)
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, m.list())

	other, _ := m.another("m2", dao.Position{})
	kinds := make([]domain.Kind, 4)
	var wg sync.WaitGroup
	for i, through := range []*master{m, other, m, other} {
		wg.Go(func() {
			_, err := through.Templates.Deploy(m.ctx, api.Deployment{DeploymentID: "d", Template: good})
			kinds[i] = domain.KindOf(err)
		})
	}
	wg.Wait()
	assert.ElementsMatch(t, []domain.Kind{"", domain.Conflict, domain.Conflict, domain.Conflict}, kinds)
	assert.Len(t, m.list(), 2)
	m.refused(domain.Invalid, `named "two" already`)(m.edit("one", func(s *domain.Service) { s.Name = "two" }))
}

func TestEdit(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, false)
	for _, name := range []string{"shop", "web"} {
		assert.Equal(t, api.Result{IDs: []string{}}, m.ok(m.edit(name, func(*domain.Service) {})), "what was read is no change")
	}
	stale := m.get("web")
	assert.Equal(t, []string{stale.ID}, m.ok(m.edit("web", func(s *domain.Service) { s.Description = "first" })).IDs)
	stale.Description = "second"
	m.refused(domain.Conflict, "after this copy of it was read")(m.save(stale.ID, stale))

	before := m.list()
	for want, change := range map[string]func(*domain.Service){
		"ID cannot be changed":              func(s *domain.Service) { s.ID = "x" },
		"ParentServiceID cannot be changed": func(s *domain.Service) { s.ParentServiceID = m.id("db") },
		"DeploymentID cannot be changed":    func(s *domain.Service) { s.DeploymentID = "x" },
		`"db"`:                              func(s *domain.Service) { s.Name = "db" },
		"Instances":                         func(s *domain.Service) { s.Instances = 5 },
	} {
		m.refused(domain.Invalid, want)(m.edit("web", change))
	}
	m.refused(domain.Invalid, "prod/shop/web")(m.edit("shop", func(s *domain.Service) { s.Context = map[string]any{"db": "no map"} }))
	result := m.ok(m.edit("web", func(s *domain.Service) { s.DesiredState = domain.DesiredRun }))
	assert.Contains(t, strings.Join(result.Warnings, "\n"), "does not change DesiredState")
	assert.Equal(t, before, m.list())
	assert.Equal(t, "first", m.get("web").Description)
}

func TestConcurrentChangesToOneApplicationAllLand(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	root := m.deploy("prod", shop, false).IDs[0]
	other, _ := m.another("m2", dao.Position{})
	web, start := m.id("web"), m.targets("db")
	var wg sync.WaitGroup
	run := func(change func() (api.Result, error)) {
		wg.Go(func() { _, err := change(); assert.NoError(t, err) })
	}
	for i, through := range []*master{m, other, m, other} {
		run(func() (api.Result, error) {
			return through.Services.Add(m.ctx, api.NewService{ParentID: root, Name: fmt.Sprint("added", i), ImageID: "busybox"})
		})
	}
	run(func() (api.Result, error) { return m.Services.Tune(m.ctx, web, api.Tuning{Instances: new(3)}) })
	run(func() (api.Result, error) { return other.Instances.Start(m.ctx, start) })
	wg.Wait()
	assert.Len(t, m.list(), 9)
	assert.Equal(t, 3, m.get("web").Instances)
	assert.Equal(t, []string{"db"}, m.meantToRun())
}

func TestAServiceChangesPoolsOnlyWhenStopped(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	move := func(s *domain.Service) { s.PoolID = "edge" }
	m.refused(domain.NotFound, "edge")(m.edit("db", move))
	m.ok(m.Pools.Add(m.ctx, api.NewPool{ID: "edge"}))
	m.refused(domain.Conflict, "only while it is stopped")(m.edit("db", move))
	h := m.addHost("h1")
	h.place("db", 0)
	m.ok(m.Instances.Stop(m.ctx, m.targets("db")))
	m.refused(domain.Conflict, "only while it is stopped")(m.edit("db", move))
	h.work.Assignments = nil
	h.write()
	m.ok(m.edit("db", move))
	m.refused(domain.Conflict, "prod/shop/db")(m.Pools.Remove(m.ctx, "edge"))
}

func TestInSync(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, true)
	h := m.addHost("h1")
	h.place("web", 0)
	h.place("web", 1)
	h.place("db", 0)
	check := func(m *master, want ...bool) {
		t.Helper()
		for range 2 { // the second answer is remembered
			web := m.status("web").Status
			assert.Equal(t, want, []bool{web[0].InSync, web[1].InSync, m.status("db").Status[0].InSync})
		}
	}
	assert.Empty(t, m.ok(m.edit("web", func(s *domain.Service) { s.Description, s.Instances = "shop front", 3 })).Warnings)
	check(m, true, true, true)
	port := func(n int) func(*domain.Service) {
		return func(s *domain.Service) { s.Context = map[string]any{"db": map[string]any{"port": n}} }
	}
	assert.Contains(t, m.ok(m.edit("shop", port(1))).Warnings[0], "until `serviced service restart`")
	check(m, false, false, true)
	m.ok(m.edit("shop", port(5432000)))
	m.ok(m.edit("web", func(s *domain.Service) { s.Startup += "{{if .InstanceID}} --follower{{end}}" }))
	m.ok(m.Services.Tune(m.ctx, m.id("db"), api.Tuning{RAMCommitment: new(domain.Size("2G"))}))
	check(m, true, false, false)
	other, _ := m.another("m2", dao.Position{})
	other.sync()
	check(other, true, false, false)
}

func TestTune(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	m.deploy("prod", shop, false)
	before := m.get("web")
	for _, bad := range []api.Tuning{
		{Instances: new(1)}, {Instances: new(5)}, {Instances: new(-1)}, {RAMCommitment: new(domain.Size("lots"))}, {RAMCommitment: new(domain.Size("-1G"))},
		{CPUCommitment: new(-1.0)}, {CPUCommitment: new(math.NaN())}, {CPUCommitment: new(math.Inf(1))}, {Launch: new(domain.Launch("never"))},
	} {
		m.refused(domain.Invalid, "web")(m.Services.Tune(m.ctx, before.ID, bad))
	}
	m.refused(domain.Invalid, "db")(m.Services.Tune(m.ctx, m.id("db"), api.Tuning{Instances: new(domain.MaxInstances + 1)}))
	m.refused(domain.NotFound, "none")(m.Services.Tune(m.ctx, "none", api.Tuning{}))
	assert.Empty(t, m.ok(m.Services.Tune(m.ctx, before.ID, api.Tuning{Instances: new(2)})).IDs)
	assert.Equal(t, before, m.get("web"))

	for _, count := range []int{0, 4} {
		m.ok(m.Services.Tune(m.ctx, before.ID, api.Tuning{Instances: &count, CPUCommitment: new(0.5)}))
		assert.Equal(t, count, m.get("web").Instances)
	}
	assert.Equal(t, domain.Resources{Millicores: 500, Memory: 1 << 30}, m.status("web").Request)
	m.ok(m.Services.Tune(m.ctx, before.ID, api.Tuning{RAMThreshold: new(uint(80))}))
	assert.Equal(t, uint(80), m.get("web").RAMThreshold)
}

func TestAddAndRemove(t *testing.T) {
	t.Parallel()
	m := newMaster(t)
	root := m.deploy("prod", shop, true).IDs[0]
	m.refused(domain.Invalid, `"web"`)(m.Services.Add(m.ctx, api.NewService{ParentID: root, Name: "web"}))
	m.refused(domain.Invalid, "Name")(m.Services.Add(m.ctx, api.NewService{ParentID: root}))
	m.ok(m.Services.Add(m.ctx, api.NewService{ParentID: root, Name: "reader", Command: `echo {{slice (child (parent .) "db").Name 1}}`}))
	assert.Equal(t, api.ServiceStopped, m.get("reader").CurrentState)

	m.refused(domain.Conflict, "prod/shop/tools/cron is running")(m.Services.Remove(m.ctx, m.id("tools")))
	m.ok(m.Instances.Stop(m.ctx, m.targets("shop")))
	m.refused(domain.Invalid, "prod/shop/reader")(m.Services.Remove(m.ctx, m.id("db")))
	m.ok(m.Services.Remove(m.ctx, m.id("tools")))
	assert.Len(t, m.list(), 4)
	assert.Len(t, m.store.App(root).Controls, 3, "those of removed services go too")

	m.ok(m.Services.Remove(m.ctx, root))
	m.refused(domain.NotFound, root)(m.Services.Remove(m.ctx, root))
	assert.Empty(t, m.list())
	m.deploy("prod", shop, false)
}
