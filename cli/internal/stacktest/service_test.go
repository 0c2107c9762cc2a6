package stacktest

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli"
	"serviced/domain"
	"serviced/domain/api"
)

func TestNamingServices(t *testing.T) {
	c := startCluster(t)
	assert.Contains(t, c.run("service", "status").stderr, "no services found")
	app := c.deployShop()
	assert.Equal(t, "Name\nshop\n  crasher\n  web\n  webhook", c.ok("service", "list", "--show-fields", "Name"))
	assert.Equal(t, "Name\nshop\n|-crasher\n|-web\n+-webhook", c.ok("service", "list", "-a", "--show-fields", "Name"))
	assert.Equal(t, "shop=0,crasher=1,web=2,webhook=1,", c.ok("service", "list", "--format", "{{.Name}}={{.Instances}},"))
	c.fails(2, "--format", "service", "list", "--format", "{{")

	for name, want := range map[string]string{app: "shop", "WEB": "web", "hook": "webhook", "prod/shop/cr": "crasher"} {
		assert.Equal(t, want, c.ok("service", "list", name, "--format", "{{.Name}}"))
	}
	assert.Equal(t, "web", c.ok("service", "list", "eb", "--np", "--format", "{{.Name}}"))
	c.fails(1, "prod/shop/webhook\n", "service", "start", "eb")
	c.fails(1, "multiple results found; select one from list", "service", "start", "eb")
	c.fails(1, "service not found", "service", "start", "web", "absent")
	c.fails(2, "name is empty", "service", "start", "")
	c.fails(2, "names one instance", "service", "start", "web/1")
	assert.Equal(t, domain.DesiredStop, c.service("web").DesiredState)
}

func TestRunningServices(t *testing.T) {
	c := startCluster(t)
	app := c.deployShop()
	assert.Equal(t, "Scheduled 1 service(s) to start", c.ok("service", "start", "shop", "--auto-launch=false"))
	assert.Equal(t, "Scheduled 2 service(s) to start", c.ok("service", "start", "shop", "--sync"))
	assert.Equal(t, "Service(s) already started", c.ok("service", "start", "shop"))
	before := c.awaitStarted("web", 2)
	web := c.service("web").ID
	assert.Regexp(t, `\nweb/1 +`+web+` +started .* `+before[1].HostName+` +Y `, c.ok("service", "status", "web/1"))
	c.fails(1, "no instance 9", "service", "status", "web/9")

	assert.Equal(t, "Restarting instance "+web+"/1", c.ok("service", "restart", "web/1"))
	c.await("instance 1 has restarted", func() bool { return c.awaitStarted("web", 2)[1].StartedAt.After(before[1].StartedAt) })
	assert.Equal(t, before[0].StartedAt, c.instances("web")[0].StartedAt)
	assert.Equal(t, "Restarting 1 service(s)", c.ok("service", "restart", "web", "--rebalance"))
	c.await("instance 0 has restarted", func() bool { return c.awaitStarted("web", 2)[0].StartedAt.After(before[0].StartedAt) })

	assert.Equal(t, web, c.ok("service", "tune", "web", "--instances", "3"))
	c.awaitStarted("web", 3)
	c.ok("service", "tune", "web", "--instances", "4", "--ramCommitment", "60T")
	c.ok("service", "start", "crasher")
	c.await("status tells of the wait and the crashes", func() bool {
		text := c.ok("service", "status")
		return regexp.MustCompile(`web/3 .* waiting .*memory`).MatchString(text) && regexp.MustCompile(`crasher .* crash-loop .* [1-9]\d* +3, \w+ ago`).MatchString(text)
	})
	assert.Regexp(t, `(?s)Problems:.*prod/shop/web`, c.ok("status"))

	c.fails(1, "stop", "service", "remove", "shop")
	assert.Equal(t, "Scheduled 4 service(s) to stop", c.ok("service", "stop", "shop", "-s"))
	assert.Equal(t, "Service(s) already stopped", c.ok("service", "stop", "shop"))
	for _, name := range []string{"web", "webhook", "crasher"} {
		c.awaitStarted(name, 0)
	}
	assert.Equal(t, app, c.ok("service", "rm", "shop"))
	assert.Empty(t, read[[]api.ServiceSummary](c, "service", "list"))
}

func TestLogs(t *testing.T) {
	c := startCluster(t)
	c.deployShop("--start")
	c.awaitStarted("web", 2)
	c.await("both streams have been written", func() bool {
		return c.run("service", "logs", "web/1") == outcome{stdout: "out 1\n", stderr: "err\n"}
	})
	assert.Equal(t, outcome{}, c.run("service", "logs", "web/1", "--tail", "0"))
	assert.Regexp(t, `^\d{4}-\S+ out 1$`, c.ok("service", "logs", "web/1", "-t"))
	assert.Contains(t, c.ok("service", "logs", "web/1", "--json"), `{"Stderr":true,"Text":"err\n"}`)
	c.fails(1, "9", "service", "logs", "web/9")
	c.fails(1, "crasher", "service", "logs", "crasher")
	c.fails(2, "--tail", "service", "logs", "web", "--tail", "some")

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var followed output
	code := make(chan int, 1)
	go func() {
		code <- cli.Run(ctx, []string{"serviced", "service", "logs", "web", "-f", "--config-file", c.config}, nil, &followed, &followed)
	}()
	c.await("the output is followed", func() bool { return strings.Contains(followed.String(), "out 0\n") })
	assert.Empty(t, code)
	interrupt()
	assert.Zero(t, <-code)
}

func TestAddingAndTuning(t *testing.T) {
	c := startCluster(t)
	app := c.deployShop()
	id := c.ok("service", "add", "extra", "", "sleep 1", "--parent-id", "shop")
	c.fails(1, "extra", "service", "add", "extra", "", "sleep 1", "--parent-id", app)
	c.fails(1, "--parent-id: service not found", "service", "add", "x", "", "true", "--parent-id", "absent")

	tune := strings.Fields("service tune extra --cpuCommitment 0.5 --ramCommitment 1.5G --ramThreshold 80% --launchMode MANUAL")
	assert.Equal(t, id, c.ok(tune...))
	extra := c.service(id)
	assert.Equal(t, []any{app, "sleep 1", 0.5, domain.Size("1.5G"), uint(80), domain.LaunchManual},
		[]any{extra.ParentServiceID, extra.Startup, extra.CPUCommitment, extra.RAMCommitment, extra.RAMThreshold, extra.Launch})
	assert.Empty(t, c.ok(tune...))

	c.fails(1, "4", "service", "tune", "web", "--instances", "5")
	c.fails(2, "name a setting", "service", "tune", "web")
	for _, flag := range []string{"--instances", "--cpuCommitment", "--ramCommitment", "--ramThreshold", "--launchMode"} {
		c.fails(2, flag+": ", "service", "tune", "web", flag, "-1")
	}
	assert.Equal(t, 2, c.service("web").Instances)
}

func TestEditing(t *testing.T) {
	c := startCluster(t)
	c.deployShop()
	id := c.service("web").ID
	old := c.ok("service", "list", "web")
	assert.Equal(t, outcome{stdout: id + "\n"}, c.feed(strings.Replace(old, "echo out", "echo piped", 1), "service", "edit", "web"))
	assert.Equal(t, 1, c.feed(strings.Replace(old, "echo out", "echo late", 1), "service", "edit", "web").code, "an edit of an old copy")
	c.fails(1, "stdin is empty", "service", "edit", "web")

	drafts := filepath.Join(t.TempDir(), "odd '$dir")
	require.NoError(t, os.Mkdir(drafts, 0o700))
	t.Setenv("TMPDIR", drafts)
	assert.Equal(t, id, c.ok("service", "edit", "web", "-e", "sed -i s/piped/edited/"))
	assert.Contains(t, c.run("service", "edit", "web", "-e", "true").stderr, "Nothing changed")
	c.fails(1, `the editor "false" failed`, "service", "edit", "web", "-e", "false")
	c.fails(1, "Your text is kept", "service", "edit", "web", "-e", `sed -i 's/"1M"/"lots"/; s/edited/kept/'`)
	assert.Contains(t, c.service("web").Startup, "echo edited")

	kept, err := os.ReadDir(drafts)
	require.NoError(t, err)
	require.Len(t, kept, 1, "only the refused text is left")
	text, err := os.ReadFile(filepath.Join(drafts, kept[0].Name()))
	require.NoError(t, err)
	assert.Zero(t, c.feed(strings.Replace(string(text), "lots", "2M", 1), "service", "edit", id).code)
	assert.Contains(t, c.service("web").Startup, "echo kept")
}
