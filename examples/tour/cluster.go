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
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const patience = 2 * time.Minute

// A cluster is a running `serviced dev`, or else masters and hosts on ZooKeeper.
type cluster struct {
	program   string
	runtime   domain.Runtime
	dir       string
	env       []string
	adminFile string
	httpPort  string // where it serves virtual hosts
	// daemons are in the order of their start, and include the masters.
	daemons, masters []*daemon
	// shown is set once the user has been invited to kill daemons.
	shown bool
}

func (c *cluster) file(name string) string { return filepath.Join(c.dir, name) }

func newCluster(bin string, runtime domain.Runtime) (*cluster, error) {
	shop, err := freeAddress("127.0.0.1:8080")
	if err != nil {
		if shop, err = freeAddress("127.0.0.1:0"); err != nil {
			return nil, err
		}
	}
	c := &cluster{program: filepath.Join(bin, "serviced"), runtime: runtime}
	_, c.httpPort, _ = net.SplitHostPort(shop)
	// No setting of this machine's own cluster may reach this one. Instances that run as processes find the shop on the PATH.
	c.env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SERVICED_") })
	c.env = append(c.env, "SERVICED_CONFIG_FILE="+os.DevNull, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	c.dir, err = os.MkdirTemp("", "serviced-tour-")
	return c, err
}

// freeAddress is the one given, with any port for 0, if nothing listens there.
func freeAddress(address string) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", fmt.Errorf("find a free port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

// serviced prepares a daemon, whose name is also that of its data directory.
func (c *cluster) serviced(name string, args ...string) *daemon {
	return &daemon{name: name, log: c.file(name + ".log"), env: c.env, command: slices.Concat([]string{c.program}, args, []string{"--data-dir", c.file(name)})}
}

func (c *cluster) launch(d *daemon, once ...string) error {
	err := d.start(once...)
	if err == nil {
		c.daemons = append(c.daemons, d)
	}
	return err
}

func (c *cluster) startDev(listen string) error {
	c.adminFile = c.file("dev/admin.conf")
	return c.launch(c.serviced("dev", "dev", "--hosts", "3", "--runtime", string(c.runtime), "--listen", listen, "--http-port", c.httpPort, "--https-port", "0"))
}

// close stops the daemons, which remove their instances, and then removes their data.
func (c *cluster) close() error {
	var errs []error
	if c.shown {
		errs = append(errs, c.revive())
	}
	for _, d := range slices.Backward(c.daemons) {
		errs = append(errs, d.stop())
	}
	return errors.Join(append(errs, os.RemoveAll(c.dir))...)
}

// revive brings back whatever was killed, since only a working agent removes its instances.
func (c *cluster) revive() error {
	if !slices.ContainsFunc(c.daemons, func(d *daemon) bool { return !d.running() && !slices.Contains(c.masters, d) }) {
		return nil
	}
	for _, d := range c.daemons {
		if !d.running() {
			if err := d.start(); err != nil {
				return err
			}
		}
	}
	return c.await(context.Background(), func() error {
		for _, d := range c.daemons {
			if log, _ := os.ReadFile(d.log); d.command[1] == "agent" && bytes.Count(log, []byte("the agent is ready")) < d.starts {
				return errors.New(d.name + " is not back")
			}
		}
		return nil
	})
}

// cli runs a serviced command against the cluster, and returns what it printed.
func (c *cluster) cli(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.program, append([]string{"--config-file", c.adminFile}, args...)...)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = c.env, &stderr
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
		for _, d := range c.daemons {
			if !c.shown && !d.running() {
				return d.failure()
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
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
