package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/node"
)

// DefaultPort is the one port that a daemon listens on.
const DefaultPort = "4979"

// DefaultMeshPort is where a host's gateway takes connections from other hosts.
const DefaultMeshPort = 22250

const lookupPatience = 2 * time.Second

// withPort completes HOST, :PORT, PORT or HOST:PORT.
func withPort(address, port string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		return ":" + address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), port)
}

func listen(address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", withPort(address, DefaultPort))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%w; stop what listens there, or choose another port with --listen", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; check --listen", err)
	}
	return listener, nil
}

// CheckAdvertise refuses what cannot be a HOST[:PORT] for other machines.
func CheckAdvertise(address string) error {
	if domain.ValidateHostPort("the address", withPort(address, DefaultPort)) != nil {
		return fmt.Errorf("%q is not a HOST or HOST:PORT that other machines can reach", address)
	}
	return nil
}

func (p *process) bound() (ip net.IP, port string) {
	host, port, _ := net.SplitHostPort(p.listener.Addr().String())
	return net.ParseIP(host), port
}

// localAddress is where this machine reaches the daemon.
func (p *process) localAddress() string {
	if ip, port := p.bound(); ip.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return p.listener.Addr().String()
}

// address is where other machines reach the daemon, given some that it talks to.
func (p *process) address(peers []string) string {
	ip, port := p.bound()
	switch {
	case p.Advertise != "":
		return withPort(p.Advertise, port)
	case !ip.IsUnspecified():
		return p.listener.Addr().String()
	default:
		return net.JoinHostPort(ownIP(peers).String(), port)
	}
}

// ownIP is the source address of the route to a peer, or else that of the first interface that is not Docker's.
func ownIP(peers []string) net.IP {
	for _, peer := range peers {
		// Connecting a UDP socket only looks the route up.
		conn, err := (&net.Dialer{Timeout: lookupPatience}).Dial("udp", withPort(peer, DefaultPort))
		if err != nil {
			continue
		}
		source, _ := conn.LocalAddr().(*net.UDPAddr)
		_ = conn.Close()
		if !source.IP.IsLoopback() {
			return source.IP
		}
	}
	interfaces, _ := net.Interfaces()
	own, _ := node.OwnAddrs()
	for _, candidate := range interfaces {
		virtual := slices.ContainsFunc([]string{"docker", "br-", "veth"}, func(prefix string) bool { return strings.HasPrefix(candidate.Name, prefix) })
		if virtual || candidate.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, _ := candidate.Addrs()
		for _, address := range addresses {
			lasting := slices.ContainsFunc(own, func(a net.Addr) bool { return a.String() == address.String() }) // unlike a virtual IP
			if network, ok := address.(*net.IPNet); ok && lasting && network.IP.IsGlobalUnicast() && network.IP.To4() != nil {
				return network.IP
			}
		}
	}
	return net.IPv4(127, 0, 0, 1)
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return rpc.IsLoopback(host)
}

// forOthers adds to each of ZooKeeper's loopback addresses the one that other machines know this one by.
func forOthers(servers []string, own string) []string {
	ownHost, _, _ := net.SplitHostPort(own)
	all := slices.Clone(servers)
	for _, server := range servers {
		if _, port, _ := net.SplitHostPort(server); isLoopback(server) && !isLoopback(own) {
			all = append(all, net.JoinHostPort(ownHost, port))
		}
	}
	return all
}
