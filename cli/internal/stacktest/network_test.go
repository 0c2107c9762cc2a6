package stacktest

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
)

// Nothing here listens on its export, so trying one fails.
const wired = `Name: prod
Services:
  - Name: site
    Services:
      - Name: web
        Command: exec sleep 600
        Instances: 1
        Endpoints:
          - {Name: http, Application: pages, Purpose: export, PortNumber: 80, PortList: [{PortAddr: "ADDRESS", Protocol: http, Enabled: true}]}
          - {Name: cache, Application: cache, Purpose: import, PortNumber: 6379}
`

func freeAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// lines are a table's, with one space between cells.
func lines(table string) (rows []string) {
	for line := range strings.Lines(table) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	return rows
}

func TestEndpointsAndAddresses(t *testing.T) {
	t.Parallel()
	c, address := startCluster(t), freeAddress(t)
	applied := c.run("apply", c.save("site.yaml", strings.Replace(wired, "ADDRESS", address, 1)))
	require.Zero(t, applied.code, applied.stderr)
	assert.Contains(t, applied.stderr, "prod/site/web is reached at http://"+address+" (on ")
	assert.Contains(t, applied.stderr, `the import "cache" matches nothing`)
	serial := c.awaitStarted("web", 1)[0].Serial

	public := func(args ...string) []string { return append([]string{"service", "public-endpoints"}, args...) }
	added := c.run(public("vhost", "add", "web", "pages", "Site", "false", "-r", "--https-only")...)
	assert.Equal(t, outcome{stdout: "site\n", stderr: "warning: --restart does nothing: no restart is needed\n"}, added)
	assert.Equal(t, address, c.ok(public("port", "enable", "web", "http", address, "false")...))
	id := c.service("web").ID
	assert.Equal(t, []string{
		"Service ServiceID Endpoint Type Protocol Name Enabled Reached",
		"web " + id + " pages vhost https site false",
		"web " + id + " pages port http " + address + " false",
	}, lines(c.ok(public("list")...)))
	assert.True(t, read[[]api.PublicEndpoint](c, public("vhost", "list", "site", "pages")...)[0].HTTPSOnly)
	assert.Equal(t, address, c.ok(public("port", "rm", "web", "pages", address)...))
	assert.Empty(t, read[[]api.PublicEndpoint](c, public("list", "--ports")...))
	c.fails(2, "ENABLED must be true or false", public("port", "add", "web", "pages", ":81", "http", "maybe")...)
	c.fails(1, "is for TCP ports", public("port", "add", "web", "pages", ":81", "http", "false", "--proxy-protocol")...)
	assert.Equal(t, serial, c.instances("web")[0].Serial)

	assert.Equal(t, []string{"Endpoint Matches", "cache nothing"}, lines(c.ok("service", "endpoints", "web", "-i", "--show-fields", "Endpoint,Matches")))
	verified := c.run("service", "endpoints", "web", "-v")
	assert.Equal(t, 1, verified.code)
	assert.Contains(t, verified.stdout, "web/0")
	assert.Contains(t, verified.stderr, "endpoint http")
	assert.Contains(t, verified.stderr, "endpoint cache")

	c.fails(2, "is not PROTO:PORT:APP", "service", "add", "redis", "", "exec sleep 600", "--parent-id", "site", "-p", "6379")
	c.ok("service", "add", "redis", "", "exec sleep 600", "--parent-id", "site", "-p", "tcp:6379:cache", "-q", "TCP:8080:pages")
	assert.Equal(t, []string{"prod/site/redis:cache"}, read[api.Endpoints](c, "service", "endpoints", "web", "-i").Endpoints[0].Matches)

	c.fails(1, "has an AddressConfig", "service", "assign-ip", "redis")
	c.fails(2, "neither tcp nor udp", "service", "set-ip", "redis", "cache", "127.0.0.1", "--port", "6379", "--proto", "sctp")
	assert.Empty(t, c.ok("service", "set-ip", "redis", "cache", "127.0.0.1", "--port", "6379", "--proto", "tcp"))
	assert.Contains(t, c.run("service", "assign-ip", "site").stderr, "prod/site/redis has the address 127.0.0.1")
	assert.Contains(t, lines(c.ok("pool", "list-ips", "default", "--show-fields", "IPAddress,Type,Services")), "127.0.0.1 static prod/site/redis")
	assert.Empty(t, c.ok("service", "remove-ip", "redis", "cache"))
	assert.NotContains(t, c.ok("pool", "list-ips", "default"), "redis")

	// A pool with no hosts, so that nothing is bound on this machine.
	c.ok("pool", "add", "spare")
	assert.Equal(t, "Added virtual IP: 192.0.2.5", c.ok("pool", "add-virtual-ip", "spare", "192.0.2.5", "24", "eth0"))
	assert.Equal(t, []string{"InterfaceName IPAddress Type State", "eth0 192.0.2.5 virtual unbound"},
		lines(c.ok("pool", "list-ips", "spare", "--show-fields", "InterfaceName,IPAddress,Type,State")))
	assert.Equal(t, "Removed virtual IP: 192.0.2.5 from pool spare", c.ok("pool", "remove-virtual-ip", "spare", "192.0.2.5"))
}
