package api

import "serviced/domain"

// The types of a pool's addresses.
const (
	IPStatic  = "static"
	IPVirtual = "virtual"
)

// The states of a virtual IP. A static one is in the state of its host.
const (
	IPBound   = "bound"
	IPPending = "pending" // a host is told to hold it, and does not yet
	IPTaken   = "taken"   // another machine answers for it
	IPUnbound = "unbound" // no host that is up is told to hold it
)

// PoolIP is a virtual IP of a pool, or an address of one of its hosts.
type PoolIP struct {
	InterfaceName string
	IPAddress     string
	Type          string
	Netmask       string `json:",omitempty"`
	HostID        string `json:",omitempty"`
	HostName      string `json:",omitempty"`
	State         string
	Problem       string `json:",omitempty"`
	// Services are the paths of those that are assigned it, or have a port that names it.
	Services []string `json:",omitempty"`
}

// AssignIP assigns an address to a service and those below it, as far as they have an AddressConfig.
type AssignIP struct {
	// IP is a virtual IP of the pool, or a host's own address. Without it, one is chosen for each service that has none.
	IP string `json:",omitempty"`
}

// SetIP sets an export's AddressConfig, and assigns its service the address.
type SetIP struct {
	// Endpoint is the export's Name or Application.
	Endpoint string
	IP       string
	domain.AddressConfig
}

// RemoveIP clears an export's AddressConfig.
type RemoveIP struct {
	Endpoint string
}

// The ways in which an export is published. Only the first two can be changed as public endpoints.
const (
	PublicVHost    = "vhost"
	PublicPort     = "port"
	PublicAddress  = "address"
	PublicHostPort = "host-port"
)

// The protocols of a public port.
const (
	ProtocolHTTPS    = "https"
	ProtocolHTTP     = "http"
	ProtocolOtherTLS = "other-tls"
	ProtocolOther    = "other"
)

// PublicName picks one of a service's virtual hosts or public ports.
type PublicName struct {
	Type string
	// Endpoint is the export's Application. In a request its Name does too.
	Endpoint string
	// Name is a host name, or a port as :PORT or IP:PORT.
	Name string
}

// PublicSwitch enables or disables a virtual host or a public port.
type PublicSwitch struct {
	PublicName
	Enabled bool
}

// Publication is a virtual host or a public port.
type Publication struct {
	PublicSwitch
	Protocol      string `json:",omitempty"`
	HTTPSOnly     bool   `json:",omitempty"`
	ProxyProtocol bool   `json:",omitempty"`
}

// PublicEndpoint is a publication, and where it is reached.
type PublicEndpoint struct {
	ServiceID    string `json:",omitempty"`
	Service      string
	Path         string
	EndpointName string
	Publication
	// Reached is empty if it is disabled, or no host that is up serves it.
	Reached []Reach `json:",omitempty"`
}

// Reach is a URL or an address, and the names of the hosts that answer it.
type Reach struct {
	At    string
	Hosts []string `json:",omitempty"`
}

// Endpoints are a service's exports and imports.
type Endpoints struct {
	Endpoints []Endpoint
	// Findings are there only if they were asked for.
	Findings []Finding `json:",omitempty"`
}

// Endpoint is an export or an import of one instance, or of a service that has no instance on a host.
type Endpoint struct {
	Service     string
	ServiceID   string
	Index       *int `json:",omitempty"`
	Name        string
	Application string
	Purpose     string
	HostName    string `json:",omitempty"`
	// HostIP is the assigned address if the export has one, and HostPort is set if it is published there or on the host.
	HostIP        string `json:",omitempty"`
	HostPort      uint16 `json:",omitempty"`
	ContainerID   string `json:",omitempty"`
	ContainerIP   string `json:",omitempty"`
	ContainerPort uint16 `json:",omitempty"`
	// Matches are the exports that an import stands for, each as PATH:APPLICATION.
	Matches []string `json:",omitempty"`
}

// Finding is the outcome of trying an instance's endpoint. With no Endpoint, the instance could not be tried at all.
type Finding struct {
	Index    int
	HostName string `json:",omitempty"`
	domain.Finding
}
