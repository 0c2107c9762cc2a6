package stacktest

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli/internal/conf"
	"serviced/domain/api"
)

// site is an application with one service, web. Extra holds more of its keys, one a line.
func site(command string, extra ...string) string {
	return `Name: site
Services:
  - Name: site
    Services:
      - Name: web
        Command: ` + command + `
        Instances: {Min: 0, Default: 2}
        ` + strings.Join(extra, "\n        ") + "\n"
}

const (
	idle = "exec sleep 600"
	// passing makes an instance healthy sooner than staying up does.
	passing = "HealthChecks: {up: {Script: 'true', Interval: 0.2}}"
)

func (c *cluster) apply(template string, flags ...string) outcome {
	return c.feed(template, append([]string{"apply", "-"}, flags...)...)
}

func (c *cluster) applyAndWait(template string) outcome {
	c.t.Helper()
	got := c.apply(template, "--wait")
	require.Zero(c.t, got.code, got.stderr)
	return got
}

func (c *cluster) revisions() []api.Revision { return read[[]api.Revision](c, "history", "site") }

func TestApplyingAndReverting(t *testing.T) {
	c := startCluster(t)
	first := c.save("site.yaml", site(idle, passing, `ConfigFiles: {a: {Filename: /a.conf, Content: "one\ntwo\n"}}`))
	assert.Regexp(t, `(?s)^prod/site: would be created as revision 1\n.*\+ prod/site/web\n.*start +prod/site/web/1 +\S`,
		c.ok("apply", first, "--deployment", "prod", "--dry-run"))
	assert.Empty(t, read[[]api.ServiceSummary](c, "service", "list"))

	created := c.run("apply", first, "--deployment", "prod", "--wait")
	require.Zero(t, created.code, created.stderr)
	assert.Contains(t, created.stderr, "prod/site/web: 2/2 updated, 2 healthy\nprod/site: revision 1 is healthy.\n")
	assert.Regexp(t, `web/1 .* started +up +passed .* healthy `, c.ok("service", "status", "web"))
	again := c.run("apply", first, "--deployment", "prod", "--wait")
	assert.Equal(t, "Nothing changed\n", again.stdout)
	assert.Contains(t, again.stderr, "revision 1 is healthy")

	second := c.save("site.yaml", site("exec sleep 601", passing, `ConfigFiles: {a: {Filename: /a.conf, Content: "one\nthree\n"}}`))
	c.fails(1, "revision", "apply", second, "--deployment", "prod", "--if-revision", "7")
	updated := read[struct {
		api.Outcome
		Rollouts []api.Rollout
	}](c, "apply", second, "--deployment", "prod", "--if-revision", "1", "--wait")
	assert.Len(t, updated.Steps, 2)
	require.Len(t, updated.Rollouts, 1)
	assert.Equal(t, api.RolloutHealthy, updated.Rollouts[0].State)

	assert.Regexp(t, `\n2 +Y +\S+ +healthy +apply\n1 +N `, c.ok("history", "prod"))
	assert.Regexp(t, `(?s)Cause: +apply.* -two\n +\+three\n`, c.ok("history", "web", "2"))
	assert.Contains(t, c.ok("revert", "prod", "--dry-run"), "exec sleep 601 -> exec sleep 600")
	assert.Len(t, c.revisions(), 2)
	assert.Contains(t, c.ok("revert", "prod", "1", "--wait"), "updated to revision 3")
	assert.Equal(t, idle, c.service("web").Startup)

	for _, command := range []string{"history", "revert"} {
		c.fails(1, "99", command, "site", "99")
		c.fails(2, "not a revision's number", command, "site", "0")
		c.fails(1, "application not found", command, "absent")
		c.fails(2, "name is empty", command, "")
	}
	c.ok("apply", first, "--deployment", "test")
	c.fails(1, "multiple results found", "revert", "site")
}

func TestABadApplyChangesNothing(t *testing.T) {
	c := startCluster(t)
	good, broken := c.save("site.yaml", site(idle)), c.save("broken.yaml", site(idle, "RAMCommitment: lots"))
	c.fails(1, broken+":8", "apply", broken)
	c.fails(1, "nowhere", "apply", good, "--pool", "nowhere")
	c.fails(1, "absent", "apply", c.save("site.yaml", site(idle, "Secrets: [{Name: absent}]")))
	c.fails(1, "web", "apply", c.save("site.yaml", site(idle, "DependsOn: [web]")))
	c.fails(1, "no such file", "apply", good+"x")
	c.fails(1, "holds no service.json", "apply", t.TempDir())
	c.fails(1, "stdin is empty", "apply", "-")
	c.fails(2, "--deployment is empty", "apply", good, "--deployment=")
	c.fails(2, "--if-revision", "apply", good, "--if-revision", "0")
	c.fails(2, "OLD,NEW", "apply", good, "--map", "a")
	c.fails(2, "choose one", "apply", good, "--dry-run", "--wait")
	assert.Empty(t, read[[]api.ServiceSummary](c, "service", "list"))
}

func TestAFailedUpdateExitsWithItsCause(t *testing.T) {
	c := startCluster(t)
	c.applyAndWait(site(idle, passing))
	failed := c.apply(site("echo no $((6*7)) here; exit 3", "Update: {DeadlineSeconds: 5}"), "--wait")
	assert.Equal(t, 1, failed.code)
	assert.Regexp(t, `(?s)revision 2 failed: .*The last output of site/site/web/\d:.*\| no 42 here.*reverted by revision 3 \(.* 1\)`, failed.stderr)
	assert.Equal(t, idle, c.service("web").Startup)
	assert.Regexp(t, `(?s)reverted by revision 3.*\| no 42 here`, c.ok("history", "site", "2"))
}

func TestACanaryWaitsForItsPromotion(t *testing.T) {
	c := startCluster(t)
	c.applyAndWait(site(idle, passing))
	assert.NotContains(t, c.run("promote", "site").stdout, "Promoted")
	c.fails(1, "application not found", "promote", "absent")

	assert.Contains(t, c.applyAndWait(site("exec sleep 601", passing, "Update: {Canary: 1}")).stderr, "serviced promote site/site")
	assert.Contains(t, c.ok("service", "status"), "started,updating")
	assert.Equal(t, "Promoted revision 2 of site/site", c.ok("promote", "site", "--wait"))
	assert.Equal(t, api.RolloutHealthy, c.revisions()[0].State)
}

// relay is a second address of the master, which goes away when cut is called.
func (c *cluster) relay() (endpoints string, cut func()) {
	settings, err := conf.Read(c.config)
	require.NoError(c.t, err)
	listener, err := new(net.ListenConfig).Listen(c.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(c.t, err)
	var relaying sync.WaitGroup
	relaying.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			defer near.Close()
			far, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", settings.Endpoints[0])
			if err != nil {
				return
			}
			defer far.Close()
			go func() { _, _ = io.Copy(near, far) }()
			go func() { _, _ = io.Copy(far, near) }()
		}
	})
	cut = func() { listener.Close(); relaying.Wait() }
	c.t.Cleanup(cut)
	return listener.Addr().String() + "," + settings.Endpoints[0], cut
}

func TestHowAWaitEnds(t *testing.T) {
	c := startCluster(t)
	gate := filepath.Join(t.TempDir(), "gate")
	check := "HealthChecks: {gate: {Script: 'test -e " + gate + "', Interval: 0.2}}"
	first, second := c.save("site.yaml", site(idle, check)), c.save("site.yaml", site("exec sleep 601", check))

	interrupted := c.begin("apply", first, "--wait")
	interrupted.awaitSaying("2/2 updated, 0 healthy")
	interrupted.interrupt()
	interrupted.ends(1, "the update carries on")

	overtaken := c.begin("apply", first, "--wait")
	overtaken.awaitSaying("0 healthy")
	endpoints, cut := c.relay()
	patient := c.begin("apply", second, "--wait", "--endpoint", endpoints)
	overtaken.ends(1, "revision 1 was superseded")

	patient.awaitSaying("0 healthy")
	cut()
	c.write(gate, "")
	patient.ends(0, "revision 2 is healthy")

	require.NoError(t, os.Remove(gate))
	c.await("the check is seen to fail", func() bool {
		return slices.Contains(lines(c.ok("service", "status", "--show-fields", "Health,HC Fail")), "unhealthy X")
	})
}

func TestCompose(t *testing.T) {
	c := startCluster(t)
	file := c.save("blog/compose.yaml", "services:\n  web:\n    image: web:1\n    cap_add: [NET_ADMIN]\n")
	compiled := c.run("template", "compile", file, "--map", "web:1,web:2", "--map", "other,")
	assert.Contains(t, compiled.stdout, `"ImageID": "web:2"`)
	assert.Regexp(t, `(?s)warning: .*cap_add.*warning: .*"other"`, compiled.stderr)
	assert.Regexp(t, c.ok("template", "add", filepath.Dir(file))+" +blog", c.ok("template", "list"))

	applied := c.run("apply", filepath.Dir(file), "--map", "web:1,web:3")
	assert.Zero(t, applied.code, applied.stderr)
	assert.Equal(t, 1, strings.Count(applied.stderr, "cap_add"))
	assert.Regexp(t, `wait +blog/blog/web/0 .*\S`, applied.stdout, "no host runs containers")
	assert.Equal(t, "web:3", c.service("web").ImageID)
	assert.Contains(t, c.ok("apply", file, "--map", "web:1,web:3"), "Nothing changed")
	c.fails(1, "compose.yaml", "apply", c.save("blog/compose.yaml", "services:\n  web: 7\n"))
}
