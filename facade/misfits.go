package facade

import (
	"fmt"
	"slices"

	"serviced/scheduler"
)

const maxMisfits = 10

// misfits warns of the requests that no host could ever meet. They are not refused, as hosts may yet be added.
// An edit hears only of those that it brings about.
func (s state) misfits(proposals []*proposal) (warnings []string) {
	for _, p := range proposals {
		found := scheduler.Misfits(s.store, p.services)
		if len(found) > 0 && p.old != nil && !p.reviewed {
			known := scheduler.Misfits(s.store, p.old.CopyServices())
			found = slices.DeleteFunc(found, func(warning string) bool { return slices.Contains(known, warning) })
		}
		warnings = append(warnings, found...)
	}
	if more := len(warnings) - maxMisfits; more > 1 {
		return append(warnings[:maxMisfits], fmt.Sprintf("%d more requests cannot be met; see `serviced service why`", more))
	}
	return warnings
}
