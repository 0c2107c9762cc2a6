package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// ClearEmergency lets a service and those below it run again after an emergency stop. Those that were running start.
func (in Instances) ClearEmergency(ctx context.Context, id string, request api.EmergencyClearing) (api.Result, error) {
	return in.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := in.sync(ctx); err != nil {
			return err
		}
		app, _, err := in.service(ctx, id)
		if err != nil {
			return err
		}
		controls := app.Copy().Controls
		for _, service := range app.Subtree(id) {
			control := controls[service.ID]
			if control.Emergency == "" {
				continue
			}
			switch filling := in.filling(app, service); {
			case control.Emergency == heldForRestore && !request.Force:
				return domain.Errorf(domain.Conflict, "%s is held back, as %s. With --force it may start on empty volumes", app.Tree.Path(service.ID), heldForRestore)
			case filling != "" && !request.Force:
				return domain.Errorf(domain.Conflict, "%s would be stopped again, as %s; free some space first, or use --force", app.Tree.Path(service.ID), filling)
			case filling != "":
				result.Warnings = append(result.Warnings, filling+"; what writes there is stopped again unless that ends")
			}
			control.Emergency = ""
			controls[service.ID], result.IDs = control, append(result.IDs, service.ID)
		}
		if len(result.IDs) > 0 {
			tx.SetControls(app, controls)
		}
		return checkReached(ctx, app, func(id string) bool { return slices.Contains(result.IDs, id) })
	})
}

// filling describes a disk with one of a service's volumes that is still filling, if any is.
func (s state) filling(app *dao.App, service *domain.Service) string {
	for _, name := range volumesOf(app, service) {
		live, exists := app.Data.Volumes[name]
		for _, host := range s.store.Hosts() {
			if !exists || !host.Alive || host.PoolID != live.PoolID {
				continue
			}
			for _, disk := range s.store.Stock(host.ID).Disks {
				holds := (!disk.Shared && host.ID == live.HostID) || (disk.Shared && disk.Path == live.Shared.Path)
				if holds && disk.Filling != "" {
					return fmt.Sprintf("the disk of volume %s on host %s is still filling: %s", name, host.Report.Name, disk.Filling)
				}
			}
		}
	}
	return ""
}

// heldBack says what keeps a service from running whatever is asked of it, if anything does.
func heldBack(app *dao.App, service *domain.Service) string {
	control := app.Controls[service.ID]
	switch {
	case control.Emergency == heldForRestore:
		return heldForRestore
	case control.Emergency != "":
		return fmt.Sprintf("it was stopped in an emergency: %s; free some space, and then run `serviced service clear-emergency %s`", control.Emergency, service.ID)
	case !control.Enabled(service):
		return ""
	case app.Data.Halted != "":
		return "the application is halted for now: " + app.Data.Halted
	}
	for name, live := range app.Data.Volumes {
		if live.Locked != "" && slices.Contains(volumesOf(app, service), name) {
			return "a volume of it is locked for now: " + live.Locked
		}
	}
	return ""
}

// checkHeldBack refuses to start a service that was named and stopped in an emergency, and warns of others that will not start yet.
func (c *controlChange) checkHeldBack() (warnings []string, err error) {
	for _, id := range slices.Sorted(maps.Keys(c.apps)) {
		app := *c.apps[id]
		if controls, changed := c.controls[c.apps[id]]; changed {
			app.Controls = controls
		}
		for _, service := range app.Services {
			why := heldBack(&app, service)
			switch named := slices.ContainsFunc(c.request.Targets, func(t api.Target) bool { return t.ID == service.ID }); {
			case why == "" || !c.covered[service.ID]:
			case named && app.Controls[service.ID].Emergency != "":
				return nil, domain.Errorf(domain.Conflict, "%s cannot start, as %s", app.Tree.Path(service.ID), why)
			default:
				warnings = append(warnings, fmt.Sprintf("%s does not start yet, as %s", app.Tree.Path(service.ID), why))
			}
		}
	}
	return warnings, nil
}
