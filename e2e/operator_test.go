//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

// An operator drives one cluster through the CLI.
type operator struct {
	t       *testing.T
	scratch *testbed.Scratch
	network *testbed.Namespace
	user    *syscall.Credential // nil for the test's own
	config  string
	// nap is what this operator's services pass to sleep, by which their processes are told from all others.
	nap string
}

func newOperator(t *testing.T, network *testbed.Namespace) *operator {
	t.Helper()
	scratch, err := testbed.NewScratch()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, scratch.Close()) })
	return &operator{t: t, scratch: scratch, network: network, nap: strconv.Itoa(1e8 + rand.IntN(1e8))}
}

func (o *operator) command(program string, args ...string) *exec.Cmd {
	cmd := o.scratch.Command(program, args...)
	cmd.Dir = o.scratch.Path()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: o.user}
	return cmd
}

// A result is how a command ended. The code is -1 if it had to be killed.
type result struct {
	stdout, stderr string
	code           int
}

func (o *operator) finish(network *testbed.Namespace, cmd *exec.Cmd, limit time.Duration) result {
	o.t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	process, err := testbed.Start(network, cmd)
	require.NoError(o.t, err)
	select {
	case <-process.Done():
	case <-time.After(limit):
		process.Kill()
	}
	return result{strings.TrimSpace(stdout.String()), strings.TrimSpace(stderr.String()), cmd.ProcessState.ExitCode()}
}

func (o *operator) cli(args ...string) *exec.Cmd {
	return o.command(binary(), append([]string{"--config-file", o.config}, args...)...)
}

func (o *operator) try(args ...string) (string, error) {
	o.t.Helper()
	r := o.finish(o.network, o.cli(args...), patience)
	return r.stdout, expect(r.code == 0, "serviced %s: exit %d: %s", strings.Join(args, " "), r.code, r.stderr)
}

// run requires that a CLI command succeeds, and returns its standard output.
func (o *operator) run(args ...string) string {
	o.t.Helper()
	out, err := o.try(args...)
	require.NoError(o.t, err)
	return out
}

// refused requires that a command fails promptly, and returns what it said.
func (o *operator) refused(network *testbed.Namespace, cmd *exec.Cmd) string {
	o.t.Helper()
	r := o.finish(network, cmd, prompt)
	require.Equal(o.t, 1, r.code, "the exit code of %s, which said: %s", cmd, r.stderr)
	assert.Empty(o.t, r.stdout)
	return r.stderr
}

func read[T any](o *operator, args ...string) (value T, err error) {
	out, err := o.try(append(args, "--json")...)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal([]byte(out), &value)
	return value, err
}

// awaitStatus waits until `serviced status` passes a check, and returns it.
func (o *operator) awaitStatus(what string, check func(api.Status) error) (status api.Status) {
	o.t.Helper()
	eventually(o.t, what, func() (err error) {
		if status, err = read[api.Status](o, "status"); err != nil {
			return err
		}
		return check(status)
	})
	return status
}

// awaitWell waits until so many masters and hosts are up, and nothing is unwell.
func (o *operator) awaitWell(masters, hosts int) api.Status {
	o.t.Helper()
	return o.awaitStatus("the cluster is well", func(s api.Status) error {
		errs := []error{
			expect(complaints(s) == "", "it says: %s", complaints(s)),
			expect(len(s.Masters) == masters && len(s.Hosts) == hosts, "%d masters and %d hosts", len(s.Masters), len(s.Hosts)),
		}
		for _, m := range s.Masters {
			errs = append(errs, expect(m.Up, "master %s is down", m.Name))
		}
		for _, p := range s.Pools {
			errs = append(errs, expect(p.Leader != "", "pool %s has no leader", p.ID))
		}
		for _, h := range s.Hosts {
			errs = append(errs, expect(h.State == api.HostUp && len(h.Runtimes) > 0, "host %s is %s, with the runtimes %v", h.Name, h.State, h.Runtimes))
		}
		return errors.Join(errs...)
	})
}

// awaitComplaint waits until the status mentions something, in any letter case.
func (o *operator) awaitComplaint(words string) {
	o.t.Helper()
	o.awaitStatus(fmt.Sprintf("the status says %q", words), func(s api.Status) error {
		return expect(strings.Contains(strings.ToLower(complaints(s)), strings.ToLower(words)), "it says: %s", complaints(s))
	})
}

func complaints(s api.Status) string {
	text := s.Stale
	for _, p := range s.Problems {
		text += "\n" + p.Subject + ": " + p.Message
	}
	return text
}

// awaitHost waits until a host is reported in a state.
func (o *operator) awaitHost(name string, state api.HostState) {
	o.t.Helper()
	o.awaitStatus(name+" is "+string(state), func(s api.Status) error {
		return expect(slices.ContainsFunc(s.Hosts, func(h api.Host) bool { return h.Name == name && h.State == state }), "the hosts are %+v", s.Hosts)
	})
}

// reported returns what `service status` says of a service's instances.
func (o *operator) reported(service string) ([]api.Instance, error) {
	all, err := read[[]api.ServiceStatus](o, "service", "status")
	for _, s := range all {
		if s.Name == service {
			return s.Status, nil
		}
	}
	return nil, errors.Join(err, fmt.Errorf("service %s is not listed", service))
}

// awaitReported waits until some instance of a service is reported as wanted, and returns it.
func (o *operator) awaitReported(service, what string, wanted func(api.Instance) bool) (found api.Instance) {
	o.t.Helper()
	eventually(o.t, "an instance of "+service+" is reported as "+what, func() error {
		instances, err := o.reported(service)
		if i := slices.IndexFunc(instances, wanted); i >= 0 {
			found = instances[i]
			return nil
		}
		return errors.Join(err, fmt.Errorf("they are %+v", instances))
	})
	return found
}

// keys are those of a template.
type keys map[string]any

// service defines a service whose instances greet and then sleep.
func (o *operator) service(name string, instances int, more keys) keys {
	definition := keys{
		"Name":          name,
		"ImageID":       testbed.BusyboxImage,
		"Command":       o.script("echo hello from {{.Name}} {{.InstanceID}}"),
		"Instances":     keys{"Min": 0, "Default": instances},
		"RAMCommitment": "16M",
	}
	maps.Copy(definition, more)
	return definition
}

// script is a Command that runs some shell text, and then becomes the process that sleepers finds.
func (o *operator) script(text string) string {
	return "/bin/sh -c '" + text + "; exec /bin/sleep " + o.nap + "'"
}

// deploy adds a template of the services, and starts it in the default pool.
func (o *operator) deploy(deployment string, services ...keys) {
	o.t.Helper()
	template, err := json.Marshal(keys{"Name": deployment, "Services": []keys{{"Name": "app", "Services": services}}})
	require.NoError(o.t, err)
	file := o.scratch.Path(deployment + ".json")
	require.NoError(o.t, os.WriteFile(file, template, 0o644))
	o.run("template", "deploy", o.run("template", "add", file), domain.DefaultPool, deployment, "--start")
}

// adminSetting returns a value from the operator's admin.conf.
func (o *operator) adminSetting(key string) string {
	o.t.Helper()
	text, err := os.ReadFile(o.config)
	require.NoError(o.t, err)
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, key+"="); ok {
			return strings.Trim(value, "'\n")
		}
	}
	require.FailNow(o.t, "admin.conf has no "+key)
	return ""
}
