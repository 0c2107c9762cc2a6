package scheduler

import (
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

// checkNoPowerReturns refuses an automatic revert that would give an application powers over its hosts after operators have had their hands in it.
// They have not if it has such powers still, or had them until the revision that failed.
func checkNoPowerReturns(store *dao.Store, app *dao.App, target *dao.Entry, restored []domain.Service) error {
	lack := func(service *domain.Service) (cause string) {
		var permissions domain.Permissions
		if pool := store.Pool(service.PoolID); pool != nil {
			permissions = pool.Permissions
		}
		_, cause = permissions.Lacks(service)
		return cause
	}
	if target.Number == app.Current().Number-1 || slices.ContainsFunc(app.Services, func(s *domain.Service) bool { return lack(s) != "" }) {
		return nil
	}
	for i := range restored {
		if cause := lack(&restored[i]); cause != "" {
			return fmt.Errorf("there %s has %s, which only an admin may bring back", template.NewTree(restored).Path(restored[i].ID), cause)
		}
	}
	return nil
}
