package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/container"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

const benchImage, diskName = "bench:latest", "disk"

const switchIP = "10.78.0.1"

// A lab is some Docker hosts on a switch with no route out.
type lab struct {
	// disk, if set, is the kind of file system that is made for the far host's volumes.
	disk     testbed.FileSystem
	diskSize int64
	// program is the built serviced.
	program string

	scratch *testbed.Scratch
	network *testbed.Namespace
	hosts   []*host
	// near and far are the first two hosts. The near one is the master.
	near, far *host
	ensemble  *testbed.ZooKeeper
	undo      []func() error
}

type host struct {
	name, ip string
	network  *testbed.Namespace
	engine   *testbed.Engine
	daemon   *testbed.Process
}

func build(ctx context.Context, program, pkg string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-o", program, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return testbed.Run(nil, cmd)
}

const programHelp = "measure this serviced `program`, rather than build one"

// withProgram builds serviced unless one is given, for as many labs as do needs.
func withProgram(ctx context.Context, given string, do func(program string) error) error {
	if given != "" {
		program, err := exec.LookPath(given)
		if err == nil {
			program, err = filepath.Abs(program)
		}
		if err != nil {
			return fmt.Errorf("--program: %w", err)
		}
		return do(program)
	}
	scratch, err := testbed.NewScratch()
	if err != nil {
		return err
	}
	program := scratch.Path("serviced")
	if err = build(ctx, program, "serviced"); err == nil {
		err = do(program)
	}
	return errors.Join(err, scratch.Close())
}

// withLab runs do on two or more new hosts, which have only their engines.
func withLab(ctx context.Context, program string, hosts int, do func(*lab) error) (err error) {
	l := &lab{program: program}
	defer func() { err = errors.Join(err, l.close()) }()
	if err := l.startHosts(ctx, hosts); err != nil {
		return err
	}
	if err = do(l); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\n%s", err, l.logs())
	}
	return err
}

// start makes a cluster of two hosts that have benchImage. It leaves it to close to undo what it did, also if it fails.
func (l *lab) start(ctx context.Context) error {
	if err := l.startHosts(ctx, 2); err != nil {
		return err
	}
	l.program = l.scratch.Path("serviced")
	if err := errors.Join(build(ctx, l.program, "serviced"), l.importBench(ctx)); err != nil {
		return err
	}
	var agentFlags []string
	if l.disk != "" {
		dir, err := l.scratch.Disk(diskName, l.disk, l.diskSize)
		if err != nil {
			return err
		}
		agentFlags = []string{"--volumes-dir", filepath.Join(dir, "volumes")}
	}
	return l.startCluster(clusterOptions{quickZooKeeper: true, agentFlags: agentFlags})
}

func (l *lab) startHosts(ctx context.Context, count int) (err error) {
	if l.network, err = testbed.NewNamespace(); err != nil {
		return err
	}
	l.undo = append(l.undo, l.network.Close)
	if l.scratch, err = testbed.NewScratch(); err != nil {
		return err
	}
	l.undo = append(l.undo, l.scratch.Close)
	if err := l.network.IP("link add br0 address 02:00:00:00:00:01 type bridge", "addr add "+switchIP+"/24 dev br0", "link set br0 up"); err != nil {
		return err
	}
	for i := range count {
		h := &host{name: hostName(i), ip: fmt.Sprint("10.78.0.", 11+i)}
		if err := errors.Join(l.addHost(h), ctx.Err()); err != nil {
			return err
		}
		l.hosts = append(l.hosts, h)
	}
	l.near, l.far = l.hosts[0], l.hosts[1]
	return nil
}

func hostName(i int) string {
	if i < 2 {
		return []string{"near", "far"}[i]
	}
	return fmt.Sprint("far", i)
}

// The zero clusterOptions leave everything at its default.
type clusterOptions struct {
	quickZooKeeper bool
	// noAgent keeps instances off the master.
	noAgent    bool
	agentFlags []string
}

// startCluster runs ZooKeeper on the switch and a daemon on each host, and returns once all are up.
func (l *lab) startCluster(o clusterOptions) (err error) {
	if l.ensemble, err = testbed.StartZooKeeper(testbed.ZooKeeperOptions{Namespace: l.network, IP: switchIP, Quick: o.quickZooKeeper}); err != nil {
		return err
	}
	l.undo = append(l.undo, l.ensemble.Close)
	server, agents := []string{"server", "--zk", l.ensemble.Addrs()[0]}, len(l.hosts)
	if o.noAgent {
		server, agents = append(server, "--no-agent"), agents-1
	}
	master, err := l.startDaemon(l.near, server...)
	if err != nil {
		return err
	}
	var token string
	if err := master.Await(func() (err error) { token, err = l.cli("host", "token", domain.DefaultPool); return err }); err != nil {
		return fmt.Errorf("start the master: %w", err)
	}
	for _, h := range l.hosts[1:] {
		if _, err := l.startDaemon(h, append([]string{"agent", "--join", token}, o.agentFlags...)...); err != nil {
			return err
		}
	}
	return master.Await(func() error { return l.hasHostsUp(agents) })
}

func (l *lab) hasHostsUp(count int) error {
	list, err := l.cli("pool", "list", "--json")
	if err != nil {
		return err
	}
	var pools []api.Pool
	if err := json.Unmarshal([]byte(list), &pools); err != nil {
		return err
	}
	if len(pools) != 1 || pools[0].HostsUp != count {
		return fmt.Errorf("want one pool with %d hosts up, but have %s", count, list)
	}
	return nil
}

func (l *lab) addHost(h *host) (err error) {
	if h.network, err = testbed.NewNamespace(); err != nil {
		return err
	}
	l.undo = append(l.undo, h.network.Close)
	err = errors.Join(
		l.network.IP("link add name "+h.name+" type veth peer name eth0 netns "+h.network.Path(), "link set dev "+h.name+" master br0 up"),
		h.network.IP("addr add "+h.ip+"/24 dev eth0", "link set eth0 up"))
	if err != nil {
		return err
	}
	if h.engine, err = testbed.StartEngine(testbed.EngineOptions{Namespace: h.network}); err != nil {
		return err
	}
	l.undo = append(l.undo, h.engine.Close, h.engine.RemoveContainers)
	return nil
}

// importBench gives each engine benchImage, which is busybox and this program.
func (l *lab) importBench(ctx context.Context) error {
	if err := build(ctx, l.scratch.Path("bench"), "serviced/bench"); err != nil {
		return err
	}
	files, filesErr := testbed.BusyboxFiles()
	program, err := os.ReadFile(l.scratch.Path("bench"))
	if err := errors.Join(filesErr, err); err != nil {
		return err
	}
	files = append(files, testbed.ImageFile{Path: "bin/bench", Mode: 0o755, Data: program})
	for _, h := range l.hosts {
		if err := h.engine.ImportImage(benchImage, files); err != nil {
			return err
		}
	}
	return nil
}

// daemonCommand is serviced, with a host's engine.
func (l *lab) daemonCommand(h *host, args ...string) *exec.Cmd {
	cmd := l.scratch.Command(l.program, args...)
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+h.engine.Host())
	return cmd
}

func (l *lab) startDaemon(h *host, args ...string) (*testbed.Process, error) {
	cmd := l.daemonCommand(h, append(args, "--name", h.name, "--listen", h.ip+":4979", "--data-dir", l.scratch.Path(h.name))...)
	daemon, err := testbed.StartLogged(h.network, cmd, l.logPath(h))
	if err != nil {
		return nil, err
	}
	h.daemon = daemon
	l.undo = append(l.undo, func() error {
		daemon.Kill()
		if pid, err := l.gateway(h); err == nil { // it outlives its agent
			if gateway, err := os.FindProcess(pid); err == nil {
				return gateway.Kill()
			}
		}
		return nil
	})
	return daemon, nil
}

func (l *lab) close() (err error) {
	for _, undo := range slices.Backward(l.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func (l *lab) logPath(h *host) string { return l.scratch.Path(h.name + ".log") }

// logs has the end of what each host's daemon wrote or, where it has none, its engine.
func (l *lab) logs() string {
	var all strings.Builder
	for _, h := range l.hosts {
		if h.daemon == nil {
			all.WriteString(h.engine.Log())
		} else {
			all.WriteString(testbed.Tail(l.logPath(h), 20))
		}
	}
	return all.String()
}

func (l *lab) cli(args ...string) (string, error) {
	return output(l.network, l.scratch.Command(l.program, append([]string{"--config-file", l.scratch.Path(l.near.name, "admin.conf")}, args...)...))
}

func output(ns *testbed.Namespace, cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	process, err := testbed.Start(ns, cmd)
	if err == nil {
		err = process.Wait()
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// gateway finds the process ID of a host's gateway, by the socket that its command line names.
func (l *lab) gateway(h *host) (int, error) {
	if pids := processesWith("supervise\x00gateway\x00" + l.scratch.Path(h.name) + "/"); len(pids) > 0 {
		return pids[0], nil
	}
	return 0, fmt.Errorf("%s has no gateway", h.name)
}

// processesWith finds the live processes that have text in their command lines, where each word ends with a zero byte.
func processesWith(text string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); bytes.Contains(line, []byte(text)) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// An instance is a running container, whose first process is its supervisor.
type instance struct {
	supervisor int
	ip         string
	// volume is the host's directory for what it has at volumePath.
	volume string
}

// instances finds the containers of a service, by their names.
func (h *host) instances(ctx context.Context, service string) ([]instance, error) {
	list, err := h.engine.Client().ContainerList(ctx, container.ListOptions{})
	if err != nil {
		return nil, err
	}
	var found []instance
	for _, c := range list {
		if !slices.ContainsFunc(c.Names, func(name string) bool { return strings.Contains(name, service) }) {
			continue
		}
		details, err := h.engine.Client().ContainerInspect(ctx, c.ID)
		if err != nil {
			return nil, err
		}
		i := instance{supervisor: details.State.Pid}
		for _, network := range details.NetworkSettings.Networks {
			i.ip = network.IPAddress
		}
		for _, mount := range details.Mounts {
			if mount.Destination == volumePath {
				i.volume = mount.Source
			}
		}
		found = append(found, i)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s runs no container of %s", h.name, service)
	}
	return found, nil
}
