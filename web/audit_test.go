package web

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/terminal"
)

func (c *testCluster) audit(token string) []domain.Record {
	var page api.Records
	w := c.call(token, get, "/history?kind=audit&order=oldest&limit=1000", nil)
	require.NoError(c.t, json.Unmarshal(w.Body.Bytes(), &page), w.Body)
	return page.Records
}

func told(records []domain.Record) (lines []string) {
	for _, record := range records {
		lines = append(lines, record.Actor+": "+record.Message)
	}
	return lines
}

func TestTheAuditTellsWhoDidWhatAndWhoTried(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	boss, blue, looking := c.token(domain.RoleAdmin), c.token(domain.RoleOperator, "blue"), c.token(domain.RoleViewer)
	web, stop := "/services/"+c.blue.service, api.Control{Targets: []api.Target{{ID: c.blue.app}}}

	c.call(blue, patch, web, api.Tuning{Instances: new(5)})
	c.call(blue, post, "/hosts/"+c.blue.host+"/drain", api.DryRun{DryRun: true})
	c.call(blue, post, web+"/preview", "Name: web")
	c.call(blue, get, web, nil)
	c.call(blue, post, "/hosts/"+c.blue.host+"/cordon", nil)
	c.call(blue, put, "/secrets/blue-key", api.SecretValue{Value: []byte(hush)})
	c.call(blue, put, web, "Name: web\nInstances: "+hush)
	c.call(looking, post, "/services/stop", stop)
	c.call("", post, "/services/stop", stop)
	c.call(blue, post, "/services/stop", stop)
	c.call(blue, remove, web, nil)
	c.call(blue, post, "/deployments", api.Deployment{TemplateID: "shop", PoolID: "blue", DeploymentID: "test"})
	c.call(blue, remove, "/services/"+c.covert.service, nil)
	c.call(looking, get, "/users", nil)
	c.call(boss, post, "/cluster/recover", nil)
	c.call(boss, post, "/users", api.NewUser{Name: "oncall", Password: hush + " is long", Rights: domain.Rights{Role: domain.RoleViewer, Pools: []string{"blue"}}})
	c.call("", post, "/login", api.Login{Name: hush, Password: "oncall"})
	c.call("", post, "/login", api.Login{Name: "oncall", Password: hush + " is long"})

	records := c.audit(boss)
	assert.Equal(t, []string{
		"token ci-operator-blue: scaled blue-prod/shop/web from 2 to 5",
		"token ci-operator-blue: cordoned host blue-host",
		"token ci-operator-blue: set secret blue-key",
		"token ci-operator-blue: failed to edit blue-prod/shop/web: the request was invalid",
		"token ci-viewer: was not allowed to stop blue-prod/shop: service.stop needs the role operator, and token ci-viewer has the role viewer",
		": tried to stop services without a valid credential",
		"token ci-operator-blue: stopped blue-prod/shop",
		"token ci-operator-blue: removed blue-prod/shop/web",
		"token ci-operator-blue: deployed test/shop from template shop to pool blue",
		"token ci-operator-blue: failed to remove covert-prod/shop/web: something that it names was not found",
		"token ci-viewer: was not allowed to call GET /api/v3/users: user.list needs the role admin, and token ci-viewer has the role viewer",
		"token ci-admin: recovered nothing, as the coordinator had lost nothing",
		"token ci-admin: added user oncall as viewer in blue",
		": tried to sign in under an unknown name without a valid credential",
		"oncall: signed in as oncall",
	}, told(records))
	assert.Equal(t, domain.Record{
		ID: records[0].ID, At: records[0].At, Kind: domain.RecordAudit, Level: domain.LevelInfo, Type: "service.tune", Message: records[0].Message,
		PoolID: "blue", AppID: c.blue.app, ServiceID: c.blue.service, Path: "blue-prod/shop/web",
		Actor: "token ci-operator-blue", Fields: map[string]string{"address": "127.0.0.9", "outcome": "done"},
	}, records[0])
	assert.Equal(t, c.blue.host, records[1].HostID)
	assert.NotContains(t, strings.Join(told(c.audit(blue)), "\n"), "covert", "an attempt belongs to the pool that it was aimed at")
}

func TestTheAuditOfJobsQuotesNoFileAndNoRequest(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	blue := c.token(domain.RoleOperator, "blue")
	load := api.LoadTestRun{
		LoadTest: domain.LoadTest{Service: c.blue.service, Kill: 1}, Rate: 50, DurationSeconds: 90,
		Request: domain.LoadRequest{Method: post, Path: "/?key=" + hush, Headers: []string{"Authorization: " + hush}, Body: []byte(hush)},
	}
	var made api.Submitted
	w := c.call(blue, post, "/loadtests", load)
	require.Equal(t, http.StatusOK, w.Code, w.Body)
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &made))
	assert.NotContains(t, w.Body.String()+c.call(blue, get, "/jobs/"+made.Job.ID, nil).Body.String(), hush)
	c.call(blue, post, "/jobs", api.JobRun{File: api.Document{Content: []byte(chore)}, App: c.blue.app})
	c.call(blue, post, "/jobs", api.JobRun{File: api.Document{Content: []byte("Count: " + hush)}})
	c.call(blue, post, "/jobs/chore/stop", nil)
	c.call(blue, remove, "/schedules/"+c.blue.schedule, nil)

	assert.Equal(t, []string{
		"token ci-operator-blue: submitted load test " + made.Job.ID + " of blue-prod/shop/web, at 50 requests a second for 1m30s, which kills 1 of its instances",
		`token ci-operator-blue: submitted schedule blue-prod/shop/chore, for "@daily" in UTC`,
		"token ci-operator-blue: failed to submit a job's file: the request was invalid",
		"token ci-operator-blue: stopped job " + c.blue.job + " (blue-prod/shop/chore)",
		"token ci-operator-blue: removed schedule blue-prod/shop/chore",
	}, told(c.audit(c.token(domain.RoleAdmin))))
}

func TestATerminalIsAuditedAndKeptToTheCallersPools(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	server := httptest.NewTLSServer(c.handler)
	defer server.Close()
	token := c.token(domain.RoleOperator, "blue")
	run := func(serviceID string) error {
		transport, _ := server.Client().Transport.(*http.Transport)
		socket, err := terminal.Dial(t.Context(), transport, server.URL+prefix+"/services/"+serviceID+"/exec", http.Header{"Authorization": {"Bearer " + token}})
		require.NoError(t, err)
		defer socket.Close()
		require.NoError(t, socket.Send(terminal.Encode(terminal.Request, api.Exec{Mode: api.ExecShell, Args: []string{"mysql", "-p" + hush}})))
		for {
			frame, err := socket.Receive()
			require.NoError(t, err)
			if frame.Last() {
				_, err := frame.Outcome()
				return err
			}
		}
	}
	require.NoError(t, run(c.blue.service))
	assert.Equal(t, domain.NotFound, domain.KindOf(run(c.covert.service)))
	assert.Equal(t, []string{
		"token ci-operator-blue: ran mysql in a new copy of blue-prod/shop/web",
		"token ci-operator-blue: failed to run mysql in a new copy of covert-prod/shop/web: something that it names was not found",
	}, told(c.audit(c.token(domain.RoleAdmin))))
}

func TestEveryChangeHasWordsWithOrWithoutItsBody(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	all, unused := deeds(), deeds()
	for _, route := range everyRoute() {
		deed, known := all[route.name]
		delete(unused, route.name)
		if !assert.Equal(t, route.changes(), known, "%s in deeds", route.name) || !known {
			continue
		}
		bodies := []any{nil}
		if in := route.handler.in.of; in != nil {
			bodies = append(bodies, reflect.Zero(in).Interface())
		}
		for _, body := range bodies {
			acts := deed.acts(scene{Subjects: c.f.Subjects, id: "x", body: body})
			require.NotEmpty(t, acts, route.name)
			assert.NotContains(t, sentence(deed, acts[0].object, nil), "%!", route.name)
		}
	}
	assert.Empty(t, unused)
}

func TestTheAuditNamesEverySettingThatIsChanged(t *testing.T) {
	t.Parallel()
	c, all := newTestCluster(t), deeds()
	object := func(name string, body any) string {
		return all[name].acts(scene{Subjects: c.f.Subjects, id: "x", body: body})[0].object
	}
	for name, blank := range map[string]any{"host.change": api.HostChange{}, "pool.change": api.PoolChange{}, "service.tune": api.Tuning{}, "user.change": api.UserChange{}} {
		for field := range reflect.TypeOf(blank).Fields() {
			body := reflect.New(reflect.TypeOf(blank)).Elem()
			switch value := body.FieldByIndex(field.Index); value.Kind() {
			case reflect.Slice:
				value.Set(reflect.MakeSlice(field.Type, 1, 1))
			case reflect.Map:
				value.Set(reflect.MakeMap(field.Type))
				value.SetMapIndex(reflect.Zero(field.Type.Key()), reflect.Zero(field.Type.Elem()))
			case reflect.Struct:
				for inner := range field.Type.Fields() {
					value.SetZero()
					value.FieldByIndex(inner.Index).Set(reflect.New(inner.Type.Elem()))
					assert.Contains(t, object(name, body.Interface()), inner.Name)
				}
			default:
				value.Set(reflect.New(field.Type.Elem()))
			}
			assert.NotEqual(t, object(name, blank), object(name, body.Interface()), "%s of %s", field.Name, name)
		}
	}
	assert.Equal(t, "host x: taint gpu=a100 added, taint old removed", object("host.change", api.HostChange{AddTaints: []domain.Taint{"gpu=a100"}, RemoveTaints: []string{"old"}}))
	assert.Equal(t, "pool edge: ConnectionTimeout to 30s", object("pool.add", api.NewPool{ID: "edge", PoolChange: api.PoolChange{ConnectionTimeout: new(int64(30_000))}}))
}

func TestStrangersCannotFloodTheAudit(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	s := newServer(routes(c.f), c.f.Access, nil)
	s.auditor, c.handler = newAuditor(c.f), s
	s.auditor.strangers.limiter = rate.NewLimiter(0, 2)
	for range 7 {
		c.call("wrong", remove, "/secrets/"+strings.Repeat("x", 10_000), nil)
	}
	c.call(c.token(domain.RoleViewer), remove, "/secrets/x", nil)
	s.auditor.strangers.limiter = rate.NewLimiter(0, 1)
	c.call("wrong", remove, "/secrets/x", nil)

	records := c.audit(c.token(domain.RoleAdmin))
	require.Len(t, records, 4)
	assert.Less(t, len(records[0].Message), 2*maxAuditRunes)
	assert.Equal(t, "token ci-viewer", records[2].Actor)
	assert.Equal(t, map[string]string{"address": "127.0.0.9", "outcome": "refused", "omitted": "5"}, records[3].Fields)
}
