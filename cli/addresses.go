package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func poolAddressCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "list-ips", ArgsUsage: "POOL",
		Usage: "List a pool's virtual IPs and its hosts' own addresses",
		Flags: listFlags(poolIPTable()),
		Action: remote(func(s *session) error {
			s.warnUnlessTable(!s.Bool("json"))
			ips, err := s.cluster.PoolIPs(s.ctx, s.arg(0))
			if err != nil {
				return err
			}
			return poolIPTable().list(s, ips)
		}),
	}, {
		Name: "add-virtual-ip", ArgsUsage: "POOL IP NETMASK INTERFACE",
		Usage: "Add an address that one of the pool's hosts holds at a time",
		Description: "NETMASK is dotted, as 255.255.255.0, or a prefix length, as 24. This waits a few seconds for a host to bind\n" +
			"the address, and takes it out again if another machine answers for it.",
		Action: remote(addVirtualIP),
	}, {
		Name: "remove-virtual-ip", ArgsUsage: "POOL IP",
		Usage:  "Remove a virtual IP that no service uses",
		Action: remote(removeVirtualIP),
	}}
}

func poolIPTable() table[api.PoolIP] {
	return table[api.PoolIP]{
		usual: "InterfaceName,IPAddress,Type,Host,State,Services,Problem",
		empty: "no IP addresses found; add one with: serviced pool add-virtual-ip POOL IP NETMASK INTERFACE",
		columns: []column[api.PoolIP]{
			{"InterfaceName", func(ip api.PoolIP) string { return ip.InterfaceName }},
			{"IPAddress", func(ip api.PoolIP) string { return ip.IPAddress }},
			{"Type", func(ip api.PoolIP) string { return ip.Type }},
			{"Netmask", func(ip api.PoolIP) string { return ip.Netmask }},
			{"Host", func(ip api.PoolIP) string { return ip.HostName }},
			{"State", func(ip api.PoolIP) string { return ip.State }},
			{"Services", func(ip api.PoolIP) string { return strings.Join(ip.Services, ",") }},
			{"Problem", func(ip api.PoolIP) string { return ip.Problem }},
		},
	}
}

func addVirtualIP(s *session) error {
	result, err := s.cluster.AddVirtualIP(s.ctx, s.arg(0), domain.VirtualIP{IP: s.arg(1), Netmask: s.arg(2), BindInterface: s.arg(3)})
	for _, ip := range result.IDs {
		s.linef("Added virtual IP: %s", ip)
	}
	return s.reportQuietly(result, err)
}

func removeVirtualIP(s *session) error {
	result, err := s.cluster.RemoveVirtualIP(s.ctx, s.arg(0), s.arg(1))
	for _, ip := range result.IDs {
		s.linef("Removed virtual IP: %s from pool %s", ip, s.arg(0))
	}
	return s.reportQuietly(result, err)
}

func serviceAddressCommands() []*cli.Command {
	const naming = "IP is a virtual IP of the service's pool, or a host's own address, which ties the service to that host."
	return []*cli.Command{{
		Name: "assign-ip", ArgsUsage: "SERVICE [IP]",
		Usage:       "Assign an address to a service and those below it, as far as they have an AddressConfig",
		Description: naming + "\nWithout it, an address is chosen for each that has none.",
		Action:      remote(assignIP),
	}, {
		Name: "set-ip", ArgsUsage: "SERVICE ENDPOINT IP",
		Usage:       "Publish an export on an address, and restart the service if it runs",
		Description: naming + "\nOne address serves all of a service's ports.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "port", Required: true, Usage: "the `PORT` to publish it on"},
			&cli.StringFlag{Name: "proto", Required: true, Usage: "the `PROTOCOL`: tcp or udp"},
		},
		Action: remote(setIP),
	}, {
		Name: "remove-ip", ArgsUsage: "SERVICE ENDPOINT",
		Usage:  "Clear an export's AddressConfig, and restart the service if it runs",
		Action: remote(removeIP),
	}}
}

func manualAssignFlag() cli.Flag {
	return &cli.BoolFlag{Name: "manual-assign-ips", Usage: "choose no address for services with an AddressConfig; they wait for service assign-ip"}
}

func assignIP(s *session) error {
	if s.NArg() > 1 && strings.TrimSpace(s.arg(1)) == "" {
		return usageErrorf("the IP is empty")
	}
	match, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	if err := s.reportQuietly(s.cluster.AssignIP(s.ctx, match.ID, api.AssignIP{IP: s.arg(1)})); err != nil || s.NArg() > 1 {
		return err
	}
	services, _ := s.cluster.ServiceStatus(s.ctx, match.ID) // the change is made, whether or not it can be shown
	for _, service := range services {
		if service.Address != "" {
			s.notef("%s has the address %s", escape(service.Path), service.Address)
		}
	}
	return nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
}

func parseTransport(text string) (string, error) {
	protocol := strings.ToLower(text)
	if protocol != domain.TCP && protocol != domain.UDP {
		return "", fmt.Errorf("%q is neither tcp nor udp", text)
	}
	return protocol, nil
}

func setIP(s *session) error {
	var faults []error
	port, protocol := optional(s, "port", parsePort, &faults), optional(s, "proto", parseTransport, &faults)
	if err := errors.Join(faults...); err != nil {
		return err
	}
	match, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	request := api.SetIP{Endpoint: s.arg(1), IP: s.arg(2), AddressConfig: domain.AddressConfig{Port: *port, Protocol: *protocol}}
	return s.reportQuietly(s.cluster.SetIP(s.ctx, match.ID, request))
}

func removeIP(s *session) error {
	match, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	return s.reportQuietly(s.cluster.RemoveIP(s.ctx, match.ID, api.RemoveIP{Endpoint: s.arg(1)}))
}
