package compose

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"serviced/domain"
)

// ports publishes TCP ports on every serving host, wherever the instances run. Only a host of its own can publish UDP.
func (c *converter) ports() {
	for _, port := range c.from.Ports {
		protocol := cmp.Or(strings.ToLower(port.Protocol), domain.TCP)
		name := fmt.Sprintf("%d/%s", port.Target, protocol)
		published, err := strconv.ParseUint(port.Published, 10, 16)
		switch {
		case port.Target == 0 || port.Target > 0xffff:
			c.fault(c.key("ports"), "the container's port must be from 1 to 65535, not %d", port.Target)
		case protocol != domain.TCP && protocol != domain.UDP:
			c.warn(c.key("ports"), "%s is NOT published: only TCP and UDP can be", name)
		case err != nil || published == 0:
			c.warn(c.key("ports"), "%s is NOT published: no port is picked for it, so give one, as in \"%d:%[2]d\"", name, port.Target)
		default:
			c.publish(port, domain.HostPort{IP: port.HostIP, Port: uint16(published), Protocol: protocol}, name)
		}
	}
}

func (c *converter) publish(port types.ServicePortConfig, at domain.HostPort, name string) {
	if net.ParseIP(at.IP).IsUnspecified() {
		at.IP = ""
	}
	address := net.JoinHostPort(at.IP, strconv.Itoa(int(at.Port)))
	if port.Mode == "host" || at.Protocol == domain.UDP {
		if e := c.export(name+" at "+address, port.Target, at.Protocol); e.HostPort.Port == 0 {
			e.HostPort = at
		}
		return
	}
	public := domain.PublicPort{PortAddr: address, Enabled: true}
	if strings.EqualFold(port.AppProtocol, "http") {
		public.Protocol = "http"
	}
	// Files often list 0.0.0.0 and [::] apart, which here are one.
	e := c.export(name, port.Target, at.Protocol)
	if !slices.ContainsFunc(e.PortList, func(p domain.PublicPort) bool { return p.PortAddr == address }) {
		e.PortList = append(e.PortList, public)
	}
}

// export is the service's endpoint of that name, which it makes if there is none.
func (c *converter) export(name string, port uint32, protocol string) *domain.Endpoint {
	i := slices.IndexFunc(c.to.Endpoints, func(e domain.Endpoint) bool { return e.Name == name })
	if i < 0 {
		i = len(c.to.Endpoints)
		c.to.Endpoints = append(c.to.Endpoints, domain.Endpoint{
			Name: name, Purpose: domain.PurposeExport, Protocol: protocol, PortNumber: uint16(port),
			Application: fmt.Sprintf("%s-%d", c.from.Name, port),
		})
	}
	return &c.to.Endpoints[i]
}

// aliases are the names besides its own that Docker would know the service by. Here they hold in the whole application.
func (c *converter) aliases() {
	names := []string{c.from.ContainerName, c.from.Hostname}
	for _, network := range c.from.Networks {
		if network != nil {
			names = append(names, network.Aliases...)
		}
	}
	for _, other := range c.project.Services {
		for _, link := range other.Links {
			if service, alias, _ := strings.Cut(link, ":"); service == c.from.Name {
				names = append(names, alias)
			}
		}
	}
	slices.Sort(names)
	c.to.Aliases = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || name == c.from.Name })
}

var portWait = regexp.MustCompile(`\bnc\s+(-\S+\s+)*-\w*z|wait-for|/dev/tcp/|dockerize`)

// nameLimits warns where a service counts on more than a name gives.
func (c *converter) nameLimits() {
	for _, port := range c.from.Expose {
		if strings.HasSuffix(strings.ToLower(port), "/udp") {
			c.warn(c.key("expose"), "%s CANNOT be reached by name, since names carry only TCP", port)
		}
	}
	for key, words := range map[string][]string{"command": c.from.Command, "entrypoint": c.from.Entrypoint} {
		if portWait.MatchString(strings.Join(words, " ")) {
			c.warn(c.key(key), "seems to wait for a port, but a service's name accepts connections even before it listens: "+
				"give that service a healthcheck, and name it in depends_on")
		}
	}
}

// isolation warns if the file's networks would keep two services apart.
func (r *reader) isolation(p *project) {
	// Services on the same networks are alike here, so the first stands for all.
	var names []string
	networks, seen := map[string][]string{}, map[string]bool{}
	for _, name := range keysOf(p.Services) {
		networks[name] = networksOf(p.Services[name])
		if set := strings.Join(networks[name], "\n"); !seen[set] {
			seen[set], names = true, append(names, name)
		}
	}
	for i, a := range names {
		for _, b := range names[:i] {
			if !slices.ContainsFunc(networks[a], func(n string) bool { return slices.Contains(networks[b], n) }) {
				r.warn("networks", "do NOT keep services apart: %s can reach %s, as can all services of one application", b, a)
				return
			}
		}
	}
}

func networksOf(s types.ServiceConfig) []string {
	if len(s.Networks) == 0 {
		return []string{"default"}
	}
	return keysOf(s.Networks)
}
