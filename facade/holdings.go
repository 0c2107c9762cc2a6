package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

func waitOrCancel(task dao.Task) string {
	return fmt.Sprintf("wait for it with `serviced operation wait %s`, or use `serviced operation cancel %[1]s`", task.ID)
}

func putsBack(kind domain.OperationKind) bool {
	return kind == domain.OperationRollback || kind == domain.OperationRestore || kind == domain.OperationImport
}

func touchesVolumes(kind domain.OperationKind) bool {
	return kind != domain.OperationVerify && kind != domain.OperationReclaim
}

// checkNoOperation refuses a change while the application has an operation of some kinds, under way or queued.
func (s state) checkNoOperation(tx *dao.Tx, appID, label string, forbids func(domain.OperationKind) bool) error {
	agenda := s.store.Agenda(appID)
	if len(agenda.Queue) > 0 {
		tx.Alone() // a task's progress rewrites the agenda, and would keep overtaking a slow change
	} else {
		tx.NeedAgenda(agenda)
	}
	return refuseDuring(agenda, label, forbids)
}

func refuseDuring(agenda *dao.Agenda, label string, forbids func(domain.OperationKind) bool) error {
	for _, task := range agenda.Queue {
		if forbids(task.Kind) {
			return domain.Errorf(domain.Conflict, "nothing was changed, as the %s of %s is %s; %s", task.Kind, label, task.State, waitOrCancel(task))
		}
	}
	return nil
}

// checkRevisable refuses a change of services that a rollback would overwrite, or that would not fit the data that it puts back.
func (s state) checkRevisable(tx *dao.Tx, app *dao.App) error {
	return s.checkNoOperation(tx, app.ID, app.Tree.Path(app.ID), putsBack)
}

// heir is a new application's claim to what a removed one of its deployment and name has left, if any has.
type heir struct {
	// services have the removed application's ID at their root.
	services []domain.Service
	remains  *dao.Holdings
	warnings []string
}

func (s state) inherit(ctx context.Context, tx *dao.Tx, services []domain.Service) (heir, error) {
	root, all := services[0], s.store.Remains()
	i := slices.IndexFunc(all, func(h *dao.Holdings) bool {
		return h.App == nil && h.Deployment == root.DeploymentID && h.Name == root.Name
	})
	if i < 0 {
		return heir{services: services}, nil
	}
	if !owns(CallerOf(ctx).Rights, all[i]) {
		return heir{}, beyondPools(ctx, all[i].Label()+" would take over what a removed application left in other pools")
	}
	remains, err := s.holdings(ctx, all[i].ID)
	if err != nil {
		return heir{}, err
	}
	if err := s.checkNoOperation(tx, remains.ID, remains.Label(), putsBack); err != nil {
		return heir{}, err
	}
	root.ID = remains.ID
	h := heir{services: template.Merge([]domain.Service{root}, services, root.CreatedAt), remains: remains}
	if left := s.describeHoldings(remains.ID, volumeNames(remains)); left != "" {
		h.warnings = []string{fmt.Sprintf("%s takes over what the removed application of that name left: %s; see `serviced volume list`", remains.Label(), left)}
	}
	h.warnings = append(h.warnings, s.inheritedConsequences(remains, h.services)...)
	return h, nil
}

// put stores the new application.
func (h heir) put(tx *dao.Tx, app *dao.App) {
	if h.remains != nil {
		tx.Revive(h.remains, app)
	}
	tx.PutApp(app)
}

// addApp stores a new application that nothing rolls out.
func (s state) addApp(tx *dao.Tx, h heir, p *proposal) error {
	app, err := s.draftApp(p, tx.Cause)
	if err != nil {
		return err
	}
	h.put(tx, app)
	return nil
}

func (s state) draftApp(p *proposal, cause string) (*dao.App, error) {
	revision, err := s.store.Draft(p.services)
	if err != nil {
		return nil, err
	}
	app := dao.NewApp(revision, cause, now())
	maps.Copy(app.Controls, p.controls)
	return app, nil
}

// describeHoldings is such as "volumes a, b and 2 snapshots". It is empty for nothing.
func (s state) describeHoldings(appID string, volumes []string) string {
	var parts []string
	if len(volumes) > 0 {
		parts = append(parts, listVolumes(volumes))
	}
	if count := len(s.store.Catalog(appID).Snapshots); count > 0 {
		parts = append(parts, fmt.Sprintf("%d snapshot(s)", count))
	}
	return strings.Join(parts, ", and ")
}

// leaveData is an application as the removal of a service leaves its data, which is doomed if asked and if no other service uses it.
func (s state) leaveData(ctx context.Context, result *api.Result, app *dao.App, serviceID string, doom bool) (*dao.App, error) {
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	h := &dao.Holdings{ID: app.ID, App: app, Data: app.Data}
	uses, whole := s.uses(ctx, h, s.mounted()[app.ID], s.dependants()), serviceID == app.ID
	stays := func(user api.Match) bool {
		return !slices.ContainsFunc(app.Subtree(serviceID), func(s *domain.Service) bool { return s.ID == user.ID })
	}
	next := *app
	next.Data = app.Data.Clone()
	var kept, shared []string
	for _, name := range volumeNames(h) {
		switch users := uses[name].users; {
		case !whole && !slices.ContainsFunc(users, func(user api.Match) bool { return !stays(user) }):
		case !whole && slices.ContainsFunc(users, stays):
			shared = append(shared, name)
		case doom:
			next.Data.Retire(name, removedByOperator, true)
		default:
			kept = append(kept, name)
		}
	}
	for i := range next.Data.Spares {
		next.Data.Spares[i].Doomed = next.Data.Spares[i].Doomed || (whole && doom)
	}
	warn := func(format string, args ...any) {
		result.Warnings = append(result.Warnings, fmt.Sprintf(format, args...))
	}
	switch left := s.describeHoldings(app.ID, kept); {
	case whole && left != "":
		warn("its data is kept: %s. A new application named %s takes that over; to delete it, use `serviced volume remove` and `serviced snapshot remove`",
			left, app.Tree.Path(app.ID))
	case len(kept) > 0:
		warn("its data is kept: %s. To delete that, use `serviced volume remove`", listVolumes(kept))
	case doom && len(shared) > 0:
		warn("what other services use too is kept: %s", listVolumes(shared))
	}
	return &next, nil
}
