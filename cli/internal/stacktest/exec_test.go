package stacktest

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/term"

	"serviced/cli"
)

const workshop = `Name: workshop
Services:
  - Name: workshop
    Services:
      - Name: web
        Command: exec sleep 600
        Instances: 2
        Environment: [COLOUR=red]
        Actions:
          greet: echo instance {{.InstanceID}} greets
          fail: exit 9
      - Name: db
        Command: exec sleep 600
        Instances: 1
        Launch: manual
        ConfigFiles: {/etc/db.conf: {Filename: /etc/db.conf, Content: "{{.Name}}\n"}}
        Secrets: [{Name: password, Variable: PASSWORD}]
        Commands:
          show: {Command: "cat etc/db.conf; printf '<%s>'", Description: Shows things}
          patch: {Command: "true", CommitOnSuccess: true}
      - Name: vault
        Command: exec sleep 600
        Instances: 1
        Launch: manual
        DisableShell: true
      - Name: picky
        Command: exec sleep 600
        Instances: 1
        Launch: manual
        Constraints: [disk=ssd]
`

func (c *cluster) deployStarted(template string) {
	c.t.Helper()
	c.ok("template", "deploy", c.ok("template", "add", c.save("app.yaml", template)), "default", "prod", "--start")
}

func startWorkshop(t *testing.T) *cluster {
	c := startCluster(t)
	require.Zero(t, c.feed("hush", "secret", "set", "password").code)
	c.deployStarted(workshop)
	c.awaitStarted("web", 2)
	return c
}

// beginOn is begin with streams of the test's choice.
func (c *cluster) beginOn(stdin io.Reader, stdout io.Writer, args ...string) *running {
	ctx, cancel := context.WithCancel(c.t.Context())
	r := &running{c: c, code: make(chan int, 1), interrupt: cancel}
	go func() {
		r.code <- cli.Run(ctx, append([]string{"serviced", "--config-file", c.config}, args...), stdin, stdout, &r.stderr)
	}()
	return r
}

func (c *cluster) awaitText(in *output, text string) {
	c.t.Helper()
	c.await(fmt.Sprintf("%q is printed", text), func() bool { return strings.Contains(in.String(), text) })
}

func TestAttachingAndActions(t *testing.T) {
	c := startWorkshop(t)
	assert.Equal(t, outcome{code: 5, stdout: "1 red\n", stderr: "oops\n"},
		c.run("service", "attach", "web/1", "sh", "-c", "echo $CONTROLPLANE_INSTANCE_ID $COLOUR; echo oops >&2; exit 5"))
	assert.Equal(t, "<-t><--help><--><$HOME x><>", c.ok("service", "attach", "web", "printf", "<%s>", "-t", "--help", "--", "$HOME x", ""))
	assert.Equal(t, outcome{code: 3, stdout: "0\n"}, c.feed("echo $CONTROLPLANE_INSTANCE_ID; exit 3", "service", "attach", "web"))
	assert.Equal(t, outcome{}, c.feed("unread", "service", "attach", "--interactive=false", "web", "cat"))
	assert.Equal(t, "24 80\r", c.ok("service", "attach", "-it", "web", "stty", "size"))

	data := strings.Repeat("\x00\xff\r\n\x04\x03binary", 200_000)
	echoed := c.feed(data, "service", "attach", "web", "cat") == outcome{stdout: data}
	assert.True(t, echoed, "what comes out differs from what went in")
	c.beginOn(iotest.ErrReader(os.ErrPermission), io.Discard, "service", "attach", "web", "cat").ends(1, "read the command's input")

	assert.Equal(t, "fail\ngreet", c.ok("service", "action", "web"))
	assert.Equal(t, "instance 1 greets $(you); --all", c.ok("service", "action", "web/1", "greet", "$(you);", "--all"))
	assert.Equal(t, outcome{code: 9}, c.run("service", "action", "web", "fail"))

	c.fails(1, `"greet"`, "service", "action", "web", "wave")
	c.fails(127, "not found", "service", "attach", "web", "no-such-program")
	c.fails(1, "no instance 7", "service", "attach", "web/7")
	c.fails(1, "service shell", "service", "attach", "db")
	c.fails(1, "only groups", "service", "attach", "workshop")
	c.fails(1, "UTF-8", "service", "attach", "web", "echo", "\xff")
	c.fails(2, "contradict", "service", "attach", "-t", "-T", "web")
}

func TestShellsAndCommands(t *testing.T) {
	c := startWorkshop(t)
	words := strings.Fields(c.ok("service", "shell", "db", "sh", "-c", "echo $PASSWORD $SERVICED_IS_SERVICE_SHELL $PWD"))
	assert.Equal(t, []string{"hush", "true"}, words[:2])
	assert.NoDirExists(t, filepath.Dir(words[2]))
	assert.Empty(t, c.instances("db"))

	assert.Equal(t, "db\n<a b><--user>", c.ok("service", "run", "db", "show", "a b", "--user"))
	assert.Regexp(t, `show +Shows things`, c.ok("service", "run", "db", "help"))
	assert.Contains(t, c.run("service", "run", "db", "patch").stderr, "CommitOnSuccess does nothing")
	assert.Contains(t, c.run("service", "run", "--logstash=false", "db", "show").stderr, "--logstash does nothing")
	c.fails(1, `"show"`, "service", "run", "db", "hide")
	c.fails(1, "DisableShell", "service", "shell", "vault", "true")
	c.fails(1, "--saveas", "service", "shell", "-s", "kept", "db")
	c.fails(1, "--mount", "service", "run", "--mount", "/tmp", "db", "show")
	c.fails(2, "whole service", "service", "shell", "web/1")
	c.fails(1, `2 not meeting the constraint "disk=ssd"`, "service", "shell", "picky", "true")

	where := []string{"service", "shell", "db", "printenv", "CONTROLPLANE_HOST_ID"}
	c.ok("service", "start", "db")
	home := c.awaitStarted("db", 1)[0].HostID
	for range 5 {
		assert.Equal(t, home, c.ok(where...))
	}
	c.ok("host", "cordon", home)
	other := c.ok(where...)
	assert.NotEqual(t, home, other)
	c.ok("host", "cordon", other)
	c.fails(1, "2 cordoned", where...)
}

func TestATerminalIsRawResizedAndRestored(t *testing.T) {
	c := startWorkshop(t)
	keyboard, tty, err := pty.Open()
	require.NoError(t, err)
	defer keyboard.Close()
	defer tty.Close()
	require.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 30, Cols: 100}))
	mode := func() term.State {
		state, err := term.GetState(int(tty.Fd()))
		require.NoError(t, err)
		return *state
	}
	cooked := mode()
	var screen output
	go func() { _, _ = io.Copy(&screen, keyboard) }()

	const script = `trap 'stty size' WINCH; trap 'exit 6' INT; stty size; while :; do sleep 0.05; done`
	r := c.beginOn(tty, tty, "service", "attach", "web", "sh", "-c", script)
	c.awaitText(&screen, "30 100")
	assert.NotEqual(t, cooked, mode())
	require.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 45, Cols: 133}))
	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGWINCH))
	c.awaitText(&screen, "45 133")
	_, err = keyboard.WriteString("\x03")
	require.NoError(t, err)
	r.ends(6, "")
	assert.Equal(t, cooked, mode())

	r = c.beginOn(tty, tty, "service", "shell", "web", "sh", "-c", "echo waiting; sleep 600")
	c.awaitText(&screen, "waiting")
	r.interrupt()
	r.ends(130, "")
	assert.Equal(t, cooked, mode())
	c.beginOn(tty, tty, "service", "attach", "-T", "web", "test", "-t", "1").ends(1, "")
}

// endless is input that never runs out.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestACommandEndsWithItsConnection(t *testing.T) {
	c := startWorkshop(t)
	endpoints, cut := c.relay()
	var said output
	r := c.beginOn(endless{}, &said, "--endpoint", endpoints, "service", "shell", "web", "sh", "-c", "echo $$ $PWD; exec sleep 600")
	c.awaitText(&said, "\n")
	words := strings.Fields(said.String())
	pid, err := strconv.Atoi(words[0])
	require.NoError(t, err)

	cut()
	r.ends(1, "lost the connection")
	c.await("nothing is left", func() bool {
		_, err := os.Stat(words[1])
		return err != nil && syscall.Kill(pid, 0) != nil
	})
	assert.Len(t, strings.Fields(said.String()), 2, "it is not run again on the next master")
	assert.Equal(t, "again", c.ok("--endpoint", endpoints, "service", "attach", "web", "echo", "again"))
}

// chatty prints a line in two parts when a file with its number appears. Instance 0 has the even numbers.
const chatty = `Name: chat
Services:
  - Name: chat
    Services:
      - Name: talk
        Command: |
          echo "hello $$"
          n={{.InstanceID}}
          while :; do
            if [ -e DIR/$n ]; then printf 'line '; sleep 0.05; echo $n; rm DIR/$n; n=$((n+2)); fi
            sleep 0.02
          done
        Instances: {Min: 0, Max: 4, Default: 2}
      - Name: whine
        Command: printf unfinished >&2; exec sleep 600
        Instances: 1
`

func TestMergedLogs(t *testing.T) {
	c, dir := startCluster(t), t.TempDir()
	c.deployStarted(strings.ReplaceAll(chatty, "DIR", dir))
	c.awaitStarted("talk", 2)
	say := func(n int) {
		c.write(filepath.Join(dir, strconv.Itoa(n)), "")
		c.await("the line is logged", func() bool { return strings.Contains(c.run("service", "logs", "talk").stdout, fmt.Sprintln("line", n)) })
	}
	for n := range 4 {
		say(n)
	}
	assert.Equal(t, "talk/0 | line 0\ntalk/1 | line 1\ntalk/0 | line 2\ntalk/1 | line 3", c.ok("service", "logs", "talk", "--tail", "2"))
	assert.Regexp(t, `^talk/0 \| \d{4}-\S+ line 2\n`, c.ok("service", "logs", "talk", "-n", "1", "-t"))
	assert.Contains(t, c.ok("service", "logs", "talk", "--json"), `{"Instance":"talk/1","Stderr":false,"Text":"line 3\n"}`)
	c.await("the group's output is complete", func() bool { return c.run("service", "logs", "chat").stderr == "whine/0 | unfinished\n" })
	assert.Equal(t, outcome{stderr: "unfinished"}, c.run("service", "logs", "whine"))

	endpoints, cut := c.relay()
	var followed output
	r := c.beginOn(nil, &followed, "--endpoint", endpoints, "service", "logs", "talk", "-f", "--tail", "1")
	c.awaitText(&followed, "talk/0 | line 2\n")
	c.awaitText(&followed, "talk/1 | line 3\n")
	cut()
	say(4)
	say(5)
	c.awaitText(&followed, "talk/0 | line 4\n")
	c.awaitText(&followed, "talk/1 | line 5\n")
	c.ok("service", "restart", "talk/1")
	c.awaitText(&followed, "talk/1 | hello")
	c.ok("service", "tune", "talk", "--instances", "3")
	c.awaitText(&followed, "talk/2 | hello")
	r.interrupt()
	r.ends(0, "")
	lines := slices.Sorted(strings.Lines(followed.String()))
	assert.Len(t, lines, 6, "nothing is repeated, and nothing before the tail is shown: %q", lines)
}

func TestAnUnreadableInstanceOnlyDrawsAWarning(t *testing.T) {
	c := startCluster(t)
	c.deployShop("--start")
	c.awaitStarted("web", 2)
	const spoil = "cd .. && rm output.log && ln -s output.log output.log"
	c.await("both have written", func() bool {
		got := c.run("service", "logs", "web")
		return strings.Count(got.stdout+got.stderr, " | ") == 4
	})
	c.ok("service", "attach", "web/0", "sh", "-c", spoil)

	got := c.run("service", "logs", "web")
	assert.Zero(t, got.code)
	assert.Equal(t, "web/1 | out 1\n", got.stdout)
	assert.Contains(t, got.stderr, "warning: cannot read web/0")

	var followed output
	r := c.beginOn(nil, &followed, "service", "logs", "web", "-f")
	c.awaitText(&followed, "web/1 | out 1\n")
	r.awaitSaying("warning: cannot read web/0")
	r.interrupt()
	r.ends(0, "")

	c.ok("service", "attach", "web/1", "sh", "-c", spoil)
	c.fails(1, "no instance could be read", "service", "logs", "web")
}
