package stacktest

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"serviced/domain/api"
	"serviced/internal/testbed"
)

// scraper is how a part of the printed configuration has Prometheus call.
type scraper struct {
	Authorization struct{ Type, Credentials string }
	TLS           struct {
		ServerName string `yaml:"server_name"`
	} `yaml:"tls_config"`
	URL       string
	Discovery []scraper `yaml:"http_sd_configs"`
}

// get gives the status 0 if there was no reply.
func (s scraper) get(t *testing.T, ca, url string) (status int, body string) {
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(ca)))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: s.TLS.ServerName, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", s.Authorization.Type+" "+s.Authorization.Credentials)
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply.StatusCode, string(content)
}

// target is the URL of the job's only target.
func (s scraper) target(t *testing.T, ca string) string {
	_, body := s.Discovery[0].get(t, ca, s.Discovery[0].URL)
	var groups []struct{ Targets []string }
	require.NoError(t, json.Unmarshal([]byte(body), &groups), body)
	require.Len(t, groups, 1)
	return "https://" + groups[0].Targets[0]
}

func TestUseReachesEveryMasterAndPrometheus(t *testing.T) {
	first := startServer(t, t.TempDir(), "--no-agent", "--zk", testbed.ZooKeeperForTest(t, 1).Addrs()[0])
	agentDir := t.TempDir()
	agent := startDaemon(t, agentDir, "agent", "--join", first.ok("host", "token", "default"), "--allow-processes", "--name", "web1", "--hand-over")
	agent.awaitLog("the agent is ready")
	var config struct {
		Jobs []scraper `yaml:"scrape_configs"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(first.ok("metrics", "config")), &config))
	ca, masters, agents := first.ok("metrics", "ca"), config.Jobs[0], config.Jobs[1]
	assert.Equal(t, first.ok("metrics", "token"), agents.Authorization.Credentials)
	masterURL, agentURL := masters.target(t, ca), agents.target(t, ca)
	awaitText := func(s scraper, url, text string) {
		t.Helper()
		first.await(url+" says "+text, func() bool { _, body := s.get(t, ca, url); return strings.Contains(body, text) })
	}

	second := startServer(t, t.TempDir(), "--no-agent", "--join", first.ok("host", "token", "default", "--master"))
	first.deployShop("--start")
	for _, master := range []*daemon{first, second} {
		master.await("the master has figures", func() bool { return master.instances("web")[1].Used != nil })
		assert.Greater(t, read[[]api.Host](master.cluster, "host", "list")[0].Used.Memory, master.instances("web")[1].Used.Memory)
	}
	assert.Regexp(t, `web/1 +\d+M +\d\.\d\d`, first.ok("service", "status", "--show-fields", "Name,UsedRAM,UsedCPU"))
	awaitText(masters, masterURL+"/metrics", `serviced_pool_placed_instances{pool="default"} 3`)
	awaitText(masters, masterURL+"/readyz", "ok")
	awaitText(agents, agentURL+"/metrics", `serviced_instance_used_memory_bytes{host="web1"`)
	awaitText(agents, agentURL+"/readyz", "ok")
	status, _ := masters.get(t, ca, masterURL+"/api/v3/status")
	assert.Equal(t, http.StatusUnauthorized, status, "the token opens only metrics")

	agent.stop()
	first.stop()
	second.stop()
	agent = startDaemon(t, agentDir, "agent", "--allow-processes", "--name", "web1", "--hand-over").awaitLog("the agent is ready")
	agentURL = "https://" + regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(agent.log.String())[1]
	awaitText(agents, agentURL+"/metrics", "serviced_host_master_reachable{")
	_, body := agents.get(t, ca, agentURL+"/metrics")
	assert.Regexp(t, `serviced_host_master_reachable{.*} 0`, body, "an agent serves its metrics after a restart with no master")
}
