//go:build e2e && linux

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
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

func mustRead[T any](o *operator, args ...string) T {
	o.t.Helper()
	value, err := read[T](o, args...)
	require.NoError(o.t, err)
	return value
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
	return o.awaitStatus("the cluster is well", func(s api.Status) error { return well(s, masters, hosts) })
}

func well(s api.Status, masters, hosts int) error {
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

// awaitWaiting waits until some instance of a service is reported to wait, for a reason that has the words.
func (o *operator) awaitWaiting(service, words string) (reason string) {
	o.t.Helper()
	return o.awaitReported(service, fmt.Sprintf("waiting (%s)", words), func(i api.Instance) bool {
		return i.State == domain.InstanceWaiting && strings.Contains(i.Message, words)
	}).Message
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

func (o *operator) write(name, content string) string {
	o.t.Helper()
	file := o.scratch.Path(name)
	require.NoError(o.t, os.WriteFile(file, []byte(content), 0o644))
	return file
}

// template writes a template of the services. Its name is the deployment that apply gives it.
func (o *operator) template(deployment string, services ...keys) string {
	o.t.Helper()
	template, err := json.Marshal(keys{"Name": deployment, "Services": []keys{{"Name": "app", "Services": services}}})
	require.NoError(o.t, err)
	return o.write(deployment+".json", string(template))
}

// deploy adds a template of the services, and starts it in the default pool.
func (o *operator) deploy(deployment string, services ...keys) {
	o.t.Helper()
	o.run("template", "deploy", o.run("template", "add", o.template(deployment, services...)), domain.DefaultPool, deployment, "--start")
}

// apply applies a template of the services as prod, and waits until they are healthy.
func (o *operator) apply(services ...keys) {
	o.t.Helper()
	o.run("apply", o.template("prod", services...), "--wait")
}

// A job is a CLI command that runs in the background, and at most until the test ends.
type job struct {
	*testbed.Process
	t    *testing.T
	file string
}

func (o *operator) begin(args ...string) *job {
	o.t.Helper()
	j := &job{t: o.t, file: o.scratch.Path(fmt.Sprint("job-", rand.Int()))}
	var err error
	j.Process, err = testbed.StartLogged(o.network, o.cli(args...), j.file)
	require.NoError(o.t, err)
	o.t.Cleanup(j.Kill)
	return j
}

// said is both of its streams so far.
func (j *job) said() string {
	j.t.Helper()
	text, err := os.ReadFile(j.file)
	require.NoError(j.t, err)
	return string(text)
}

func (j *job) awaitSaying(words string) {
	j.t.Helper()
	eventually(j.t, fmt.Sprintf("the command says %q", words), func() error {
		return expect(strings.Contains(j.said(), words), "it has said: %s", j.said())
	})
}

func (j *job) awaitSuccess() {
	j.t.Helper()
	eventually(j.t, "the command ends", func() error { return expect(!j.Running(), "it has said: %s", j.said()) })
	require.NoError(j.t, j.Wait(), j.said())
}

// call makes one request of the first master's REST API, and returns the reply's status and body.
func (o *operator) call(method, path, body, authorization string) (int, []byte) {
	o.t.Helper()
	ca, err := base64.StdEncoding.DecodeString(o.adminSetting("SERVICED_CA"))
	require.NoError(o.t, err)
	roots := x509.NewCertPool()
	require.True(o.t, roots.AppendCertsFromPEM(ca))
	transport := &http.Transport{DialContext: o.network.DialContext, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: api.MasterName}}
	defer transport.CloseIdleConnections()

	master, _, _ := strings.Cut(o.adminSetting("SERVICED_ENDPOINT"), ",")
	request, err := http.NewRequestWithContext(o.t.Context(), method, "https://"+master+"/api/v3/"+path, strings.NewReader(body))
	require.NoError(o.t, err)
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	reply, err := transport.RoundTrip(request)
	require.NoError(o.t, err)
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	require.NoError(o.t, err)
	return reply.StatusCode, content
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
