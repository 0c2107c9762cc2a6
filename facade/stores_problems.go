package facade

import (
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
)

// addStores reports stores that are needed and cannot be reached, and a current one that would die with the data that it is to protect.
func (p *problems) addStores(store *dao.Store) {
	holders := map[string]bool{} // the hosts that have volumes, and "" for a shared mount
	for _, holdings := range store.AllHoldings() {
		for _, volume := range holdings.Data.Volumes {
			holders[volume.HostID] = true
		}
	}
	counts, current := countSnapshots(store), store.CurrentStore()
	for _, each := range store.SnapshotStores() {
		if counts[each.Name] == 0 && (each != current || len(holders) == 0) {
			continue
		}
		subject := about("snapshot store " + each.Name)
		switch owner := store.StoreMaster(each); {
		case each.MasterID != "" && owner == nil:
			p.fail(subject, "is on the disk of a master that was removed; add another with `serviced snapshot store add`")
		case owner != nil && !owner.Up:
			p.fail(subject, "is on the disk of master %s, which is down, so no snapshot can be stored there or rolled back to", owner.Name)
		}
		for _, hostID := range slices.Sorted(maps.Keys(holders)) {
			if risk := store.StoreRisk(each, hostID); risk != "" && each == current {
				p.warn(subject, "%s, whose volumes it is to protect; add a store elsewhere with `serviced snapshot store add`", risk)
				break
			}
		}
	}
}

// releaseStores refuses to let go of a master whose disk has snapshots, and warns if it has the current store.
func releaseStores(store *dao.Store, master *dao.Master) (warnings []string, err error) {
	counts := countSnapshots(store)
	for _, each := range store.SnapshotStores() {
		switch {
		case each.MasterID != master.ID:
		case counts[each.Name] > 0:
			return nil, domain.Errorf(domain.Conflict, "master %s holds snapshot store %s, which has %d snapshots; start it again, or if they are lost remove them first",
				master.Name, each.Name, counts[each.Name])
		case each == store.CurrentStore():
			warnings = append(warnings, "it held the current snapshot store, "+each.Name+"; no snapshot can be taken until you add another with `serviced snapshot store add`")
		}
	}
	return warnings, nil
}
