package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// ZooKeeperOptions describes an ensemble. The zero value is one server on
// loopback with the settings in packaging/zookeeper, fsync included.
type ZooKeeperOptions struct {
	Members   int
	Namespace *Namespace
	IP        string // to listen on; 127.0.0.1 by default

	// Quick gives up durability against power loss for a fast
	// start and sessions as short as 400 ms.
	Quick bool

	// TLS adds a secure port to each member, with the settings in packaging/zookeeper/tls.cfg.
	TLS *ZooKeeperTLS

	Settings map[string]string // laid over zoo.cfg
	JVMFlags []string
}

// A ZooKeeper is an ensemble of real servers, whose members count from 0.
// Their addresses never change. Only one goroutine at a time may stop or start
// them.
type ZooKeeper struct {
	options ZooKeeperOptions
	scratch *Scratch
	command []string
	members []*member
}

type member struct {
	clientPort, securePort, quorumPort, electionPort int

	dir     string
	process *Process
}

func (m *member) file(name string) string { return m.dir + "/" + name }

// data is where ZooKeeper keeps its snapshots and transaction logs.
func (m *member) data() string { return m.file("version-2") }

// ZooKeeperForTest starts a quick ensemble on loopback that lasts for the test.
func ZooKeeperForTest(t testing.TB, members int) *ZooKeeper {
	t.Helper()
	z, err := StartZooKeeper(ZooKeeperOptions{Members: members, Quick: true})
	Require(t, err)
	closeWithTest(t, z)
	return z
}

// StartZooKeeper starts an ensemble, and returns once every member serves.
func StartZooKeeper(options ZooKeeperOptions) (*ZooKeeper, error) {
	options.Members = max(options.Members, 1)
	options.IP = cmp.Or(options.IP, "127.0.0.1")
	command, err := zooKeeperCommand(options)
	if err != nil {
		return nil, err
	}
	scratch, err := NewScratch()
	if err != nil {
		return nil, err
	}
	z := &ZooKeeper{options: options, scratch: scratch, command: command}
	if err = z.configure(); err == nil {
		err = z.Start()
	}
	if err != nil {
		return nil, errors.Join(err, z.Close())
	}
	return z, nil
}

// Addrs returns each member's HOST:PORT for clients.
func (z *ZooKeeper) Addrs() []string {
	addrs := make([]string, len(z.members))
	for i, m := range z.members {
		addrs[i] = z.addr(m)
	}
	return addrs
}

// SecureAddrs returns each member's HOST:PORT for clients that use TLS.
func (z *ZooKeeper) SecureAddrs() []string {
	addrs := make([]string, len(z.members))
	for i, m := range z.members {
		addrs[i] = net.JoinHostPort(z.options.IP, strconv.Itoa(m.securePort))
	}
	return addrs
}

func (z *ZooKeeper) addr(m *member) string {
	return net.JoinHostPort(z.options.IP, strconv.Itoa(m.clientPort))
}

// DataDir returns the directory of a member's snapshots and transaction logs.
func (z *ZooKeeper) DataDir(i int) string { return z.members[i].data() }

// Pid returns the process ID of a member, or 0 while it is stopped.
func (z *ZooKeeper) Pid(i int) int {
	if p := z.members[i].process; p.Running() {
		return p.Pid()
	}
	return 0
}

func (z *ZooKeeper) chosen(indexes []int) []*member {
	if len(indexes) == 0 {
		return z.members
	}
	members := make([]*member, len(indexes))
	for n, i := range indexes {
		members[n] = z.members[i]
	}
	return members
}

// Stop kills the given members, or all if none is given. Their data stays.
func (z *ZooKeeper) Stop(members ...int) {
	for _, m := range z.chosen(members) {
		m.process.Kill()
	}
}

// Start starts the given members, or all if none is given, unless they run
// already. It returns once they serve or, short of a quorum, once they listen.
func (z *ZooKeeper) Start(members ...int) error {
	for _, m := range z.chosen(members) {
		if m.process.Running() {
			continue
		}
		cmd := z.scratch.Command(z.command[0], z.command[1:]...)
		cmd.Args = append(cmd.Args, m.file("zoo.cfg"))
		var err error
		if m.process, err = StartLogged(z.options.Namespace, cmd, m.file("log")); err != nil {
			return err
		}
	}
	running := 0
	for _, m := range z.members {
		if m.process.Running() {
			running++
		}
	}
	for _, m := range z.chosen(members) {
		err := m.process.Await(func() error {
			reply, err := z.ask(m, "srvr")
			if err == nil && running > len(z.members)/2 && !strings.Contains(reply, "Mode: ") {
				return fmt.Errorf("it says %q", reply)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("start ZooKeeper at %s: %w\n%s", z.addr(m), err, Tail(m.file("log"), 30))
		}
	}
	return nil
}

// Ask sends a four-letter command, such as "srvr" or "mntr", to a member.
func (z *ZooKeeper) Ask(i int, command string) (string, error) { return z.ask(z.members[i], command) }

func (z *ZooKeeper) ask(m *member, command string) (string, error) {
	deadline := time.Now().Add(2 * time.Second)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	conn, err := z.options.Namespace.DialContext(ctx, "tcp", z.addr(m))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(deadline); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, command); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return string(reply), err
}

// Wipe stops every member and erases its data. Call Start next.
func (z *ZooKeeper) Wipe() error {
	z.Stop()
	for _, m := range z.members {
		if err := os.RemoveAll(m.data()); err != nil {
			return err
		}
	}
	return nil
}

// A Backup is a copy of an ensemble's data, which lasts until it is closed.
type Backup struct{ dir string }

func (b Backup) of(i int) string { return b.dir + "/" + strconv.Itoa(i) }

// Backup stops every member and copies its data. Call Start next.
func (z *ZooKeeper) Backup() (Backup, error) {
	z.Stop()
	dir, err := os.MkdirTemp(z.scratch.Path(), "backup-")
	if err != nil {
		return Backup{}, err
	}
	backup := Backup{dir}
	for i, m := range z.members {
		if err := os.CopyFS(backup.of(i), os.DirFS(m.data())); err != nil {
			return Backup{}, fmt.Errorf("back up ZooKeeper: %w", err)
		}
	}
	return backup, nil
}

// Restore stops every member and puts back its data as it was at the backup.
// Call Start next.
func (z *ZooKeeper) Restore(backup Backup) error {
	if err := z.Wipe(); err != nil {
		return err
	}
	for i, m := range z.members {
		if err := os.CopyFS(m.data(), os.DirFS(backup.of(i))); err != nil {
			return fmt.Errorf("restore ZooKeeper: %w", err)
		}
	}
	return nil
}

// Log returns the end of every member's log.
func (z *ZooKeeper) Log() string {
	var log strings.Builder
	for _, m := range z.members {
		log.WriteString(Tail(m.file("log"), 10))
	}
	return log.String()
}

// Close stops every member and removes its files.
func (z *ZooKeeper) Close() error {
	z.Stop()
	return z.scratch.Close()
}
