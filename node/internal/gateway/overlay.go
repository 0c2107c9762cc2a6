package gateway

import (
	"cmp"
	"slices"

	"serviced/internal/route"
)

// overlay replaces what the table says of the host's own instances, in the services that it serves, with what the host knows.
func overlay(table *route.Table, hostID string, locals []route.Local) *route.Table {
	own := map[string][]route.Backend{}
	for _, l := range locals {
		own[l.Service] = append(own[l.Service], route.Backend{HostID: hostID, Key: l.Key, Index: l.Index, IP: l.IP, Standing: l.Standing, Offers: l.Offers})
	}
	isOwn := func(b route.Backend) bool { return b.HostID == hostID }
	update := route.Update{Services: map[string]*route.Service{}}
	for _, id := range table.Served {
		service := table.Services[id]
		if service == nil || (len(own[id]) == 0 && !slices.ContainsFunc(service.Backends, isOwn)) {
			continue
		}
		next := *service
		next.Backends = append(slices.DeleteFunc(slices.Clone(service.Backends), isOwn), own[id]...)
		slices.SortFunc(next.Backends, func(a, b route.Backend) int { return cmp.Or(a.Index-b.Index, cmp.Compare(a.ID(), b.ID())) })
		update.Services[id] = &next
	}
	return table.With(update)
}
