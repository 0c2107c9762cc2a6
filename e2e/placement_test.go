//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func (c *cluster) awaitPlaced(service string, perHost map[string]int) {
	c.t.Helper()
	eventually(c.t, service+" runs where it should", func() error {
		all := c.containers().of(service)
		return expect(len(all.running()) == len(all) && assert.ObjectsAreEqual(perHost, all.perHost()), "want %v, but have %v", perHost, all)
	})
}

func TestFieldFailure06WaitingInstancesSayWhichRuleExcludedHowManyHosts(t *testing.T) {
	c := startCluster(t, 1)
	c.run("host", "label", "h1", "disk=ssd")
	c.run("host", "label", "h2", "disk=ssd")
	c.run("host", "set-memory", "h2", "256M")
	c.run("host", "cordon", "h1")
	applied := c.run("apply", c.template("prod",
		c.service("apart", 4, keys{"HostPolicy": "REQUIRE_SEPARATE"}),
		c.service("big", 2, keys{"RAMCommitment": "300M", "Constraints": "disk=ssd"})))
	c.awaitPlaced("apart", map[string]int{"h2": 1, "h3": 1})

	reasons := map[string][]string{
		"apart": {"1 of 3 cordoned", "2 of 3 running an instance of it already (REQUIRE_SEPARATE)"},
		"big":   {"1 of 3 cordoned", "1 of 3 not labelled to meet disk=ssd", "1 of 3 short of memory (it needs 300M"},
	}
	for service, parts := range reasons {
		for _, part := range parts {
			c.awaitWaiting(service, part)
			assert.Contains(t, applied, part)
			assert.Contains(t, c.run("service", "status", service), part)
			assert.Contains(t, c.run("service", "why", service), part)
		}
	}
	status, body := c.call(http.MethodGet, "services/status", "", "Bearer "+c.adminSetting("SERVICED_TOKEN"))
	require.Equal(t, http.StatusOK, status)
	var services []api.ServiceStatus
	require.NoError(t, json.Unmarshal(body, &services))
	waiting := map[string]int{}
	for _, s := range services {
		for _, i := range s.Status {
			if i.State == domain.InstanceWaiting {
				waiting[s.Name]++
				for _, part := range reasons[s.Name] {
					assert.Contains(t, i.Message, part)
				}
			}
		}
	}
	assert.Equal(t, map[string]int{"apart": 2, "big": 2}, waiting)
	assert.Empty(t, c.containers().of("big"))

	// The advice works as it is written.
	follow := func(service, command string) {
		remedies := strings.Join(mustRead[api.Why](c.operator, "service", "why", service).Remedies, "\n")
		found := regexp.MustCompile("`serviced (" + command + " .*?)`").FindStringSubmatch(remedies)
		require.NotNil(t, found, remedies)
		c.run(strings.Fields(found[1])...)
	}
	follow("big", "service tune")
	c.awaitPlaced("big", map[string]int{"h2": 1})
	follow("big", "host uncordon")
	c.awaitPlaced("big", map[string]int{"h1": 1, "h2": 1})
	c.awaitPlaced("apart", map[string]int{"h1": 1, "h2": 1, "h3": 1})
	c.run("host", "set-memory", "h2", "0")
	c.awaitWaiting("apart", "3 of 3 running an instance of it already")
}

func TestLabelsDecideWhereInstancesRun(t *testing.T) {
	c := startCluster(t, 1)
	c.run("host", "label", "h1", "rack=a", "disk=ssd")
	c.run("host", "label", "h2", "rack=a", "watched=yes")
	c.run("host", "label", "h3", "rack=b", "watched=yes")
	c.run("apply", c.template("prod",
		c.server("db", 2, "v1", keys{"Constraints": "disk=ssd"}),
		// Left to its policy, it would all be on one host.
		c.service("web", 4, keys{"Spread": "rack", "HostPolicy": "pack"}),
		c.service("monitor", 0, keys{"EveryHost": true, "Constraints": "watched"})))
	c.awaitPlaced("db", map[string]int{"h1": 2})
	c.awaitPlaced("monitor", map[string]int{"h2": 1, "h3": 1})
	assert.Len(t, c.awaitRunning("web", 4).on("h3"), 2, "instances in rack b")
	before := c.snapshot()

	c.run("host", "label", "h1", "watched=yes")
	c.awaitPlaced("monitor", map[string]int{"h1": 1, "h2": 1, "h3": 1})
	c.run("host", "label", "h2", "watched-", "disk=ssd")
	c.awaitPlaced("monitor", map[string]int{"h1": 1, "h3": 1})
	assert.Subset(t, c.containers(), before.of("monitor").on("h3"))
	assert.Equal(t, before.of("db"), c.containers().of("db"))

	c.run("host", "label", "h1", "disk-")
	c.awaitPlaced("db", map[string]int{"h2": 2})
	assert.Empty(t, c.eventsSince(before.taken).of("web"))
}

func TestFieldFailure14RebalanceFillsAReturningHostAndKeepsTheHealthyCount(t *testing.T) {
	c := startCluster(t, 1)
	away := c.named("h3")
	away.stop(syscall.SIGTERM)
	c.awaitHost(away.name, api.HostRestarting)
	c.apply(c.server("web", 6, "v1", nil))
	before := c.snapshot()
	require.Equal(t, map[string]int{"h1": 3, "h2": 3}, before.perHost())
	away.start()
	c.awaitWell()

	preview := mustRead[api.Outcome](c.operator, "pool", "rebalance", domain.DefaultPool, "--dry-run")
	assert.Len(t, preview.Steps, 2)
	c.requireUndisturbed(before, time.Second)

	fewest := c.watchServing()
	c.run("pool", "rebalance", domain.DefaultPool)
	c.awaitSteps(before.taken, preview.Steps)
	assert.Equal(t, map[string]int{"h1": 2, "h2": 2, "h3": 2}, c.awaitRunning("web", 6).perHost())
	assert.Equal(t, map[string]int{"web": 6}, fewest())

	after := c.snapshot()
	assert.Empty(t, mustRead[api.Outcome](c.operator, "pool", "rebalance", domain.DefaultPool).Steps)
	c.requireUndisturbed(after, 2*time.Second)
}

func TestFieldFailure15DrainStartsTheReplacementFirstOrWaitsAndSaysWhy(t *testing.T) {
	c := startCluster(t, 1)
	c.run("host", "cordon", "h2", "h3")
	c.apply(
		// It is slow to stop, so that the watch cannot miss its two copies.
		c.server("web", 1, "v1", keys{"RAMCommitment": "128M", "StopSeconds": 4, "Command": c.script(`trap "" TERM; ` + serve("v1"))}),
		// It may not run twice. Its gap also shows that the watch can see one.
		c.server("lone", 1, "v1", keys{"RAMCommitment": "128M", "OnDisconnect": "fence", "Command": c.script("sleep 1; " + serve("v1"))}))
	before := c.snapshot()
	require.Equal(t, map[string]int{"h1": 2}, before.perHost())
	c.run("host", "set-memory", "h2", "64M")
	c.run("host", "uncordon", "h2")
	fewest, twins := c.watchServing(), c.watchForTwins()

	drain := c.begin("host", "drain", "h1", "--wait")
	drain.awaitSaying("1 of 3 short of memory (it needs 128M; the most free is 64M, on h2)")
	assert.Contains(t, c.run("service", "why", "web"), "short of memory")
	c.requireUndisturbed(before, 2*time.Second)
	require.True(t, drain.Running(), drain.said())

	c.run("host", "set-memory", "h2", "1G")
	drain.awaitSuccess()
	assert.Empty(t, c.containers().on("h1").running())
	c.awaitServing("web", "v1")
	c.awaitServing("lone", "v1")
	assert.Equal(t, map[string]int{"web": 1, "lone": 0}, fewest())
	assert.Equal(t, []string{"web"}, twins(), "the services that ran twice at once")

	c.run("host", "uncordon", "h1", "h3")
	began := time.Now()
	preview := mustRead[api.Outcome](c.operator, "host", "drain", "h2", "--dry-run")
	fewest = c.watchServing()
	c.run("host", "drain", "h2", "--wait")
	c.awaitSteps(began, preview.Steps)
	assert.Empty(t, c.containers().on("h2"))
	assert.Equal(t, 1, fewest()["web"])
}
