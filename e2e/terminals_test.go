//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The operator's machine has no engine, and runs neither a master nor an agent.
func TestCommandsAndLogsReachRemoteHosts(t *testing.T) {
	c := startCluster(t, 1)
	c.run("apply", c.template("prod", c.service("web", 3, keys{
		"Environment": []string{"COLOUR=green"},
		"Actions":     keys{"greet": "echo action in {{.InstanceID}} for"},
		"Commands":    keys{"migrate": keys{"Command": `echo "$COLOUR $1 $(cat)"; ls /tmp; echo failed >&2; exit 9`}},
	})))
	web := c.awaitRunning("web", 3)
	require.Len(t, web.perHost(), 3)
	feed := func(input string, args ...string) result {
		cmd := c.cli(append([]string{"service"}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		return c.finish(c.network, cmd, patience)
	}

	for _, i := range web {
		input := fmt.Sprint("for ", i.index)
		r := feed(input, "attach", fmt.Sprint("web/", i.index), "sh", "-c", "cat >/tmp/note; echo $COLOUR; echo done >&2; exit 7")
		assert.Equal(t, result{stdout: "green", stderr: "done", code: 7}, r)
		assert.Equal(t, input, procFile(t, i, "root/tmp/note"))
	}
	assert.Equal(t, 127, feed("", "attach", "web/1", "no-such-program").code)
	assert.Equal(t, 128+int(syscall.SIGKILL), feed("", "attach", "web/1", "sh", "-c", "kill -9 $$").code)
	assert.Contains(t, feed("", "attach", "--tty", "web/1", "tty").stdout, "/dev/pts/")
	assert.Equal(t, result{stdout: "action in 2 for you"}, feed("", "action", "web/2", "greet", "you"))

	// A run has a container of its own, where /tmp has no note, and which goes with it.
	began := time.Now()
	assert.Equal(t, result{stdout: "green two words input", stderr: "failed", code: 9}, feed("input", "run", "web", "migrate", "two words"))
	eventually(t, "the run's container is removed", func() error {
		var actions []events.Action
		for _, e := range c.eventsSince(began) {
			actions = append(actions, e.action)
		}
		return expect(len(actions) > 0 && actions[0] == events.ActionCreate && actions[len(actions)-1] == events.ActionDestroy, "the engines did %v", actions)
	})

	// What an operator started does not outlive the connection.
	attached := c.begin("service", "attach", "web/0", "/bin/sleep", c.nap)
	eventually(t, "the attached command runs", func() error { return expect(len(c.sleepers()) == 4, "there are %v", c.sleepers()) })
	attached.Kill()
	eventually(t, "the attached command ends", func() error { return expect(len(c.sleepers()) == 3, "there are %v", c.sleepers()) })
	assert.Equal(t, web, c.containers())

	follower := c.begin("service", "logs", "web", "-f")
	line := func(index int) string { return fmt.Sprintf("web/%d | hello from web %[1]d\n", index) }
	for _, i := range web {
		follower.awaitSaying(line(i.index))
	}
	c.run("service", "tune", "web", "--instances", "4")
	follower.awaitSaying(line(3))
	require.NoError(t, syscall.Kill(web[1].pid, syscall.SIGKILL))
	eventually(t, "the follower has a second run's output", func() error {
		return expect(strings.Count(follower.said(), line(1)) == 2, "it has %q", follower.said())
	})
	assert.Equal(t, 5, strings.Count(follower.said(), "hello"), "no line comes twice")
}
