package facade

import (
	"context"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler"
)

// volumeUse is the services, jobs and schedules that mount a volume, and of those the ones that run or should.
type volumeUse struct{ users, active []api.Match }

// mounted lists, by application, the instances that may have volumes mounted.
func (s state) mounted() map[string][]domain.Assignment {
	mounted := map[string][]domain.Assignment{}
	for _, host := range s.store.Hosts() {
		for _, a := range assignments(host) {
			if a.Data != "" && a.Order != domain.OrderHold && !host.Gone() {
				mounted[a.App] = append(mounted[a.App], a)
			}
		}
	}
	return mounted
}

// uses says who uses each of an application's volumes, by the current revision, its jobs and schedules, and the revisions that its instances run.
func (s state) uses(ctx context.Context, h *dao.Holdings, mounted []domain.Assignment, dependants []dependant) map[string]volumeUse {
	uses := map[string]volumeUse{}
	note := func(names []string, user api.Match, active bool) {
		for _, name := range names {
			use, same := uses[name], func(m api.Match) bool { return m.ID == user.ID }
			if !slices.ContainsFunc(use.users, same) {
				use.users = append(use.users, user)
			}
			if active && !slices.ContainsFunc(use.active, same) {
				use.active = append(use.active, user)
			}
			uses[name] = use
		}
	}
	match := func(r *dao.Revision, id string) api.Match {
		return api.Match{ID: id, Name: r.Tree.Service(id).Name, Path: r.Tree.Path(id)}
	}
	if app := h.App; app != nil {
		for _, service := range app.Services {
			note(volumesOf(app, service), match(app.Revision, service.ID), app.Controls[service.ID].Enabled(service))
		}
		for _, d := range dependants {
			if d.appID == app.ID {
				note(s.volumesOfDependant(&d, app), api.Match{ID: d.id, Name: d.spec.Name, Path: d.path}, true)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	for _, a := range mounted {
		if r, err := s.store.Revision(ctx, h.ID, a.Revision); err == nil && r != nil && r.Tree.Service(a.Service) != nil {
			note(r.Tree.VolumeNames(a.Service, a.Index), match(r, a.Service), true)
		} else {
			note(volumeNames(h), api.Match{ID: a.Service, Name: a.Service, Path: "service " + a.Service}, true) // it may have any of them
		}
	}
	return uses
}

// checkNoTaskUses refuses a move that would cut a task short. A job whose tasks only wait may need that very move.
func (s state) checkNoTaskUses(ctx context.Context, h *dao.Holdings, name string) error {
	moving := scheduler.Companions(s.store.WithJobs(h.App), []string{name})
	dependants := s.dependants()
	for _, a := range s.mounted()[h.ID] {
		at := slices.IndexFunc(dependants, func(d dependant) bool { return d.id == a.Service })
		if !a.Once || at < 0 {
			continue
		}
		for _, used := range dependants[at].job.Revision.Tree.VolumeNames(a.Service, a.Index) {
			if slices.Contains(moving, used) {
				return dependants[at].objection(ctx, "volume "+used+" would move while it is in use by")
			}
		}
	}
	return nil
}

// volumesOf names the volumes of all of a service's instances.
func volumesOf(app *dao.App, service *domain.Service) []string {
	return volumesUpTo(app.Tree, service, service.MostInstances())
}

// copySizes are the sizes of the copies that hosts have measured.
type copySizes map[copyKey]domain.Bytes

type copyKey struct {
	hostID, app, name string
	generation        int64
}

func (s state) sizes() copySizes {
	sizes := copySizes{}
	for _, host := range s.store.Hosts() {
		for _, c := range s.store.Stock(host.ID).Copies {
			key := copyKey{host.ID, c.App, c.Name, c.Generation}
			if c.Shared {
				key.hostID = ""
			}
			sizes[key] = max(sizes[key], c.Size)
		}
	}
	return sizes
}

func (sizes copySizes) of(appID string, c domain.Copy) domain.Bytes {
	return sizes[copyKey{c.HostID, appID, c.Name, c.Generation}]
}
