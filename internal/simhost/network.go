package simhost

import (
	"fmt"
	"hash/crc32"

	"serviced/domain"
)

// Interface is the one network interface that every simulated host claims to have.
const Interface = "eth0"

// network gives a host an address in 198.18.0.0/15, which is set aside for benchmarks. What others might dial is on loopback.
func network(name string) domain.HostNetwork {
	sum := crc32.ChecksumIEEE([]byte(name))
	address := fmt.Sprintf("198.19.%d.%d/15", byte(sum>>8), 1+sum%254)
	return domain.HostNetwork{Mesh: "127.0.0.1:1", Interfaces: []domain.Interface{{Name: Interface, Addresses: []string{address}}}}
}

// hold answers claims as if no other machine were on the network.
func hold(claims []domain.Claim) map[string]domain.Holding {
	held := map[string]domain.Holding{}
	for _, claim := range claims {
		if claim.BindInterface == Interface {
			held[claim.IP] = domain.Holding{Bound: true}
		} else {
			held[claim.IP] = domain.Holding{Problem: "there is no interface " + claim.BindInterface}
		}
	}
	return held
}

// started gives an IP only to an instance that has endpoints, which keeps a benchmark's reports small.
func started(spec *domain.InstanceSpec) domain.InstanceReport {
	report := domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy}
	if len(spec.Exports)+len(spec.Imports) > 0 {
		report.IP = "127.0.0.1"
	}
	if spec.Capacity > 0 {
		report.Registered = 1
	}
	for _, e := range spec.Exports {
		report.Offers = append(report.Offers, domain.Offer{Name: e.Name, Application: e.Application, Port: e.Port, UDP: e.Protocol == domain.UDP})
	}
	return report
}
