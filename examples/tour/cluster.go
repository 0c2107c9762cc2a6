package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const patience = 2 * time.Minute

// A cluster is a running `serviced dev`.
type cluster struct {
	program  string
	runtime  domain.Runtime
	dir      string
	httpPort string // where it serves virtual hosts
	daemon   *exec.Cmd
	ended    chan struct{}
	exit     error // set before ended is closed
}

func (c *cluster) file(name string) string { return filepath.Join(c.dir, name) }

func startCluster(bin string, runtime domain.Runtime, listen string) (*cluster, error) {
	dir, err := os.MkdirTemp("", "serviced-tour-")
	if err != nil {
		return nil, err
	}
	c := &cluster{program: filepath.Join(bin, "serviced"), runtime: runtime, dir: dir, ended: make(chan struct{})}
	log, err := os.Create(c.file("dev.log"))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	defer log.Close()

	if c.httpPort, err = freePort(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	c.daemon = exec.Command(c.program, "dev", "--hosts", "3", "--runtime", string(runtime), "--data-dir", dir, "--listen", listen,
		"--http-port", c.httpPort, "--https-port", "0")
	// Instances that run as processes find the shop through this.
	c.daemon.Env = append(os.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	c.daemon.Stdout, c.daemon.Stderr = log, log
	c.daemon.SysProcAttr = daemonAttributes()
	if err := c.daemon.Start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	go func() {
		c.exit = c.daemon.Wait()
		close(c.ended)
	}()
	return c, nil
}

// freePort is 8080 if it can be.
func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:8080")
	if err != nil {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return "", fmt.Errorf("find a port for the shop: %w", err)
		}
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

// close stops the daemon, which removes its instances, and then removes its data.
func (c *cluster) close() error {
	_ = c.daemon.Process.Signal(syscall.SIGTERM) // fails only if it has ended already
	<-c.ended
	err := c.exit
	if err != nil {
		log, _ := os.ReadFile(c.file("dev.log"))
		err = fmt.Errorf("serviced dev: %w\n%s", err, bytes.TrimSpace(log))
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// cli runs a serviced command against the cluster, and returns what it printed.
func (c *cluster) cli(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.program, append([]string{"--config-file", c.file("admin.conf")}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("serviced %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}

// await polls until ready returns nil.
func (c *cluster) await(ctx context.Context, ready func() error) error {
	deadline := time.After(patience)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.ended:
			return errors.New("the cluster has stopped")
		case <-deadline:
			return fmt.Errorf("after %s: %w", patience, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (c *cluster) read(ctx context.Context, into any, args ...string) error {
	out, err := c.cli(ctx, append(args, "--json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(out), into)
}

// hostsUp waits for all three, so that the instances spread over them.
func (c *cluster) hostsUp(ctx context.Context) error {
	var hosts []api.Host
	if err := c.read(ctx, &hosts, "host", "list"); err != nil {
		return err
	}
	up := 0
	for _, host := range hosts {
		if host.State == api.HostUp && len(host.Runtimes) > 0 {
			up++
		}
	}
	if up < 3 {
		return fmt.Errorf("only %d of the three hosts can run instances", up)
	}
	return nil
}
