//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRedisIsOnLocalhostWhereverItRuns(t *testing.T) {
	const local = "127.0.0.1:6379"
	c := startCluster(t, 1)
	c.loadTools()
	importsRedis := []keys{{"Name": "cache", "Purpose": "import", "Application": "redis.*"}}
	c.apply(
		c.service("redis", 1, keys{
			"ImageID": toolsImage, "Command": "redis-server --protected-mode no --save ''", "Constraints": []string{"host!=h1"},
			"Endpoints":    []keys{{"Name": "redis", "Purpose": "export", "Application": "redis", "PortNumber": 6379}},
			"HealthChecks": keys{"port": keys{"TCP": 6379, "Interval": 0.25}},
		}),
		c.service("client", 1, keys{"Constraints": []string{"host=h1"}, "Endpoints": importsRedis}))
	client, redis := c.only("client"), c.only("redis")
	inside := c.inside(client)
	awaitCount := func(want string) {
		eventually(t, "Redis counts "+want, func() error {
			count, err := sayOnce(inside, local, "INCR visits")
			return errors.Join(err, expect(count == want, "it counts %s", count))
		})
	}
	awaitCount(":1")
	assert.Contains(t, c.run("service", "endpoints", "client", "--imports", "--verify"), "prod/app/redis")

	// Another application's import of the same name finds nothing, and between hosts nothing is said in the clear.
	other := c.finish(c.network, c.cli("apply", c.template("other", c.service("stranger", 1, keys{"Endpoints": importsRedis})), "--wait"), patience)
	require.Zero(t, other.code, other.stderr)
	assert.Contains(t, other.stderr, `the import "cache" matches nothing`)
	_, err := sayOnce(c.inside(c.only("stranger")), local, "PING")
	require.Error(t, err)
	_, err = c.try("service", "endpoints", "stranger", "--imports", "--verify")
	require.ErrorContains(t, err, "cache")
	answer, _ := sayOnce(c.network, c.named(redis.host).ip+":22250", "PING")
	assert.NotContains(t, answer, "PONG")

	established, err := dialLine(inside, local)
	require.NoError(t, err)
	defer established.Close()
	requirePong := func() {
		t.Helper()
		answer, err := established.say("PING")
		require.NoError(t, err, "on the established connection")
		require.Equal(t, "+PONG", answer)
		answer, err = sayOnce(inside, local, "PING")
		require.NoError(t, err, "on a new connection")
		require.Equal(t, "+PONG", answer)
	}
	requirePong()
	for _, agent := range []*daemon{c.named(client.host), c.named(redis.host)} {
		agent.stop(syscall.SIGTERM)
		requirePong()
		agent.start()
		c.awaitWell()
		requirePong()
	}

	c.run("host", "drain", redis.host, "--wait")
	require.NotEqual(t, redis.host, c.only("redis").host)
	awaitCount(":1")
	assert.Equal(t, client, c.only("client"), "the client must not have restarted")
}

const composeFile = `
name: stack
services:
  db:
    image: %[1]s
    command: peer 8080 db
    deploy: {placement: {constraints: [node.hostname == h2]}}
  web:
    image: %[1]s
    command: peer 8080 web
    ports: ["8000:8080"]
    deploy: {placement: {constraints: [node.hostname == h1]}}
`

func TestServicesAreReachedByName(t *testing.T) {
	c := startCluster(t, 1)
	c.loadTools()
	member := c.peer("member", 3, "member", nil, keys{"HostPolicy": "REQUIRE_SEPARATE", "Command": "peer {{plus 7000 .InstanceID}} member", "HealthChecks": nil})
	maps.Copy(member, keys{"Endpoints": []keys{
		{"Name": "own", "Purpose": "export", "Application": "member", "PortNumber": 7000, "PortTemplate": "{{plus 7000 .InstanceID}}"},
		{"Name": "all", "Purpose": "import_all", "Application": "member", "PortNumber": 7000, "VirtualAddress": "m{{.InstanceID}}:80"},
	}})
	ensemble := c.begin("apply", c.template("prod", member), "--wait")
	c.run("apply", c.write("compose.yaml", fmt.Sprintf(composeFile, toolsImage)), "--wait")
	ensemble.awaitSuccess()
	fetch := func(from, url string) (string, error) {
		return c.try("service", "attach", from, "--", "peer", url)
	}
	awaitFetch := func(from, url, want string) {
		eventually(t, from+" reaches "+url, func() error {
			page, err := fetch(from, url)
			return errors.Join(err, expect(page == want, "it says %q", page))
		})
	}

	// Both listen on 8080, on all their addresses.
	awaitFetch("web", "http://db:8080/", "db 0")
	awaitFetch("db", "http://web:8080/", "web 0")
	for _, host := range c.lab.hosts {
		c.awaitPage(visit(c.network, host.ip+":8000"), "http://any/", "web 0")
	}
	client, err := fetch("web", "http://db:8080/client")
	require.NoError(t, err)
	assert.NotContains(t, client, "from=127.", "a database may trust its loopback")
	capabilities := c.run("service", "attach", "web", "--", "sh", "-c", "ip link set lo down 2>&1; true")
	assert.Contains(t, strings.ToLower(capabilities), "not permitted")

	for index := range 3 {
		awaitFetch("member/1", fmt.Sprintf("http://localhost:%d/", 7000+index), fmt.Sprint("member ", index))
		awaitFetch("member/1", fmt.Sprintf("http://m%d/", index), fmt.Sprint("member ", index))
	}
	assert.NotRegexp(t, `\bdb\b`, c.run("service", "attach", "member/0", "--", "cat", "/etc/hosts"), "it belongs to another application")
}
