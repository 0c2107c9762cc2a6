//go:build e2e && linux

package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

// A daemon is a serviced that can be stopped and started again on the same data.
type daemon struct {
	*machine
	operator *operator
	// program is what comes before args, and namespaces are the flags of those that it gets to itself.
	program    []string
	namespaces uintptr
	args       []string
	env        []string
	process    *testbed.Process
}

// daemon prepares one for a machine. It is killed when the test ends, and its log shown if that failed.
func (o *operator) daemon(m *machine, args ...string) *daemon {
	d := &daemon{machine: m, operator: o, program: []string{binary()}}
	d.args = slices.Concat(args, []string{"--data-dir", d.dataDir()})
	if m.engine != nil {
		d.env = []string{"DOCKER_HOST=" + m.engine.Host()}
	}
	o.t.Cleanup(func() {
		d.process.Kill()
		d.killGateways()
		if o.t.Failed() && d.process != nil {
			o.t.Log(testbed.Tail(d.logFile(), 60), testbed.Tail(d.dataDir()+"/agent/gateway/log", 20))
		}
	})
	return d
}

// killGateways frees the machine's ports, which its gateway holds even without an agent.
func (d *daemon) killGateways() {
	for _, pid := range d.gateways() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
	}
}

func (d *daemon) gateways() []int {
	return processes(func(dir string) bool {
		program, _ := os.Readlink(dir + "/exe")
		return strings.HasPrefix(program, d.dataDir()+"/agent/gateway/")
	})
}

func (d *daemon) dataDir() string { return d.operator.scratch.Path(d.name) }

func (d *daemon) logFile() string { return d.operator.scratch.Path(d.name + ".log") }

func (d *daemon) adminFile() string { return d.dataDir() + "/admin.conf" }

// start takes arguments that are needed only this once.
func (d *daemon) start(once ...string) {
	d.operator.t.Helper()
	cmd := d.operator.command(d.program[0], slices.Concat(d.program[1:], d.args, once)...)
	cmd.Env, cmd.SysProcAttr.Cloneflags = append(cmd.Env, d.env...), d.namespaces
	if d.args[0] == "dev" {
		cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM // so that it takes its instances with it
	}
	var err error
	d.process, err = testbed.StartLogged(d.network, cmd, d.logFile())
	require.NoError(d.operator.t, err)
}

func (d *daemon) awaitAdminFile() {
	d.operator.t.Helper()
	require.NoError(d.operator.t, d.process.Await(func() error {
		_, err := os.Stat(d.adminFile())
		return err
	}))
}

func (d *daemon) awaitLogged(words string) {
	d.operator.t.Helper()
	eventually(d.operator.t, d.name+" logs "+words, func() error {
		log, err := os.ReadFile(d.logFile())
		return expect(strings.Contains(string(log), words), "it has logged: %s (%v)", log, err)
	})
}

// stop requires that the daemon ends cleanly on a signal.
func (d *daemon) stop(sig syscall.Signal) {
	d.operator.t.Helper()
	require.NoError(d.operator.t, d.process.Stop(sig))
}

func (d *daemon) kill() { d.process.Kill() }

func (d *daemon) signal(sig syscall.Signal) {
	d.operator.t.Helper()
	require.NoError(d.operator.t, d.process.Signal(sig))
}
