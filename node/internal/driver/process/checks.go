package process

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"strconv"
	"strings"

	"serviced/domain"
	"serviced/internal/route"
	"serviced/node/internal/driver"
)

// redirectChecks aims the checks of declared ports on localhost at the ports that were given in their place.
func redirectChecks(spec *domain.InstanceSpec, ports driver.Ports) map[string]domain.HealthCheck {
	given := map[string]uint16{}
	replace := func(declared, actual uint16) {
		text := strconv.Itoa(int(declared))
		given[text] = cmp.Or(given[text], actual)
	}
	for _, e := range spec.Exports {
		if e.Protocol != domain.UDP {
			replace(e.Port, ports.Exports[e.Name])
		}
	}
	for _, imp := range spec.Imports {
		if port, _ := route.LocalPort(imp, 0); port != 0 { // the wiring notes a bad one
			replace(port, ports.Imports[imp.Name])
		}
	}
	redirect := func(host, port string) (string, bool) {
		ip := net.ParseIP(host)
		local := host == "" || strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
		return net.JoinHostPort(host, strconv.Itoa(int(given[port]))), local && given[port] != 0
	}
	checks := maps.Clone(spec.HealthChecks)
	for name, check := range checks {
		host, port, err := net.SplitHostPort(check.TCP)
		if err != nil {
			host, port = "localhost", check.TCP
		}
		if address, ok := redirect(host, port); ok {
			check.TCP = address
		}
		if u, err := url.Parse(check.HTTP); err == nil && u.Host != "" {
			if address, ok := redirect(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])); ok {
				u.Host = address
				check.HTTP = u.String()
			}
		}
		checks[name] = check
	}
	return checks
}
