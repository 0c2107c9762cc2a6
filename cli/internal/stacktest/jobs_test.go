package stacktest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// Nothing listens on its export, so every request fails.
const deaf = `Name: prod
Services:
  - {Name: deaf, Command: exec sleep 600, Instances: 1, Endpoints: [{Name: http, Application: http, Purpose: export, PortNumber: 80}]}
`

func TestJobsSchedulesAndLoadTests(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.ok("apply", c.save("deaf.yaml", deaf))
	brief := c.ok("loadtest", "deaf", "--export", "http", "--rate", "10", "--duration", "1", "--header", "Accept: a, b", "--threshold", "success>50%", "--detach")
	endless := c.begin("loadtest", "deaf", "--rate", "1", "--duration", "1h")

	batch := c.feed("Name: batch\nCount: 2\nCommand: echo part {{.InstanceID}}; exit {{.InstanceID}}\n", "job", "run", "-", "--wait")
	id := strings.TrimSpace(batch.stdout)
	assert.Equal(t, 1, batch.code)
	assert.Contains(t, batch.stderr, "task 0 succeeded")
	assert.Contains(t, batch.stderr, "serviced job logs "+id+" --task 1")
	assert.Contains(t, lines(c.ok("job", "status", "batch")), "Failed tasks 1")
	c.await("both tasks' lines have come", func() bool { return strings.Count(c.ok("job", "logs", id), " | part ") == 2 })
	assert.Equal(t, "part 0", c.ok("job", "logs", id, "--task", "0"))
	c.fails(1, "has no task 2", "job", "logs", id, "--task", "2")
	c.fails(1, "serviced job status "+id, "service", "logs", "batch")

	assert.Regexp(t, `(?m)^default +\w+ +for-jobs `, c.ok("service", "list"))
	assert.Regexp(t, `for-jobs .* see: serviced job list`, c.ok("service", "status", "jobs/default"))

	yearly := c.save("yearly.yaml", "Name: yearly\nCommand: exec sleep 600\nSchedule: '@every 8760h'\n")
	c.fails(2, "has a Schedule", "job", "run", yearly, "--wait")
	assert.Empty(t, read[[]api.Schedule](c, "job", "schedule", "list"))
	assert.Contains(t, c.run("job", "run", yearly).stderr, "fires next at")
	triggered := c.ok("job", "schedule", "trigger", "yearly")
	assert.Equal(t, triggered, c.ok("job", "stop", "yearly", "--wait"))
	made := read[[]api.Job](c, "job", "list", "--schedule", "yearly")
	require.Len(t, made, 1)
	assert.Equal(t, domain.JobStopped, made[0].State)

	endless.awaitSaying("job.started")
	endless.interrupt()
	endless.ends(1, "was stopped")
	report := c.run("job", "status", brief, "--wait")
	assert.Equal(t, 1, report.code)
	assert.Contains(t, report.stdout, "10 sent of 10 requested")
	assert.Contains(t, report.stdout, "success>50% BROKEN")
	assert.Empty(t, read[[]api.Job](c, "job", "list", "--active"))
}
