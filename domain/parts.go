package domain

// ConfigFile is a file written into an instance each time it starts.
type ConfigFile struct {
	Filename    string
	Owner       string `json:",omitempty"`
	Permissions string `json:",omitempty"`
	Content     string
}

// Endpoint is a port that a service offers to its application, or takes from it.
type Endpoint struct {
	Name                string
	Purpose             string
	Protocol            string        `json:",omitempty"`
	PortNumber          uint16        `json:",omitempty"`
	PortTemplate        string        `json:",omitempty"`
	Application         string        `json:",omitempty"`
	ApplicationTemplate string        `json:",omitempty"`
	VirtualAddress      string        `json:",omitempty"`
	AddressConfig       AddressConfig `json:",omitzero"`
	// HostPort publishes an export on whichever host runs the instance.
	HostPort  HostPort     `json:",omitzero"`
	VHostList []VHost      `json:",omitempty"`
	PortList  []PublicPort `json:",omitempty"`
}

// AddressConfig publishes an export on one of the pool's addresses.
type AddressConfig struct {
	Port     uint16
	Protocol string
}

// VHost publishes an export under a host name.
type VHost struct {
	Name    string
	Enabled bool
	// HTTPSOnly answers plain HTTP with a redirect.
	HTTPSOnly bool `json:",omitempty"`
}

// PublicPort publishes an export on a port.
type PublicPort struct {
	PortAddr string
	Enabled  bool
	UseTLS   bool
	Protocol string
	// ProxyProtocol starts each TCP connection to the instance with a PROXY header, which names the client.
	ProxyProtocol bool `json:",omitempty"`
}

// Volume is a directory that outlives a container.
type Volume struct {
	ResourcePath       string
	ContainerPath      string
	Owner              string `json:",omitempty"`
	Permission         string `json:",omitempty"`
	InitContainerPath  string `json:",omitempty"`
	Type               string `json:",omitempty"`
	ExcludeFromBackups bool   `json:",omitempty"`
	ReadOnly           bool   `json:",omitempty"`
}

// Persistent reports whether the volume's data is kept when its container goes.
func (v Volume) Persistent() bool { return v.Type == "" || v.Type == "dfs" }

// SecretUse delivers a secret to a service's instances, as a file, a variable or both.
// With neither, it is the file /run/secrets/NAME.
type SecretUse struct {
	Name        string
	File        string `json:",omitempty"`
	Owner       string `json:",omitempty"`
	Permissions string `json:",omitempty"`
	Variable    string `json:",omitempty"`
}

// HealthCheck is one of Script, Exec, HTTP and TCP, tried inside an instance. Times are in seconds.
type HealthCheck struct {
	Script         string   `json:",omitempty"`
	Exec           []string `json:",omitempty"` // a program and its arguments, run with no shell
	HTTP           string   `json:",omitempty"` // a URL that must answer a GET with a status below 400
	TCP            string   `json:",omitempty"` // PORT or HOST:PORT that must accept a connection
	Interval       float64  `json:",omitempty"`
	Timeout        float64  `json:",omitempty"`
	Tolerance      int      `json:",omitempty"`
	KillCountLimit int      `json:",omitempty"`
	KillExitCodes  []int    `json:",omitempty"`
}

// Prereq is a script that must succeed before the command starts.
type Prereq struct {
	Name   string
	Script string
}

// Command is a named task run in a new container of the service.
type Command struct {
	Command         string
	Description     string `json:",omitempty"`
	CommitOnSuccess bool   `json:",omitempty"`
}

// LogConfig names a log file inside an instance.
type LogConfig struct {
	Path    string
	Type    string   `json:",omitempty"`
	Filters []string `json:",omitempty"`
	LogTags []LogTag `json:",omitempty"`
	IsAudit bool     `json:",omitempty"`
}

// LogTag is a field added to each record of a log file.
type LogTag struct {
	Name  string
	Value string
}

// SnapshotHooks are the scripts that quiesce an instance and release it.
type SnapshotHooks struct {
	Pause  string `json:",omitempty"`
	Resume string `json:",omitempty"`
}
