package stacktest

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

const depot = `{"Name": "depot", "Services": [{"Name": "depot", "Context": {"port": "80"}, "Services": [
	{"Name": "clerk", "Tags": ["daemon"], "Instances": {"Min": 1}, "RAMCommitment": "1M",
	 "Command": "cd $SERVICED_INSTANCE_DIR/data; test -e stock || echo new > stock; echo clerk has $(cat stock); exec sleep 600",
	 "Volumes": [{"ResourcePath": "shelf", "ContainerPath": "/data"}],
	 "HealthChecks": {"awake": {"Script": "true", "Interval": 1}},
	 "Endpoints": [{"Name": "http", "Application": "http", "Purpose": "export", "Protocol": "tcp", "PortNumber": 80}]},
	{"Name": "idle", "Launch": "manual", "Command": "exec sleep 600", "Instances": {"Min": 1},
	 "Endpoints": [{"Name": "door", "Application": "door", "Purpose": "export", "Protocol": "tcp", "PortNumber": 81}],
	 "ConfigFiles": {"/etc/a": {"Filename": "/etc/a", "Content": "one"}}}]}]}`

type object = map[string]any

// oldScript knows only what was written for the original: a cookie jar, paths and JSON.
type oldScript struct {
	*cluster
	t    *testing.T
	base string
	http *http.Client
}

func (c *cluster) oldScript() *oldScript {
	admin, roots := c.admin(), x509.NewCertPool()
	require.True(c.t, roots.AppendCertsFromPEM(admin.CA))
	jar, err := cookiejar.New(nil)
	require.NoError(c.t, err)
	s := &oldScript{cluster: c, t: c.t, base: "https://" + admin.Endpoints[0], http: &http.Client{
		Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: api.MasterName}},
	}}
	c.t.Cleanup(s.http.CloseIdleConnections)
	_, err = c.client(admin.Token).AddUser(c.t.Context(), api.NewUser{Name: "ops", Password: "a long password", Rights: domain.Rights{Role: domain.RoleAdmin}})
	require.NoError(c.t, err)
	require.Equal(c.t, "Accepted", s.detail("POST /login", object{"username": "ops", "password": "a long password"}))
	return s
}

// upload is a form with one file.
type upload string

func (s *oldScript) send(request string, body any) (status int, reply []byte) {
	var content bytes.Buffer
	contentType := "application/json"
	if file, isFile := body.(upload); isFile {
		form := multipart.NewWriter(&content)
		part, err := form.CreateFormFile("tpl", "template.json")
		require.NoError(s.t, err)
		fmt.Fprint(part, file)
		require.NoError(s.t, form.Close())
		contentType = form.FormDataContentType()
	} else if body != nil {
		require.NoError(s.t, json.NewEncoder(&content).Encode(body))
	}
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.base+path, &content)
	require.NoError(s.t, err)
	r.Header.Set("Content-Type", contentType)
	response, err := s.http.Do(r)
	require.NoError(s.t, err)
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, reply
}

func (s *oldScript) do(request string, body any) []byte {
	s.t.Helper()
	status, reply := s.send(request, body)
	require.Equal(s.t, http.StatusOK, status, "%s: %s", request, reply)
	return reply
}

func (s *oldScript) detail(request string, body any) string {
	s.t.Helper()
	var reply struct{ Detail string }
	require.NoError(s.t, json.Unmarshal(s.do(request, body), &reply))
	return reply.Detail
}

func fetch[T any](s *oldScript, path string) (value T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal(s.do("GET "+path, nil), &value), path)
	return value
}

// has checks that an object has some keys, whether or not they are empty.
func (s *oldScript) has(value any, keys string) {
	s.t.Helper()
	fields, _ := value.(object)
	assert.Subset(s.t, slices.Collect(maps.Keys(fields)), strings.Fields(keys))
}

func (s *oldScript) revisions(app string) int {
	return read[[]api.Revision](s.cluster, "history", app)[0].Number
}

// sendBack sends each service back as it came, singly and then in one migration.
func (s *oldScript) sendBack(app string) {
	services := fetch[[]object](s, "/services?tenantID="+app)
	before, revisions := s.do("GET /services", nil), s.revisions(app)
	for _, service := range services {
		s.do(fmt.Sprint("PUT /services/", service["ID"]), service)
	}
	s.do("POST /services/"+app+"/migrate", object{"ServiceID": app, "Modified": services})
	assert.Equal(s.t, revisions, s.revisions(app))
	assert.True(s.t, bytes.Equal(before, s.do("GET /services", nil)), "the services have changed")
}

func TestScriptsWrittenForTheOriginalAPI(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	s := c.oldScript()
	template := s.detail("POST /templates/add", upload(depot))
	app := s.detail("POST /templates/deploy", object{"TemplateID": template, "PoolID": "default", "DeploymentID": "prod"})
	clerk, idle := "/services/"+c.service("clerk").ID, "/services/"+c.service("idle").ID
	s.sendBack(app)

	s.poolsAndHosts()
	s.definitions(app, idle)
	s.migration(app, idle)
	s.running(app, clerk)
	s.data(app, clerk)

	s.has(fetch[map[string]object](s, "/templates")[template], "ID Name Version Description Services")
	s.do("DELETE /templates/"+template, nil)
	assert.Empty(t, fetch[object](s, "/templates"))
	s.has(fetch[object](s, "/version"), "Version GoVersion")
	internal := fetch[[]object](s, "/api/v2/internalservices")[0]
	s.has(fetch[[]object](s, fmt.Sprint("/api/v2/internalservices/", internal["ID"], "/instances"))[0], "InstanceID HealthStatus")
	assert.Contains(t, string(s.do("GET /api/v2/internalservicestatuses", nil)), `"passed"`)

	t.Run("Zenoss Core", func(t *testing.T) {
		if _, err := os.Stat(corpusDir); err != nil {
			t.Skipf("the corpus of real templates is not at %s", corpusDir)
		}
		s := *s
		s.t = t
		template := s.detail("POST /templates/add", upload(c.ok("template", "compile", filepath.Join(corpusDir, "zenoss-service/Zenoss.core"))))
		zenoss := s.detail("POST /templates/deploy", object{"TemplateID": template, "PoolID": "default", "DeploymentID": "zenoss"})
		assert.Len(t, fetch[[]object](&s, "/services/"+zenoss+"?includeChildren=true"), 44)
		s.sendBack(zenoss)
		again, err := json.Marshal(fetch[object](&s, "/templates")[template])
		require.NoError(t, err)
		assert.Equal(t, template, s.detail("POST /templates/add", upload(again)))
	})
}

func (s *oldScript) poolsAndHosts() {
	t := s.t
	s.do("POST /pools/add", object{"ID": "edge", "Realm": "default", "Permissions": 2})
	s.do("PUT /pools/edge/virtualip", object{"PoolID": "edge", "IP": "192.0.2.7", "Netmask": "255.255.255.0", "BindInterface": "eth0"})
	pool := fetch[map[string]object](s, "/pools")["edge"]
	s.has(pool, "ID Realm Description VirtualIPs CoreLimit MemoryLimit CoreCapacity MemoryCapacity MemoryCommitment ConnectionTimeout Permissions CreatedAt UpdatedAt")
	pool["Permissions"], pool["ConnectionTimeout"] = 3, 5000
	s.do("PUT /pools/edge", pool)
	changed := read[api.Pool](s.cluster, "pool", "list", "edge")
	assert.True(t, changed.Permissions.Admin && changed.Permissions.DFS && changed.ConnectionTimeout == 5000)
	assert.Len(t, fetch[object](s, "/pools/edge/ips")["VirtualIPs"], 1)
	s.do("DELETE /pools/edge/virtualip/192.0.2.7", nil)
	s.do("DELETE /pools/edge", nil)
	assert.Len(t, fetch[[]object](s, "/api/v2/pools"), 1)

	ids := fetch[[]string](s, "/hosts/running")
	require.Len(t, ids, 2)
	host := fetch[map[string]object](s, "/hosts")[ids[0]]
	s.has(host, "ID Name PoolID IPAddr RPCPort Cores Memory RAMLimit PrivateNetwork IPs KernelVersion KernelRelease ServiceD NatIP CreatedAt UpdatedAt")
	host["RAMLimit"] = "50%"
	s.do("PUT /hosts/"+ids[0], host)
	assert.Equal(t, "50%", fetch[object](s, "/hosts/"+ids[0])["RAMLimit"])
	s.has(fetch[[]object](s, "/pools/default/hosts")[0], "HostID PoolID HostIP")
	statuses := fetch[[]object](s, "/api/v2/hoststatuses?hostId="+ids[1])
	require.Len(t, statuses, 1)
	assert.Equal(t, []any{ids[1], true, true}, []any{statuses[0]["HostID"], statuses[0]["Active"], statuses[0]["Authenticated"]})
	s.do("DELETE /hosts/"+ids[1], nil)
	assert.Len(t, fetch[[]object](s, "/api/v2/hosts"), 1)
}

func (s *oldScript) definitions(app, idle string) {
	t := s.t
	s.has(fetch[object](s, "/services/"+app), `ID Name Title Description Tags Startup ImageID Instances InstanceLimits Launch Environment Context ConfigFiles
		OriginalConfigs Endpoints Volumes HealthChecks RAMCommitment ParentServiceID PoolID DeploymentID DesiredState CurrentState EmergencyShutdown MonitoringProfile`)
	assert.Len(t, fetch[[]object](s, "/top/services"), 1)
	assert.Len(t, fetch[[]object](s, "/api/v2/services/"+app+"/services"), 2)
	assert.Equal(t, "clerk", fetch[[]object](s, "/api/v2/services?tags=daemon&time=123")[0]["Name"])
	assert.Equal(t, app, fetch[struct{ Parent struct{ ID string } }](s, "/api/v2"+idle+"?ancestors").Parent.ID)

	assert.Equal(t, "\"Service Updated.\"\n", string(s.do("PUT /api/v2"+idle, object{"Instances": 2, "RAMCommitment": "2M"})))
	s.do("PUT /api/v2"+idle+"/context", object{"a.b": "c"})
	assert.Equal(t, object{"a.b": "c"}, fetch[object](s, "/api/v2"+idle+"/context"))
	s.do("POST /api/v2"+idle+"/serviceconfigs", object{"Filename": "/etc/b", "Content": "two"})
	files := fetch[[]struct{ ID, Filename string }](s, "/api/v2"+idle+"/serviceconfigs")
	require.Len(t, files, 2)
	s.do("DELETE /api/v2/serviceconfigs/"+files[0].ID, nil)
	s.do("PUT /api/v2/serviceconfigs/"+files[1].ID, object{"Filename": "/etc/b", "Content": "three"})
	assert.Equal(t, object{"Filename": "/etc/b", "Owner": "", "Permissions": "", "Content": "three"}, fetch[object](s, "/api/v2/serviceconfigs/"+files[1].ID))
	stored := s.service("idle")
	assert.Equal(t, []any{2, "exec sleep 600", 1}, []any{stored.Instances, stored.Startup, len(stored.ConfigFiles)})

	s.do("PUT "+idle+"/endpoint/door/vhosts/front", object{"IsEnabled": false})
	s.do("PUT "+idle+"/endpoint/door/ports/:18081", object{"IsEnabled": false, "UseTLS": true})
	public := fetch[[]object](s, "/api/v2/services/"+app+"/publicendpoints?includeChildren")
	require.Len(t, public, 2)
	assert.ElementsMatch(t, []any{"https", "other-tls"}, []any{public[0]["Protocol"], public[1]["Protocol"]})
	s.do("POST "+idle+"/endpoint/door/vhosts/front", object{"IsEnabled": false})
	s.do("DELETE "+idle+"/endpoint/door/vhosts/front", nil)
	s.do("DELETE "+idle+"/endpoint/door/ports/:18081", nil)
	assert.Empty(t, fetch[[]object](s, "/api/v2"+idle+"/publicendpoints"))
	assert.Len(t, fetch[[]object](s, "/api/v2/services/"+app+"/exportendpoints?includeChildren=true"), 2)
}

func (s *oldScript) migration(app, idle string) {
	t := s.t
	service, revisions := fetch[object](s, idle), s.revisions(app)
	service["Description"] = "migrated"
	migration := object{
		"Modified": []object{service}, "Added": []object{{"Name": "added", "ParentServiceID": app}},
		"Deploy": []object{{"ParentID": app, "Service": object{"Name": "clerk"}}},
	}
	status, _ := s.send("POST /services/"+app+"/migrate", migration)
	assert.Equal(t, http.StatusConflict, status)
	assert.Equal(t, revisions, s.revisions(app))
	migration["Deploy"] = []object{{"ParentID": app, "Service": object{"Name": "deployed"}}}
	s.do("POST /services/"+app+"/migrate", migration)
	assert.Equal(t, revisions+1, s.revisions(app))
	assert.Equal(t, "migrated", s.service("idle").Description)
	assert.Len(t, fetch[[]object](s, "/services?name=^(added|deployed)$"), 2)
	status, _ = s.send("PUT "+idle, service)
	assert.Equal(t, http.StatusConflict, status, "the copy is out of date")

	for request, body := range map[string]object{
		"POST /services/add":    {"Name": "extra", "ParentServiceID": app},
		"POST /services/deploy": {"ParentID": app, "Service": object{"Name": "extra"}},
	} {
		var made struct {
			Links []struct{ Method, URL string }
		}
		require.NoError(t, json.Unmarshal(s.do(request, body), &made))
		assert.Equal(t, "extra", fetch[object](s, made.Links[0].URL)["Name"])
		s.do("DELETE "+made.Links[0].URL, nil)
	}
}

func (s *oldScript) running(app, clerk string) {
	t := s.t
	s.do("PUT /services/"+app+"/startService", nil)
	s.await("its check passes", func() bool {
		return bytes.Contains(s.do("GET /servicehealth", nil), []byte(`{"0":{"awake":{"Status":"passed"`))
	})
	s.awaitStarted("clerk", 1)
	states := fetch[map[string]object](s, "/api/v2/services/"+app+"/descendantstates")
	assert.Equal(t, map[string]object{"auto": {"started": 1.0}, "manual": {"stopped": 1.0}}, states)
	s.has(fetch[[]object](s, "/servicestatus")[0], "ID HealthChecks RAMLast RAMMax RAMAverage")
	assert.Equal(t, true, fetch[[]object](s, "/api/v2/statuses?serviceId=nobody")[0]["NotFound"])
	instance := fetch[[]object](s, "/api/v2"+clerk+"/instances")[0]
	assert.Equal(t, []any{"started", float64(1 << 20)}, []any{instance["CurrentState"], instance["RAMCommitment"]})

	running := fetch[[]struct{ ID, HostID, StartedAt string }](s, clerk+"/running")[0]
	assert.Len(t, fetch[[]object](s, "/hosts/"+running.HostID+"/running"), 1)
	s.await("it has written", func() bool { return strings.Contains(s.detail("GET "+clerk+"/logs", nil), "clerk has new\n") })
	assert.Contains(t, string(s.do("GET "+clerk+"/"+running.ID+"/logs/download", nil)), "clerk has new\n")
	s.do("DELETE /hosts/"+running.HostID+"/"+running.ID, nil)
	s.await("it is replaced", func() bool {
		now := fetch[[]struct{ CurrentState, Started string }](s, "/api/v2"+clerk+"/instances")
		return len(now) == 1 && now[0].CurrentState == "started" && now[0].Started != running.StartedAt
	})
}

func (s *oldScript) data(app, clerk string) {
	t := s.t
	snapshot := s.detail("GET "+clerk+"/snapshot", nil)
	assert.True(t, strings.HasPrefix(snapshot, app+"_"), snapshot)
	assert.Contains(t, s.ok("snapshot", "list"), snapshot)

	s.write(s.filesNamed("stock")[0], "42\n")
	assert.Equal(t, true, fetch[object](s, "/backup/check")["AllowBackup"])
	name := s.detail("GET /backup/create", nil)
	s.await("the backup has ended", func() bool { return s.detail("GET /backup/status", nil) == "" })
	dir := filepath.Join(filepath.Dir(s.config), "backups")
	list := fetch[[]object](s, "/backup/list")
	require.Len(t, list, 1)
	assert.Equal(t, []any{name, filepath.Join(dir, name), false}, []any{list[0]["Name"], list[0]["FullPath"], list[0]["InProgress"]})
	assert.FileExists(t, filepath.Join(dir, name+".key"))

	require.NoError(t, os.Symlink(s.config, filepath.Join(dir, "link.tgz")))
	status, _ := s.send("GET /backup/restore?filename=link.tgz", nil)
	assert.Equal(t, http.StatusNotFound, status)
	s.do("GET /backup/restore?filename="+name, nil)
	s.await("the restore is refused, as the application runs", func() bool {
		status, reply := s.send("GET /backup/restore/status", nil)
		return status == http.StatusConflict && bytes.Contains(reply, []byte("nothing was changed"))
	})

	s.do("PUT /services/stopServices", object{"ServiceIDs": []string{app}, "AutoLaunch": true, "Synchronous": true})
	s.do("DELETE "+clerk, nil)
	s.do("GET /backup/restore?filename="+filepath.Join(dir, name), nil)
	s.await("the restore has ended", func() bool { return s.detail("GET /backup/restore/status", nil) == "" })
	s.do("PUT "+clerk+"/restartService", nil)
	s.awaitOutput("clerk", "clerk has 42")
	s.do("PUT /services/"+app+"/stopService", nil)
	s.awaitStarted("clerk", 0)
	assert.NotEmpty(t, fetch[[]object](s, "/storage"))
}
