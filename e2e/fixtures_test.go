//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
	"serviced/internal/testbed"
)

// The fixtures are what earlier releases left on disk. Their README says what each file is.
const (
	fixturesDir     = "testdata/fixtures"
	fixtureImage    = "fixture:1"
	fixturePassword = "only-for-tests"
)

// A site is a cluster whose daemons leave no process behind. Each also sees its data directory as /mnt, so that a store there has a lasting name.
type site struct {
	*cluster
	master, agent *daemon
}

func newSite(t *testing.T) *site {
	t.Helper()
	l := borrowLab(t)
	return siteOn(t, l, l.hosts[0])
}

func siteOn(t *testing.T, l *lab, master *machine) *site {
	t.Helper()
	s := &site{cluster: &cluster{operator: newOperator(t, l.network), lab: l}}
	s.master = s.confined(master, "server", "--history-max-age", "36500d", "--session-timeout", session.String())
	s.agent = s.confined(l.hosts[1], "agent")
	s.config = s.master.adminFile()
	t.Cleanup(func() {
		for _, id := range s.fixtureImages() {
			_, err := s.master.engine.Client().ImageRemove(context.Background(), id, image.RemoveOptions{Force: true})
			assert.NoError(t, err)
		}
	})
	return s
}

func (s *site) confined(m *machine, args ...string) *daemon {
	const enter = `mount --make-rprivate / && mount -t proc proc /proc && mount --bind "$0" /mnt && cd / && exec "$@"`
	d := s.daemon(m, append(args, "--name", m.name, "--listen", m.ip+":4979", "--allow-processes")...)
	require.NoError(s.t, os.Mkdir(d.dataDir(), 0o700))
	d.program = []string{"sh", "-c", enter, d.dataDir(), "env", "-i", "PATH=/usr/bin:/bin", "SERVICED_CONFIG_FILE=/dev/null", d.env[0], binary()}
	d.namespaces = syscall.CLONE_NEWNS | syscall.CLONE_NEWPID
	return d
}

// fixtureImages are those on the master's engine, under whatever name.
func (s *site) fixtureImages() (ids []string) {
	images, err := s.master.engine.Client().ImageList(context.Background(), image.ListOptions{})
	require.NoError(s.t, err)
	for _, i := range images {
		if i.Labels[testbed.ImportedAs] == fixtureImage {
			ids = append(ids, i.ID)
		}
	}
	return ids
}

func (s *site) unpack(archive string, d *daemon) {
	s.t.Helper()
	require.NoError(s.t, testbed.Run(nil, exec.Command("tar", "-xzf", archive, "-C", d.dataDir())))
}

// awaitHosts is not awaitWell, as a fixture has an instance that waits.
func (s *site) awaitHosts(count int) {
	s.t.Helper()
	s.awaitStatus(fmt.Sprint(count, " hosts are up"), func(status api.Status) error {
		up := slices.DeleteFunc(status.Hosts, func(h api.Host) bool { return h.State != api.HostUp || len(h.Runtimes) < 2 })
		return expect(len(up) == count && status.Stale == "" && status.Pools[0].Leader != "", "%d are. %s", len(up), complaints(status))
	})
}

// awaitTill waits until a till runs that read those words from its volume and its secret.
func (s *site) awaitTill(service, cash string) {
	s.t.Helper()
	eventually(s.t, service+" has "+cash, func() error {
		said, err := s.try("service", "logs", service, "--tail", "1")
		return errors.Join(err, expect(said == "the till has "+cash+" and "+fixturePassword, "it says %q", said))
	})
}

// An answer is what a command printed as JSON when a fixture was made, less whatever changes by itself.
type answer struct {
	Args []string
	JSON any
}

// ask lists the JSON values that a command prints.
func (s *site) ask(args []string) (values []any) {
	s.t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(s.run(append(args, "--json")...))); decoder.More(); {
		var value any
		require.NoError(s.t, decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

// requireAnswers requires that the cluster still says all that it said then. It may say more.
func (s *site) requireAnswers(file string) {
	s.t.Helper()
	text, err := os.ReadFile(file)
	require.NoError(s.t, err)
	var answers []answer
	require.NoError(s.t, json.Unmarshal(text, &answers))
	require.NotEmpty(s.t, answers)
	for _, then := range answers {
		assert.NoError(s.t, hasAllOf(s.ask(then.Args), lasting(then.JSON)), "serviced %s", strings.Join(then.Args, " "))
	}
}

// lasting drops what is measured, worked out at each request, or set by a restore.
func lasting(value any) any {
	passing := []string{
		"Cores", "Memory", "Kernel", "Version", "Capacity", "Committed", "Used", "Recent", "Size", "CurrentState", "Placed", "Waiting",
		"Leader", "LeaderName", "LeaderAddress", "Location", "LastUsed", "Kept", "Risk", "UpdatedAt", "Through",
	}
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(key string, _ any) bool { return slices.Contains(passing, key) })
		for _, member := range value {
			lasting(member)
		}
	case []any:
		for _, item := range value {
			lasting(item)
		}
	}
	return value
}

// hasAllOf checks that a JSON value has all of an earlier one: each of its keys, and a match for each item of its lists.
func hasAllOf(now, then any) error {
	switch then := then.(type) {
	case map[string]any:
		members, _ := now.(map[string]any)
		for key, value := range then {
			if err := hasAllOf(members[key], value); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
		return nil
	case []any:
		items, _ := now.([]any)
		for _, item := range then {
			if !slices.ContainsFunc(items, func(candidate any) bool { return hasAllOf(candidate, item) == nil }) {
				return fmt.Errorf("%v is not in %v", item, items)
			}
		}
		return nil
	default:
		return expect(now == then, "it was %v, and is %v", then, now)
	}
}

// requireCredentials signs in with the fixture's password, and uses its API token.
func (s *site) requireCredentials(dir string) {
	s.t.Helper()
	code, reply := s.call("POST", "login", `{"Name": "deployer", "Password": "`+fixturePassword+`"}`, "")
	assert.Less(s.t, code, 300, string(reply))
	token, err := os.ReadFile(filepath.Join(dir, "api-token"))
	require.NoError(s.t, err)
	code, reply = s.call("GET", "pools", "", "Bearer "+string(token))
	assert.Equal(s.t, 200, code, string(reply))
}

func TestFixturesOpen(t *testing.T) {
	t.Parallel()
	dirs, err := filepath.Glob(fixturesDir + "/[0-9]*")
	require.NoError(t, err)
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		require.NoError(t, err)
		t.Run(filepath.Base(dir)+"/one machine", func(t *testing.T) { openSingle(newSite(t), dir) })
		t.Run(filepath.Base(dir)+"/cluster", func(t *testing.T) { openCluster(newSite(t), dir) })
		t.Run(filepath.Base(dir)+"/backup", func(t *testing.T) { openBackup(newSite(t), dir) })
		t.Run(filepath.Base(dir)+"/backup on the containerd image store", func(t *testing.T) {
			l := borrowLab(t)
			openBackup(siteOn(t, l, l.addNewcomer(t)), dir)
		})
	}
}

// openSingle covers the embedded coordinator, the history, and snapshot stores with and without encryption.
func openSingle(s *site, dir string) {
	s.unpack(dir+"/single.tgz", s.master)
	s.master.start()
	s.awaitHosts(1)
	s.requireAnswers(dir + "/single.json")
	s.requireCredentials(dir)
	s.awaitTill("prod/shop/till", "300")
	s.awaitReported("till", "in sync", func(i api.Instance) bool { return i.InSync })
	s.run("snapshot", "verify")
	s.run("service", "stop", "waiter") // or a restore waits for it to start
	for tag, cash := range map[string]string{"plain": "100", "sealed": "200"} {
		s.run("volume", "restore", "shop:cash", "--snapshot", tag)
		s.awaitTill("prod/shop/till", cash)
	}
	s.run("revert", "shop", "1")
}

// openCluster covers ZooKeeper's records, by way of a master's copy of them, and a host that has joined.
func openCluster(s *site, dir string) {
	s.unpack(dir+"/master.tgz", s.master)
	s.unpack(dir+"/agent.tgz", s.agent)
	s.startZooKeeper(1)
	zooKeeper := strings.Join(s.zooKeeper.Addrs(), ",")
	s.agent.start("--zk", zooKeeper)
	eventually(s.t, "the agent starts its instance from its own disk", func() error {
		marks, err := filepath.Glob(s.agent.dataDir() + "/agent/volumes/*/*/*/data/starts")
		if err != nil || len(marks) != 1 {
			return fmt.Errorf("its volumes have %v: %w", marks, err)
		}
		starts, err := os.ReadFile(marks[0])
		return errors.Join(err, expect(len(starts) > 1, "it has not"))
	})
	s.master.start("--zk", zooKeeper)
	s.awaitComplaint("cluster recover")
	s.run("cluster", "recover", "--force")
	s.awaitHosts(2)
	s.requireAnswers(dir + "/cluster.json")
	s.awaitTill("branch/till", "400")
}

func openBackup(s *site, dir string) {
	s.master.start()
	s.master.awaitAdminFile()
	s.awaitHosts(1)
	s.run("restore", dir+"/backup.tgz")
	s.requireAnswers(dir + "/backup.json")
	s.requireCredentials(dir)
	s.awaitTill("prod/shop/till", "300")
	assert.Len(s.t, s.fixtureImages(), 1, "the stored image is loaded")
}
