package template

import (
	"cmp"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

const (
	// maxEndpoints keeps a host's report, which lists each instance's exports, within one coordinator request.
	maxEndpoints = 200
	nameRule     = "letters, digits, - and _, in parts of up to 63 joined by dots"
)

func (v *validator) network(at *place, s *domain.Settings) {
	for i, alias := range s.Aliases {
		if !isHostName(alias) {
			v.fault(at.field("Aliases").item(i), "must be a host name, which is %s, not %s", nameRule, quote(alias))
		}
	}
	v.within(at.field("DrainSeconds"), int64(s.DrainSeconds), 0, maxStopSeconds)
	if len(s.Endpoints) > maxEndpoints {
		v.fault(at.field("Endpoints"), "has %d entries, and may have %d", len(s.Endpoints), maxEndpoints)
		return
	}
	v.endpoints(at.field("Endpoints"), s.Endpoints)
	ports := s.HostPorts("assigned")
	for i, port := range ports {
		if slices.ContainsFunc(ports[:i], port.Clashes) {
			v.fault(at.field("Endpoints"), "two of them take the port %d/%s of the host", port.Port, cmp.Or(port.Protocol, domain.TCP))
		}
	}
}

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
		v.idleEndpoint(at, e)
	}
}

func (v *validator) endpoint(at *place, e *domain.Endpoint) {
	if e.Purpose == "" {
		v.faultAtDeploy(at.field("Purpose"), "is required, and must be export, import or import_all")
	}
	oneOf(v.report, at.field("Purpose"), e.Purpose, purposes)
	oneOf(v.report, at.field("Protocol"), e.Protocol, transports)
	if e.PortNumber == 0 && (e.Purpose != domain.PurposeImport || e.Protocol != "") {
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
	if port, at := e.HostPort, at.field("HostPort"); port != (domain.HostPort{}) {
		v.within(at.field("Port"), int64(port.Port), 1, math.MaxUint16)
		oneOf(v.report, at.field("Protocol"), port.Protocol, transports)
		if port.IP != "" && net.ParseIP(port.IP) == nil {
			v.fault(at.field("IP"), "must be an IP address, not %s", quote(port.IP))
		}
	}
	for i, vhost := range e.VHostList {
		at, name := at.field("VHostList").item(i).field("Name"), strings.ToLower(vhost.Name)
		switch {
		case name == "":
			v.fault(at, "is required")
		case !isHostName(name):
			v.fault(at, "must be a host name, which is %s, not %s", nameRule, quote(vhost.Name))
		case v.vhosts[name]:
			v.fault(at, "the virtual host %s is named twice", quote(vhost.Name))
		}
		v.vhosts[name] = true
	}
	for i, public := range e.PortList {
		v.publicPort(at.field("PortList").item(i), public)
	}
}

func (v *validator) publicPort(at *place, public domain.PublicPort) {
	oneOf(v.report, at.field("Protocol"), public.Protocol, publicProtocols)
	if public.ProxyProtocol && strings.HasPrefix(public.Protocol, "http") {
		v.fault(at.field("ProxyProtocol"), "is for TCP ports: HTTP passes the client's address in X-Forwarded-For")
	}
	ip, digits, err := net.SplitHostPort(public.PortAddr)
	if err != nil || !isPort(digits) || (ip != "" && net.ParseIP(ip) == nil) {
		v.fault(at.field("PortAddr"), "must be :port or ip:port, not %s", quote(public.PortAddr))
		return
	}
	if number, _ := strconv.ParseUint(digits, 10, 16); public.Enabled {
		port := domain.HostPort{IP: ip, Port: uint16(number)}
		if slices.ContainsFunc(v.public, port.Clashes) {
			v.faultAtDeploy(at.field("PortAddr"), "the public port "+quote(public.PortAddr)+" is taken twice")
		}
		v.public = append(v.public, port)
	}
}

// idleEndpoint warns of keys that an endpoint's purpose or protocol leaves with nothing to do.
func (v *validator) idleEndpoint(at *place, e *domain.Endpoint) {
	published := map[string]bool{"VHostList": len(e.VHostList) > 0, "PortList": len(e.PortList) > 0}
	why := "does nothing for UDP, which only AddressConfig and HostPort can publish"
	switch {
	case e.Purpose == domain.PurposeImport || e.Purpose == domain.PurposeImportAll:
		why = "does nothing on an import"
		published["AddressConfig"], published["HostPort"] = e.AddressConfig.Port != 0, e.HostPort.Port != 0
		if e.Protocol == domain.UDP {
			v.warn(at.field("Protocol"), "is udp, but imports carry only TCP")
		}
	case e.Protocol != domain.UDP:
		clear(published)
	}
	for key, set := range sorted(published) {
		if set {
			v.warn(at.field(key), "%s", why)
		}
	}
	if e.Purpose == domain.PurposeExport && e.VirtualAddress != "" {
		v.warn(at.field("VirtualAddress"), "does nothing on an export")
	}
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
