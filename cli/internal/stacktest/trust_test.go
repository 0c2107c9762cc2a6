package stacktest

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
	"serviced/internal/rpc"
	"serviced/internal/testbed"
)

const vaultTemplate = `Name: vault
Services:
  - Name: vault
    Command: exec sleep 600
    Instances: 1
    Constraints: [host=keeper]
    Secrets: [{Name: key, Variable: KEY}]
`

// estate is two masters on ZooKeeper, a host that runs something with a secret, and a host whose credentials the test holds.
type estate struct {
	*cluster
	zooKeeper string
	masters   []string
	identity  dao.Cluster
	keeper    api.Host
	work      domain.Assignment // the keeper's
	stolen    *rpc.HostWelcome
	stolenKey *pki.Credentials
	joinToken string
}

func settleEstate(t *testing.T) *estate {
	dir := t.TempDir()
	e := &estate{zooKeeper: testbed.ZooKeeperForTest(t, 1).Addrs()[0]}
	e.cluster = startServer(t, dir, "--zk", e.zooKeeper, "--session-timeout", "20s", "--name", "keeper", "--allow-processes", "--hand-over").cluster
	second := startServer(t, t.TempDir(), "--no-agent", "--join", e.ok("host", "token", "default", "--master"))
	e.masters = []string{e.admin().Endpoints[0], second.admin().Endpoints[0]}
	var stored struct{ Cluster dao.Cluster }
	require.NoError(t, json.Unmarshal(contentOf(t, filepath.Join(dir, "master.json")), &stored))
	e.identity = stored.Cluster

	require.Zero(t, e.feed("hunter2", "secret", "set", "key").code)
	e.ok("template", "deploy", e.ok("template", "add", e.save("vault.yaml", vaultTemplate)), "default", "prod", "--start")
	e.ok("job", "run", e.save("job.yaml", `{Name: chore, Command: "true", Schedule: "@yearly"}`))
	e.addUser("oncall")
	e.ok("token", "create", "idle")
	e.awaitStarted("vault", 1)
	e.keeper = read[api.Host](e.cluster, "host", "list", "keeper")
	data, _, err := e.asMaster().Get("/serviced/work/" + e.keeper.ID)
	require.NoError(t, err)
	var work domain.Work
	require.NoError(t, json.Unmarshal(data, &work))
	e.work = work.Assignments[0]

	e.joinToken = e.ok("host", "token", "default")
	token, err := pki.ParseToken(e.joinToken)
	require.NoError(t, err)
	key, err := pki.NewPrivateKey()
	require.NoError(t, err)
	request, err := key.Request()
	require.NoError(t, err)
	joiner := rpc.NewJoiner(token)
	defer joiner.Close()
	e.stolen, err = joiner.JoinHost(t.Context(), rpc.HostJoin{Secret: token.Secret, CertRequest: request, Name: "stolen", Address: "127.0.0.1:1"})
	require.NoError(t, err)
	e.stolenKey, err = pki.LoadCredentials(e.stolen.CA, e.stolen.Cert, key)
	require.NoError(t, err)
	return e
}

func TestOneHostsCredentialsOpenOnlyWhatIsItsOwn(t *testing.T) {
	e := settleEstate(t)
	e.walkCalls(t)
	e.walkNodes(t)
	e.revoke(t)
}

// session logs in to ZooKeeper with NAME:PASSWORD, or with "" not at all.
func (e *estate) session(login string) *zk.Conn {
	conn, _, err := zk.Connect([]string{e.zooKeeper}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(e.t, err)
	e.t.Cleanup(conn.Close)
	e.await("ZooKeeper grants a session", func() bool { return conn.State() == zk.StateHasSession })
	if login != "" {
		require.NoError(e.t, conn.AddAuth("digest", []byte(login)))
	}
	return conn
}

func (e *estate) asMaster() *zk.Conn { return e.session("master:" + e.identity.Key.Password("master")) }

func (e *estate) asStolen() *zk.Conn {
	return e.session("host-" + e.stolen.HostID + ":" + e.stolen.Password)
}

func subtree(conn *zk.Conn, root string) []string {
	paths := []string{root}
	names, _, _ := conn.Children(root) // a receipt may have gone since it was listed
	for _, name := range names {
		paths = append(paths, subtree(conn, root+"/"+name)...)
	}
	return paths
}

// rightsOn tries everything on a node, and names what ZooKeeper does not refuse for want of rights.
// It checks those before versions, so a wrong version keeps what is allowed from being done.
func rightsOn(conn *zk.Conn, node string) string {
	const wrongVersion = 1 << 30
	var rights []string
	note := func(right string, err error) {
		if !slices.Contains([]error{zk.ErrNoAuth, zk.ErrNoNode}, err) {
			rights = append(rights, right)
		}
	}
	_, _, err := conn.Get(node)
	note("read", err)
	_, _, err = conn.Children(node)
	note("list", err)
	_, err = conn.Set(node, nil, wrongVersion)
	note("write", err)
	_, err = conn.SetACL(node, zk.WorldACL(zk.PermAll), wrongVersion)
	note("grant", err)
	if path.Dir(node) != "/" { // the root is ZooKeeper's own, but a node with children cannot be deleted
		note("delete", conn.Delete(node, wrongVersion))
	}
	made, err := conn.Create(node+"/tried", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	if note("create", err); err == nil {
		note("and-delete", conn.Delete(made, -1))
	}
	return strings.Join(rights, " ")
}

func (e *estate) walkNodes(t *testing.T) {
	nodes := subtree(e.asMaster(), "/serviced")
	for dir := range strings.FieldsSeq("apps blobs hosts work reports stocks alive leaders terms masters pools templates secrets schedules tokens users tickets") {
		assert.True(t, slices.ContainsFunc(nodes, func(node string) bool { return path.Dir(node) == "/serviced/"+dir }), "the tree has nothing in %s", dir)
	}
	own := map[string]string{
		"/serviced/work/" + e.stolen.HostID:    "read list",
		"/serviced/reports/" + e.stolen.HostID: "read list write",
		"/serviced/stocks/" + e.stolen.HostID:  "read list write",
		"/serviced/alive/" + e.stolen.HostID:   "read list create and-delete",
	}
	stranger, stolen := e.session(""), e.asStolen()
	impostor := e.session("host-" + e.keeper.ID + ":" + e.stolen.Password)
	for _, node := range nodes {
		assert.Empty(t, rightsOn(stranger, node), "a stranger, on %s", node)
		assert.Empty(t, rightsOn(impostor, node), "its password under another's name, on %s", node)
		assert.Equal(t, own[node], rightsOn(stolen, node), "a host, on %s", node)
	}
}

// calls are the paths that internal/rpc declares, so that a new one is walked without anybody thinking of it.
func calls(t *testing.T) (paths []string) {
	files, err := filepath.Glob("../../../internal/rpc/*.go")
	require.NoError(t, err)
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source := string(contentOf(t, file))
		for _, found := range regexp.MustCompile(`"(/v1/[a-z/-]*[a-z])"`).FindAllStringSubmatch(source, -1) {
			paths = append(paths, found[1])
		}
		for _, found := range regexp.MustCompile(`"([a-z-]+)": +obey`).FindAllStringSubmatch(source, -1) {
			paths = append(paths, "/v1/custodian/"+found[1])
		}
	}
	require.Subset(t, paths, []string{"/v1/spec", "/v1/exec", "/v1/custodian/restore"})
	return paths
}

// line is a connection to one role of one daemon.
type line struct {
	t       *testing.T
	address string
	client  *http.Client
}

func (e *estate) dial(address, name string, as *pki.Credentials) line {
	// The server's certificate is not at issue, and the client's is shown even if the server would not have it.
	config := &tls.Config{ServerName: name, InsecureSkipVerify: true}
	if as != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return as.Certificate(), nil }
	}
	transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}
	e.t.Cleanup(transport.CloseIdleConnections)
	return line{t: e.t, address: address, client: &http.Client{Transport: transport}}
}

// reply has the first line of a body, and the rest unread. Its kind is that of a refusal.
type reply struct {
	status int
	kind   domain.Kind
	first  string
	rest   io.Reader
}

func (l line) call(ctx context.Context, method, target, body, token string) reply {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+l.address+target, strings.NewReader(body))
	require.NoError(l.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := l.client.Do(request)
	if err != nil {
		return reply{kind: domain.Unauthenticated} // in the handshake
	}
	context.AfterFunc(ctx, func() { _ = response.Body.Close() })
	rest := bufio.NewReader(response.Body)
	first, _ := rest.ReadString('\n')
	var refusal domain.Error
	_ = json.Unmarshal([]byte(first), &refusal) // any other reply has no kind
	return reply{status: response.StatusCode, kind: refusal.Kind, first: first, rest: rest}
}

// aimed is a body that fits every call of a host, and asks for what is the keeper's.
func (e *estate) aimed() string {
	spec, err := json.Marshal(e.work.SpecRequest())
	require.NoError(e.t, err)
	return fmt.Sprintf(`%s, "HostID": %q, "Worker": {"HostID": %[2]q}, "Key": %q, "Share": "job-1", "ID": "sha256:%064d", "Name": "x"}`,
		strings.TrimSuffix(string(spec), "}"), e.keeper.ID, e.work.Key(), 0)
}

// served gives the calls that the holder of a certificate is not turned away from, with "ok" or the kind of their failure.
func (e *estate) served(as *pki.Credentials, master string) map[string]string {
	ctx, cancel := context.WithTimeout(e.t.Context(), patience)
	defer cancel()
	outcomes, paths := map[string]string{}, calls(e.t)
	query := "?store=local&name=x&attempt=0&offset=0&length=0&app=" + e.work.App
	for _, l := range []line{e.dial(master, rpc.MasterName, as), e.dial(master, "renew.serviced.internal", as), e.dial(e.keeper.Address, rpc.HostName(e.keeper.ID), as)} {
		for _, call := range paths {
			for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodPut, http.MethodDelete} {
				body := e.aimed()
				if strings.HasPrefix(call, "/v1/engine/") && call != "/v1/engine/copy" {
					body = `"x"`
				}
				got := l.call(ctx, method, call+query, body, "")
				assert.NotContains(e.t, got.first, e.work.Service, call)
				switch {
				case got.status == http.StatusOK:
					outcomes[call] = "ok"
				case strings.Contains(got.first, "is not a member"):
				case got.kind != domain.Unauthenticated && got.status != http.StatusNotFound && got.status != http.StatusMethodNotAllowed:
					outcomes[call] = string(got.kind)
				}
				if got.status == 0 {
					break
				}
			}
		}
	}
	return outcomes
}

func (e *estate) credentials(ca pki.CA, name string) *pki.Credentials {
	creds, err := ca.NewCredentials(name)
	require.NoError(e.t, err)
	return creds
}

// joining is what anybody may try. The body has no certificate request, and is refused before its token is looked at.
func joining() map[string]string { return map[string]string{"/v1/join-host": string(domain.Invalid)} }

func (e *estate) keepersKey() *pki.Credentials {
	var stored struct{ CA, Cert, Key []byte }
	require.NoError(e.t, json.Unmarshal(contentOf(e.t, filepath.Join(filepath.Dir(e.config), "agent", "identity.json")), &stored))
	creds, err := pki.LoadCredentials(stored.CA, stored.Cert, stored.Key)
	require.NoError(e.t, err)
	return creds
}

func (e *estate) walkCalls(t *testing.T) {
	foreign, err := pki.NewCA("other", time.Now())
	require.NoError(t, err)
	for who, as := range map[string]*pki.Credentials{
		"no certificate": nil,
		"a container's":  e.credentials(e.identity.CA, rpc.PassName(e.work.App, e.keeper.ID)),
	} {
		assert.Equal(t, joining(), e.served(as, e.masters[0]), who)
	}
	assert.Empty(t, e.served(e.credentials(foreign, rpc.MasterName), e.masters[0]), "another cluster's master")
	assert.NotContains(t, slices.Collect(maps.Values(e.served(e.credentials(e.identity.CA, rpc.HostName(e.keeper.ID)), e.masters[0]))), "ok", "a key that the host no longer has")

	want := joining()
	for outcome, paths := range map[string]string{
		"ok":                    "hello renew routes ship usage shares",
		string(domain.Invalid):  "metrics-pass container-api", // for want of a certificate request, and of a container's name
		string(domain.NotFound): "spec images/claim images/sources images/vouch engine/copy share-report",
		string(domain.Conflict): "shelf/object shelf/list",
	} {
		for call := range strings.FieldsSeq(paths) {
			want["/v1/"+call] = outcome
		}
	}
	assert.Equal(t, want, e.served(e.stolenKey, e.masters[0]))

	// The same requests get somewhere with the right certificate.
	asKeeper := e.dial(e.masters[0], rpc.MasterName, e.keepersKey())
	var spec domain.InstanceSpec
	require.NoError(t, json.Unmarshal([]byte(asKeeper.call(t.Context(), http.MethodPost, "/v1/spec", e.aimed(), "").first), &spec))
	require.Len(t, spec.Secrets, 1)
	assert.Equal(t, "hunter2", string(spec.Secrets[0].Value))
	asMaster := e.dial(e.keeper.Address, rpc.HostName(e.keeper.ID), e.credentials(e.identity.CA, rpc.MasterName))
	assert.Equal(t, http.StatusOK, asMaster.call(t.Context(), http.MethodPost, "/v1/probe", e.aimed(), "").status)
	assert.Equal(t, http.StatusUnauthorized, e.dial(e.masters[0], "", e.stolenKey).call(t.Context(), http.MethodGet, "/api/v3/status", "", "").status)
}

func (e *estate) revoke(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// It stays alive, and makes nodes that no master may delete.
	stolen, alive := e.asStolen(), "/serviced/alive/"+e.stolen.HostID
	for _, node := range []string{alive + "/stay", alive + "/stay/put"} {
		_, err := stolen.Create(node, nil, 0, zk.DigestACL(zk.PermAll, "host-"+e.stolen.HostID, e.stolen.Password))
		require.NoError(t, err)
	}
	token := e.ok("token", "create", "ci")
	var streams []reply
	for _, master := range e.masters {
		streams = append(streams,
			e.dial(master, rpc.MasterName, e.stolenKey).call(ctx, http.MethodPost, "/v1/routes", "", ""),
			e.dial(master, "", nil).call(ctx, http.MethodGet, "/api/v3/changes", "", token))
	}
	other := e.dial(e.masters[1], "", nil)
	require.Equal(t, http.StatusOK, other.call(ctx, http.MethodGet, "/api/v3/me", "", token).status)

	assert.Empty(t, e.run("token", "revoke", "ci").stderr, "every master has confirmed it")
	assert.Equal(t, http.StatusUnauthorized, other.call(ctx, http.MethodGet, "/api/v3/me", "", token).status)
	e.ok("host", "remove", "stolen", "--now")
	for _, master := range slices.Backward(e.masters) {
		want := joining()
		want["/v1/hello"] = "ok"
		got := e.served(e.stolenKey, master)
		assert.NotEqual(t, "ok", got["/v1/renew"])
		assert.NotEqual(t, "ok", got["/v1/engine/copy"])
		delete(got, "/v1/renew")
		delete(got, "/v1/engine/copy")
		assert.Equal(t, want, got)
	}
	for _, stream := range streams {
		require.Equal(t, http.StatusOK, stream.status)
		_, _ = io.Copy(io.Discard, stream.rest)
	}
	require.NoError(t, ctx.Err(), "a stream stayed open")

	e.await("the host is forgotten", func() bool { return len(read[[]api.Host](e.cluster, "host", "list")) == 1 })
	for _, dir := range []string{"work", "reports", "stocks"} {
		_, _, err := stolen.Get("/serviced/" + dir + "/" + e.stolen.HostID)
		assert.ErrorIs(t, err, zk.ErrNoNode)
	}

	id := e.ok("host", "revoke-token", e.joinToken)
	assert.NotContains(t, e.ok("host", "list-tokens"), id)
	startDaemon(t, t.TempDir(), "agent", "--join", e.joinToken).requireFailure(1, "was revoked")
}

func TestAnAdminOpensAPoolToOperatorsAndClosesIt(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	settings := strings.ReplaceAll(string(contentOf(t, c.config)), c.admin().Token, c.ok("token", "create", "ci", "--role", "operator"))
	operator, permissions := c.through(c.save("ci.conf", settings)), []string{"pool", "list", "--show-fields", "Permissions"}
	operator.deployShop()
	operator.fails(1, "needs the role admin", "pool", "set-permission", "default", "--privileged")
	c.fails(2, "name a permission", "pool", "set-permission", "default")
	assert.Empty(t, c.ok("pool", "set-permission", "default", "--privileged"))
	assert.Contains(t, c.ok(permissions...), "[Privileged Processes]")

	assert.Contains(t, c.run("pool", "set-permission", "default", "--processes=false").stderr, "prod/shop/web")
	assert.Contains(t, c.ok(permissions...), "[Privileged]")
	operator.fails(1, "`serviced pool set-permission default --processes`", "service", "shell", "web", "true")
	c.ok("service", "shell", "web", "true")
}
