package web

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

const origin = "https://master.test"

func everyRoute() []route { return append(allRoutes(), legacyRoutes(&facade.Facade{})...) }

// aimLegacy is aim for one of the original's routes.
func (c *testCluster) aimLegacy(route route, e estate) (path string, body any, aimed bool) {
	area, _, _ := strings.Cut(strings.TrimPrefix(route.path, "/api/v2")[1:], "/")
	id := map[string]string{"pools": e.pool, "hosts": e.host, "services": e.service, "serviceconfigs": e.service}[area]
	service, err := c.f.Services.Get(c.t.Context(), e.service)
	require.NoError(c.t, err)
	_, file, _ := strings.Cut(legacy.FileNames(&service)[0].ID, ".")
	path = origin + strings.NewReplacer(
		":id", cmp.Or(id, "shop"), ":state", e.host+"-"+e.service+"-0", ":file", file, ":ip", "192.0.2.7", ":application", "http", ":name", "8080", "*", "x",
	).Replace(route.path)

	several := legacy.Control{ServiceIDs: []string{e.service}}
	if body, known := map[string]any{
		"/hosts/add":              legacy.HostAddition{IPAddr: "192.0.2.9:4979", PoolID: e.pool},
		"/pools/:id/virtualip":    domain.VirtualIP{IP: "192.0.2.7", Netmask: "24", BindInterface: "eth0"},
		"/services/add":           map[string]string{"Name": "new", "ParentServiceID": e.app},
		"/services/deploy":        legacy.Graft{ParentID: e.app, Service: []byte(`{"Name": "new"}`)},
		"/services/startServices": several, "/services/stopServices": several, "/services/restartServices": several,
		"/templates/deploy": legacy.Deployment{TemplateID: "shop", PoolID: e.pool, DeploymentID: "new"},
	}[route.path]; known {
		return path, body, true
	}
	if route.method != get {
		body = "{}"
	}
	return path, body, id != "" && strings.Contains(route.path, ":id")
}

// browse sends a request with the headers that a browser might.
func (c *testCluster) browse(method, path, body string, header map[string]string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(c.t.Context(), method, origin+path, strings.NewReader(body)), httptest.NewRecorder()
	for name, value := range header {
		r.Header.Set(name, value)
	}
	c.handler.ServeHTTP(w, r)
	return w
}

func detailOf(t *testing.T, w *httptest.ResponseRecorder) string {
	t.Helper()
	var reply legacy.Detail
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &reply), w.Body)
	require.NotNil(t, reply.Links, w.Body)
	return reply.Detail
}

func TestTheDocsListExactlyTheLegacyRoutes(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/legacy-api.md")
	require.NoError(t, err)
	var documented, served []string
	_, tables, _ := strings.Cut(string(page), "\n## Routes")
	for _, row := range regexp.MustCompile(`(?m)^\| ([A-Z, ]+) \| ([^|]+)`).FindAllStringSubmatch(tables, -1) {
		for method := range strings.SplitSeq(row[1], ", ") {
			for _, path := range regexp.MustCompile("`(/[^`]+)`").FindAllStringSubmatch(row[2], -1) {
				documented = append(documented, method+" "+path[1])
			}
		}
	}
	for _, route := range legacyRoutes(&facade.Facade{}) {
		served = append(served, route.method+" "+strings.Replace(route.path, ":id.:file", ":id", 1))
	}
	assert.ElementsMatch(t, served, documented)
}

func TestLegacyRoutes(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t)
	boss := c.token(domain.RoleAdmin)
	web := "/services/" + c.blue.service

	t.Run("a browser gets the page, and a script the route", func(t *testing.T) {
		for _, path := range []string{"/hosts", "/pools/blue", "/services", web, web + "/logs", "/templates"} {
			page := c.browse(get, path, "", map[string]string{"Accept": "text/html,*/*;q=0.8"})
			assert.Equal(t, http.StatusOK, page.Code, path)
			assert.Contains(t, page.Header().Get("Content-Type"), "text/html", path)
			assert.True(t, json.Valid(c.call(boss, get, origin+path, nil).Body.Bytes()), path)
			assert.Contains(t, detailOf(t, c.browse(get, path, "", map[string]string{"Accept": "*/*"})), "Not authorized", path)
		}
	})

	t.Run("no other site can make a change", func(t *testing.T) {
		before, cookie := c.writes.Load(), legacyTokenCookie+"="+boss
		var unsafe []string
		for _, route := range legacyRoutes(c.f) {
			if !route.changes() {
				continue
			}
			headers := []map[string]string{{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "https://other.test"}}
			if route.method == get {
				unsafe = append(unsafe, route.path)
				headers = append(headers, map[string]string{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Accept": "text/html"},
					map[string]string{"Sec-Fetch-Site": "none"}, map[string]string{"Referer": "https://other.test/page"})
			}
			path, _, _ := c.aim(route, c.blue)
			for _, header := range headers {
				header["Cookie"] = cookie
				assert.Equal(t, http.StatusForbidden, c.browse(route.method, path[len(origin):], "{}", header).Code, "%s with %v", path, header)
			}
		}
		assert.Equal(t, []string{"/services/:id/snapshot", "/backup/create", "/backup/restore"}, unsafe)
		assert.Equal(t, before, c.writes.Load())
		own := map[string]string{"Cookie": cookie, "Sec-Fetch-Site": "same-origin", "Referer": origin + "/"}
		assert.Equal(t, http.StatusNotFound, c.browse(get, "/backup/restore?filename=none.tgz", "", own).Code)
	})

	t.Run("errors have their status and the original's shape", func(t *testing.T) {
		before := c.writes.Load()
		for _, bad := range []struct {
			request, body string
			status        int
			cause         string
		}{
			{"GET /services/nobody", "", 404, `"nobody" not found`},
			{"GET /api/v2/services/nobody/instances", "", 404, `"nobody" not found`},
			{"GET /api/v2/serviceconfigs/" + c.blue.service + ".0", "", 404, "no such file"},
			{"GET /api/v2/nowhere", "", 404, "no route"},
			{"PATCH /pools/blue", "", 405, "takes DELETE"},
			{"GET /services?name=(", "", 400, "name: error parsing"},
			{"GET /api/v2/services?since=soon", "", 400, "milliseconds"},
			{"PUT " + web + "/stopService?auto=maybe", "", 400, "true or false"},
			{"PUT " + web, `{"Name": "web", "Instances": "many"}`, 400, "Instances"},
			{"PUT /api/v2" + web, `{"Launch": "never"}`, 400, "Launch"},
			{"PUT /pools/blue", `{"Permissions": 4}`, 400, "Permissions"},
			{"PUT /hosts/" + c.blue.host, `{"PoolID": "covert"}`, 400, "cannot change pools"},
			{"DELETE /hosts/" + c.blue.host + "/junk", "", 400, "HOST-SERVICE-NUMBER"},
			{"DELETE /hosts/" + c.covert.host + "/" + c.blue.host + "-" + c.blue.service + "-0", "", 404, "no instance"},
			{"POST /templates/add", "Name: shop", 400, "curl -F"},
			{"POST /services/add", `{"Name": "orphan"}`, 400, "ParentServiceID"},
			{"POST /pools/add", `{"ID": "` + strings.Repeat("x", maxBodyBytes) + `"}`, 413, "4 MiB"},
			{"POST /login", `{"Username": "` + strings.Repeat("x", maxEarlyBytes) + `"}`, 413, "64 KiB"},
			{"POST " + web + "/migrate", `{"Added": [` + strings.Repeat("0,", maxInlineValues) + `0]}`, 413, "values"},
			{"GET /backup/restore?filename=../master.tgz", "", 400, "not the name of a file in"},
			{"GET /backup/restore?filename=/etc/backup.tgz", "", 400, "not the name of a file in"},
			{"GET /backup/restore", "", 400, "not the name of a file in"},
			{"POST /metrics/api/performance/query", "{}", 501, "/api/v3/usage"},
		} {
			method, path, _ := strings.Cut(bad.request, " ")
			w := c.call(boss, method, origin+path, bad.body)
			assert.Equal(t, bad.status, w.Code, bad.request)
			assert.Contains(t, detailOf(t, w), bad.cause, bad.request)
		}
		assert.Equal(t, before, c.writes.Load())
	})

	t.Run("the login is throttled, and its cookie opens only these routes until it is revoked", func(t *testing.T) {
		c.did(c.f.Access.AddUser(t.Context(), api.NewUser{Name: "oncall", Password: hush + " is long", Rights: domain.Rights{Role: domain.RoleViewer}}))
		w := c.browse(post, "/login", `{"username": "oncall", "password": "`+hush+` is long"}`, nil)
		require.Equal(t, "Accepted", detailOf(t, w))
		cookies := (&http.Response{Header: w.Header()}).Cookies()
		require.Len(t, cookies, 2)
		for _, cookie := range cookies {
			assert.True(t, cookie.Secure && cookie.SameSite == http.SameSiteStrictMode && cookie.HttpOnly == (cookie.Name == "ZCPToken"), cookie.Name)
		}
		assert.Equal(t, "ZUsername=oncall", cookies[1].Name+"="+cookies[1].Value)
		signedIn := map[string]string{"Cookie": "ZCPToken=" + cookies[0].Value}
		assert.Equal(t, http.StatusOK, c.browse(get, "/api/v2/pools", "", signedIn).Code)
		assert.Equal(t, http.StatusForbidden, c.browse(remove, "/pools/blue", "", signedIn).Code)
		assert.Equal(t, http.StatusUnauthorized, c.browse(get, prefix+"/pools", "", signedIn).Code)
		assert.Equal(t, http.StatusOK, c.browse(remove, "/login", "", signedIn).Code)
		assert.Equal(t, http.StatusUnauthorized, c.browse(get, "/api/v2/pools", "", signedIn).Code)

		for tries := 0; w.Code != http.StatusTooManyRequests; tries++ {
			require.Less(t, tries, 50)
			w = c.browse(post, "/login", `{"Username": "oncall", "Password": "wrong"}`, nil)
			require.Contains(t, []int{http.StatusUnauthorized, http.StatusTooManyRequests}, w.Code)
			assert.Contains(t, detailOf(t, w), "Login failed")
		}
		assert.NotEmpty(t, w.Header().Get("Retry-After"))
	})

	t.Run("the audit record is worded as on the present API", func(t *testing.T) {
		blue, looking, earlier := c.token(domain.RoleOperator, "blue"), c.token(domain.RoleViewer), len(c.audit(boss))
		for _, step := range [][3]string{
			{looking, "PUT /services/stopServices", `{"ServiceIDs": ["` + c.blue.app + `"], "AutoLaunch": true}`},
			{looking, "GET " + web + "/snapshot"},
			{blue, "DELETE /hosts/" + c.blue.host + "/" + c.blue.host + "-" + c.blue.service + "-1"},
			{blue, "PUT " + web + "/stopService?auto=false"},
			{blue, "PUT " + web + "/endpoint/http/vhosts/till", `{"ServiceName": "web"}`},
			{blue, "PUT /api/v2" + web + "/context", `{"password": "` + hush + `"}`},
			{blue, "POST /services/deploy", `{"ParentID": "` + c.blue.app + `", "Service": {"Name": "cache"}}`},
			{blue, "POST " + web + "/migrate", `{"Added": [{"Name": "queue", "ParentServiceID": "` + c.blue.app + `"}]}`},
			{blue, "POST /templates/deploy", `{"TemplateID": "shop", "PoolID": "blue", "DeploymentID": "test"}`},
			{blue, "POST /templates/deploy/status", `{"DeploymentID": "test"}`},
			{boss, "PUT /pools/blue", `{"Description": "new"}`},
		} {
			method, path, _ := strings.Cut(step[1], " ")
			c.call(step[0], method, origin+path, step[2])
		}
		assert.Equal(t, []string{
			"token ci-viewer: was not allowed to stop blue-prod/shop: service.stop needs the role operator, and token ci-viewer has the role viewer",
			"token ci-viewer: was not allowed to ask for a snapshot of blue-prod/shop: snapshot.add needs the role operator, and token ci-viewer has the role viewer",
			"token ci-operator-blue: restarted blue-prod/shop/web/1",
			"token ci-operator-blue: stopped blue-prod/shop/web alone",
			"token ci-operator-blue: published vhost till of blue-prod/shop/web",
			"token ci-operator-blue: edited blue-prod/shop/web",
			"token ci-operator-blue: added service blue-prod/shop/cache",
			"token ci-operator-blue: migrated blue-prod/shop/web: 0 service(s) modified, 1 added and 0 deployed",
			"token ci-operator-blue: deployed test/shop from template shop to pool blue",
			"token ci-admin: changed pool blue: Description to new",
		}, told(c.audit(boss)[earlier:]))
		assert.Contains(t, told(c.audit(boss)), "oncall: signed in as oncall")
	})

	t.Run("a start after an emergency stop is unavailable", func(t *testing.T) {
		require.NoError(t, c.store.Update(t.Context(), func(tx *dao.Tx) error {
			app := c.store.App(c.covert.app)
			controls := maps.Clone(app.Controls)
			controls[c.covert.service] = domain.Control{Emergency: "the disk is full"}
			tx.SetControls(app, controls)
			return nil
		}))
		w := c.call(boss, put, origin+"/services/"+c.covert.service+"/startService", nil)
		assert.Equal(t, http.StatusServiceUnavailable, w.Code)
		assert.Contains(t, detailOf(t, w), "clear-emergency")
	})

	t.Run("a host is added with a key file", func(t *testing.T) {
		var added legacy.HostKey
		w := c.call(boss, post, origin+"/hosts/add", legacy.HostAddition{IPAddr: "192.0.2.9:4979", PoolID: "blue", RAMLimit: "50%"})
		require.NoError(t, json.Unmarshal(w.Body.Bytes(), &added))
		require.NotEmpty(t, added.PrivateKey, w.Body)
		var host legacy.Host
		require.NoError(t, json.Unmarshal(c.call(boss, get, origin+added.Links[0].Url, nil).Body.Bytes(), &host))
		assert.Equal(t, []any{"192.0.2.9", 4979, "50%"}, []any{host.IPAddr, host.RPCPort, host.RAMLimit})
		assert.Contains(t, c.call(boss, post, origin+added.Links[0].Url+"/key", nil).Body.String(), `"Registered":false`)
		assert.False(t, slices.ContainsFunc(told(c.audit(boss)), func(line string) bool { return strings.Contains(line, added.PrivateKey) }))
	})
}
