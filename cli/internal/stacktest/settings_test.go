package stacktest

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestPausingAndCloning(t *testing.T) {
	c := startCluster(t)
	c.applyAndWait(site(idle, passing, "Snapshot: {Pause: 'true', Resume: 'true'}"))
	assert.Equal(t, "Scheduled 1 service(s) to pause", c.ok("service", "pause", "web"))
	assert.Equal(t, "Service(s) already paused", c.ok("service", "pause", "web"))
	c.await("it is paused", func() bool {
		return c.ok("service", "status", "web/1", "--show-fields", "Status") == "Status\npaused"
	})
	c.fails(2, "names one instance", "service", "pause", "web/1")
	c.ok("service", "start", "web")
	c.awaitStarted("web", 2)

	clone := c.service(c.ok("service", "clone", "web", "--suffix", "-b"))
	assert.Equal(t, []any{"web-b", idle, domain.DesiredStop}, []any{clone.Name, clone.Startup, clone.DesiredState})
	assert.Regexp(t, `^web-\w{12}$`, c.service(c.ok("service", "clone", "web")).Name)
	c.fails(1, "web-b", "service", "clone", "web", "--suffix", "-b")
	c.fails(1, "/", "service", "clone", "web", "--suffix", "/x")
}

func TestVariables(t *testing.T) {
	c := startCluster(t)
	c.apply(site(idle, "Context: {port: 80, list: [a]}"))
	variable := func(args ...string) []string { return append([]string{"service", "variable"}, args...) }
	assert.Equal(t, c.service("web").ID, c.ok(variable("set", "web", "opts", "--", "-x\ny")...))
	assert.Equal(t, "list [\"a\"]\nopts -x\\ny\nport 80", c.ok(variable("list", "eb", "--np")...))
	assert.Equal(t, "-x\ny", c.ok(variable("get", "web", "opts")...))
	assert.Equal(t, 80, read[int](c, variable("get", "web", "port")...))
	c.ok(variable("unset", "web", "opts")...)

	c.fails(1, `no variable "opts"; it has list, port`, variable("get", "web", "opts")...)
	c.fails(1, `no variable "opts"`, variable("unset", "web", "opts")...)
	c.fails(2, "name is empty", variable("set", "web", "", "x")...)
	c.fails(2, "UTF-8", variable("set", "web", "a", "\xff")...)

	var racers sync.WaitGroup
	for i := range 6 {
		racers.Go(func() {
			got := c.run(variable("set", "site", fmt.Sprint("key", i), "x")...)
			assert.Zero(t, got.code, got.stderr)
		})
	}
	racers.Wait()
	assert.Len(t, read[map[string]string](c, variable("list", "site")...), 6, "no edit is lost")
}

func TestConfigFiles(t *testing.T) {
	c := startCluster(t)
	c.apply(site(idle, `ConfigFiles: {/a.conf: {Filename: /a.conf, Content: "n={{.InstanceID}}\n"}}`))
	edit := []string{"service", "config", "edit", "web", "/a.conf"}
	content := func() string { return c.ok("service", "config", "list", "web", "/a.conf") }
	assert.JSONEq(t, `{"ConfigFiles": ["/a.conf"]}`, c.ok("service", "config", "list", "web"))
	assert.JSONEq(t, `{"ConfigFiles": []}`, c.ok("service", "config", "list", "site"))
	assert.Equal(t, "n={{.InstanceID}}", content())
	assert.Equal(t, c.service("web").ID+"\n", c.feed("piped\n", edit...).stdout)

	c.fails(1, "it has /a.conf", "service", "config", "edit", "web", "/b.conf")
	c.fails(1, "stdin is empty", edit...)
	assert.Equal(t, 1, c.feed("{{", edit...).code)
	assert.Contains(t, c.feed("\xff", edit...).stderr, "not UTF-8")
	assert.Equal(t, "piped", content())

	t.Setenv("TMPDIR", t.TempDir())
	// editWhile keeps an editor open while someone else acts.
	editWhile := func(text string, other func()) *running {
		gate := filepath.Join(t.TempDir(), "gate")
		editor := c.begin(append(edit, "-e", "echo opened; until test -e "+gate+"; do sleep 0.05; done; echo "+text+" >")...)
		editor.awaitSaying("opened")
		defer c.write(gate, "")
		other()
		return editor
	}
	editWhile("mine", func() { c.ok("service", "variable", "set", "web", "key", "theirs") }).ends(0, "")
	assert.Equal(t, []string{"mine", "theirs"}, []string{content(), c.ok("service", "variable", "get", "web", "key")})
	editWhile("late", func() { c.feed("theirs\n", edit...) }).ends(1, "Your text is kept")
	assert.Equal(t, "theirs", content())
}
