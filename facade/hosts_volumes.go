package facade

import (
	"fmt"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler"
)

// withVolumes counts the live volumes on each host's own disk, and adds the host's measured use and the names of its cards' users.
func (s state) withVolumes(hosts ...api.Host) []api.Host {
	counts := map[string]int{}
	for _, h := range s.store.AllHoldings() {
		for _, live := range h.Data.Volumes {
			counts[live.HostID]++
		}
	}
	used := useNow(s.store)
	for i := range hosts {
		id := hosts[i].ID
		hosts[i].Volumes, hosts[i].Used, hosts[i].Recent = counts[id], used.host(id), used.book.HostMemory(id, used.at)
		s.nameCardUsers(hosts[i].Cards)
	}
	return hosts
}

func volumesOn(h *dao.Holdings, hostID string) []string {
	return slices.DeleteFunc(volumeNames(h), func(name string) bool { return h.Data.Volumes[name].HostID != hostID })
}

// volumeSteps says where each of a host's volumes would go, as things stand.
func (h Hosts) volumeSteps(host *dao.Host) (steps []api.VolumeStep) {
	sizes := h.sizes()
	for _, holdings := range h.store.AllHoldings() {
		for _, name := range volumesOn(holdings, host.ID) {
			step := api.VolumeStep{App: holdings.Label(), Name: name, Size: sizes.of(holdings.ID, holdings.Data.Volumes[name].Copy), From: host.Report.Name}
			names := []string{name}
			var services []*domain.Service
			if app := h.store.WithJobs(holdings.App); app != nil {
				names, services = scheduler.Companions(app, names), app.Services
			}
			if !host.Alive {
				step.Reason = "its host is away; if that is for good, use `serviced volume restore`"
			} else if to, err := scheduler.HostForVolumes(h.store, h.strategies, holdings, services, names, host.ID); err != nil {
				step.Reason = err.Error()
			} else {
				step.To = h.hostName(to)
			}
			steps = append(steps, step)
		}
	}
	return steps
}

// checkLeavable refuses to give up the volumes of a host that is away, unless forced, and says what becomes of any.
func (h Hosts) checkLeavable(host *dao.Host, force bool) (warnings []string, err error) {
	var lost []string
	for _, holdings := range h.store.AllHoldings() {
		catalog := h.store.Catalog(holdings.ID)
		for _, name := range volumesOn(holdings, host.ID) {
			lost = append(lost, fmt.Sprintf("\n  %s:%s (%s)", holdings.Label(), name, lastResort(catalog, holdings.Data.Volumes[name])))
		}
	}
	switch name := host.Report.Name; {
	case len(lost) == 0:
		return nil, nil
	case host.Alive:
		for _, step := range h.volumeSteps(host) {
			if step.To == "" {
				warnings = append(warnings, fmt.Sprintf("volume %s:%s cannot move yet: %s", step.App, step.Name, step.Reason))
			}
		}
		return warnings, nil
	case force:
		return []string{fmt.Sprintf("these volumes are lost with host %s; bring each back with `serviced volume restore`:%s", name, strings.Join(lost, ""))}, nil
	default:
		return nil, domain.Errorf(domain.Conflict, "host %s is %s, and has the only live copy of:%s\n"+
			"Bring it back, or restore them elsewhere with `serviced volume restore`, or give up what they hold with --force", name, hostState(host), strings.Join(lost, ""))
	}
}
