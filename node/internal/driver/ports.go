package driver

import "serviced/domain"

// Published is an export that is reached on a port of the host.
type Published struct {
	Endpoint string
	// Port is the export's own.
	Port uint16
	// At always has a Protocol.
	At domain.HostPort
	// Assigned means that the IP is the service's, which the host may not hold yet.
	Assigned bool
}

// Ports are those that a process is given in place of the ones that it declares, by the names of its endpoints.
type Ports struct {
	Exports, Imports map[string]uint16 `json:",omitempty"`
}

// RefusalError is an error from Start that another host may not have, and that trying again is unlikely to cure.
type RefusalError string

func (r RefusalError) Error() string { return string(r) }
