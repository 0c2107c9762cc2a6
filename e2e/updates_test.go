//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

// states lists how an application's revisions fared, newest first.
func (o *operator) states(app string) (states []api.RolloutState) {
	o.t.Helper()
	for _, revision := range mustRead[[]api.Revision](o, "history", app) {
		states = append(states, revision.State)
	}
	return states
}

func TestRollingUpdateDoesWhatItsDryRunSaidThroughAChangeOfLeader(t *testing.T) {
	c := startCluster(t, 2)
	same := c.server("same", 1, "v1", nil)
	c.apply(c.server("web", 3, "v1", nil), c.server("dropped", 1, "v1", nil), same)
	before, leader := c.snapshot(), c.awaitLeader()

	// No instance of the new version is healthy until the test lets it be.
	held := c.script("until [ -e /tmp/go ]; do sleep 0.1; done; " + serve("v2"))
	next := c.template("prod", c.server("web", 3, "v2", keys{"Command": held}), c.server("added", 2, "v2", nil), same)
	preview := mustRead[api.Outcome](c.operator, "apply", next, "--dry-run")
	assert.Len(t, preview.Steps, 6)
	c.requireUndisturbed(before, time.Second)

	fewest := c.watchServing()
	update := c.begin("apply", next, "--if-revision", "1", "--wait")
	known := before.of("web")
	for turn := range 3 {
		var successors instances
		eventually(t, "the next successor has started", func() error {
			successors = c.containers().of("web").where(func(i instance) bool {
				return i.ip != "" && !slices.ContainsFunc(known, func(k instance) bool { return k.container == i.container })
			})
			return expect(len(successors) > 0, "there is none")
		})
		require.Len(t, successors, 1, "one is replaced at a time")
		if turn == 1 {
			halfWay := time.Now()
			leader.kill()
			c.awaitLeader(leader)
			throughout(t, 2*time.Second, "the new leader waits for that instance's health too", func() error {
				started := c.eventsSince(halfWay).of("web").services(events.ActionCreate)
				return expect(len(started) == 0, "it has made another")
			})
		}
		c.touch(successors[0], "/tmp/go")
		known = append(known, successors[0])
	}

	update.awaitSuccess()
	c.awaitSteps(before.taken, preview.Steps)
	require.NoError(t, c.serves("web", "v2", "v2", "v2"))
	require.NoError(t, c.serves("added", "v2", "v2"))
	assert.Equal(t, map[string]int{"web": 3, "same": 1, "dropped": 0}, fewest())
	assert.Equal(t, []api.RolloutState{api.RolloutHealthy, api.RolloutHealthy}, c.states("prod"))
}

// emptyRegistry gives each host a registry that has no image, and returns its address.
func (c *cluster) emptyRegistry() string {
	c.t.Helper()
	const address = "127.0.0.1:5000"
	for _, host := range c.lab.hosts {
		listener, err := host.network.Listen("tcp", address)
		require.NoError(c.t, err)
		registry := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v2/" {
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(http.StatusNotFound)
				_, _ = io.WriteString(w, `{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}`)
			}
		})}}
		registry.Start()
		c.t.Cleanup(registry.Close)
	}
	return address
}

func TestFieldFailure17BadUpdateExitsNonZeroWithTheCauseWhileTheOldVersionServes(t *testing.T) {
	c := startCluster(t, 1)
	c.apply(c.server("web", 2, "v1", nil))
	before, fewest := c.snapshot(), c.watchServing()
	fails := func(bad keys) string {
		r := c.finish(c.network, c.cli("apply", c.template("prod", c.server("web", 2, "v2", bad)), "--wait"), patience)
		require.Equal(t, 1, r.code, r.stderr)
		t.Log(r.stderr)
		assert.Equal(t, before.instances, c.awaitRunning("web", 2))
		eventually(t, "the revert is healthy", func() error {
			states := c.states("prod")
			return expect(states[0] == api.RolloutHealthy && states[1] == api.RolloutReverted, "the revisions are %v", states)
		})
		_, verdict, _ := strings.Cut(r.stderr, " failed: ")
		return verdict
	}

	// Even a service that stops first keeps its instances until the image is there.
	image := c.emptyRegistry() + "/web:typo"
	verdict := fails(keys{"ImageID": image, "Update": keys{"Order": "stop-first", "DeadlineSeconds": 8}})
	assert.Contains(t, verdict, image)
	cause := "manifest unknown"
	if c.lab.hosts[0].engine.HasContainerdStore() { // which keeps a registry's words to itself
		cause = "web:typo: not found"
	}
	assert.Contains(t, verdict, cause)
	assert.Contains(t, verdict, "reverted by revision 3")
	c.requireUndisturbed(before, 0)

	verdict = fails(keys{"Command": "echo no database on port $((5000+432)) >&2; exit 3"})
	assert.Contains(t, verdict, "crash loop")
	assert.Contains(t, verdict, "code 3")
	assert.Contains(t, verdict, "| no database on port 5432")
	assert.Contains(t, verdict, "reverted by revision 5")
	assert.Contains(t, c.run("history", "prod", "4"), "| no database on port 5432")

	assert.Equal(t, map[string]int{"web": 2}, fewest())
	assert.NoError(t, c.serves("web", "v1", "v1"))
	assert.Equal(t, "Nothing changed", c.run("apply", c.template("prod", c.server("web", 2, "v1", nil))))
}

func TestCanaryWaitsForPromotionAndRevertUndoesIt(t *testing.T) {
	c := startCluster(t, 1)
	c.apply(c.server("web", 3, "v1", keys{"Update": keys{"BatchSize": 3}}))
	old, fewest := c.containers(), c.watchServing()

	c.apply(c.server("web", 3, "v2", keys{"Update": keys{"Canary": 1, "BatchSize": 2}}))
	canary := c.awaitServing("web", "v2", "v1", "v1")
	assert.Equal(t, old[1:], canary[1:])
	c.requireUndisturbed(c.snapshot(), 2*time.Second)
	assert.Equal(t, api.RolloutCanary, c.states("prod")[0])

	c.run("promote", "prod", "--wait")
	assert.Equal(t, canary[0], c.awaitServing("web", "v2", "v2", "v2")[0])

	began := time.Now()
	preview := mustRead[api.Outcome](c.operator, "revert", "prod", "--dry-run")
	c.run("revert", "prod", "--wait")
	c.awaitSteps(began, preview.Steps)
	assert.NoError(t, c.serves("web", "v1", "v1", "v1"))
	assert.Equal(t, map[string]int{"web": 3}, fewest())
}

func TestComposeFileAppliedTwiceChangesNothing(t *testing.T) {
	c := startCluster(t, 1)
	file := c.write("compose.yaml", fmt.Sprintf(`name: blog
services:
  db: &server
    image: %s
    command: [sh, -c, '%s; exec /bin/sleep %s']
    environment: {VERSION: db1}
    healthcheck: {test: [CMD, test, -e, /tmp/index.html], interval: 250ms}
  web:
    <<: *server
    environment: {VERSION: web1}
    depends_on: {db: {condition: service_healthy}}
    deploy: {replicas: 2}
    cap_add: [NET_ADMIN]
`, testbed.BusyboxImage, serve("$$VERSION"), c.nap))

	began := time.Now()
	r := c.finish(c.network, c.cli("apply", file, "--wait"), patience)
	require.Zero(t, r.code, r.stderr)
	assert.Contains(t, r.stderr, "cap_add", "a key that is not honoured is named")
	c.awaitServing("web", "web1", "web1")
	assert.NoError(t, c.serves("db", "db1"))
	assert.Equal(t, []string{"db", "web"}, c.eventsSince(began).services(events.ActionCreate, events.ActionStart))

	before := c.snapshot()
	assert.Equal(t, "Nothing changed", c.run("apply", file, "--wait"))
	c.requireUndisturbed(before, 2*time.Second)
	assert.Len(t, c.states("blog"), 1)
}

func TestKillingApplyLeavesTheOldRevisionOrTheNew(t *testing.T) {
	const padding = 200
	c := startCluster(t, 1)
	// Only the first and the last service run. The rest make an apply long enough to be cut short.
	// Each has the version as its request, which one listing shows for all.
	template := func(n int) string {
		version, mark := fmt.Sprint("v", n), keys{"RAMCommitment": n << 20}
		services := []keys{c.server("first", 1, version, mark)}
		for i := range padding {
			services = append(services, c.service(fmt.Sprint("idle", i), 0, mark))
		}
		return c.template("prod", append(services, c.server("last", 1, version, mark))...)
	}
	stored := func() string {
		var versions []string
		for _, s := range mustRead[[]api.ServiceSummary](c.operator, "service", "list")[1:] {
			versions = append(versions, fmt.Sprint("v", int(s.Request.Memory>>20)))
		}
		require.Len(t, versions, padding+2)
		require.Len(t, slices.Compact(versions), 1, "the services are of one revision")
		return versions[0]
	}
	c.run("apply", template(1), "--wait")

	// Killing earlier after each apply that landed, and later after each that did not, closes in on the moment of the write.
	delay, landed, lost := 100*time.Millisecond, 0, 0
	for n := 2; n <= 12 || landed == 0 || lost == 0; n++ {
		require.Less(t, n, 60, "%d landed and %d did not", landed, lost)
		apply := c.begin("apply", template(n), "--wait")
		time.Sleep(delay)
		apply.Kill()
		if stored() == fmt.Sprint("v", n) {
			landed, delay = landed+1, delay*2/3
		} else {
			lost, delay = lost+1, delay*4/3
		}
	}
	t.Logf("%d landed and %d did not; the last delay was %s", landed, lost, delay)

	eventually(t, "the stored revision rolls out with no client", func() error {
		version, state := stored(), c.states("prod")[0]
		return errors.Join(c.serves("first", version), c.serves("last", version), expect(state == api.RolloutHealthy, "it is %s", state))
	})
}

func TestFieldFailure19DependantsWaitForHealthAndStopFirst(t *testing.T) {
	c := startCluster(t, 1)
	// Each lingers on SIGTERM, the later ones longest, so that stopping all at once would end them in the wrong order.
	tier := func(name string, instances int, first, linger string, dependsOn ...string) keys {
		command := first + serve("v1") + `; trap "sleep ` + linger + `; exit" TERM; /bin/sleep ` + c.nap + " & wait"
		return c.server(name, instances, "v1", keys{"Command": command, "DependsOn": dependsOn})
	}
	app := func(dbNeeds ...string) string {
		return c.template("prod",
			tier("web", 2, "", "1", "cache"),
			tier("cache", 1, "", "0.5", "db"),
			tier("db", 1, "until [ -e /tmp/recovered ]; do sleep 0.1; done; ", "0", dbNeeds...))
	}
	said := c.refused(c.network, c.cli("apply", app("web")))
	assert.Regexp(t, `cycle.*(web.*cache.*db|cache.*db.*web|db.*web.*cache)`, said)
	assert.Empty(t, mustRead[[]api.ServiceSummary](c.operator, "service", "list"))

	for _, start := range [][]string{{"apply", app()}, {"service", "start", "app"}} {
		began := time.Now()
		c.run(start...)
		c.awaitReported("db", "started", func(i api.Instance) bool { return i.State == domain.InstanceStarted })
		assert.Contains(t, c.run("service", "status"), c.awaitWaiting("cache", "prod/app/db, which is not healthy yet"))
		assert.Contains(t, c.run("service", "why", "web"), c.awaitWaiting("web", "prod/app/cache, which is not healthy yet"))
		throughout(t, time.Second, "only the database runs", func() error {
			all := c.containers()
			return expect(len(all) == 1 && all[0].service == "db", "there are %v", all)
		})

		c.touch(c.containers()[0], "/tmp/recovered")
		eventually(t, "web has a container", func() error { return expect(len(c.containers().of("web")) > 0, "it has none") })
		assert.Equal(t, "v1", c.ask(c.containers().of("cache")[0]), "what the cache serves by then")
		c.awaitServing("web", "v1", "v1")
		assert.Equal(t, []string{"db", "cache", "web"}, c.eventsSince(began).services(events.ActionCreate, events.ActionStart))

		began = time.Now()
		c.run("service", "stop", "app")
		eventually(t, "all have stopped", func() error { return c.containers().are(0) })
		assert.Equal(t, []string{"web", "cache", "db"}, c.eventsSince(began).services(events.ActionKill, events.ActionDie))
	}
}
