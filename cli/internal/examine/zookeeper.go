package examine

import (
	"context"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"serviced/coordinator"
	"serviced/coordinator/zookeeper"
	"serviced/internal/checkup"
	"serviced/internal/zkserver"
	"serviced/node"
)

// memberLine is the start of a server.N setting: HOST:QUORUM_PORT:ELECTION_PORT.
var memberLine = regexp.MustCompile(`^(\[[^]]+\]|[^:]+):\d+:(\d+)`)

func inspect(ctx context.Context, backend coordinator.Backend, thorough bool) (servers []checkup.Server) {
	if ensemble, ok := backend.(*zookeeper.Backend); ok {
		for _, server := range ensemble.Inspect(ctx, thorough) {
			servers = append(servers, checkup.Server(server))
		}
	}
	return servers
}

// member is the ZooKeeper server of this machine.
type member struct {
	config zkserver.Config
	// fellows are the ports that it needs for an election. They are of interest only while it does not serve.
	fellows []checkup.Target
}

// ownServer is empty unless the server that Debian's package configures is one of these.
func ownServer(ctx context.Context, servers []checkup.Server) (own member) {
	text, err := os.ReadFile(zkserver.DebianConfigDir + "/zoo.cfg")
	if err != nil {
		return own
	}
	config := zkserver.ParseConfig(string(text))
	i := slices.IndexFunc(servers, func(server checkup.Server) bool {
		host, port, _ := net.SplitHostPort(server.Address)
		return (port == config["clientPort"] || port == config["secureClientPort"]) && isThisMachine(ctx, host)
	})
	if i < 0 {
		return own
	}
	if own.config = config; servers[i].Failure == "" {
		return own
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if parts := memberLine.FindStringSubmatch(config[key]); parts != nil && strings.HasPrefix(key, "server.") {
			own.fellows = append(own.fellows, checkup.Target{What: "the election port of ZooKeeper's " + key, Address: parts[1] + ":" + parts[2]})
		}
	}
	return own
}

func isThisMachine(ctx context.Context, host string) bool {
	ips, _ := net.DefaultResolver.LookupIP(ctx, "ip", host) // a name that does not resolve is reported as its server's failure
	return slices.ContainsFunc(ips, IsOwn)
}

// IsOwn reports whether an address leads to this machine. A virtual IP does not count, since it may move at any moment.
func IsOwn(ip net.IP) bool {
	own, _ := node.OwnAddrs()
	return ip.IsLoopback() || slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}
