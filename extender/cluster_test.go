package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
	"serviced/internal/testbed"
)

// asProgram makes the test binary the extender itself, which saves linking it a second time.
const asProgram = "SERVICED_EXTENDER_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// cluster is a real etcd, API server and kube-scheduler on loopback. Its nodes exist only as objects.
type cluster struct {
	t                           *testing.T
	dir                         string
	ca                          pki.CA
	admin, asScheduler          *http.Client
	apiAddress, extenderAddress string
}

func kubernetesProgram(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("..", ".cache", "kubernetes", "bin", name))
	require.NoError(t, err)
	if path, err = exec.LookPath(path); err != nil {
		path, err = exec.LookPath(name)
	}
	if err != nil {
		testbed.Require(t, fmt.Errorf("%s, which scripts/install-tools puts in .cache/kubernetes, is %w", name, testbed.ErrUnavailable))
	}
	return path
}

func startCluster(t *testing.T) *cluster {
	etcd, apiServer, scheduler := kubernetesProgram(t, "etcd"), kubernetesProgram(t, "kube-apiserver"), kubernetesProgram(t, "kube-scheduler")
	ports, err := testbed.FreePorts(nil, "127.0.0.1", 4)
	require.NoError(t, err)
	address := func(i int) string { return fmt.Sprint("127.0.0.1:", ports[i]) }
	c := &cluster{t: t, dir: t.TempDir(), apiAddress: address(2), extenderAddress: address(3), ca: newCA(t)}
	c.write("ca.crt", string(c.ca.PEM()))
	c.certify(c.ca, "server", "127.0.0.1")
	c.admin = c.client(tls.Certificate{})
	c.asScheduler = c.client(c.certify(c.ca, "scheduler", "system:kube-scheduler"))
	c.write("tokens", "secret,admin,1,system:masters\n")

	store, peer := "http://"+address(0), "http://"+address(1)
	c.start("etcd", exec.Command(etcd, "--data-dir=etcd", "--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer))
	api := c.start("kube-apiserver", exec.Command(apiServer, "--etcd-servers="+store, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", ports[2]),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--tls-cert-file=server.crt", "--tls-private-key-file=server.key",
		"--client-ca-file=ca.crt", "--token-auth-file=tokens", "--authorization-mode=RBAC", "--enable-priority-and-fairness=false",
		"--service-account-key-file=server.crt", "--service-account-signing-key-file=server.key", "--service-account-issuer=test",
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"))
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"} {
		require.NoError(t, api.Await(func() error { return c.try(http.MethodGet, path, "", nil) }))
	}

	c.writeKubeconfig("scheduler.conf", "{client-certificate: scheduler.crt, client-key: scheduler.key}")
	config := strings.NewReplacer("/etc/kubernetes/extender", c.dir, "/etc/kubernetes", c.dir, "127.0.0.1:9001", c.extenderAddress).Replace(packaged(t, "scheduler.yaml"))
	c.write("scheduler.yaml", config+"podMaxBackoffSeconds: 1\n")
	c.start("kube-scheduler", exec.Command(scheduler, "--config=scheduler.yaml", "--secure-port=0", "--leader-elect=false"))
	c.createAccount()
	return c
}

func newCA(t *testing.T) pki.CA {
	ca, err := pki.NewCA("test", time.Now())
	require.NoError(t, err)
	return ca
}

func packaged(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("..", "packaging", "extender", name))
	require.NoError(t, err)
	return string(data)
}

const clusterRoleBindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"

// createAccount leaves the extender a kubeconfig with no rights yet: see grantRights.
func (c *cluster) createAccount() {
	const accounts = "/api/v1/namespaces/kube-system/serviceaccounts"
	objects := strings.Split(packaged(c.t, "rbac.yaml"), "\n---\n")
	require.Len(c.t, objects, 3)
	c.do(http.MethodPost, accounts, objects[0], nil)
	c.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/clusterroles", objects[1], nil)
	var reply struct{ Status struct{ Token string } }
	c.do(http.MethodPost, accounts+"/serviced-extender/token", "spec: {}", &reply)
	c.writeKubeconfig("extender.conf", "{token: "+reply.Status.Token+"}")
}

func (c *cluster) grantRights() {
	c.do(http.MethodPost, clusterRoleBindings, strings.Split(packaged(c.t, "rbac.yaml"), "\n---\n")[2], nil)
}

func (c *cluster) writeKubeconfig(name, user string) {
	c.write(name, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: "https://%s", certificate-authority: ca.crt}}], users: [{name: u, user: %s}]}`, c.apiAddress, user))
}

func (c *cluster) write(name, content string) {
	require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
}

func (c *cluster) log(name string) string {
	data, _ := os.ReadFile(filepath.Join(c.dir, name+".log"))
	return string(data)
}

// certify writes FILE.crt and FILE.key.
func (c *cluster) certify(ca pki.CA, file, name string) tls.Certificate {
	made, err := ca.NewCredentials(name)
	require.NoError(c.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(made.Certificate().PrivateKey)
	require.NoError(c.t, err)
	c.write(file+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: made.Certificate().Certificate[0]})))
	c.write(file+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return *made.Certificate()
}

// client shows its certificate, whoever signed it.
func (c *cluster) client(cert tls.Certificate) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.ca.PEM())
	show := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, GetClientCertificate: show}}}
}

func (c *cluster) start(name string, cmd *exec.Cmd) *testbed.Process {
	log := filepath.Join(c.dir, name+".log")
	cmd.Dir = c.dir
	process, err := testbed.StartLogged(nil, cmd, log)
	require.NoError(c.t, err)
	c.t.Cleanup(func() {
		if process.Kill(); c.t.Failed() {
			c.t.Log(testbed.Tail(log, 15))
		}
	})
	return process
}

func (c *cluster) startExtender() *testbed.Process {
	self, err := os.Executable()
	require.NoError(c.t, err)
	cmd := exec.Command(self, "--kubeconfig=extender.conf", "--listen="+c.extenderAddress, "--tls-cert=server.crt", "--tls-key=server.key", "--client-ca=ca.crt")
	cmd.Env = append(os.Environ(), asProgram+"=1")
	return c.start("extender", cmd)
}

// try sends YAML, or a merge patch, to the API server as its administrator.
func (c *cluster) try(method, path, body string, reply any) error {
	request, err := http.NewRequest(method, "https://"+c.apiAddress+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer secret")
	request.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return exchange(c.admin, request, reply)
}

func (c *cluster) do(method, path, body string, reply any) {
	c.t.Helper()
	require.NoError(c.t, c.try(method, path, body, reply))
}

// ask calls the extender.
func (c *cluster) ask(client *http.Client, verb string, args, reply any) error {
	body, err := json.Marshal(args)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPost, "https://"+c.extenderAddress+"/scheduler/"+verb, strings.NewReader(string(body)))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	return exchange(client, request, reply)
}

func exchange(client *http.Client, request *http.Request, reply any) error {
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	switch {
	case err == nil && response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", request.Method, request.URL.Path, response.Status, data)
	case err == nil && reply != nil:
		return json.Unmarshal(data, reply)
	}
	return err
}
