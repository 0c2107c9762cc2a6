//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// records runs a command that prints one record a line.
func (c *cluster) records(args ...string) (records []domain.Record, err error) {
	out, err := c.try(append(args, "--json", "-n", "all")...)
	for line := range strings.Lines(out) {
		var record domain.Record
		if json.Unmarshal([]byte(line), &record) == nil {
			records = append(records, record)
		}
	}
	return records, err
}

// awaitCounted waits until the lines of each host's instance with a word count from 1 to at least n, with no gap and no repeat.
func (c *cluster) awaitCounted(word string, n int) (most int) {
	c.t.Helper()
	eventually(c.t, "every line of "+word+" is found once", func() error {
		records, err := c.records("log", "search", word)
		if err != nil {
			return err
		}
		counted := make([]int, len(c.agents))
		for _, r := range records {
			counted[*r.Index]++
			if want := word + " " + strconv.Itoa(counted[*r.Index]); r.Message != want {
				return expect(false, "instance %d has %q in place of %q", *r.Index, r.Message, want)
			}
		}
		most = slices.Max(counted)
		return expect(slices.Min(counted) >= n, "the instances have %v lines", counted)
	})
	return most
}

func TestHistoryAndSignInsOutlastAMasterAndAnAgent(t *testing.T) {
	c := startCluster(t, 2)
	c.deploy("prod", c.service("web", 3, keys{
		"Command":    `i=0; while sleep 0.2; do i=$((i+1)); echo printed $i; echo filed $i >>/app.log; done`,
		"HostPolicy": "REQUIRE_SEPARATE", "LogConfigs": []keys{{"Path": "/app.log", "Type": "app"}},
	}))
	token := strings.TrimSpace(c.run("token", "create", "ci", "--role", "viewer"))
	c.awaitCounted("filed", 1)
	eventually(t, "each container's memory is measured", func() error {
		instances, err := c.reported("web")
		for _, i := range instances {
			if i.Used == nil || i.Used.Memory == 0 {
				return expect(false, "instance %d has no figures", i.Index)
			}
		}
		return err
	})

	before := c.awaitCounted("printed", 1)
	leader := c.awaitLeader()
	leader.kill()
	c.agents[0].kill()
	c.agents[0].start()
	c.awaitLeader(leader)
	eventually(t, "the successor records the death", func() error {
		events, _ := c.records("events", "--type", "master.down")
		return expect(len(events) == 1, "it has %v", events)
	})
	leader.start()
	c.awaitWell()

	c.awaitCounted("printed", before+40)
	c.awaitCounted("filed", before+40)
	changes, err := c.records("events", "--audit", "--type", "token.create")
	require.NoError(t, err)
	assert.Len(t, changes, 1)
	status, _ := c.call("GET", "me", "", "Bearer "+token)
	assert.Equal(t, 200, status)
}
