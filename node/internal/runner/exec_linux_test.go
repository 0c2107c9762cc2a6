package runner

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/terminal"
	"serviced/internal/testbed"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// operator is the client's end of a command.
type operator struct {
	terminal.Conn
	h                       *host
	flow                    *terminal.Flow
	stdout, stderr, notices transcript
	done                    chan struct{}
	code                    int
	err                     error
}

func framePipes() (near, far terminal.Conn) {
	upOut, upIn := io.Pipe()
	downOut, downIn := io.Pipe()
	hangUp := func() { _, _ = upIn.Close(), downIn.Close() }
	return terminal.NewPipe(downOut, upIn, terminal.MaxRequest, hangUp), terminal.NewPipe(upOut, downIn, terminal.MaxRequest, hangUp)
}

func (h *host) exec(order domain.TaskOrder) *operator {
	near, far := framePipes()
	o := &operator{Conn: near, h: h, flow: terminal.NewFlow(near), done: make(chan struct{})}
	order.Runtime = h.runtime
	runner := h.runner
	go func() {
		defer far.Close()
		o.code, o.err = runner.Exec(context.Background(), order, far)
	}()
	go func() {
		defer close(o.done)
		sinks := map[terminal.Kind]io.Writer{terminal.Stdout: &o.stdout, terminal.Stderr: &o.stderr, terminal.Notice: &o.notices, terminal.Started: io.Discard}
		for frame, err := o.flow.Next(); err == nil; frame, err = o.flow.Next() {
			_, _ = sinks[frame.Kind].Write(frame.Payload)
		}
	}()
	h.t.Cleanup(near.Close)
	return o
}

func (h *host) attach(key string, args ...string) *operator {
	return h.exec(domain.TaskOrder{Key: key, Task: domain.Task{Args: args}})
}

func (h *host) shell(spec domain.InstanceSpec, task domain.Task) *operator {
	if spec.Path = "test/App/web"; h.runtime == domain.RuntimeDocker && spec.Image == "" {
		spec.Image = testbed.BusyboxImage
	}
	return h.exec(domain.TaskOrder{Spec: &spec, Task: task})
}

func (o *operator) wait() *operator {
	o.h.t.Helper()
	o.h.eventually("the command ends", func() bool { return await.Closed(o.done) })
	return o
}

// exits returns the standard output of a command that must exit with that code.
func (o *operator) exits(code int) string {
	o.h.t.Helper()
	require.NoError(o.h.t, o.wait().err)
	assert.Equal(o.h.t, code, o.code, "%s %s", &o.stderr, &o.notices)
	return o.stdout.String()
}

func (o *operator) awaitSaying(in *transcript, text string) {
	o.h.t.Helper()
	o.h.eventually("the command says "+text, func() bool { return strings.Contains(in.String(), text) })
}

func (o *operator) types(text string) {
	_, err := io.WriteString(o.flow.Writer(terminal.Stdin), text)
	require.NoError(o.h.t, err)
}

func (h *host) awaitNoShells() {
	h.t.Helper()
	h.eventually("no shell is left", func() bool {
		keys, err := instance.List(h.runner.shellRoot(h.runtime))
		return err == nil && len(keys) == 0 && (h.runtime != domain.RuntimeDocker || len(h.containers(dockerEngine(h.t))) == len(h.directories()))
	})
}

func TestExecInAnInstance(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		key := h.add(domain.InstanceSpec{
			Command: "echo ready; " + forever, Environment: []string{"COLOUR=red"},
			Secrets: []domain.Secret{{SecretUse: domain.SecretUse{Name: "pw", Variable: "PASSWORD"}, Value: []byte("hush")}},
		})
		h.await(key, domain.InstanceStarted)

		o := h.attach(key, "sh", "-c", `echo $COLOUR $PASSWORD $SERVICED_IS_SERVICE_SHELL "$1"; echo oops >&2; exit 7`, "sh", "$(a b)")
		assert.Equal(t, "red hush false $(a b)\n", o.exits(7))
		assert.Equal(t, "oops\n", o.stderr.String())
		h.attach(key, "sh", "-c", "kill -9 $$").exits(137)
		o = h.attach(key, "no-such-program")
		o.exits(127)
		assert.Contains(t, o.notices.String(), `"no-such-program" is not found`)
		h.attach(key, "/etc/passwd").exits(126)
		assert.ErrorContains(t, h.attach("other-0-1", "true").wait().err, "is gone")

		data := bytes.Repeat([]byte("\x00\xff\r\n\x04\x03binary"), 200_000)
		o = h.attach(key, "cat")
		o.types(string(data))
		require.NoError(t, o.Send(terminal.Frame{Kind: terminal.StdinEnd}))
		assert.True(t, o.exits(0) == string(data), "what comes out differs from what went in") //nolint:testifylint // too long to print

		o = h.exec(domain.TaskOrder{Key: key, Task: domain.Task{Terminal: &domain.Terminal{Window: domain.Window{Rows: 30, Columns: 90}, Type: "vt100"}}})
		o.types("echo $TERM $(stty size)\n")
		o.awaitSaying(&o.stdout, "vt100 30 90")
		require.NoError(t, o.Send(terminal.Encode(terminal.Resize, domain.Window{Rows: 41, Columns: 123})))
		s := newSleeper()
		o.types("stty size; " + string(s) + "\n")
		o.awaitSaying(&o.stdout, "41 123")
		h.awaitOne(s)
		o.types("\x03")
		h.awaitNone(s)
		o.types("exit 4\n")
		o.exits(4)

		o = h.attach(key, strings.Fields(string(s))...)
		h.awaitOne(s)
		assert.Zero(t, h.last().Instances[key].Restarts)
		h.order(key, domain.OrderStop)
		assert.ErrorContains(t, o.wait().err, "stopped or killed")
		assert.Empty(t, s.pids())
		h.await(key, domain.InstanceStopped)
		assert.ErrorContains(t, h.attach(key, "true").wait().err, "it is stopped")
	})
}

func TestExecLeavesNothingWhenTheClientGoes(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		key := h.add(command(forever))
		h.await(key, domain.InstanceStarted)
		for _, order := range []domain.TaskOrder{{Key: key}, {}} {
			stubborn, stray := newSleeper(), newSleeper()
			order.Task.Script = "trap '' HUP TERM; setsid " + string(stray) + " & " + string(stubborn) + "; true"
			var o *operator
			if order.Key == "" {
				o = h.shell(command(forever), order.Task)
			} else {
				o = h.exec(order)
			}
			h.awaitOne(stubborn)
			h.awaitOne(stray)
			o.types(strings.Repeat("unread", 40_000))
			o.Close()
			h.awaitNone(stubborn)
			h.awaitNone(stray)
		}
		h.awaitNoShells()
		assert.Zero(t, h.await(key, domain.InstanceStarted).Restarts)
	})
}

func TestExecInANewPlace(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		spec := domain.InstanceSpec{
			Command: "no-such-program", Environment: []string{"COLOUR=red"},
			Files:        []domain.ConfigFile{{Filename: "/etc/app.conf", Content: "setting\n"}},
			Secrets:      []domain.Secret{{SecretUse: domain.SecretUse{Name: "pw", File: "/run/secrets/pw"}, Value: []byte("hush\n")}},
			Prereqs:      []domain.Prereq{{Name: "twice", Script: "test -e tried || { touch tried; echo not yet; exit 1; }"}},
			HealthChecks: map[string]domain.HealthCheck{"never": {Script: "touch checked; false", Interval: 0.01, KillCountLimit: 1}},
		}
		stray := newSleeper()
		o := h.shell(spec, domain.Task{
			Script: "setsid " + string(stray) + " & cat etc/app.conf run/secrets/pw; ls tried; echo $COLOUR $SERVICED_IS_SERVICE_SHELL; read line; test ! -e checked && printf '<%s>'\n",
			Args:   []string{"a b", "; false"},
		})
		o.awaitSaying(&o.stdout, "red true")
		assert.Contains(t, o.notices.String(), `waiting for the prereq "twice": exit status 1`)
		units, err := h.runner.drivers[h.runtime].List(t.Context())
		require.NoError(t, err)
		assert.Empty(t, units, "it is no instance")
		o.types("\n")
		assert.Equal(t, "setting\nhush\ntried\nred true\n<a b><; false>", o.exits(0))
		assert.Empty(t, stray.pids())
		h.awaitNoShells()

		if h.runtime == domain.RuntimeDocker || os.Geteuid() == 0 {
			assert.Equal(t, "65534\n", h.shell(command(forever), domain.Task{User: "nobody", Args: []string{"id", "-u"}}).exits(0))
		}
		assert.ErrorContains(t, h.shell(command(forever), domain.Task{User: "no-such-user"}).wait().err, "no-such-user")

		s := newSleeper()
		o = h.shell(command(forever), domain.Task{Script: string(s)})
		h.awaitOne(s)
		h.halt()
		assert.ErrorContains(t, o.wait().err, "the agent is stopping")
		assert.Empty(t, s.pids())
		h.awaitNoShells()
	})
}

// TestShellsGoWithTheAgent drops the link, as the kernel does for an agent that is killed, and does none of the agent's tidying.
func TestShellsGoWithTheAgent(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		open := func(key string, s sleeper) *driver.Link {
			spec := &domain.InstanceSpec{Command: forever}
			if h.runtime == domain.RuntimeDocker {
				spec.Image = testbed.BusyboxImage
			}
			supervisor, err := h.runner.copies.Current()
			require.NoError(t, err)
			launch := driver.Launch{Key: key, Dir: instance.At(h.runner.shellRoot(h.runtime), key), Spec: spec, Supervisor: supervisor}
			require.NoError(t, launch.Dir.Create())
			errand := &instance.Errand{Fresh: true, Task: domain.Task{Script: string(s)}}
			link, err := h.runner.drivers[h.runtime].(driver.Executor).Open(t.Context(), launch, errand)
			require.NoError(t, err)
			t.Cleanup(link.Drop)
			require.NoError(t, terminal.NewPipe(link.Out, link.In, terminal.MaxRequest, link.Drop).Send(terminal.Encode(terminal.Request, errand)))
			h.awaitOne(s)
			return link
		}
		s := newSleeper()
		open("dropped", s).Drop()
		h.awaitNone(s)
		if h.runtime == domain.RuntimeDocker {
			h.eventually("the engine removes the container", func() bool { return len(h.containers(dockerEngine(t))) == 0 })
			open("missed", s) // as if the engine had not noticed
		}
		require.NoError(t, os.MkdirAll(filepath.Join(h.runner.shellRoot(h.runtime), "halfmade", "work"), 0o700))
		h.halt()
		h.boot()
		h.awaitNoShells()
		h.awaitNone(s)
	})
}

func TestExecInAnImageWithNoShell(t *testing.T) {
	h, engine := dockerHost(t)
	files := busyboxFiles(t)
	binary := files[slices.IndexFunc(files, func(f testbed.ImageFile) bool { return f.Path == "bin/busybox" })]
	require.NoError(t, engine.ImportImage("shell-less:1", []testbed.ImageFile{binary}))
	spec := domain.InstanceSpec{Image: "shell-less:1", Command: "busybox sleep 3600"}
	key := h.add(spec)
	h.await(key, domain.InstanceStarted)

	assert.ErrorContains(t, h.attach(key).wait().err, "the image has no shell")
	assert.Equal(t, "hello\n", h.attach(key, "busybox", "echo", "hello").exits(0))
	spec.Command = ""
	assert.Equal(t, "a b c\n", h.shell(spec, domain.Task{Script: "busybox echo 'a b'", Args: []string{"c"}}).exits(0))
	assert.ErrorContains(t, h.shell(spec, domain.Task{Script: "busybox echo $HOME"}).wait().err, "no /bin/sh")
	h.awaitNoShells()
}
