package template

import "serviced/domain"

// bestEffort refuses the keys by which a best-effort service could keep guaranteed work from a host, or could not be stopped singly.
func (v *validator) bestEffort(at *place, s *domain.Settings) {
	if !s.BestEffort {
		return
	}
	refuse := func(set bool, key, why string) {
		if set {
			v.fault(at.field(key), "cannot go with BestEffort, since %s: give the service a low Priority instead", why)
		}
	}
	refuse(s.HasData(), "Volumes", "a volume ties instances to one host")
	refuse(s.NeedsAddress() || len(s.HostPorts("")) > 0, "Endpoints", "a HostPort or an AddressConfig takes a port from guaranteed work")
	refuse(s.Colocate != "", "Colocate", "best-effort instances are stopped singly")
	refuse(s.Apart != "", "Apart", "that would keep guaranteed work off its hosts")
	refuse(s.MinAvailable > 0, "MinAvailable", "all its instances may be stopped")
}
