package api

import "serviced/domain"

// WholeService is a service's definition with its instances.
type WholeService struct {
	domain.Service
	AppID string
	// Address is the IP that it was assigned, if it has an AddressConfig.
	Address domain.Address
	Status  []Instance
}
