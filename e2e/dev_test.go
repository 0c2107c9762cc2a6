//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

// onEachLaptop runs a test on one machine with and without a Docker engine, as
// the present user and, if that is root, also as an ordinary one.
func onEachLaptop(t *testing.T, test func(*testing.T, *operator, *machine)) {
	t.Parallel()
	const nobody = 65534
	users := map[string]*syscall.Credential{"own user": nil}
	if os.Geteuid() == 0 {
		users["ordinary user"] = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	for name, user := range users {
		for _, runtime := range []domain.Runtime{domain.RuntimeProcess, domain.RuntimeDocker} {
			t.Run(string(runtime)+"/"+name, func(t *testing.T) {
				t.Parallel()
				laptop := &machine{name: "dev"}
				if runtime == domain.RuntimeDocker {
					laptop.engine = testbed.EngineForTest(t)
					laptop.network = laptop.engine.Namespace()
				}
				o := newOperator(t, laptop.network)
				if o.user = user; user != nil {
					require.NoError(t, os.Chown(o.scratch.Path(), nobody, nobody))
					if laptop.engine != nil {
						require.NoError(t, os.Chown(laptop.engine.Socket(), nobody, nobody))
					}
				}
				test(t, o, laptop)
			})
		}
	}
}

func allContainers(t *testing.T, laptop *machine) []container.Summary {
	t.Helper()
	if laptop.engine == nil {
		return nil
	}
	list, err := laptop.engine.Client().ContainerList(t.Context(), container.ListOptions{All: true})
	require.NoError(t, err)
	return list
}

func TestDevClusterIsDurable(t *testing.T) {
	onEachLaptop(t, func(t *testing.T, o *operator, laptop *machine) {
		runtime, web, containers := "docker", o.service("web", 3, nil), 3
		if laptop.engine == nil {
			runtime, web["ImageID"], containers = "process", "", 0
		}
		awaitSleepers := func() {
			eventually(t, "three instances run", func() error {
				return expect(len(o.sleepers()) == 3, "the processes are %v", o.sleepers())
			})
			assert.Len(t, allContainers(t, laptop), containers)
		}
		dev := o.daemon(laptop, "dev", "--hosts", "3", "--listen", "127.0.0.1:0")
		o.config = dev.adminFile()

		dev.start()
		dev.awaitAdminFile()
		dev.awaitLogged(runtime)
		first := o.awaitWell(1, 3)
		o.deploy("prod", web)
		awaitSleepers()
		eventually(t, "the logs can be read", func() error {
			out, err := o.try("service", "logs", "web/2")
			return expect(out == "hello from web 2", "they are %q (%v)", out, err)
		})
		assert.Contains(t, o.refused(o.network, o.cli("host", "token", domain.DefaultPool)), "ZooKeeper")

		dev.stop(syscall.SIGINT)
		assert.Empty(t, o.sleepers())
		assert.Empty(t, allContainers(t, laptop))

		dev.start()
		awaitSleepers()
		assert.Equal(t, first.ClusterID, o.awaitWell(1, 3).ClusterID)

		// What was acknowledged survives a crash, and what runs is adopted.
		before := o.sleepers()
		o.run("pool", "add", "last-word")
		dev.kill()
		dev.start()
		o.awaitWell(1, 3)
		assert.Contains(t, o.run("pool", "list"), "last-word")
		throughout(t, session, "the same processes run", func() error {
			return expect(assert.ObjectsAreEqual(before, o.sleepers()), "there were %v, and now there are %v", before, o.sleepers())
		})

		dev.stop(syscall.SIGTERM)
		assert.Empty(t, o.sleepers())
		assert.Empty(t, allContainers(t, laptop))
	})
}

// tourCommand is `make run`. An ordinary user may be unable to read this
// checkout or Go's caches, and so runs only its last step.
func tourCommand(t *testing.T, o *operator) *exec.Cmd {
	t.Helper()
	// Each tour has its own copy of the programs, by which its processes are known.
	own := o.scratch.Path("bin")
	require.NoError(t, os.CopyFS(own, os.DirFS(bin)))
	if o.user == nil {
		cmd := o.command("make", "run", "BIN="+own)
		cmd.Dir = ".."
		return cmd
	}
	require.NoError(t, os.CopyFS(o.scratch.Path("examples", "shop"), os.DirFS("../examples/shop")))
	return o.command(filepath.Join(own, "tour"))
}

func TestMakeRun(t *testing.T) {
	_, err := testbed.Program("curl", "curl")
	testbed.Require(t, err)
	onEachLaptop(t, func(t *testing.T, o *operator, laptop *machine) {
		const instances = 6
		cmd := tourCommand(t, o)
		cmd.Env = append(cmd.Env, "TMPDIR="+o.scratch.Path())
		if laptop.engine != nil {
			cmd.Env = append(cmd.Env, "DOCKER_HOST="+laptop.engine.Host())
		}
		cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pdeathsig = true, syscall.SIGTERM
		output := o.scratch.Path("output")
		tour, err := testbed.StartLogged(laptop.network, cmd, output)
		require.NoError(t, err)
		defer func() {
			if t.Failed() {
				t.Log(tour.Stop(syscall.SIGTERM), testbed.Tail(output, 100))
			}
		}()
		var advice string
		require.NoError(t, tour.Await(func() error {
			advice = testbed.Tail(output, 100)
			return expect(strings.Contains(advice, "Ctrl-C"), "it has not said what to try")
		}))

		ours := func(name string) []int {
			return processes(func(dir string) bool {
				exe, _ := os.Readlink(dir + "/exe")
				return strings.HasPrefix(exe, o.scratch.Path()+"/") && strings.HasSuffix(exe, name)
			})
		}
		if laptop.engine == nil {
			assert.Len(t, ours("/shop"), instances)
		} else {
			assert.Len(t, allContainers(t, laptop), instances)
			assert.Empty(t, ours("/shop"))
		}
		followAdvice(t, o, advice)

		require.NoError(t, syscall.Kill(-tour.Pid(), syscall.SIGINT)) // to the whole group, as a terminal does
		eventually(t, "the tour ends", func() error { return expect(!tour.Running(), "it runs") })
		assert.NotContains(t, testbed.Tail(output, 100), "tour:", "it must end without an error")
		assert.Empty(t, ours(""))
		assert.Empty(t, allContainers(t, laptop))
		left, err := filepath.Glob(o.scratch.Path("serviced-*"))
		require.NoError(t, err)
		assert.Empty(t, left)
		if laptop.engine != nil {
			images, err := laptop.engine.Client().ImageList(t.Context(), image.ListOptions{All: true})
			require.NoError(t, err)
			assert.Len(t, images, 1, "only busybox is left")
		}
	})
}

// followAdvice pastes into a shell each command that the tour suggests.
func followAdvice(t *testing.T, o *operator, advice string) {
	t.Helper()
	lines := func(pattern string) []string {
		found := regexp.MustCompile(`(?m)^  `+pattern+`.*$`).FindAllString(advice, -1)
		require.NotEmpty(t, found, "lines that start with %q", pattern)
		return found
	}
	paste := func(line string) string {
		r := o.finish(o.network, o.command("sh", "-c", lines("alias ")[0]+"\n"+strings.ReplaceAll(line, "--follow", "")), patience)
		require.Zero(t, r.code, "%s: %s", line, r.stderr)
		require.NotEmpty(t, r.stdout, line)
		require.NotContains(t, r.stdout, "Nothing ", line)
		return r.stdout
	}
	shop := regexp.MustCompile(`http://localhost:\d+/`).FindString(advice)
	visit := func() {
		assert.Regexp(t, `(?s)is open.*web/\d took your order\s+worker/\d packed order \d+\s+billing/0 sent invoice \d+`, paste("curl -sS --noproxy '*' "+shop))
	}
	visit()
	for _, line := range lines("serviced ") {
		paste(line)
	}
	eventually(t, "the rebalance is over", func() error {
		status := paste("serviced status")
		page := paste("curl -sS --noproxy '*' " + shop)
		return expect(strings.Contains(page, "sent invoice"), "the shop says %s\n%s", page, status)
	})
	var status api.Status
	require.NoError(t, json.Unmarshal([]byte(paste(lines("curl ")[0])), &status))
	assert.Len(t, status.Hosts, 3)
}
