package runner

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/internal/rpc"
	"serviced/internal/testbed"
	"serviced/node/internal/mesh"
)

// besideEngine runs the test again in the engine's network, where an agent would be. It returns a host there, and nil here.
func besideEngine(t *testing.T) *host {
	const variable = "SERVICED_TEST_BESIDE_ENGINE"
	own, err := os.Readlink("/proc/thread-self/ns/net")
	require.NoError(t, err)
	if machines := os.Getenv(variable); machines != "" {
		require.NotEqual(t, machines, own, "it must not change the machine's own network")
		return newHost(t, domain.RuntimeDocker)
	}
	t.Parallel()
	engine := dockerEngine(t)
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+own, "DOCKER_HOST="+engine.Host())
	require.NoError(t, testbed.Run(engine.Namespace(), cmd))
	return nil
}

func greets(address string) bool {
	response, err := (&http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + address)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body) == "hello\n"
}

func TestPublishesPorts(t *testing.T) {
	h := besideEngine(t)
	if h == nil {
		return
	}
	nonlocalBind := func() string {
		value, err := os.ReadFile("/proc/sys/net/ipv4/ip_nonlocal_bind")
		require.NoError(t, err)
		return strings.TrimSpace(string(value))
	}
	api, err := client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation())
	require.NoError(t, err)
	defer api.Close()
	onPort := func(at domain.HostPort) string {
		spec := greeter(t)
		spec.Exports[0].HostPort = at
		return h.add(spec)
	}

	first := h.awaitHealth(onPort(domain.HostPort{Port: 8080}), domain.Healthy)
	assert.True(t, greets("127.0.0.1:8080"))
	assert.False(t, greets("127.0.0.2:8080"), "the agent is on loopback")
	assert.True(t, greets(first.IP+":5432"))

	squatter, err := net.Listen("tcp", "127.0.0.1:8081")
	require.NoError(t, err)
	defer squatter.Close()
	byContainer, byProgram := onPort(domain.HostPort{Port: 8080}), onPort(domain.HostPort{Port: 8081})
	elsewhere := onPort(domain.HostPort{IP: "10.99.0.9", Port: 8082})
	h.await(byContainer, domain.InstanceRefused, "127.0.0.1:8080/tcp of the endpoint main-db is taken")
	h.await(byProgram, domain.InstanceRefused, "127.0.0.1:8081/tcp of the endpoint main-db is taken")
	h.await(elsewhere, domain.InstanceRefused, "10.99.0.9:8082/tcp", "does not have")
	require.Equal(t, "0", nonlocalBind())

	const virtual = "10.99.0.1"
	spec := greeter(t)
	spec.Exports[0].AddressConfig = domain.AddressConfig{Port: 80, Protocol: domain.TCP}
	spec.Exports = append(spec.Exports, domain.Export{Name: "syslog", Port: 5140, Protocol: domain.UDP, AddressConfig: domain.AddressConfig{Port: 514, Protocol: domain.UDP}})
	// Nothing listens there, which the kernel counts.
	spec.Command = `(until awk '/^Udp: [0-9]/ {exit !$3}' /proc/net/snmp; do sleep 0.1; done; echo datagram) & ` + spec.Command
	key := h.add(spec, func(a *domain.Assignment) { a.Address = virtual })
	before := h.awaitHealth(key, domain.Healthy)
	assert.Equal(t, "1", nonlocalBind())
	require.NoError(t, (*testbed.Namespace)(nil).IP("address add "+virtual+"/32 dev lo")) // this process is in the engine's network
	assert.True(t, greets(virtual+":80"))
	syslog, err := net.Dial("udp", virtual+":514")
	require.NoError(t, err)
	defer syslog.Close()
	_, err = syslog.Write([]byte("<1>hello"))
	require.NoError(t, err)
	h.awaitOutput(key, "datagram")

	require.NoError(t, api.ContainerStop(t.Context(), before.ContainerID, container.StopOptions{}))
	h.awaitRestart(key, 1)
	after := h.awaitHealth(key, domain.Healthy)
	assert.True(t, greets(after.IP+":5432"))
	assert.True(t, greets(virtual+":80"))
}

func TestProbe(t *testing.T) {
	h := besideEngine(t)
	if h == nil {
		return
	}
	n := h.connect(tableOf())
	server := h.addGreeter()

	// Another host's gateway, in front of the same container.
	const far = "10.99.0.2"
	require.NoError(t, (*testbed.Namespace)(nil).IP("address add "+far+"/32 dev lo"))
	ca, err := pki.NewCA("cluster", time.Now())
	require.NoError(t, err)
	creds, err := ca.NewCredentials(rpc.HostName("far"))
	require.NoError(t, err)
	pass, err := ca.NewPass(rpc.PassName("app", h.config.HostID))
	require.NoError(t, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(far)})
	require.NoError(t, err)
	defer listener.Close()
	gateway := mesh.NewServer(creds, "far", func() {}, slog.New(slog.DiscardHandler))
	go gateway.Serve(context.WithoutCancel(t.Context()), listener)

	running := h.awaitHealth(server, domain.Healthy)
	gateway.Update(&route.Table{Outline: route.Outline{Members: []string{h.config.HostID}}}, []route.Local{{Key: "there", App: "app", IP: running.IP}})
	n.set(tableOf(&route.Service{ID: "svc1", App: "app", Path: "prod/db", Names: []string{"db"}, Backends: []route.Backend{
		{HostID: "far", Key: "there", Index: 1, Mesh: listener.Addr().String(), IP: running.IP, Offers: running.Offers},
		{HostID: "far", Key: "gone", Index: 2, Mesh: listener.Addr().String(), IP: running.IP, Offers: running.Offers},
	}}))
	key := h.add(domain.InstanceSpec{
		Command: `until wget -qO- http://db:5432/ 2>/dev/null; do sleep 0.1; done; ` + forever, Pass: pass,
		Exports: []domain.Export{{Name: "deaf", Port: 80}, {Name: "syslog", Port: 514, Protocol: domain.UDP}},
		Imports: []domain.Import{{Name: "db", Pattern: "db"}, {Name: "cache", Pattern: "cache"}},
	})
	h.awaitOutput(key, "hello")
	h.await(key, domain.InstanceStarted)

	findings, err := h.runner.Probe(t.Context(), key)
	require.NoError(t, err)
	require.Len(t, findings, 5)
	for i, want := range []string{
		`^deaf\|\|.*refused$`, `^db\|prod/db/0 on ` + h.config.Name + `\|$`, `^db\|prod/db/1 on far\|$`,
		`^db\|prod/db/2 on far\|.*no such instance`, `^cache\|\|no running instance`,
	} {
		assert.Regexp(t, want, fmt.Sprintf("%s|%s|%s", findings[i].Endpoint, findings[i].Peer, findings[i].Error))
	}
	findings, err = h.runner.Probe(t.Context(), server)
	require.NoError(t, err)
	assert.Equal(t, []domain.Finding{{Endpoint: "main-db"}}, findings)
	_, err = h.runner.Probe(t.Context(), "none-0-1")
	assert.Equal(t, domain.NotFound, domain.KindOf(err))
}
