package template

import (
	"net"
	"strconv"
	"strings"

	"serviced/domain"
)

func (v *validator) endpoints(at *place, endpoints []domain.Endpoint) {
	taken := make(map[string]bool, len(endpoints))
	for i := range endpoints {
		e, at := &endpoints[i], at.item(i)
		name := strings.TrimSpace(e.Name)
		if name == "" {
			v.fault(at.field("Name"), "is required")
		} else if taken[name] {
			v.fault(at.field("Name"), "%s is also the name of another endpoint of this service", quote(name))
		}
		taken[name] = true
		v.endpoint(at, e)
		v.publication(at, e)
	}
}

func (v *validator) endpoint(at *place, e *domain.Endpoint) {
	if e.Purpose == "" {
		v.faultAtDeploy(at.field("Purpose"), "is required, and must be export, import or import_all")
	}
	oneOf(v.report, at.field("Purpose"), e.Purpose, purposes)
	oneOf(v.report, at.field("Protocol"), e.Protocol, transports)
	if e.PortNumber == 0 && (e.Purpose != purposeImport || e.Protocol != "") {
		v.fault(at.field("PortNumber"), "must be from 1 to 65535; only an import with no Protocol may leave it out")
	}
	if e.Application == "" && e.ApplicationTemplate == "" {
		v.fault(at.field("Application"), "is required")
	}
}

// publication checks the ways in which an endpoint is offered outside its application.
func (v *validator) publication(at *place, e *domain.Endpoint) {
	if config, at := e.AddressConfig, at.field("AddressConfig"); (config.Port == 0) != (config.Protocol == "") {
		v.fault(at, "needs both a Port and a Protocol, or neither")
	} else {
		oneOf(v.report, at.field("Protocol"), config.Protocol, transports)
	}
	for i, vhost := range e.VHostList {
		at, name := at.field("VHostList").item(i).field("Name"), strings.ToLower(vhost.Name)
		if name == "" {
			v.fault(at, "is required")
		} else if v.vhosts[name] {
			v.fault(at, "the virtual host %s is named twice", quote(vhost.Name))
		}
		v.vhosts[name] = true
	}
	for i, public := range e.PortList {
		at := at.field("PortList").item(i)
		if _, port, err := net.SplitHostPort(public.PortAddr); err != nil || !isPort(port) {
			v.fault(at.field("PortAddr"), "must be :port or ip:port, not %s", quote(public.PortAddr))
		}
		oneOf(v.report, at.field("Protocol"), public.Protocol, publicProtocols)
	}
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
