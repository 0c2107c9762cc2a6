package facade

import (
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// retaint is a host's taints after a change, with warnings of what that leaves as it is.
func (h Hosts) retaint(host *dao.Host, change api.HostChange) (taints []domain.Taint, warnings []string, err error) {
	if taints = host.Taints; change.Taints != nil {
		if taints, err = domain.Retaint(nil, *change.Taints, nil); err != nil {
			return nil, nil, err
		}
	}
	for _, key := range change.RemoveTaints {
		if !slices.ContainsFunc(taints, func(t domain.Taint) bool { return t.Key() == key }) {
			warnings = append(warnings, fmt.Sprintf("host %s has no taint %s", host.Report.Name, key))
		}
	}
	if taints, err = domain.Retaint(taints, change.AddTaints, change.RemoveTaints); err != nil {
		return nil, nil, err
	}
	added := slices.DeleteFunc(slices.Clone(taints), func(t domain.Taint) bool { return slices.Contains(host.Taints, t) })
	if count := h.countIntolerant(host, added); count > 0 {
		warnings = append(warnings, fmt.Sprintf("%d instance(s) on host %s do not tolerate that, and stay; to move them, run `serviced host drain %s --wait` and then `serviced host uncordon %[3]s`",
			count, host.Report.Name, host.ID))
	}
	return taints, warnings, nil
}

func (h Hosts) countIntolerant(host *dao.Host, taints []domain.Taint) (count int) {
	for _, a := range assignments(host) {
		app := h.store.Hosting(a.Service)
		if app == nil || a.Order != domain.OrderRun {
			continue
		}
		if service := app.Tree.Service(a.Service); service != nil && domain.Untolerated(taints, service.Tolerations) != "" {
			count++
		}
	}
	return count
}
