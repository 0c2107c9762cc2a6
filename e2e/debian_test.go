//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

// A box is a lab machine with Debian's files to itself: what it writes to /etc, /var and /tmp is seen nowhere else,
// and whatever it starts ends with the test. It has the package zookeeperd, whose service has not been started, and no systemd.
type box struct {
	*machine
	operator *operator
	init     *testbed.Process
}

// bootScript runs as the first process of new mount and PID namespaces. A shell that waits reaps the services that it inherits.
const bootScript = `set -e
mount --make-rprivate /
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
for dir in etc var; do
  mkdir -p "$1/$dir" "$1/$dir.work"
  mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$1/$dir,workdir=$1/$dir.work" "/$dir"
done
rm -rf /etc/default/serviced /var/lib/serviced /etc/zookeeper/conf_serviced /var/lib/zookeeper/version-2
cp -R "$2/etc/." /etc
echo "$3" > /proc/sys/kernel/hostname
echo "127.0.1.1 $3" > "$1/hosts"
mount --bind "$1/hosts" /etc/hosts
mkdir /run/tmp
mount -t tmpfs tmpfs /run/tmp
for dir in /tmp/serviced-testbed-* "$1"; do
  case $dir in /tmp/*) mkdir -p "/run$dir" && mount --bind "$dir" "/run$dir" || : ;; esac # another test's may just have gone
done
mount --move /run/tmp /tmp
touch "$1/up"
sleep infinity & wait`

func (o *operator) bootDebian(m *machine) *box {
	t := o.t
	t.Helper()
	zookeeperd, err := filepath.Abs("../.cache/zookeeperd")
	require.NoError(t, err)
	for _, path := range []string{zookeeperd + "/etc/init.d/zookeeper", "/etc/zookeeper/conf_example"} {
		if _, err := os.Stat(path); err != nil {
			testbed.Require(t, fmt.Errorf("%s, which scripts/install-tools provides, is %w", path, testbed.ErrUnavailable))
		}
	}
	b, root := &box{machine: m, operator: o}, o.scratch.Path(m.name+"-root")
	cmd := o.command("sh", "-c", bootScript, "boot", root, zookeeperd, m.name)
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS
	b.init, err = testbed.StartLogged(m.network, cmd, root+".log")
	require.NoError(t, err)
	t.Cleanup(func() {
		b.init.Kill()
		if t.Failed() {
			t.Log(testbed.Tail(root+".log", 40), testbed.Tail(root+"/var/log/zookeeper/zookeeper.log", 30))
		}
	})
	require.NoError(t, b.init.Await(func() error {
		_, err := os.Stat(root + "/up")
		return err
	}))
	return b
}

// shell prepares a line as root would type it there, with serviced on the PATH.
func (b *box) shell(line string) *exec.Cmd {
	cmd := b.operator.command("nsenter", "--target", strconv.Itoa(b.init.Pid()), "--mount", "--pid", "--uts", "--net", "sh", "-c", line)
	cmd.Env = append(cmd.Env, "PATH="+bin+":/usr/sbin:/usr/bin:/sbin:/bin", "SERVICED_CONFIG_FILE=") // its /etc/default/serviced is its own
	if b.engine != nil {
		cmd.Env = append(cmd.Env, "DOCKER_HOST="+b.engine.Host())
	}
	return cmd
}

func (b *box) try(line string) result {
	b.operator.t.Helper()
	return b.operator.finish(nil, b.shell(line), 2*patience)
}

// run requires that a line succeeds.
func (b *box) run(line string) result {
	b.operator.t.Helper()
	r := b.try(line)
	require.Zero(b.operator.t, r.code, "on %s: %s\n%s\n%s", b.name, line, r.stdout, r.stderr)
	return r
}

// spawn leaves a line running, with its output in the box's log.
func (b *box) spawn(line string) {
	b.operator.t.Helper()
	b.run(fmt.Sprintf("%s >>'%s' 2>&1 &", line, strings.ReplaceAll(b.operator.scratch.Path(b.name+"-root.log"), "'", `'\''`)))
}
