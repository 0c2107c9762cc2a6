package runner

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"serviced/domain"
	"serviced/internal/route"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// Processes are given ports from here: above those that serviced itself uses, and below the usual ephemeral ones.
const firstPort, lastPort = 23000, 32767

// portBook gives ports to processes.
//
// A port is free for some time before its process binds it, and again between runs. So that the machine's other
// agents leave it alone, each is reserved by an abstract socket, which needs no shared file and ends with the agent.
type portBook struct {
	mu       sync.Mutex
	reserved map[uint16]reservation
}

type reservation struct {
	holder instance.Dir
	socket io.Closer // nil where there are no abstract sockets
}

func portsFile(dir instance.Dir) string { return dir.Join("ports.json") }

// give returns a port for each endpoint of a process that is not running. It keeps those of before that are still free.
func (b *portBook) give(dir instance.Dir, spec *domain.InstanceSpec, before driver.Ports) (driver.Ports, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ports := driver.Ports{Exports: map[string]uint16{}, Imports: map[string]uint16{}}
	pick := func(name string, into, had map[string]uint16) error {
		if port := had[name]; port != 0 && b.reserve(dir, port) && bindable(port) {
			into[name] = port
			return nil
		}
		if b.reserved[had[name]].holder == dir {
			b.free(had[name])
		}
		if into[name] = b.find(dir); into[name] == 0 {
			return fmt.Errorf("the host has no free port for the endpoint %s: check what listens from port %d up, and net.ipv4.ip_local_port_range", name, firstPort)
		}
		return nil
	}
	for _, e := range spec.Exports {
		if err := pick(e.Name, ports.Exports, before.Exports); err != nil {
			return ports, err
		}
	}
	for _, imp := range spec.Imports {
		if imp.All {
			continue
		}
		if err := pick(imp.Name, ports.Imports, before.Imports); err != nil {
			return ports, err
		}
	}
	return ports, nil
}

// find reserves a port at random, so that one just given up is unlikely to be next. It returns 0 if there is none.
func (b *portBook) find(dir instance.Dir) uint16 {
	low, high := ephemeralPorts()
	for _, span := range [][2]int{{firstPort, min(lastPort, low-1)}, {max(firstPort, high+1), 65535}, {firstPort, lastPort}} {
		size := span[1] - span[0] + 1
		for i, start := 0, rand.IntN(max(size, 1)); i < size; i++ {
			port := uint16(span[0] + (start+i)%size)
			if _, taken := b.reserved[port]; taken || !b.reserve(dir, port) {
				continue
			}
			if bindable(port) {
				return port
			}
			b.free(port)
		}
	}
	return 0
}

func ephemeralPorts() (low, high int) {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(text), &low, &high); err != nil {
		return lastPort + 1, 65535
	}
	return low, high
}

func bindable(port uint16) bool {
	address := net.JoinHostPort(loopback, strconv.Itoa(int(port)))
	stream, err := net.Listen("tcp4", address)
	if err != nil {
		return false
	}
	defer stream.Close()
	packets, err := net.ListenPacket("udp4", address)
	return err == nil && packets.Close() == nil
}

func (b *portBook) reserve(dir instance.Dir, port uint16) bool {
	if r, taken := b.reserved[port]; taken {
		return r.holder == dir
	}
	r := reservation{holder: dir}
	if runtime.GOOS == "linux" {
		socket, err := net.ListenPacket("unixgram", fmt.Sprint("@serviced-port-", port))
		if err != nil {
			return false
		}
		r.socket = socket
	}
	if b.reserved == nil {
		b.reserved = map[uint16]reservation{}
	}
	b.reserved[port] = r
	return true
}

func (b *portBook) free(port uint16) {
	if socket := b.reserved[port].socket; socket != nil {
		_ = socket.Close()
	}
	delete(b.reserved, port)
}

// adopt reserves what an earlier agent gave. A port that is lost meanwhile is replaced at the next start.
func (b *portBook) adopt(dir instance.Dir, ports driver.Ports) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, given := range []map[string]uint16{ports.Exports, ports.Imports} {
		for _, port := range given {
			b.reserve(dir, port)
		}
	}
}

// release frees the ports of a directory, or with "" all of them.
func (b *portBook) release(dir instance.Dir) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for port, r := range b.reserved {
		if dir == "" || r.holder == dir {
			b.free(port)
		}
	}
}

// portVariables say where to listen, and where each import is that has one port whatever its exporters are.
func portVariables(spec *domain.InstanceSpec, given driver.Ports) (env []string) {
	for _, e := range spec.Exports {
		env = append(env, portVariable("SERVICED_PORT_", e.Name, cmp.Or(given.Exports[e.Name], e.Port)))
	}
	for _, imp := range spec.Imports {
		declared, _ := route.LocalPort(imp, 0) // the wiring notes a bad one
		if port := cmp.Or(given.Imports[imp.Name], declared); port != 0 && !imp.All {
			env = append(env, portVariable("SERVICED_IMPORT_", imp.Name, port))
		}
	}
	return env
}

func portVariable(prefix, endpoint string, port uint16) string {
	name := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(endpoint))
	return fmt.Sprintf("%s%s=%d", prefix, name, port)
}

func offers(spec *domain.InstanceSpec, given driver.Ports) (offers []domain.Offer) {
	for _, e := range spec.Exports {
		offers = append(offers, domain.Offer{
			Name: e.Name, Application: e.Application, Port: e.Port, Actual: given.Exports[e.Name], UDP: e.Protocol == domain.UDP,
		})
	}
	return offers
}

// published are an instance's ports on its host, given its service's IP and the agent's own address.
func published(spec *domain.InstanceSpec, assigned, agent string) (ports []driver.Published) {
	add := func(p driver.Published) {
		if !slices.ContainsFunc(ports, func(other driver.Published) bool { return other.At == p.At && other.Port == p.Port }) {
			ports = append(ports, p)
		}
	}
	for _, e := range spec.Exports {
		if config := e.AddressConfig; config.Port != 0 && assigned != "" {
			at := domain.HostPort{IP: assigned, Port: config.Port, Protocol: cmp.Or(config.Protocol, domain.TCP)}
			add(driver.Published{Endpoint: e.Name, Port: e.Port, At: at, Assigned: true})
		}
		if at := e.HostPort; at.Port != 0 {
			at.Protocol = cmp.Or(at.Protocol, e.Protocol, domain.TCP)
			if at.IP == "" && onLoopback(agent) {
				at.IP = loopback
			}
			add(driver.Published{Endpoint: e.Name, Port: e.Port, At: at})
		}
	}
	return ports
}
