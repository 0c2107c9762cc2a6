package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"

	"serviced/coordinator/zookeeper"
	"serviced/domain"
	"serviced/internal/zkserver"
	recommended "serviced/packaging/zookeeper"
)

const getZooKeeper = `this needs ZooKeeper and Java, and %s. Either:
  on Debian or Ubuntu, run: sudo apt install zookeeper   (which starts no service)
  or install Java 11 or later, unpack a binary release of Apache ZooKeeper, and set ZOOKEEPER_HOME to its directory.
"make run" needs neither`

// zooKeeperCommand lacks only the configuration file.
func zooKeeperCommand() ([]string, error) {
	args, err := zkserver.JavaArgs()
	if err != nil {
		return nil, fmt.Errorf(getZooKeeper, err)
	}
	java, err := exec.LookPath("java")
	if err != nil {
		return nil, fmt.Errorf(getZooKeeper, "there is no java on the PATH")
	}
	return append([]string{java}, args...), nil
}

// startMasters starts a ZooKeeper, two masters and three hosts, each a process of its own on loopback.
func (c *cluster) startMasters(ctx context.Context, zooKeeper []string, listen string) error {
	server, err := c.startZooKeeper(ctx, zooKeeper)
	if err != nil {
		return err
	}
	for i, address := range []string{listen, "127.0.0.1:0"} {
		// A master that is started again must be where the others knew it.
		if strings.HasSuffix(address, ":0") {
			if address, err = freeAddress(address); err != nil {
				return err
			}
		}
		name := fmt.Sprint("master-", i+1)
		master := c.serviced(name, "server", "--no-agent", "--name", name, "--listen", address, "--zk", server)
		c.masters = append(c.masters, master)
		if i == 0 {
			c.adminFile = c.file(name + "/admin.conf")
			if err = c.launch(master); err == nil {
				err = c.await(ctx, func() error { _, err := c.adminSettings(); return err })
			}
		} else {
			err = c.join(ctx, master, "--master")
		}
		if err != nil {
			return err
		}
	}
	// The CLI can outlast a master only once its file names both.
	err = c.await(ctx, func() error {
		admin, err := c.adminSettings()
		if err == nil && !strings.Contains(admin["SERVICED_ENDPOINT"], ",") {
			return errors.New("the second master has not joined")
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(c.startHost(ctx, "host-1", c.httpPort), c.startHost(ctx, "host-2", ""), c.startHost(ctx, "host-3", ""))
}

// startHost takes any port for the shop if it is given none, since every host serves it.
func (c *cluster) startHost(ctx context.Context, name, httpPort string) error {
	if httpPort == "" {
		address, err := freeAddress("127.0.0.1:0")
		if err != nil {
			return err
		}
		_, httpPort, _ = net.SplitHostPort(address)
	}
	return c.join(ctx, c.serviced(name, "agent", "--name", name, "--listen", "127.0.0.1:0",
		"--no-docker", "--allow-processes", "--hand-over", "--http-port", httpPort, "--https-port", "0"))
}

// startZooKeeper returns once it serves, since a first master does not wait for long.
func (c *cluster) startZooKeeper(ctx context.Context, command []string) (address string, err error) {
	if address, err = freeAddress("127.0.0.1:0"); err != nil {
		return "", err
	}
	config := zkserver.ParseConfig(recommended.Config())
	config["clientPortAddress"], config["clientPort"], _ = net.SplitHostPort(address)
	config["dataDir"] = c.file("zookeeper")
	if err := os.WriteFile(c.file("zoo.cfg"), []byte(config.String()), 0o600); err != nil {
		return "", err
	}
	if err := c.launch(&daemon{name: "ZooKeeper", log: c.file("zookeeper.log"), command: append(command, c.file("zoo.cfg")), env: c.env}); err != nil {
		return "", err
	}
	server, err := zookeeper.New(zookeeper.Config{Servers: []string{address}})
	if err != nil {
		return "", err
	}
	return address, c.await(ctx, func() error {
		if failure := server.Inspect(ctx, false)[0].Failure; failure != "" {
			return errors.New("ZooKeeper does not serve: " + failure)
		}
		return nil
	})
}

// join keeps the token out of the process list.
func (c *cluster) join(ctx context.Context, d *daemon, tokenFlags ...string) error {
	token, err := c.cli(ctx, append([]string{"host", "token", domain.DefaultPool}, tokenFlags...)...)
	if err != nil {
		return err
	}
	return c.launch(d, "SERVICED_JOIN="+token)
}
