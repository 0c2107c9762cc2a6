package legacy

import (
	"net"
	"strconv"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// HostSummary is a host as /api/v2 gives it.
type HostSummary struct {
	ID, Name, PoolID             string
	Cores                        int
	Memory                       domain.Bytes
	RAMLimit                     string
	KernelVersion, KernelRelease string
	ServiceD                     Version
	CreatedAt, UpdatedAt         time.Time
}

// Version describes a build.
type Version struct{ Version, GoVersion string }

// Host is a whole host.
type Host struct {
	HostSummary
	IPAddr, PrivateNetwork, NatIP string
	RPCPort                       int
	IPs                           []HostIP
}

// HostIP is one of a host's own addresses.
type HostIP struct{ HostID, IPAddress, InterfaceName, MACAddress string }

// NewHostSummary converts a host.
func NewHostSummary(h api.Host) HostSummary {
	return HostSummary{
		ID: h.ID, Name: h.Name, PoolID: h.PoolID, Cores: h.Cores, Memory: h.Memory, RAMLimit: h.RAMLimit,
		KernelRelease: h.Kernel, ServiceD: Version{Version: h.Version}, CreatedAt: h.CreatedAt, UpdatedAt: h.UpdatedAt,
	}
}

// NewHost converts a host, given the addresses of its pool.
func NewHost(h api.Host, addresses []api.PoolIP) Host {
	converted := Host{HostSummary: NewHostSummary(h), IPs: []HostIP{}, PrivateNetwork: h.Network}
	converted.IPAddr, converted.RPCPort = splitAddress(h.Address)
	converted.NatIP, _ = splitAddress(h.NATAddress)
	for _, ip := range hostIPs(addresses) {
		if ip.HostID == h.ID {
			converted.IPs = append(converted.IPs, ip)
		}
	}
	return converted
}

func splitAddress(address string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(address)
	port, _ = strconv.Atoi(digits)
	return host, port
}

func hostIPs(addresses []api.PoolIP) []HostIP {
	own := []HostIP{}
	for _, ip := range addresses {
		if ip.Type == api.IPStatic {
			own = append(own, HostIP{HostID: ip.HostID, IPAddress: ip.IPAddress, InterfaceName: ip.InterfaceName})
		}
	}
	return own
}

func hostsByID(hosts []api.Host) map[string]api.Host {
	byID := make(map[string]api.Host, len(hosts))
	for _, h := range hosts {
		byID[h.ID] = h
	}
	return byID
}

// PoolHost is a row of /pools/ID/hosts.
type PoolHost struct{ HostID, PoolID, HostIP string }

// NewPoolHost converts a host.
func NewPoolHost(h api.Host) PoolHost {
	ip, _ := splitAddress(h.Address)
	return PoolHost{h.ID, h.PoolID, ip}
}

// HostStatus is a row of /api/v2/hoststatuses.
type HostStatus struct {
	HostID, HostName      string
	MemoryUsage           Memory
	Active, Authenticated bool
}

// NewHostStatus converts a host.
func NewHostStatus(h api.Host) HostStatus {
	return HostStatus{
		HostID: h.ID, HostName: h.Name, MemoryUsage: newMemory(h.Used, h.Recent),
		Active: h.State == api.HostUp, Authenticated: h.State != api.HostUnregistered,
	}
}

// HostEdit is what is read of a host that is sent back.
type HostEdit struct {
	PoolID, Name string
	RAMLimit     *string
}

// Change is what it asks for.
func (e HostEdit) Change() api.HostChange {
	change := api.HostChange{RAMLimit: e.RAMLimit}
	if e.Name != "" {
		change.Name = &e.Name
	}
	return change
}

// HostAddition is the body of POST /hosts/add.
type HostAddition struct {
	IPAddr, PoolID, RAMLimit, NatAddr string
	UseNat                            bool
}

// Request is what it asks for.
func (a HostAddition) Request() api.NewHost {
	request := api.NewHost{Address: a.IPAddr, PoolID: a.PoolID, RAMLimit: a.RAMLimit}
	if a.UseNat {
		request.NATAddress = a.NatAddr
	}
	return request
}

// HostKey is the reply that holds a host's key file.
type HostKey struct {
	Detail
	PrivateKey string
	Registered bool
}
