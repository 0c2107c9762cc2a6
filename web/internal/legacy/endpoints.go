package legacy

import (
	"cmp"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
)

type exporter struct{ ServiceID, ServiceName, Application string }

// Export is an endpoint that a service offers.
type Export struct {
	exporter
	Protocol string
}

// PublicEndpoint is a virtual host or a public port.
type PublicEndpoint struct {
	exporter
	Protocol    string
	VHostName   string `json:",omitempty"`
	PortAddress string `json:",omitempty"`
	Enabled     bool
}

// IPAssignment is an endpoint that needs an address. Until it has one, the last four fields are empty.
type IPAssignment struct {
	exporter
	EndpointName, PoolID              string
	Port                              uint16
	HostID, HostName, Type, IPAddress string
}

// Exports lists those of some services.
func Exports(services []api.WholeService) (list []Export) {
	for _, s := range services {
		for _, e := range s.Endpoints {
			if e.Purpose == domain.PurposeExport {
				list = append(list, Export{exporter{s.ID, s.Name, e.Application}, cmp.Or(e.Protocol, domain.TCP)})
			}
		}
	}
	return list
}

// NewPublicEndpoint converts one.
func NewPublicEndpoint(p api.PublicEndpoint) PublicEndpoint {
	converted := PublicEndpoint{exporter: exporter{p.ServiceID, p.Service, p.Endpoint}, Enabled: p.Enabled}
	if p.Type == api.PublicVHost {
		converted.Protocol, converted.VHostName = api.ProtocolHTTPS, p.Name
	} else {
		converted.Protocol, converted.PortAddress = p.Protocol, p.Name
	}
	return converted
}

// IPAssignments lists those of some services.
func IPAssignments(services []api.WholeService, hosts []api.Host) (list []IPAssignment) {
	byID := hostsByID(hosts)
	for _, s := range services {
		for _, e := range s.Endpoints {
			if e.AddressConfig.Port == 0 {
				continue
			}
			a := IPAssignment{exporter: exporter{s.ID, s.Name, e.Application}, EndpointName: e.Name, PoolID: s.PoolID, Port: e.AddressConfig.Port}
			if s.Address.IP != "" {
				a.HostID, a.HostName, a.Type, a.IPAddress = s.Address.HostID, byID[s.Address.HostID].Name, addressType(s.Address), s.Address.IP
			}
			list = append(list, a)
		}
	}
	return list
}

// Publication is the body of a request about a virtual host or a public port.
type Publication struct {
	IsEnabled *bool
	UseTLS    bool
	Protocol  string
}

// Added is what a PUT adds. It is enabled unless the body says otherwise.
func (p Publication) Added(name api.PublicName) api.Publication {
	added := api.Publication{PublicSwitch: api.PublicSwitch{PublicName: name, Enabled: p.IsEnabled == nil || *p.IsEnabled}}
	switch protocol := strings.ToLower(p.Protocol); {
	case name.Type == api.PublicVHost:
	case protocol != "" && protocol != domain.TCP && protocol != api.ProtocolOther:
		added.Protocol = protocol
	case p.UseTLS:
		added.Protocol = api.ProtocolOtherTLS
	default:
		added.Protocol = api.ProtocolOther
	}
	return added
}

// Switched is what a POST asks for.
func (p Publication) Switched(name api.PublicName) api.PublicSwitch {
	return api.PublicSwitch{PublicName: name, Enabled: p.IsEnabled != nil && *p.IsEnabled}
}
