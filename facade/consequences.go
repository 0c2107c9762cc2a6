package facade

import (
	"fmt"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/retention"
)

// consequences warns of what other services would mean for an application's volumes and snapshots.
// Those that it loses altogether count only with removals, since the removal of one by name has its own warning.
func (s state) consequences(old *dao.App, next *template.Tree, services []domain.Service, removals bool) []string {
	warnings := abandonedVolumes(old, next, services, removals)
	if was, is := old.Root().SnapshotPolicy, next.Service(old.ID).SnapshotPolicy; was != is {
		catalog := s.store.Catalog(old.ID)
		before := s.termsUnder(was, catalog, old.Data.TakenOver)
		catalog.Retention = catalog.Retention.Following(retention.WithDefault(was, s.store.SnapshotTTL()), now())
		if loss := describeLoss(before, s.termsUnder(is, catalog, old.Data.TakenOver)); loss != "" {
			warnings = append(warnings, fmt.Sprintf("%s: the new SnapshotPolicy keeps less, and %s", old.Tree.Path(old.ID), loss))
		}
	}
	return warnings
}

// inheritedConsequences warns of what a new application will not use or keep of what it takes over.
func (s state) inheritedConsequences(remains *dao.Holdings, services []domain.Service) (warnings []string) {
	used := volumesInUse(template.NewTree(services), services)
	if unused := slices.DeleteFunc(volumeNames(remains), func(name string) bool { return used[name] }); len(unused) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: no service uses %s. %s", remains.Label(), listVolumes(unused), wayBack))
	}
	after := s.termsUnder(services[0].SnapshotPolicy, s.store.Catalog(remains.ID), now())
	if loss := describeLoss(make([]retention.Term, len(after)), after); loss != "" {
		warnings = append(warnings, fmt.Sprintf("%s: its snapshots expire again, so its SnapshotPolicy %s", remains.Label(), loss))
	}
	return warnings
}

// describeLoss tells of the snapshots whose terms end sooner than they did. It is empty for none.
func describeLoss(before, after []retention.Term) string {
	var ends []time.Time
	for i, term := range after {
		if was := before[i].Until; !term.Spared && !term.Until.IsZero() && (was.IsZero() || term.Until.Before(was)) {
			ends = append(ends, term.Until.UTC())
		}
	}
	if len(ends) == 0 {
		return ""
	}
	first, last := slices.MinFunc(ends, time.Time.Compare).Format(time.RFC3339), slices.MaxFunc(ends, time.Time.Compare).Format(time.RFC3339)
	when := "at " + first
	if first != last {
		when = "between " + first + " and " + last
	}
	return fmt.Sprintf("will delete %d snapshot(s) %s; keep any with `serviced snapshot tag`", len(ends), when)
}

const wayBack = "The data is kept: to get back to it, mount that ResourcePath again; to delete it, use `serviced volume remove`"

// abandonedVolumes warns of each service that leaves data behind.
func abandonedVolumes(old *dao.App, next *template.Tree, services []domain.Service, removals bool) (warnings []string) {
	if len(old.Data.Volumes) == 0 {
		return nil
	}
	exists := func(name string) bool { _, ok := old.Data.Volumes[name]; return ok }
	used := volumesInUse(next, services)
	for _, was := range old.Services {
		is, instances := next.Service(was.ID), was.MostInstances()
		if is != nil {
			instances = max(instances, is.MostInstances()) // the same on both sides, so that scaling makes no difference
		} else if !removals {
			continue
		}
		had, has := volumesUpTo(old.Tree, was, instances), volumesUpTo(next, is, instances)
		empty := slices.DeleteFunc(slices.Clone(has), func(name string) bool { return exists(name) || slices.Contains(had, name) })
		left := slices.DeleteFunc(had, func(name string) bool {
			return !exists(name) || slices.Contains(has, name) || (used[name] && len(empty) == 0)
		})
		switch path := old.Tree.Path(was.ID); {
		case len(left) == 0:
		case len(empty) > 0:
			warnings = append(warnings, fmt.Sprintf("%s will start with nothing in the new %s, and no longer uses %s. %s", path, listVolumes(empty), listVolumes(left), wayBack))
		default:
			warnings = append(warnings, fmt.Sprintf("%s no longer uses %s. %s", path, listVolumes(left), wayBack))
		}
	}
	return warnings
}

func volumesInUse(tree *template.Tree, services []domain.Service) map[string]bool {
	used := map[string]bool{}
	for i := range services {
		for _, name := range volumesUpTo(tree, &services[i], services[i].MostInstances()) {
			used[name] = true
		}
	}
	return used
}

// volumesUpTo names the volumes that so many instances of a service, which may be nil, would have.
func volumesUpTo(tree *template.Tree, service *domain.Service, instances int) (names []string) {
	if service == nil || len(service.Volumes) == 0 || service.Runtime() == "" {
		return nil
	}
	for index := range max(instances, 1) {
		names = append(names, tree.VolumeNames(service.ID, index)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
