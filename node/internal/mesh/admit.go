package mesh

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"serviced/domain"
	"serviced/internal/route"
)

// caller is what a certificate proves. A host's own has no app, and is good for public traffic only.
type caller struct{ app, hostID string }

func (c caller) public() bool { return c.app == "" }

// admit says why a caller may not reach a port of an instance, which is nil if the host has no such one.
func admit(table *route.Table, instance *route.Local, from caller, port uint16) error {
	if _, member := slices.BinarySearch(table.Members, from.hostID); !member {
		return errors.New("the caller's host is not a member of the cluster, as far as this host has heard")
	}
	// Another application is not told what runs here.
	if instance == nil || (!from.public() && from.app != instance.App) {
		return errors.New("the application has no such instance on this host")
	}
	exported := func(o domain.Offer) bool { return !o.UDP && o.Target() == port }
	published := func(o domain.Offer) bool {
		service := table.Services[instance.Service]
		return exported(o) && service != nil && slices.ContainsFunc(service.Public, func(p route.Publication) bool { return p.Endpoint == o.Name })
	}
	switch {
	case instance.Standing >= route.Leaving:
		return ErrLeaving
	case from.public() && !slices.ContainsFunc(instance.Offers, published):
		return fmt.Errorf("port %d of the instance has no virtual host or public port", port)
	case from.public() && instance.Standing >= route.Unready:
		return ErrUnready
	case instance.IP == "":
		return errors.New("the instance has no address")
	case net.ParseIP(instance.IP).IsLoopback() && !slices.ContainsFunc(instance.Offers, exported):
		// A process's other ports are the host's own.
		return fmt.Errorf("the instance is a process, and does not export port %d", port)
	}
	return nil
}
