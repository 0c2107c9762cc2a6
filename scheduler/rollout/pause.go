package rollout

import (
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
)

// interruption says why an application cannot show what its revision is worth for now, if so.
// It concerns all services, as those that use no volume may well fail without those that do.
func interruption(app *dao.App) string {
	if app.Data.Halted != "" {
		return "the application is halted: " + app.Data.Halted
	}
	for _, name := range slices.Sorted(maps.Keys(app.Data.Volumes)) {
		if why := app.Data.Volumes[name].Locked; why != "" {
			return fmt.Sprintf("volume %s is locked: %s", name, why)
		}
	}
	for _, service := range app.Services {
		if control := app.Controls[service.ID]; control.Run && control.Emergency != "" {
			return fmt.Sprintf("%s is stopped until `serviced service clear-emergency %s`: %s", app.Tree.Path(service.ID), service.ID, control.Emergency)
		}
	}
	return ""
}

// forgive has every deadline begin anew after an interruption, and holds nothing against a run that happened until then.
func (c Clock) forgive(app *dao.App, w *World) {
	for _, id := range app.Current().Judged {
		runs := map[runID]runClock{}
		for _, r := range w.Runs[id] {
			runs[runID{r.Host.ID, r.Serial}] = runClock{restarts: r.report().Restarts}
		}
		c[id] = &serviceClock{resting: true, proven: map[int]bool{}, runs: runs}
	}
}
