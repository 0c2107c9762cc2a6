//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

// awaitFailures waits until a doctor's failures match each pattern, or with none until it has no failure.
func (o *operator) awaitFailures(network *testbed.Namespace, doctor func() *exec.Cmd, patterns ...string) (checkup api.Checkup) {
	o.t.Helper()
	eventually(o.t, fmt.Sprintf("the doctor finds %q", patterns), func() error {
		r := o.finish(network, doctor(), patience)
		checkup = api.Checkup{}
		require.NoError(o.t, json.Unmarshal([]byte(r.stdout), &checkup), r.stderr)
		var failures string
		for _, d := range checkup.Diagnoses {
			assert.Equal(o.t, d.Level == domain.LevelInfo, d.Remedy == "", "%+v", d)
			if d.Level == domain.LevelError {
				failures += fmt.Sprintf("%s: %s: %s\n", d.Check, strings.Join(d.Subjects, ","), d.Message)
			}
		}
		errs := []error{expect(r.code == min(len(patterns), 1), "it exits %d, having found:\n%s", r.code, failures)}
		for _, pattern := range patterns {
			errs = append(errs, expect(regexp.MustCompile(pattern).MatchString(failures), "it has not found %s, but:\n%s", pattern, failures))
		}
		return errors.Join(errs...)
	})
	return checkup
}

func TestDoctorFindsWhatIsBroken(t *testing.T) {
	c := startCluster(t, 1)
	h1, h2, h3, master := c.named("h1"), c.named("h2"), c.named("h3"), c.masters[0]
	everywhere := func() *exec.Cmd { return c.cli("doctor", "--json") }
	on := func(host *daemon, dataDir string) func() *exec.Cmd {
		return func() *exec.Cmd {
			cmd := c.command(binary(), "doctor", "--json", "--data-dir", dataDir)
			cmd.Env = append(cmd.Env, host.env...)
			return cmd
		}
	}
	well := c.awaitFailures(c.network, everywhere)
	assert.Equal(t, 4, well.Machines)
	assert.Regexp(t, `Docker \S+ answers.*\(9 connections tried\).*gives back what is written`, fmt.Sprint(well.Diagnoses))
	c.awaitFailures(h1.network, on(h1, h1.dataDir()))
	c.awaitFailures(h1.network, on(h1, c.scratch.Path("unused")), `ports: .*cannot listen on :4979: address already in use`)

	rule := "from all to " + h2.ip + " ipproto tcp dport 22250 prohibit"
	require.NoError(t, h1.network.IP("rule add "+rule))
	require.NoError(t, h3.engine.Stop())
	store := master.dataDir() + "/snapshots"
	require.NoError(t, os.Rename(store, store+".away"))
	c.awaitFailures(c.network, everywhere,
		`ports: h1: cannot reach the gateway of h2 at `+h2.ip+`:22250`, `engine: h3: the Docker engine .* does not answer`, `snapshots: .*cannot use snapshot store local`)
	require.NoError(t, errors.Join(h1.network.IP("rule del "+rule), h3.engine.Start(), os.Rename(store+".away", store)))
	c.awaitFailures(c.network, everywhere)

	c.zooKeeper.Stop()
	h2.kill()
	c.awaitFailures(c.network, everywhere, `zookeeper: m1,h[13],h[13]: .* gives no session`, `ports: h2: cannot be examined`, `cluster: coordinator`)
	master.kill()
	c.awaitFailures(h2.network, on(h2, h2.dataDir()), `cluster: .*no serviced runs`, `zookeeper: .* gives no session`, `ports: .*cannot reach a master at `+master.ip)
	c.awaitFailures(c.network, everywhere, `cluster: .*`+master.ip)
}
