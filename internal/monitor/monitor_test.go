package monitor_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/monitor"
)

const token = "right"

// daemon has both roles, and one of everything.
type daemon struct {
	http.Handler
	master  monitor.Master
	agent   *monitor.Agent
	hash    []byte
	ready   bool
	targets []monitor.Target
}

func newDaemon(t *testing.T) *daemon {
	t.Parallel()
	used := &domain.Usage{Millicores: 250, Memory: 1024}
	d := &daemon{hash: monitor.HashToken(token)}
	d.master = monitor.Master{ID: "m1", Connected: true, History: &api.HistoryStore{Dropped: 7}, Cluster: &monitor.Cluster{
		Status: api.Status{
			Masters:   []api.Master{{ID: "m1", Name: "one", Up: true}},
			Pools:     []api.Pool{{Pool: domain.Pool{ID: "default"}, Leader: "m1", Used: used}, {Pool: domain.Pool{ID: "edge"}, Leader: "m2"}},
			Hosts:     []api.Host{{PoolID: "default", State: api.HostSilent}},
			Instances: map[domain.InstanceState]int{domain.InstanceStarted: 2},
			Problems:  []api.Problem{{Level: domain.LevelError}},
		},
		Services:     []api.ServiceSummary{{PoolID: "default", Path: "prod/web", Tally: api.Tally{Failing: 2}}},
		Apps:         []monitor.App{{Path: "prod", Scheduled: true, LastSnapshot: time.Unix(1000, 0)}},
		Jobs:         map[string]monitor.JobCounts{"default": {domain.JobRunning: 2}},
		Groups:       []api.WorkerGroup{{PoolID: "default", Path: "prod/load", Total: 10, Free: 4, Workers: 1}, {PoolID: "default", Path: "prod/load", Total: 20, Workers: 2}},
		Certificates: []api.Certificate{{Name: "shop", Expires: time.Unix(2000, 0)}},
	}}
	d.agent = &monitor.Agent{
		Name: "a", ReachesMaster: new(true), Runtimes: map[domain.Runtime]bool{domain.RuntimeDocker: false}, Used: used,
		Instances: []monitor.Instance{{Service: "prod/web", Restarts: 3, Used: used}, {Service: "prod/web", Used: used}, {Service: "prod/\"db\"\n"}},
		Disks:     []domain.Disk{{Path: "/data", Size: 100, Free: 1, Filling: "nearly full"}},
	}
	registry := monitor.NewRegistry("1.2.3")
	registry.AddMaster(func() monitor.Master { return d.master })
	registry.AddAgent("h1", func() *monitor.Agent { return d.agent })
	registry.AddAgent("h2", func() *monitor.Agent { return &monitor.Agent{Name: "a"} })
	registry.TimePlans()(time.Millisecond, time.Second, errors.New("overtaken"))
	d.Handler = registry.Handler(monitor.Site{
		TokenHash: func() []byte { return d.hash },
		Ready:     func() bool { return d.ready },
		Targets:   map[string]func() []monitor.Target{"agents": func() []monitor.Target { return d.targets }},
		Rest:      registry.CountRequests(http.NotFoundHandler()),
		Log:       slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	d.ask("BREW", "/api/v3/anything", "")
	d.ask(http.MethodGet, "/index.html", "")
	return d
}

func (d *daemon) ask(method, path, bearer string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, path, nil), httptest.NewRecorder() //nolint:noctx // it is never sent
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	d.ServeHTTP(reply, request)
	return reply
}

func (d *daemon) scrape() string { return d.ask(http.MethodGet, "/metrics", token).Body.String() }

func TestFiguresAreExported(t *testing.T) {
	text := newDaemon(t).scrape()
	for _, line := range []string{
		`serviced_pool_leading{pool="default"} 1`,
		`serviced_pool_leading{pool="edge"} 0`,
		`serviced_pool_used_cpu_cores{pool="default"} 0.25`,
		`serviced_jobs{pool="default",state="running"} 2`,
		`serviced_jobs{pool="edge",state="queued"} 0`,
		`serviced_worker_group_capacity{group="prod/load",pool="default"} 30`,
		`serviced_worker_group_free_capacity{group="prod/load",pool="default"} 4`,
		`serviced_worker_group_workers{group="prod/load",pool="default"} 3`,
		`serviced_hosts{pool="default",state="silent"} 1`,
		`serviced_hosts{pool="edge",state="silent"} 0`,
		`serviced_service_instances{condition="failing",pool="default",service="prod/web"} 2`,
		`serviced_problems{level="error"} 1`,
		`serviced_app_last_snapshot_timestamp_seconds{app="prod"} 1000`,
		`serviced_history_dropped_records_total 7`,
		`serviced_commit_seconds_sum 1`,
		`serviced_commit_failures_total 1`,
		`serviced_api_requests_total{code="404",method="unknown"} 1`,
		`serviced_instance_used_memory_bytes{host="a",host_id="h1",index="0",service="prod/web"} 2048`,
		`serviced_instance_restarts_total{host="a",host_id="h1",index="0",service="prod/\"db\"\n"} 0`,
		`serviced_host_disk_usable{host="a",host_id="h1",path="/data"} 0`,
		`serviced_host_coordinator_connected{host="a",host_id="h2"} 0`,
	} {
		assert.Contains(t, text, "\n"+line+"\n")
	}
	for _, absent := range []string{`serviced_pool_used_cpu_cores{pool="edge"}`, `used_cpu_cores{host="a",host_id="h2"}`, `method="get"`} {
		assert.NotContains(t, text, absent)
	}
	faults, err := promlint.New(strings.NewReader(text)).Lint()
	require.NoError(t, err)
	assert.Empty(t, faults)
}

func TestWhatIsNotKnownIsLeftOut(t *testing.T) {
	d := newDaemon(t)
	d.master, d.agent = monitor.Master{}, nil
	text := d.scrape()
	assert.Contains(t, text, "\nserviced_coordinator_connected 0\n")
	assert.NotContains(t, text, "serviced_pool_")
	assert.NotContains(t, text, `"h1"`)
}

func TestAlertsAndDocsNameTheMetricsThatAreExported(t *testing.T) {
	text := newDaemon(t).scrape()
	named := func(file string) []string {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		return regexp.MustCompile(`serviced_\w+`).FindAllString(string(content), -1)
	}
	alerted := named("../../packaging/prometheus/alerts.yml")
	require.NotEmpty(t, alerted)
	for _, name := range alerted {
		assert.Regexp(t, `(?m)^`+name+`[{ ]`, text)
	}
	var exported []string
	for _, match := range regexp.MustCompile(`# TYPE (serviced_\w+)`).FindAllStringSubmatch(text, -1) {
		exported = append(exported, match[1])
	}
	assert.ElementsMatch(t, exported, named("../../docs/monitoring.md"))
}

func TestOnlyTheTokenOpensMetricsAndTargets(t *testing.T) {
	d := newDaemon(t)
	for _, path := range []string{"/metrics", "/metrics/agents"} {
		for _, wrong := range []string{"", "wrong"} {
			assert.Equal(t, http.StatusUnauthorized, d.ask(http.MethodGet, path, wrong).Code)
		}
		assert.Equal(t, http.StatusMethodNotAllowed, d.ask(http.MethodPost, path, token).Code)
	}
	assert.Equal(t, http.StatusServiceUnavailable, d.ask(http.MethodGet, "/metrics/agents", token).Code, "not knowing is not an empty list")
	d.targets = []monitor.Target{{Address: "web1:4979", Labels: map[string]string{"daemon": "web1"}}}
	assert.JSONEq(t, `[{"targets": ["web1:4979"], "labels": {"daemon": "web1"}}]`, d.ask(http.MethodGet, "/metrics/agents", token).Body.String())
	d.hash = nil
	assert.Equal(t, http.StatusServiceUnavailable, d.ask(http.MethodGet, "/metrics", "").Code)
}

func TestHealthDoesNotDependOnReadiness(t *testing.T) {
	d := newDaemon(t)
	assert.Equal(t, "ok\n", d.ask(http.MethodGet, "/healthz", "").Body.String())
	assert.Equal(t, http.StatusServiceUnavailable, d.ask(http.MethodGet, "/readyz", "").Code)
	d.ready = true
	assert.Equal(t, http.StatusOK, d.ask(http.MethodHead, "/readyz", "").Code)
}
