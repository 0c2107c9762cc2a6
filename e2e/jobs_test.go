//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// counted is how often the instances of a peer service were asked for /count, by query.
func (c *cluster) counted(service string) map[string]int {
	c.t.Helper()
	sum := map[string]int{}
	for _, i := range c.containers().of(service) {
		page, err := visit(c.inside(i), "127.0.0.1:8080").get("http://peer/counts")
		require.NoError(c.t, err)
		var counts map[string]int
		require.NoError(c.t, json.Unmarshal([]byte(page), &counts), page)
		for query, n := range counts {
			sum[query] += n
		}
	}
	return sum
}

// jobFile writes a job whose tasks end by counting themselves at the service named counter.
func (o *operator) jobFile(name, query string, more keys) string {
	o.t.Helper()
	definition := keys{
		"Name": name, "App": "prod/app", "ImageID": toolsImage,
		"Command":   `echo task {{.InstanceID}} of {{.Instances}}; peer "http://localhost:9000/count?` + query + `"`,
		"Endpoints": []keys{{"Name": "counter", "Purpose": "import", "Application": "counter", "PortNumber": 9000}},
	}
	maps.Copy(definition, more)
	text, err := json.Marshal(definition)
	require.NoError(o.t, err)
	return o.write(name+".json", string(text))
}

func (o *operator) awaitJob(name, what string, check func(api.JobDetail) bool) {
	o.t.Helper()
	eventually(o.t, "job "+name+" "+what, func() error {
		job, err := read[api.JobDetail](o, "job", "status", name)
		if err != nil {
			return err
		}
		return expect(check(job), "it is %+v", job)
	})
}

func TestEveryTaskCompletesOnceThroughALeaderKillAndAnAgentRestart(t *testing.T) {
	const count = 100
	c := startCluster(t, 2)
	c.loadTools()
	c.apply(c.peer("counter", 1, "v1", nil, nil))
	c.run("job", "run", c.jobFile("tick", "tick-$CONTROLPLANE_SERVICED_ID", keys{"Schedule": "@every 8s", "Overlap": "allow", "Keep": 100}))
	waiter := c.begin("job", "run", c.jobFile("batch", "task-{{.InstanceID}}", keys{"Count": count, "Parallelism": 9}), "--wait")

	c.awaitJob("batch", "is a fifth done", func(j api.JobDetail) bool { return j.Succeeded >= count/5 })
	leader := c.awaitLeader()
	leader.kill()
	c.awaitLeader(leader)
	c.awaitJob("batch", "is half done", func(j api.JobDetail) bool { return j.Succeeded >= count/2 })
	agent := c.agents[1]
	agent.stop(syscall.SIGTERM)
	agent.start()
	require.Less(t, mustRead[api.JobDetail](c.operator, "job", "status", "batch").Succeeded, count, "the faults came while it ran")
	c.awaitJob("batch", "has ended", func(j api.JobDetail) bool { return j.State.Ended() })
	waiter.awaitSuccess()
	assert.Contains(t, waiter.said(), "(100 of 100)")

	c.run("job", "schedule", "pause", "tick")
	want, ticks := map[string]int{}, map[time.Time]bool{}
	for _, listed := range mustRead[[]api.Job](c.operator, "job", "list", "--schedule", "tick") {
		c.awaitJob(listed.ID, "has succeeded", func(j api.JobDetail) bool { return j.State == domain.JobSucceeded })
		assert.False(t, ticks[listed.Tick], "the tick of %s fired twice", listed.Tick)
		want["tick-"+listed.ID], ticks[listed.Tick] = 1, true
	}
	assert.NotEmpty(t, ticks)
	for index := range count {
		want[fmt.Sprint("task-", index)] = 1
	}
	eventually(t, "only the counter is left", func() error { return expect(len(c.containers()) == 1, "there are %v", c.containers()) })
	assert.Equal(t, want, c.counted("counter"))
	eventually(t, "the last task's output is in the history", func() error {
		output, err := c.try("job", "logs", "batch", "--task", "99")
		return expect(strings.Contains(output, "task 99 of 100"), "it is %q: %v", output, err)
	})
}

func TestALoadTestDeliversItsRateAndSurvivesKills(t *testing.T) {
	const capacity, seconds = 40, 8
	const requested = 3 * capacity * seconds
	c := startCluster(t, 1)
	c.loadTools()
	c.apply(c.peer("web", 2, "v1", nil, nil))
	loadtest := func(query string, more ...string) []string {
		return append([]string{
			"loadtest", "web", "--path", "/count?" + query, "--rate", fmt.Sprint(3 * capacity), "--worker-capacity", fmt.Sprint(capacity), "--duration", fmt.Sprint(seconds, "s"),
		}, more...)
	}
	requireNoWorkers := func() {
		t.Helper()
		require.Len(t, c.containers(), 2, "only the target has containers")
	}

	began := time.Now()
	report := mustRead[api.JobDetail](c.operator, loadtest("calm", "--threshold", "success>=99%")...)
	requireNoWorkers()
	started := 0
	for _, e := range c.eventsSince(began).of("loadtest") {
		if e.action == events.ActionStart {
			started++
		}
	}
	assert.Equal(t, 3, started, "workers started")
	delivered := c.counted("web")["calm"]
	assert.InEpsilon(t, requested, delivered, 0.02)
	assert.Equal(t, map[string]int64{"200": int64(delivered)}, report.Measured.Codes)
	assert.Positive(t, report.Measured.Latency.P50)
	t.Logf("the target counted %d of %d", delivered, requested)

	waiter := c.begin(loadtest("worker-killed")...)
	c.awaitJob("loadtest", "is under way", func(j api.JobDetail) bool { return j.ID != report.ID && j.Measured != nil })
	victim := c.containers().of("loadtest")[0]
	require.NoError(t, c.named(victim.host).engine.Client().ContainerKill(t.Context(), victim.container, "KILL"))
	waiter.awaitSuccess()
	requireNoWorkers()
	assert.Contains(t, waiter.said(), "was lost")
	// What the worker sent after its last report is sent again.
	delivered = c.counted("web")["worker-killed"]
	assert.GreaterOrEqual(t, delivered, requested*98/100)
	assert.LessOrEqual(t, delivered, requested+2*capacity)
	t.Logf("with a worker killed, the target counted %d of %d", delivered, requested)

	began = time.Now()
	r := c.finish(c.network, c.cli("loadtest", "web", "--rate", "20", "--duration", "3s", "--kill", "1", "--kill-at", "1s", "--threshold", "max<1us"), patience)
	assert.Equal(t, 1, r.code, r.stderr)
	assert.Contains(t, r.stdout+r.stderr, "did not meet max<1us")
	assert.Equal(t, []string{"web"}, c.eventsSince(began).of("web").services(events.ActionDie), "an instance of the target died")
}
