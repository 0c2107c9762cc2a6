package imports_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/internal/route"
	"serviced/internal/terminal"
	"serviced/internal/testbed"
	"serviced/node/internal/instance"
	"serviced/node/internal/selfcopy"
	"serviced/node/internal/supervisor"
)

const (
	patience = time.Minute
	tick     = 20 * time.Millisecond
	binDir   = "/.serviced/bin"
	// bridgeIP is where containers find the engine's namespace.
	bridgeIP = "172.17.0.1"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "supervise" {
		os.Exit(supervisor.Main(os.Args[2:]))
	}
	os.Exit(m.Run())
}

// box is a container under a supervisor, with a database beside it that says "db" and reports what it hears.
type box struct {
	t      *testing.T
	engine *testbed.Engine
	self   selfcopy.Copy
	dir    instance.Dir
	id     string
	wiring *route.Wiring
	heard  chan string
}

func newBox(t *testing.T, engine *testbed.Engine, self selfcopy.Copy) *box {
	b := &box{t: t, engine: engine, self: self, dir: instance.At(t.TempDir(), "web-0-1"), heard: make(chan string, 100)}
	listener, err := engine.Namespace().Listen("tcp", bridgeIP+":0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = fmt.Fprintln(conn, "db")
			if said, _ := io.ReadAll(conn); len(said) > 0 {
				b.heard <- string(said)
			}
			_ = conn.Close()
		}
	}()
	legs := []route.Leg{{Peer: "h/db", Port: listener.Addr().(*net.TCPAddr).AddrPort().Port()}}
	b.wiring = &route.Wiring{
		Peers:     map[string]route.Peer{"h/db": {HostID: "h", Key: "db", IP: bridgeIP}},
		Listeners: []route.Listener{{Port: 3306, Import: "sql", Legs: legs}},
		Names:     []route.Name{{Name: "db", Peers: []string{"h/db"}}, {Name: "zk1", Ports: map[uint16][]route.Leg{2181: legs}}},
		Own:       []string{"web"},
	}
	require.NoError(t, b.dir.Create())
	require.NoError(t, b.dir.WriteWiring(b.wiring))
	return b
}

func (b *box) port() uint16 { return b.wiring.Listeners[0].Legs[0].Port }

func (b *box) create(word string, host container.HostConfig) {
	host.Binds = []string{
		b.self.Dir + ":" + binDir + ":ro", b.dir.Control() + ":" + instance.Mount.Control() + ":ro", b.dir.StatusFile() + ":" + instance.Mount.StatusFile(),
	}
	config := &container.Config{Image: testbed.BusyboxImage, Entrypoint: b.self.Command(binDir, "supervise", word), OpenStdin: word == instance.ErrandWord}
	created, err := b.engine.Client().ContainerCreate(b.t.Context(), config, &host, nil, nil, "")
	require.NoError(b.t, err)
	b.id = created.ID
}

func planOf(command string) *instance.Plan {
	return &instance.Plan{Runtime: domain.RuntimeDocker, WorkDir: "/", Command: command, Names: true}
}

func (b *box) start(plan *instance.Plan, host container.HostConfig) {
	require.NoError(b.t, b.dir.WritePlan(plan))
	b.create(string(instance.Mount), host)
	require.NoError(b.t, b.engine.Client().ContainerStart(b.t.Context(), b.id, container.StartOptions{}))
	b.awaitMessage("")
}

func (b *box) awaitMessage(part string) {
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		status, _ := b.dir.ReadStatus()
		assert.Equal(t, domain.InstanceStarted, status.State, status.Message)
		assert.Contains(t, status.Message, part)
	}, patience, tick)
}

// attach runs a script as `service attach` does, and returns its output.
func (b *box) attach(script string) string {
	api := b.engine.Client()
	created, err := api.ContainerExecCreate(b.t.Context(), b.id, container.ExecOptions{
		Cmd: b.self.Command(binDir, "supervise", instance.ErrandWord), AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	require.NoError(b.t, err)
	stream, err := api.ContainerExecAttach(b.t.Context(), created.ID, container.ExecAttachOptions{})
	require.NoError(b.t, err)
	defer stream.Close()
	return b.converse(stream.Reader, stream.Conn, instance.Errand{Plan: planOf(""), Task: domain.Task{Script: script}})
}

func (b *box) converse(from io.Reader, to net.Conn, errand instance.Errand) string {
	out, written := io.Pipe()
	defer out.Close()
	go func() {
		_, err := stdcopy.StdCopy(written, os.Stderr, from)
		written.CloseWithError(err)
	}()
	require.NoError(b.t, to.SetDeadline(time.Now().Add(patience)))
	command := terminal.NewPipe(out, to, terminal.MaxRequest, func() {})
	defer command.Close()
	require.NoError(b.t, command.Send(terminal.Encode(terminal.Request, errand)))
	var output bytes.Buffer
	for {
		frame, err := command.Receive()
		require.NoError(b.t, err, output.String())
		switch frame.Kind {
		case terminal.Exit:
			return output.String()
		case terminal.Stdout, terminal.Stderr, terminal.Notice:
			output.Write(frame.Payload)
		}
	}
}

// hasNetAdmin looks at every set of every thread in the container.
func hasNetAdmin(t *testing.T, listing string) (held bool) {
	require.Contains(t, listing, "CapBnd")
	for line := range strings.Lines(listing) {
		set, err := strconv.ParseUint(strings.Fields(line)[1], 16, 64)
		require.NoError(t, err, line)
		held = held || set&(1<<unix.CAP_NET_ADMIN) != 0
	}
	return held
}

const (
	listCapabilities = "cat /proc/[0-9]*/task/*/status 2>/dev/null | grep ^Cap"
	ask              = "ask() { nc $1 $2 </dev/null; }; "
)

func TestInAContainer(t *testing.T) {
	t.Parallel()
	engine := testbed.EngineForTest(t)
	self, err := selfcopy.NewStore(t.TempDir()).Current()
	require.NoError(t, err)
	netAdmin := container.HostConfig{CapAdd: []string{"NET_ADMIN"}}
	run := func(name string, test func(*testing.T, *box)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newBox(t, engine, self))
		})
	}

	run("an instance", func(t *testing.T, b *box) {
		plan := planOf(fmt.Sprintf(`trap 'echo goodbye | nc db %d; exit' TERM; nc -ll -p %[1]d -e echo web & wait`, b.port()))
		plan.Files = []domain.ConfigFile{{Filename: "/etc/hosts", Content: "127.0.0.1 localhost mine\n"}}
		plan.Prereqs = []domain.Prereq{{Name: "db", Script: ask + "ask localhost 3306 >>/tmp/first; ask zk1 2181 >>/tmp/first"}}
		b.start(plan, netAdmin)
		assert.Equal(t, "db\ndb\n", b.attach("cat /tmp/first"), "both work at the first try of a prereq")
		assert.Equal(t, "web\nweb\ndb\n", b.attach(ask+fmt.Sprintf("until ask mine %d 2>/dev/null; do sleep 0.05; done; ask web %[1]d; ask db %[1]d", b.port())))
		assert.False(t, hasNetAdmin(t, b.attach(listCapabilities)))
		assert.NotContains(t, b.attach("env; cat /proc/$(pidof nc)/environ"), "SERVICED_NAMES")

		b.wiring.Listeners = append(b.wiring.Listeners, route.Listener{Port: b.port(), Import: "clash"})
		require.NoError(t, b.dir.WriteWiring(b.wiring))
		b.awaitMessage(`the import "clash" cannot listen`)

		require.NoError(t, engine.Client().ContainerStop(t.Context(), b.id, container.StopOptions{Timeout: new(int(patience.Seconds()))}))
		select {
		case said := <-b.heard:
			assert.Equal(t, "goodbye\n", said)
		case <-time.After(patience):
			t.Error("the command could not connect while it was stopping")
		}
	})
	run("privileged", func(t *testing.T, b *box) {
		b.start(planOf("sleep 3600"), container.HostConfig{CapAdd: []string{"NET_ADMIN", "SYS_ADMIN"}}) // an engine that is itself confined cannot give all
		assert.Equal(t, "db\n", b.attach(ask+"ask zk1 2181"))
		assert.True(t, hasNetAdmin(t, b.attach("grep ^Cap /proc/$(pidof sleep)/status")))
	})
	run("with no rule", func(t *testing.T, b *box) {
		b.start(planOf("sleep 3600"), container.HostConfig{})
		b.awaitMessage("host names do not work here: the container was not given NET_ADMIN")
		assert.Equal(t, "db\n0\n", b.attach(ask+"ask localhost 3306; grep -c zk1 /etc/hosts"))
	})
	run("a shell", func(t *testing.T, b *box) {
		b.create(instance.ErrandWord, netAdmin)
		stream, err := engine.Client().ContainerAttach(t.Context(), b.id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
		require.NoError(t, err)
		defer stream.Close()
		require.NoError(t, engine.Client().ContainerStart(t.Context(), b.id, container.StartOptions{}))
		task := domain.Task{Script: ask + "ask localhost 3306; ask zk1 2181; " + listCapabilities}
		capabilities, reached := strings.CutPrefix(b.converse(stream.Reader, stream.Conn, instance.Errand{Plan: planOf(""), Task: task, Fresh: true}), "db\ndb\n")
		require.True(t, reached, capabilities)
		assert.False(t, hasNetAdmin(t, capabilities))
	})
}
