package web

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/coordinator/embedded"
	"serviced/dao"
	"serviced/dao/history"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/internal/checkup"
	"serviced/internal/pki"
	"serviced/internal/rpc"
	"serviced/internal/terminal"
	"serviced/scheduler"
	"serviced/scheduler/strategy"
)

// hush stands wherever a template might keep a password.
const hush = "hunter2"

const shopTemplate = `
Name: shop
ConfigFiles: {/etc/all: {Filename: /etc/all, Content: hunter2}}
Services:
  - Name: shop
    Context: {db: {password: hunter2}}
    Services:
      - Name: web
        ImageID: nginx
        Instances: {Min: 2}
        RAMCommitment: 1G
        Environment: [PASSWORD=hunter2]
        ConfigFiles: {/etc/web: {Filename: /etc/web, Content: hunter2}}
        Secrets: [{Name: POOL-key, Variable: KEY}]
        Endpoints: [{Name: http, Application: http, Purpose: export, Protocol: tcp, PortNumber: 80, VHostList: [{Name: POOL-site, Enabled: true}]}]
      - {Name: db, ImageID: postgres, Instances: 1, GPU: {Share: 0.5}, Volumes: [{ResourcePath: data, ContainerPath: /data}]}
      - {Name: giant, ImageID: postgres, Instances: 1, RAMCommitment: 1T}
`

// testCluster is a master on the embedded coordinator, with a real history. Its hosts run nothing, and no leader is at work.
type testCluster struct {
	t       *testing.T
	f       *facade.Facade
	store   *dao.Store
	handler http.Handler
	writes  *atomic.Int64
	// Each pool has the same things, and all their names start with the pool's.
	blue, covert estate
}

type estate struct{ pool, host, app, service, snapshot, operation, job, schedule, shop string }

type countingBackend struct {
	coordinator.Backend
	writes *atomic.Int64
}

func (b countingBackend) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	session, err := b.Backend.Connect(ctx, as)
	return countingSession{session, b.writes}, err
}

type countingSession struct {
	coordinator.Session
	writes *atomic.Int64
}

// housekeeping is what a master writes in its own time: it clears receipts away, renews its presence and frees the seats that it had.
var housekeeping = regexp.MustCompile(`/(receipts|live-masters|leaders|terms)/`)

func (s countingSession) Commit(ctx context.Context, ops ...coordinator.Op) error {
	if slices.ContainsFunc(ops, func(op coordinator.Op) bool {
		return op.Kind != coordinator.Check("/", 0).Kind && !housekeeping.MatchString(op.Path)
	}) {
		s.writes.Add(1)
	}
	return s.Session.Commit(ctx, ops...)
}

// quietAgents has instances that write nothing, and commands that end at once.
type quietAgents struct{}

func (quietAgents) Logs(context.Context, string, string, string, domain.LogOptions) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(`{"End": true}` + "\n")), nil
}

func (quietAgents) Exec(context.Context, string, string) (terminal.Conn, error) {
	return quietAgents{}, nil
}
func (quietAgents) Send(terminal.Frame) error        { return nil }
func (quietAgents) Receive() (terminal.Frame, error) { return terminal.Encode(terminal.Exit, 0), nil }
func (quietAgents) Close()                           {}

func newTestCluster(t *testing.T) *testCluster {
	log, ctx := slog.New(slog.DiscardHandler), t.Context()
	tree, err := embedded.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, tree.Close()) })
	cluster, err := dao.NewCluster(time.Now())
	require.NoError(t, err)
	require.NoError(t, dao.Found(ctx, tree, cluster, time.Now()))
	archive, err := history.Open(history.Config{Dir: t.TempDir(), ClusterID: cluster.ID, Log: log})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, archive.Close()) })

	c := &testCluster{t: t, writes: new(atomic.Int64)}
	c.store, err = dao.NewStore(dao.Config{
		Backend: countingBackend{tree, c.writes}, Cluster: cluster, Self: dao.Master{ID: "m", Name: "m", Address: "127.0.0.1:1"},
		Remember: func(dao.Position) error { return nil }, Log: log,
	})
	require.NoError(t, err)
	c.background(archive.Run)
	c.background(c.store.Run)
	require.NoError(t, c.store.Sync(ctx))
	c.f = facade.New(facade.Config{
		Store: c.store, Strategies: strategy.Builtin(), Agents: quietAgents{}, ZooKeeper: []string{"127.0.0.1:1"}, History: archive, BackupsDir: t.TempDir(),
		Examiner: func(context.Context, string, string, checkup.Request) (*checkup.Facts, error) {
			return &checkup.Facts{Unsynchronised: true}, nil
		},
	})
	t.Cleanup(c.f.BackupFiles.Close)
	c.handler = New(c.f, log)

	c.blue, c.covert = c.settle(tree, "blue"), c.settle(tree, "covert")
	c.did(c.f.Templates.Add(ctx, api.Document{Content: []byte(c.blue.shop)}))
	stop := c.background(func(ctx context.Context) { scheduler.Run(ctx, c.store, strategy.Builtin(), log) })
	require.Eventually(t, func() bool {
		pools, err := c.f.Pools.List(ctx)
		return err == nil && !slices.ContainsFunc(pools, func(p api.Pool) bool { return p.Hosts > 0 && (p.Placed < 3 || p.Waiting == 0) })
	}, time.Minute, 5*time.Millisecond)
	stop()
	c.addData(&c.blue)
	c.addData(&c.covert)
	c.addJobs(&c.blue)
	c.addJobs(&c.covert)
	return c
}

func (c *testCluster) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(c.t.Context()))
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(stop)
	return stop
}

func (c *testCluster) did(result api.Result, err error) []string {
	c.t.Helper()
	require.NoError(c.t, err)
	return result.IDs
}

// settle makes a pool with a host, a secret and an application in its second revision.
func (c *testCluster) settle(tree coordinator.Backend, pool string) estate {
	t, ctx := c.t, c.t.Context()
	c.did(c.f.Pools.Add(ctx, api.NewPool{ID: pool}))
	key, err := pki.NewPrivateKey()
	require.NoError(t, err)
	request, err := key.Request()
	require.NoError(t, err)
	welcome, err := c.f.Members.Enroll(ctx, pool, rpc.HostJoin{CertRequest: request, Name: pool + "-host", Address: "127.0.0.1:1"})
	require.NoError(t, err)
	session, err := dao.ConnectHost(ctx, tree, welcome.HostID, welcome.Password)
	require.NoError(t, err)
	t.Cleanup(session.Close)
	require.NoError(t, session.Announce(ctx, &domain.Report{
		Name: pool + "-host", Address: "127.0.0.1:1", Cores: 4, Memory: 8 << 30, Runtimes: []domain.Runtime{domain.RuntimeDocker},
		Cards: []domain.Card{{ID: pool + "-card", Vendor: "nvidia", Memory: 16 << 30}},
	}))

	e := estate{pool: pool, host: welcome.HostID, shop: strings.ReplaceAll(shopTemplate, "POOL", pool)}
	c.did(c.f.Secrets.Set(ctx, pool+"-key", api.SecretValue{Value: []byte(hush)}))
	for _, text := range []string{strings.ReplaceAll(e.shop, hush, hush+"0"), e.shop} {
		outcome, err := c.f.Apps.Apply(ctx, api.Apply{Template: api.Document{Content: []byte(text)}, PoolID: pool, DeploymentID: pool + "-prod"})
		require.NoError(t, err)
		e.app = outcome.Apps[0].ID
	}
	matches, err := c.f.Services.Find(ctx, pool+"-prod/web", false)
	require.NoError(t, err)
	e.service = matches[0].ID
	return e
}

// addData records a volume, a snapshot and an operation as a leader would.
func (c *testCluster) addData(e *estate) {
	e.snapshot = domain.SnapshotID(e.app, time.Now())
	require.NoError(c.t, c.store.Update(c.t.Context(), func(tx *dao.Tx) error {
		app, catalog := c.store.App(e.app).Copy(), c.store.Catalog(e.app)
		app.Data = app.Data.Clone()
		app.Data.Volumes["data"] = domain.LiveVolume{Copy: domain.Copy{Name: "data", PoolID: e.pool, HostID: e.host}, Filled: true}
		catalog.Snapshots = []domain.Snapshot{{ID: e.snapshot, Store: "local", Origin: domain.OriginRequest, TakenAt: time.Now()}}
		tx.PutApp(app)
		tx.PutCatalog(catalog)
		return nil
	}))
	e.operation = c.did(c.f.Snapshots.Verify(c.t.Context(), e.snapshot))[0]
	c.f.History.Record(c.t.Context(), domain.Record{Kind: domain.RecordEvent, Level: domain.LevelInfo, PoolID: e.pool, Message: e.pool + "-host joined"})
}

const chore = `
Name: chore
ImageID: busybox
Environment: [PASSWORD=hunter2]
Schedule: "@daily"
`

// addJobs makes a schedule, and a job of it that stays queued.
func (c *testCluster) addJobs(e *estate) {
	made, err := c.f.Jobs.Run(c.t.Context(), api.JobRun{File: api.Document{Content: []byte(chore)}, App: e.app})
	require.NoError(c.t, err)
	e.schedule = made.Schedule.ID
	e.job = c.did(c.f.Schedules.Trigger(c.t.Context(), e.schedule))[0]
}

// token makes one that is named after its rights.
func (c *testCluster) token(role domain.Role, pools ...string) string {
	name := strings.Join(append([]string{"ci", string(role)}, pools...), "-")
	owner, err := c.f.Access.Bearer(c.t.Context(), c.store.Cluster().Key.AdminToken())
	require.NoError(c.t, err)
	issued, err := c.f.Access.CreateToken(facade.As(c.t.Context(), owner), api.NewToken{Name: name, Rights: domain.Rights{Role: role, Pools: pools}})
	require.NoError(c.t, err)
	return issued.Secret
}

// hangingUp is a client that leaves a stream once it has had something.
type hangingUp struct {
	*httptest.ResponseRecorder
	leave func()
}

func (h hangingUp) Write(p []byte) (int, error) {
	defer h.leave()
	return h.ResponseRecorder.Write(p)
}

// call sends a body as it is if it is a string, and otherwise as JSON. The path is below the prefix, unless it starts with origin.
func (c *testCluster) call(token, method, path string, body any) *httptest.ResponseRecorder {
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, err := json.Marshal(body)
		require.NoError(c.t, err)
		text = string(encoded)
	}
	ctx, leave := context.WithCancel(c.t.Context())
	defer leave()
	if !strings.HasPrefix(path, origin) {
		path = prefix + path
	}
	r, w := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(text)), httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.9:1234"
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	c.handler.ServeHTTP(hangingUp{w, leave}, r)
	return w
}

// aim makes a request for a route that is well formed and concerns the estate, if the route can be aimed at all.
func (c *testCluster) aim(route route, e estate) (path string, body any, aimed bool) {
	if route.handler.legacy {
		return c.aimLegacy(route, e)
	}
	area, _, _ := strings.Cut(route.path[1:], "/")
	id := map[string]string{
		"pools": e.pool, "hosts": e.host, "apps": e.app, "services": e.service, "snapshots": e.snapshot, "operations": e.operation,
		"secrets": e.pool + "-key", "jobs": e.job, "schedules": e.schedule,
	}[area]
	aimed = id != "" && strings.Contains(route.path, ":id")
	if !aimed {
		id = "shop"
	}
	work, _, _ := c.store.Host(e.host).Work.Read()
	run := work.Assignments[slices.IndexFunc(work.Assignments, func(a domain.Assignment) bool { return a.Service == e.service && a.Index == 0 })]
	serial := strconv.FormatInt(run.Serial, 10)
	path = strings.NewReplacer(":id", id, ":index", "0", ":number", "0", ":host", e.host, ":serial", serial, ":card", e.pool+"-card", ":ip", "192.0.2.7").Replace(route.path)
	if route.name == "service.find" {
		path += "?name=web"
	}

	file, control := api.Document{Content: []byte(e.shop)}, api.Control{Targets: []api.Target{{ID: e.service}}}
	deployment, site := api.Deployment{Template: &file, PoolID: e.pool, DeploymentID: "new"}, api.PublicName{Type: api.PublicVHost, Endpoint: "http", Name: "site"}
	if body, known := map[string]any{
		"host.add":          api.NewHost{Address: "new:4979", PoolID: e.pool},
		"join-token.create": api.TokenRequest{PoolID: e.pool},
		"template.deploy":   deployment, "template.preview": deployment,
		"app.apply":     api.Apply{Template: file, DeploymentID: e.pool + "-prod", DryRun: true},
		"service.add":   api.NewService{ParentID: e.app, Name: "new", ImageID: "nginx"},
		"service.start": control, "service.stop": control, "service.pause": control, "service.restart": control,
		"service.edit": "Name: web", "service.preview": "Name: web",
		"service.set-ip":      api.SetIP{Endpoint: "http", IP: "192.0.2.7", AddressConfig: domain.AddressConfig{Port: 80, Protocol: "tcp"}},
		"ip.add":              domain.VirtualIP{IP: "192.0.2.7", Netmask: "24", BindInterface: "eth0"},
		"public-endpoint.add": site, "public-endpoint.switch": site, "public-endpoint.remove": site,
		"volume.restore": api.VolumeRestore{Name: "data"},
		"job.run":        api.JobRun{File: api.Document{Content: []byte(chore)}, App: e.app},
		"job.loadtest":   api.LoadTestRun{LoadTest: domain.LoadTest{Service: e.service}, Rate: 1, DurationSeconds: 1},
		"secret.set":     api.SecretValue{Value: []byte(hush)},
		"app.import":     api.Import{Files: []api.Document{{Content: []byte(`{"servicePath": "/", "serviceDefinition": {"Name": "new"}}`)}}, ParentID: e.app},
		"image.use":      api.ImageUse{Image: "unused"},
		"image.commit":   api.Commit{Container: e.pool},
		"token.create":   api.NewToken{Name: "new", Rights: domain.Rights{Role: domain.RoleViewer, Pools: []string{e.pool}}},
	}[route.name]; known {
		return path, body, true
	}
	if route.handler.in.media == mediaJSON {
		body = "{}"
	}
	return path, body, aimed
}
