package testbed

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"strconv"

	"serviced/internal/zkserver"
	"serviced/packaging/zookeeper"
)

const identityFile, caFile = "server.pem", "ca.pem"

// zooKeeperCommand returns the command line of a server, less its configuration file.
func zooKeeperCommand(options ZooKeeperOptions) ([]string, error) {
	flags := options.JVMFlags
	if options.Quick {
		flags = append([]string{"-Dzookeeper.jmx.log4j.disable=true"}, flags...)
	}
	args, err := zkserver.JavaArgs(flags...)
	if errors.Is(err, zkserver.ErrMissing) {
		return nil, fmt.Errorf("ZooKeeper (Debian's package zookeeper, or a release unpacked at ZOOKEEPER_HOME) is %w", ErrUnavailable)
	} else if err != nil {
		return nil, err
	}
	java, err := Program("java", "default-jre-headless")
	return append([]string{java}, args...), err
}

// settings returns what the members have in common.
func (z *ZooKeeper) settings() zkserver.Config {
	shipped := zookeeper.Config()
	if z.options.TLS != nil {
		shipped += zookeeper.TLSConfig()
	}
	settings := zkserver.ParseConfig(shipped)
	if z.options.Quick {
		maps.Copy(settings, map[string]string{
			"tickTime": "200", "minSessionTimeout": "400", "initLimit": "150", "syncLimit": "25",
			"forceSync": "no", "preAllocSize": "1024", "4lw.commands.whitelist": "*",
		})
	}
	settings["clientPortAddress"] = z.options.IP
	if z.options.TLS != nil {
		settings["secureClientPortAddress"] = z.options.IP
		for _, prefix := range []string{"ssl.", "ssl.quorum."} {
			settings[prefix+"keyStore.location"], settings[prefix+"trustStore.location"] = z.scratch.Path(identityFile), z.scratch.Path(caFile)
		}
	}
	if len(z.members) > 1 {
		for i, m := range z.members {
			settings["server."+strconv.Itoa(i+1)] = fmt.Sprintf("%s:%d:%d", z.options.IP, m.quorumPort, m.electionPort)
		}
	}
	maps.Copy(settings, z.options.Settings)
	return settings
}

// configure makes the members and writes their files.
func (z *ZooKeeper) configure() error {
	ports, err := FreePorts(z.options.Namespace, z.options.IP, 4*z.options.Members)
	if err != nil {
		return err
	}
	for i := range z.options.Members {
		z.members = append(z.members, &member{
			dir:        z.scratch.Path("zookeeper-" + strconv.Itoa(i)),
			clientPort: ports[4*i], quorumPort: ports[4*i+1], electionPort: ports[4*i+2], securePort: ports[4*i+3],
		})
	}
	if secure := z.options.TLS; secure != nil {
		for file, text := range map[string]string{identityFile: secure.Identity, caFile: secure.Client.CA} {
			if err := os.WriteFile(z.scratch.Path(file), []byte(text), 0o600); err != nil {
				return err
			}
		}
	}
	settings := z.settings()
	for i, m := range z.members {
		settings["dataDir"], settings["clientPort"] = m.dir, strconv.Itoa(m.clientPort)
		if z.options.TLS != nil {
			settings["secureClientPort"] = strconv.Itoa(m.securePort)
		}
		if err := os.Mkdir(m.dir, 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(m.file("zoo.cfg"), []byte(settings.String()), 0o600); err != nil {
			return err
		}
		if err := os.WriteFile(m.file("myid"), []byte(strconv.Itoa(i+1)), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// FreePorts picks n unused TCP ports. They lie below the range that the kernel
// hands out, so no connection takes one while its server is stopped.
func FreePorts(ns *Namespace, ip string, n int) ([]int, error) {
	const lowest, count = 10000, 22000
	var ports []int
	var lastErr error
	for _, offset := range rand.Perm(count)[:n+100] {
		listener, err := ns.Listen("tcp", net.JoinHostPort(ip, strconv.Itoa(lowest+offset)))
		if err != nil {
			lastErr = err
			continue
		}
		if err := listener.Close(); err != nil {
			return nil, err
		}
		if ports = append(ports, lowest+offset); len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("find %d free ports: %w", n, lastErr)
}
