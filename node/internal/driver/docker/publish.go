package docker

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/go-connections/nat"

	"serviced/node/internal/driver"
)

// publish has the engine forward ports of the host, by NAT, so that the container sees each client's address.
func publish(published []driver.Published, config *container.Config, host *container.HostConfig) {
	config.ExposedPorts, host.PortBindings = nat.PortSet{}, nat.PortMap{}
	for _, p := range published {
		port := nat.Port(fmt.Sprintf("%d/%s", p.Port, p.At.Protocol))
		config.ExposedPorts[port] = struct{}{}
		host.PortBindings[port] = append(host.PortBindings[port], nat.PortBinding{HostIP: p.At.IP, HostPort: strconv.Itoa(int(p.At.Port))})
	}
}

// startPublished starts a container, and says which of its ports is at fault if one is.
func (d *Driver) startPublished(ctx context.Context, id string, published []driver.Published) error {
	err := d.start(ctx, id)
	if p := blame(err, published, notHeld); p != nil && p.Assigned {
		if err := d.allowNonlocalBind(p); err != nil {
			return err
		}
		err = d.start(ctx, id)
	}
	if p := blame(err, published, "port is already allocated", "address already in use"); p != nil {
		return driver.RefusalError(fmt.Sprintf("the port %s of the endpoint %s is taken by another program or container: free it, or choose another", p.At, p.Endpoint))
	}
	if p := blame(err, published, notHeld); p != nil {
		return driver.RefusalError(fmt.Sprintf("the port %s of the endpoint %s is on an address that the host does not have", p.At, p.Endpoint))
	}
	return err
}

const notHeld = "cannot assign requested address"

// blame finds the port that an error names, if it has one of those causes. The engine gives nothing but text.
func blame(err error, published []driver.Published, causes ...string) *driver.Published {
	if err == nil || !slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(err.Error(), cause) }) {
		return nil
	}
	var found *driver.Published
	best := 0
	for i, p := range published {
		// The first address is the host's. Some engines go on to name the container's.
		named := hostAddress.FindStringSubmatch(err.Error())
		if named == nil || named[2] != strconv.Itoa(int(p.At.Port)) {
			continue
		}
		score := 1
		if named[1] == p.At.IP {
			score += 2
		}
		if strings.Contains(err.Error(), "listen "+p.At.Protocol) || strings.Contains(err.Error(), "/"+p.At.Protocol) {
			score++
		}
		if score > best {
			found, best = &published[i], score
		}
	}
	return found
}

var hostAddress = regexp.MustCompile(`\[?(\d+\.\d+\.\d+\.\d+|[0-9a-f]*:[0-9a-f:]*)\]?:(\d+)`)

const nonlocalBind = "/proc/sys/net/ipv4/ip_nonlocal_bind"

// allowNonlocalBind lets the engine publish on a virtual IP ahead of its arrival, so that a move only has to flip the address.
func (d *Driver) allowNonlocalBind(p *driver.Published) error {
	d.sysctl.Lock()
	defer d.sysctl.Unlock()
	if value, _ := os.ReadFile(nonlocalBind); strings.TrimSpace(string(value)) == "1" {
		return nil
	}
	if err := os.WriteFile(nonlocalBind, []byte("1"), 0o600); err != nil {
		return fmt.Errorf("the endpoint %s is published on %s, which the host does not hold yet: "+
			"run `sysctl -w net.ipv4.ip_nonlocal_bind=1` there, since the agent may not (%w)", p.Endpoint, p.At.IP, err)
	}
	d.log.Info("set net.ipv4.ip_nonlocal_bind=1, to publish a port on an address that the host does not hold yet", "address", p.At.IP)
	return nil
}

// addressIn is a container's IP on the engine's default network.
func addressIn(networks map[string]*network.EndpointSettings) string {
	if settings := networks[network.NetworkBridge]; settings != nil {
		return settings.IPAddress
	}
	return ""
}
