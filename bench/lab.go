package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/container"

	"serviced/internal/testbed"
)

const benchImage, diskName = "bench:latest", "disk"

// A lab is a cluster of two Docker hosts on a switch with no route out. The near one is also the master.
type lab struct {
	// disk, if set, is the kind of file system that is made for the far host's volumes.
	disk     testbed.FileSystem
	diskSize int64

	scratch   *testbed.Scratch
	network   *testbed.Namespace
	near, far *host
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

// start leaves it to close to undo what it did, also if it fails.
func (l *lab) start(ctx context.Context) (err error) {
	const switchIP = "10.78.0.1"
	if l.network, err = testbed.NewNamespace(); err != nil {
		return err
	}
	l.undo = append(l.undo, l.network.Close)
	if l.scratch, err = testbed.NewScratch(); err != nil {
		return err
	}
	l.undo = append(l.undo, l.scratch.Close)
	err = errors.Join(build(ctx, l.scratch.Path("serviced"), "serviced"), build(ctx, l.scratch.Path("bench"), "serviced/bench"),
		l.network.IP("link add br0 address 02:00:00:00:00:01 type bridge", "addr add "+switchIP+"/24 dev br0", "link set br0 up"))
	if err != nil {
		return err
	}
	agent := []string{"agent"}
	if l.disk != "" {
		dir, err := l.scratch.Disk(diskName, l.disk, l.diskSize)
		if err != nil {
			return err
		}
		agent = append(agent, "--volumes-dir", filepath.Join(dir, "volumes"))
	}
	l.near, l.far = &host{name: "near", ip: "10.78.0.11"}, &host{name: "far", ip: "10.78.0.12"}
	for _, h := range []*host{l.near, l.far} {
		if err := l.addHost(h); err != nil {
			return err
		}
	}
	ensemble, err := testbed.StartZooKeeper(testbed.ZooKeeperOptions{Namespace: l.network, IP: switchIP, Quick: true})
	if err != nil {
		return err
	}
	l.undo = append(l.undo, ensemble.Close)
	master, err := l.startDaemon(l.near, "server", "--zk", ensemble.Addrs()[0])
	if err != nil {
		return err
	}
	var token string
	if err := master.Await(func() (err error) { token, err = l.cli("host", "token", "default"); return err }); err != nil {
		return fmt.Errorf("start the master: %w", err)
	}
	_, err = l.startDaemon(l.far, append(agent, "--join", token)...)
	return err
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
	files, filesErr := testbed.BusyboxFiles()
	program, err := os.ReadFile(l.scratch.Path("bench"))
	if err := errors.Join(filesErr, err); err != nil {
		return err
	}
	return h.engine.ImportImage(benchImage, append(files, testbed.ImageFile{Path: "bin/bench", Mode: 0o755, Data: program}))
}

func (l *lab) startDaemon(h *host, args ...string) (*testbed.Process, error) {
	cmd := l.scratch.Command(l.scratch.Path("serviced"), append(args, "--name", h.name, "--listen", h.ip+":4979", "--data-dir", l.scratch.Path(h.name))...)
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+h.engine.Host())
	daemon, err := testbed.StartLogged(h.network, cmd, l.scratch.Path(h.name+".log"))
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

func (l *lab) logs() string {
	return testbed.Tail(l.scratch.Path("near.log"), 20) + testbed.Tail(l.scratch.Path("far.log"), 20)
}

func (l *lab) cli(args ...string) (string, error) {
	return output(l.network, l.scratch.Command(l.scratch.Path("serviced"), append([]string{"--config-file", l.scratch.Path("near", "admin.conf")}, args...)...))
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
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); bytes.Contains(line, []byte("supervise\x00gateway\x00"+l.scratch.Path(h.name)+"/")) {
			return strconv.Atoi(filepath.Base(filepath.Dir(file)))
		}
	}
	return 0, fmt.Errorf("%s has no gateway", h.name)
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
