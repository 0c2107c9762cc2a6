//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/stretchr/testify/require"
)

// books is Redis and a writer that keeps the same entries in a file, never on one host. Redis is frozen for a snapshot, and the
// writer's hook stops it.
func (o *operator) books(version string) []keys {
	return []keys{
		o.service("redis", 1, keys{
			"ImageID": toolsImage, "Command": "redis-server --protected-mode no --save '' --appendonly yes --dir /data", "Constraints": []string{"host!=h1"},
			"Endpoints":    []keys{{"Name": "redis", "Purpose": "export", "Application": "redis", "PortNumber": 6379}},
			"HealthChecks": keys{"port": keys{"TCP": 6379, "Interval": 0.25}},
			"Volumes":      []keys{{"ResourcePath": "redis", "ContainerPath": "/data"}},
		}),
		o.service("writer", 1, keys{
			"ImageID": toolsImage, "Command": "peer 8080 " + version, "Environment": []string{"LEDGER=5ms"}, "Constraints": []string{"host=h1"}, "DependsOn": "redis",
			"Endpoints": []keys{
				{"Name": "redis", "Purpose": "import", "Application": "redis"},
				{"Name": "http", "Purpose": "export", "Application": "writer", "PortNumber": 8080, "HostPort": keys{"Port": 8080}},
			},
			"HealthChecks": keys{"page": keys{"HTTP": ":8080/health", "Interval": 0.25}},
			"Volumes":      []keys{{"ResourcePath": "ledger", "ContainerPath": "/data"}},
			"Snapshot":     keys{"Pause": "killall -STOP peer", "Resume": "killall -CONT peer"},
		}),
	}
}

// An audit is what the writer says of its ledger.
type audit struct {
	// Found is how many entries it had when it started.
	Found, Entries int
	// Agrees is whether Redis has the very same.
	Agrees bool
	// Sum is a checksum of as many of the first entries as were asked for.
	Sum string
}

func (c *cluster) writer() *visitor { return visit(c.network, c.lab.hosts[0].ip+":8080") }

func (c *cluster) audit(first int) (a audit, err error) {
	page, err := c.writer().get(fmt.Sprint("http://writer/ledger?first=", first))
	if err != nil {
		return a, err
	}
	return a, json.Unmarshal([]byte(page), &a)
}

// awaitWriting waits until entries are being made, and requires that the two ledgers agree.
func (c *cluster) awaitWriting() (now audit) {
	c.t.Helper()
	var earlier *audit
	eventually(c.t, "the writer writes", func() (err error) {
		if now, err = c.audit(0); err != nil {
			earlier = nil
			return err
		}
		grown := earlier != nil && now.Entries > earlier.Entries
		earlier = new(now)
		return expect(grown, "it has %d entries", now.Entries)
	})
	require.True(c.t, now.Agrees, "Redis and the writer hold different moments")
	return now
}

// A moment is a snapshot, with what is known of the ledger that it must hold.
type moment struct {
	id          string
	least, most int
	// sum is that of the first `least` entries.
	sum string
}

// during notes the ledger before and after a command that takes a snapshot.
func (c *cluster) during(args ...string) moment {
	c.t.Helper()
	m := moment{least: c.awaitWriting().Entries}
	m.id = c.run(args...)
	after, err := c.audit(m.least)
	require.NoError(c.t, err)
	m.most, m.sum = after.Entries, after.Sum
	return m
}

func (c *cluster) damage() {
	c.t.Helper()
	writer := c.only("writer")
	require.NoError(c.t, os.WriteFile(fmt.Sprintf("/proc/%d/root/data/ledger", c.inspect(writer).State.Pid), []byte("garbage"), 0o644))
	answer, err := sayOnce(c.inside(writer), "127.0.0.1:6379", "FLUSHALL")
	require.NoError(c.t, err)
	require.Equal(c.t, "+OK", answer)
	now, err := c.audit(0)
	require.NoError(c.t, err)
	require.False(c.t, now.Agrees)
}

// requireBackAt requires that the writer has started on the ledger of that moment, and Redis too.
func (c *cluster) requireBackAt(m moment) {
	c.t.Helper()
	c.awaitWriting()
	now, err := c.audit(m.least)
	require.NoError(c.t, errors.Join(err,
		expect(m.least <= now.Found && now.Found <= m.most, "it found %d entries, and should have found %d to %d", now.Found, m.least, m.most),
		expect(now.Sum == m.sum, "its entries are not those that were saved")))
}
