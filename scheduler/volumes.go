package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/scheduler/internal/plan"
	"serviced/scheduler/strategy"
)

// Companions lists the volumes that must be on one host with some others, and those, in order. The application may be nil.
func Companions(app *dao.App, names []string) []string {
	var services []plan.Service
	for i := 0; app != nil && i < len(app.Services); i++ {
		if s := app.Services[i]; s.HasData() {
			want := describeService(app, s)
			want.Volumes = localVolumes{app}
			services = append(services, want)
		}
	}
	return plan.Companions(services, names)
}

// localVolumes leaves out those on a shared mount, which are on no host, and so bind no others.
type localVolumes struct{ app *dao.App }

func (l localVolumes) VolumeNames(serviceID string, index int) []string {
	return slices.DeleteFunc(slices.Clone(l.app.Tree.VolumeNames(serviceID, index)), func(name string) bool { return l.app.Data.Volumes[name].Shared.Path != "" })
}

// HostForVolumes chooses a live, uncordoned host for new copies of some volumes, where their data and all their users would fit.
// The services are those of the revision that will run, if any will. The error says why there is no such host.
func HostForVolumes(store *dao.Store, strategies strategy.Registry, h *dao.Holdings, services []*domain.Service, names []string, avoid ...string) (hostID string, err error) {
	poolID, users := usersOf(h, services, names)
	planner, err := rehearse(store, strategies, poolID, Proposal{})
	if err != nil {
		return "", err
	}
	needed := sizeOf(store, h, names)
	return planner.HostFor(users, names, func(hostID string) string {
		if slices.Contains(avoid, hostID) {
			return "is to be left"
		}
		return shortage(store.Stock(hostID), needed)
	})
}

// checkHostForVolumes says why HostForVolumes could not choose a host that an operator has named.
func checkHostForVolumes(store *dao.Store, strategies strategy.Registry, h *dao.Holdings, services []*domain.Service, names []string, hostID string) error {
	host := store.Host(hostID)
	if host == nil {
		return errors.New("it was removed")
	}
	if why := shortage(store.Stock(hostID), sizeOf(store, h, names)); why != "" {
		return errors.New("it " + why)
	}
	poolID, users := usersOf(h, services, names)
	if poolID != host.PoolID {
		users = nil // only a volume that nothing uses may leave its pool
	}
	planner, err := rehearse(store, strategies, host.PoolID, Proposal{})
	if err != nil {
		return err
	}
	return planner.CheckHost(users, names, hostID)
}

// shortage says how a host lacks the room for some data, if it does.
func shortage(stock *domain.Stock, needed domain.Bytes) string {
	for _, disk := range stock.Disks {
		if !disk.Shared && disk.Size > 0 && disk.Free < needed {
			return fmt.Sprintf("has %s free in %s, and the data takes %s", disk.Free, disk.Path, needed)
		}
	}
	return ""
}

// usersOf finds the pool that some volumes belong in, and the services there that volumes may pin.
func usersOf(h *dao.Holdings, services []*domain.Service, names []string) (poolID string, users []plan.Service) {
	all := make([]domain.Service, len(services))
	for i, s := range services {
		all[i] = *s
	}
	tree, byPool := template.NewTree(all), map[string][]plan.Service{}
	for _, s := range services {
		var control domain.Control
		if h.App != nil {
			control = h.App.Controls[s.ID]
		}
		want := plan.Describe(h.ID, "", tree, s, control)
		for index := 0; poolID == "" && want.HasData && index < want.Instances; index++ {
			if slices.ContainsFunc(tree.VolumeNames(s.ID, index), func(name string) bool { return slices.Contains(names, name) }) {
				poolID = s.PoolID
			}
		}
		if want.Data = h.Data; want.HasData || want.Colocate != "" {
			byPool[s.PoolID] = append(byPool[s.PoolID], want)
		}
	}
	users = byPool[poolID]
	for _, name := range names {
		poolID = cmp.Or(poolID, h.Data.Volumes[name].PoolID)
	}
	return cmp.Or(poolID, h.PoolID), users
}

// sizeOf is what the live copies of some volumes took when they were last measured.
func sizeOf(store *dao.Store, h *dao.Holdings, names []string) (size domain.Bytes) {
	for _, name := range names {
		live := h.Data.Volumes[name]
		for _, c := range store.Stock(live.HostID).Copies {
			if c.App == h.ID && c.Name == name && c.Generation == live.Generation {
				size += c.Size
			}
		}
	}
	return size
}

// removable leaves out the drained hosts that volumes have yet to be moved from, and says so of each.
func (v *poolView) removable(drained []string) (ids, notes []string) {
	for _, id := range drained {
		if why := v.keptFor(v.hosts[id].Host); why != "" {
			notes = append(notes, fmt.Sprintf("host %s is not removed yet: %s", v.hosts[id].Report.Name, why))
		} else {
			ids = append(ids, id)
		}
	}
	return ids, notes
}

func (v *poolView) keptFor(host *dao.Host) string {
	if host.Gone() {
		return ""
	}
	if unreadable := v.store.UnreadableApps(); len(unreadable) > 0 && len(v.store.Stock(host.ID).Copies) > 0 {
		return fmt.Sprintf("it may hold volumes of application %s, whose record cannot be read", slices.Min(unreadable))
	}
	for _, h := range v.store.AllHoldings() {
		for _, name := range slices.Sorted(maps.Keys(h.Data.Volumes)) {
			switch {
			case h.Data.Volumes[name].HostID != host.ID:
			case !host.Alive: // only an operator gives data up
				return fmt.Sprintf("it is silent, and holds volume %s of %s; bring it back, or give that up with `serviced host declare-gone %s`", name, h.Label(), host.ID)
			default:
				return fmt.Sprintf("it holds volume %s of %s, which must first be moved or removed; see `serviced operation list`", name, h.Label())
			}
		}
	}
	return ""
}
