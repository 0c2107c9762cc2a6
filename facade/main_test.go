package facade_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"serviced/coordinator/embedded"
	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/pki"
	"serviced/internal/rpc"
	"serviced/scheduler"
	"serviced/scheduler/strategy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const shop = `
Name: shop
Services:
  - Name: shop
    Context: {db: {port: 5432000}}
    Services:
      - Name: web
        ImageID: nginx
        Command: 'serve {{(getContext . "db").port | printf "%.0f"}} {{.InstanceID}}'
        Instances: {Min: 2, Max: 4}
        RAMCommitment: 1G
      - Name: db
        ImageID: postgres
        Instances: 1
        OnDisconnect: wait
      - Name: tools
        Launch: manual
        ImageID: busybox
        Instances: 1
        Services:
          - {Name: cron, ImageID: busybox, Instances: 1}
`

// master is a facade on the embedded coordinator. The test plays its hosts and, unless it calls schedule, its leader.
type master struct {
	*facade.Facade
	t       testing.TB
	ctx     context.Context
	tree    *embedded.Tree
	cluster dao.Cluster
	store   *dao.Store
	term    *dao.Term
}

func newMaster(t testing.TB) *master {
	tree, err := embedded.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, tree.Close()) })
	cluster, err := dao.NewCluster(time.Now())
	require.NoError(t, err)
	require.NoError(t, dao.Found(t.Context(), tree, cluster, time.Now()))
	m, _ := (&master{t: t, ctx: t.Context(), tree: tree, cluster: cluster}).another("m1", dao.Position{})
	m.sync()
	return m
}

// another starts a further master of the same cluster.
func (m *master) another(name string, seen dao.Position) (other *master, stop func()) {
	store, err := dao.NewStore(dao.Config{
		Backend: m.tree, Cluster: m.cluster, Self: dao.Master{ID: "id-" + name, Name: name, Address: name + ":4979"},
		Seen: seen, Remember: func(dao.Position) error { return nil }, Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(m.t, err)
	return &master{
		Facade: facade.New(facade.Config{Store: store, Strategies: strategy.Builtin(), Agents: echoAgents{}, ZooKeeper: []string{"zk:2181"}}),
		t:      m.t, ctx: m.ctx, tree: m.tree, cluster: m.cluster, store: store,
	}, m.background(store.Run)
}

func (m *master) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(m.ctx))
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	m.t.Cleanup(stop)
	return stop
}

func (m *master) schedule() {
	m.background(func(ctx context.Context) {
		scheduler.Run(ctx, m.store, strategy.Builtin(), slog.New(slog.DiscardHandler))
	})
}

func (m *master) sync() { require.NoError(m.t, m.store.Sync(m.ctx)) }

// echoAgents answers with what it was asked.
type echoAgents struct{}

func (echoAgents) Logs(_ context.Context, _, address, key string, _ domain.LogOptions) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(address + " " + key)), nil
}

func (m *master) ok(result api.Result, err error) api.Result {
	m.t.Helper()
	require.NoError(m.t, err)
	return result
}

// refused gives a check for the outcome of any call.
func (m *master) refused(kind domain.Kind, text string) func(any, error) {
	return func(_ any, err error) {
		m.t.Helper()
		assert.ErrorContains(m.t, err, text)
		assert.Equal(m.t, kind, domain.KindOf(err), err)
	}
}

func document(text string) api.Document { return api.Document{Name: "app.yaml", Content: []byte(text)} }

func (m *master) deploy(id, text string, start bool) api.Result {
	m.t.Helper()
	return m.ok(m.Templates.Deploy(m.ctx, api.Deployment{DeploymentID: id, Template: new(document(text)), Start: start}))
}

func (m *master) id(name string) string {
	m.t.Helper()
	matches, err := m.Services.Find(m.ctx, name, false)
	require.NoError(m.t, err)
	require.Len(m.t, matches, 1, name)
	return matches[0].ID
}

func (m *master) targets(names ...string) (request api.Control) {
	for _, name := range names {
		request.Targets = append(request.Targets, api.Target{ID: m.id(name)})
	}
	return request
}

func (m *master) list() []api.ServiceSummary {
	list, err := m.Services.List(m.ctx)
	require.NoError(m.t, err)
	return list
}

func (m *master) get(name string) domain.Service {
	m.t.Helper()
	service, err := m.Services.Get(m.ctx, m.id(name))
	require.NoError(m.t, err)
	return service
}

func (m *master) save(id string, service domain.Service) (api.Result, error) {
	content, err := json.Marshal(service)
	require.NoError(m.t, err)
	return m.Services.Edit(m.ctx, id, api.Document{Content: content})
}

func (m *master) edit(name string, change func(*domain.Service)) (api.Result, error) {
	service := m.get(name)
	id := service.ID
	change(&service)
	return m.save(id, service)
}

func (m *master) status(name string) api.ServiceStatus {
	m.t.Helper()
	id := m.id(name)
	list, err := m.Services.Status(m.ctx, id)
	require.NoError(m.t, err)
	for _, status := range list {
		if status.ID == id {
			return status
		}
	}
	require.FailNow(m.t, "no status of "+name)
	return api.ServiceStatus{}
}

// problems are the cluster's, one a line.
func (m *master) problems() string {
	status, err := m.Cluster.Status(m.ctx)
	require.NoError(m.t, err)
	var text strings.Builder
	for _, problem := range status.Problems {
		text.WriteString(problem.Subject + ": " + problem.Message + "\n")
	}
	return text.String()
}

type host struct {
	*master
	id, password string
	report       domain.Report
	session      *dao.HostSession
	work         domain.Work
}

func (m *master) application(name string) rpc.HostJoin {
	application, _ := m.applicationAndKey(name)
	return application
}

func (m *master) applicationAndKey(name string) (rpc.HostJoin, pki.PrivateKey) {
	key, err := pki.NewPrivateKey()
	require.NoError(m.t, err)
	request, err := key.Request()
	require.NoError(m.t, err)
	return rpc.HostJoin{CertRequest: request, Name: name, Address: name + ":4979"}, key
}

// hostCredentials has, by ID, those of each host that addHost made. A master refuses any other key.
var hostCredentials sync.Map

// credentials are those of a host, which need not exist.
func (m *master) credentials(hostID string) *pki.Credentials {
	if creds, known := hostCredentials.Load(hostID); known {
		return creds.(*pki.Credentials)
	}
	creds, err := m.cluster.CA.NewCredentials(rpc.HostName(hostID))
	require.NoError(m.t, err)
	return creds
}

func (m *master) addHost(name string) *host {
	application, key := m.applicationAndKey(name)
	welcome, err := m.Members.Enroll(m.ctx, domain.DefaultPool, application)
	require.NoError(m.t, err)
	creds, err := pki.LoadCredentials(welcome.CA, welcome.Cert, key)
	require.NoError(m.t, err)
	hostCredentials.Store(welcome.HostID, creds)
	h := &host{master: m, id: welcome.HostID, password: welcome.Password, report: domain.Report{
		Name: name, Address: name + ":4979", Cores: 4, Memory: 8 << 30, Runtimes: []domain.Runtime{domain.RuntimeDocker},
		Instances: map[string]domain.InstanceReport{},
	}}
	h.connect()
	return h
}

func (h *host) connect() {
	session, err := dao.ConnectHost(h.ctx, h.tree, h.id, h.password)
	require.NoError(h.t, err)
	h.t.Cleanup(session.Close)
	h.session = session
	require.NoError(h.t, session.Announce(h.ctx, &h.report))
}

func (m *master) leader() *dao.Term {
	if m.term == nil {
		var err error
		m.term, err = m.store.Claim(m.ctx, domain.DefaultPool)
		require.NoError(m.t, err)
	}
	return m.term
}

// give adds an instance of the current revision to the work, which write then stores.
func (h *host) give(serviceID string, index int) domain.Assignment {
	app := h.store.AppOf(serviceID)
	service := app.Tree.Service(serviceID)
	h.work.LastSerial++
	a := domain.Assignment{
		App: app.ID, Service: serviceID, Index: index, Serial: h.work.LastSerial, Revision: app.Name, Generation: app.Controls[serviceID].Generation,
		Shape: app.Tree.Shape(serviceID, index), Runtime: service.Runtime(), Resources: service.Request(), OnDisconnect: service.Disconnect(),
	}
	h.work.Assignments = append(h.work.Assignments, a)
	return a
}

func (h *host) write() {
	h.sync()
	work := h.work
	work.Assignments = slices.Clone(work.Assignments)
	change := dao.WorkChange{HostID: h.id, Version: h.store.Host(h.id).Work.Version, Work: &work}
	require.NoError(h.t, h.leader().SetWork(h.ctx, h.store.Stamp(), []dao.WorkChange{change}, dao.Premises{}))
}

func (h *host) place(name string, index int) domain.Assignment {
	defer h.write()
	return h.give(h.master.id(name), index)
}

func (h *host) say(a domain.Assignment, report domain.InstanceReport) {
	h.report.Instances[a.Key()] = report
	require.NoError(h.t, h.session.Report(h.ctx, &h.report))
}

func (h *host) describe() api.Host {
	described, err := h.Hosts.Get(h.ctx, h.id)
	require.NoError(h.t, err)
	return described
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 5*time.Millisecond)
}
