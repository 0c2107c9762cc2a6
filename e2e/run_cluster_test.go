//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

func TestMakeRunCluster(t *testing.T) {
	t.Parallel()
	const nobody = 65534
	laptop, err := testbed.NewNamespace() // it has nothing but loopback
	testbed.Require(t, err)
	defer laptop.Close()
	o := newOperator(t, laptop)
	o.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	require.NoError(t, os.Chown(o.scratch.Path(), nobody, nobody))
	cmd := tourCommand(t, o)
	cmd.Args, cmd.Env = append(cmd.Args, "--cluster"), append(cmd.Env, "TMPDIR="+o.scratch.Path())
	cmd.SysProcAttr.Setpgid = true

	without := o.command(cmd.Path, "--cluster")
	without.Env = append(without.Env, "ZOOKEEPER_HOME="+o.scratch.Path("nowhere"))
	assert.Contains(t, o.refused(laptop, without), "apt install zookeeper")

	tour := &job{t: t, file: o.scratch.Path("output")}
	tour.Process, err = testbed.StartLogged(laptop, cmd, tour.file)
	require.NoError(t, err)
	defer tour.Kill()
	var leader, pid string
	awaitInvitation := func(nth int) {
		eventually(t, "it says which master to kill", func() error {
			require.True(t, tour.Running(), tour.said())
			found := regexp.MustCompile(`(\S+) leads.*\s+kill -9 (\d+)\n`).FindAllStringSubmatch(tour.said(), -1)
			if len(found) < nth {
				return fmt.Errorf("it has said: %s", tour.said())
			}
			leader, pid = found[nth-1][1], found[nth-1][2]
			return nil
		})
	}
	ours := func(name string) []int {
		return processes(func(dir string) bool {
			line, _ := os.ReadFile(dir + "/cmdline")
			exe, _ := os.Readlink(dir + "/exe")
			return strings.Contains(exe+string(line), o.scratch.Path()+"/") && strings.HasSuffix(exe, name)
		})
	}
	awaitInvitation(1)
	first, instances := leader, ours("/shop")
	require.Len(t, instances, 6)
	require.Len(t, ours("/java"), 1)
	assert.NotRegexp(t, `(?m)^LISTEN +\d+ +\d+ +(\*|0\.0\.0\.0|\[::\]):`, o.finish(laptop, o.command("ss", "-Htln"), prompt).stdout, "all is on loopback")

	o.config = regexp.MustCompile(`--config-file (\S+)'`).FindStringSubmatch(tour.said())[1]
	o.awaitWell(2, 3)

	victim, _ := strconv.Atoi(pid)
	require.NoError(t, syscall.Kill(victim, syscall.SIGKILL))
	awaitInvitation(2)
	assert.NotEqual(t, first, leader)
	assert.Regexp(t, leader+` took over after .*\n.*the shop answered [1-9]\d* of \d+ requests, and 6 of 6 instances ran on`, tour.said())
	assert.ElementsMatch(t, instances, ours("/shop"))

	require.NoError(t, syscall.Kill(-tour.Pid(), syscall.SIGINT)) // to the whole group, as a terminal does
	tour.awaitSuccess()
	assert.Empty(t, ours(""))
	left, err := filepath.Glob(o.scratch.Path("serviced-*"))
	require.NoError(t, err)
	assert.Empty(t, left)
}
