package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func TestTablesAlignAndDisarmText(t *testing.T) {
	columns, err := templateTable().pick("name, VERSION,Description")
	require.NoError(t, err)
	assert.Equal(t, `Name           Version  Description
日本語         -        two\nlines\tand\u202e
\x1b[2J\u009b  1
`, render(columns, []api.TemplateSummary{
		{Name: "日本語", Description: "two\nlines\tand\u202e"},
		{Name: "\x1b[2J\u009b", Version: "1"},
	}))

	_, err = templateTable().pick("Name,Colour")
	require.ErrorContains(t, err, `no field "Colour"; the fields are TemplateID,Name,`)
}

func TestJSONHoldsNoControlsAndReadsBack(t *testing.T) {
	const value = "a && <b> \x1b\x7f\u009b\u202e é"
	text, err := formatJSON(value)
	require.NoError(t, err)
	assert.Equal(t, `"a && <b> \u001b\u007f\u009b\u202e é"`, strings.TrimSpace(text))
	var back string
	require.NoError(t, json.Unmarshal([]byte(text), &back))
	assert.Equal(t, value, back)
}

func TestAge(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Minute: "0s", 59 * time.Second: "59s", 61 * time.Second: "1m1s", 90 * time.Minute: "1h30m", 49 * time.Hour: "2d1h",
	} {
		assert.Equal(t, want, age(d))
	}
}

func troubledShop(now time.Time) []api.ServiceStatus {
	service := func(id, parent string, count int, instances ...api.Instance) api.ServiceStatus {
		return api.ServiceStatus{Status: instances, ServiceSummary: api.ServiceSummary{
			ID: id, ParentServiceID: parent, Name: id, Path: "prod/" + id, Instances: count, CurrentState: api.ServiceStopped,
		}}
	}
	waiting := domain.InstanceReport{State: domain.InstanceWaiting, Message: "2 hosts lack memory"}
	return []api.ServiceStatus{
		service("shop", "", 0),
		service("data", "shop", 0),
		service("db", "data", 1, api.Instance{HostID: "1", HostName: "one", InstanceReport: domain.InstanceReport{
			State: domain.InstanceRestarting, Restarts: 4, LastExit: &domain.Exit{Code: 137, At: now.Add(-5 * time.Second), OutOfMemory: true},
		}}),
		service("web", "shop", 3,
			api.Instance{HostID: "2", HostName: "two", InSync: true, Used: &domain.Usage{Millicores: 257, Memory: 41<<20 + 9000}, Recent: &api.RecentMemory{Max: 50 << 20, Mean: 40 << 20}, InstanceReport: domain.InstanceReport{
				State: domain.InstanceStarted, StartedAt: now.Add(-time.Hour), ContainerID: "0123456789abcdef",
			}},
			api.Instance{Index: 1, InstanceReport: waiting},
			api.Instance{Index: 2, InstanceReport: waiting}),
	}
}

func TestServiceStatusExplainsEachInstance(t *testing.T) {
	now := time.Now()
	columns, err := statusTable(now).pick("")
	require.NoError(t, err)
	rows := statusRows(troubledShop(now), treeStyle{branch: "|-", last: "+-", trunk: "| ", gap: "  "})
	assert.Equal(t, `Name     ServiceID  Status         HC Fail  Uptime  RAM  Cur/Max/Avg  Hostname  InSync  DockerID      Health  UsedCPU  Restarts  LastExit                     Message
shop     shop       stopped        -        -       -    -            -         -       -             -       -        -         -
|-data   data       stopped        -        -       -    -            -         -       -             -       -        -         -
| +-db   db         out-of-memory  -        -       -    -            one       N       -             -       -        4         137 (out of memory), 5s ago
|-web/0  web        started        -        1h0m    -    41M/50M/40M  two       Y       0123456789ab  -       0.26     0         -
|-web/1  web        waiting        -        -       -    -            -         -       -             -       -        -         -                            2 hosts lack memory
+-web/2  web        waiting        -        -       -    -            -         -       -             -       -        -         -                            2 hosts lack memory
`, render(columns, rows))
	assert.Equal(t, []string{"prod/web/1,2: waiting: 2 hosts lack memory"}, statusNotes(troubledShop(now)))
}

func statusText(t *testing.T, status api.Status) string {
	var out bytes.Buffer
	require.NoError(t, printStatus(&session{Context: cli.NewContext(&cli.App{Writer: &out, ErrWriter: io.Discard}, nil, nil)}, status))
	return out.String()
}

func TestStatusOfALargeClusterFitsAScreen(t *testing.T) {
	status := api.Status{
		Masters:   []api.Master{{Name: "m1", Up: true, Leads: []string{"default"}}, {Name: "m2"}},
		Pools:     []api.Pool{{Pool: domain.Pool{ID: "default"}, Leader: "1", LeaderName: "m1"}, {Pool: domain.Pool{ID: "edge"}}},
		Instances: map[domain.InstanceState]int{domain.InstanceWaiting: 2, domain.InstanceStarted: 900, domain.InstanceFailed: 0},
	}
	for i := range 500 {
		status.Hosts = append(status.Hosts, api.Host{Name: fmt.Sprint("host", i), State: api.HostUp})
		status.Problems = append(status.Problems, api.Problem{Subject: fmt.Sprint("service ", i), Message: "waits"})
	}
	status.Hosts[321].State = api.HostSilent
	status.Hosts[400].Draining, status.Hosts[400].Labels = true, map[string]string{"rack": "a", "disk": "ssd"}

	text := statusText(t, status)
	for _, want := range []string{
		`498 up, 1 silent, 1 up and drained\n`, `900 started, 2 waiting\n`, `m2 .* down`, `default +m1`, `edge +none`,
		`host321 .* silent`, `host400 .* up,drained .* disk=ssd,rack=a`, `498 hosts are not shown`, `service 0: waits`, `and 475 more`,
	} {
		assert.Regexp(t, want, text)
	}
	assert.Less(t, strings.Count(text, "\n"), 50)
}

func TestAStaleStatusNeverClaimsThatAllIsWell(t *testing.T) {
	assert.Contains(t, statusText(t, api.Status{}), "No problems.")
	assert.Contains(t, statusText(t, api.Status{Stale: "ZooKeeper is away"}), "Problems:\n  this view is out of date: ZooKeeper is away\n")
}
