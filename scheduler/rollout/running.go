package rollout

import (
	"cmp"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Running is the number of the newest revision that an application's instances run as, or 0 if none is known.
// While a rollout is unproven, it is the one that ran before that. Load gives nil for a revision that is gone.
func Running(app *dao.App, w *World, load func(name string) (*dao.Revision, error)) (int, error) {
	if entry := app.Current(); entry.Target != 0 && entry.Unsettled() {
		return entry.Target, nil
	}
	healthy := app.LastHealthy()
	runs := witnesses(app, w, serves)
	if len(runs) == 0 && healthy == nil {
		runs = witnesses(app, w, func(*Run) bool { return true })
	}
	if len(runs) == 0 {
		return 0, nil
	}
	var proven *dao.Revision
	if healthy != nil {
		var err error
		if proven, err = load(healthy.Revision); err != nil {
			return 0, err
		}
	}
	partly := 0
	for i := range slices.Backward(app.History) {
		entry := &app.History[i]
		if entry.State == api.RolloutFailed || entry.State == api.RolloutReverted {
			continue
		}
		revision, err := load(entry.Revision)
		switch {
		case err != nil:
			return 0, err
		case revision == nil || !matches(revision, runs):
		case untried(revision, proven, runs):
			partly = cmp.Or(partly, entry.Number)
		default:
			return entry.Number, nil
		}
	}
	return partly, nil
}

// witnesses are the runs that are meant to stay and pass a test, by service ID.
func witnesses(app *dao.App, w *World, test func(*Run) bool) map[string][]Run {
	runs := map[string][]Run{}
	for _, service := range app.Services {
		for _, r := range w.Runs[service.ID] {
			if r.stays(service, app.Controls[service.ID]) && test(&r) {
				runs[service.ID] = append(runs[service.ID], r)
			}
		}
	}
	return runs
}

// serves reports whether a run was last heard to be up, with nothing against it.
func serves(r *Run) bool {
	report := r.report()
	up := report.State == domain.InstanceStarted || report.State == domain.InstancePaused
	return up && (report.Health == domain.Healthy || !troubled(report))
}

func matches(revision *dao.Revision, runs map[string][]Run) bool {
	for id, list := range runs {
		if revision.Tree.Service(id) == nil || slices.ContainsFunc(list, func(r Run) bool { return r.Shape != revision.Tree.Shape(id, r.Index) }) {
			return false
		}
	}
	return true
}

// untried reports whether a revision differs from a proven one, which may be nil, in a service that has no run to show for it.
func untried(revision, proven *dao.Revision, runs map[string][]Run) bool {
	return proven != nil && slices.ContainsFunc(revision.Services, func(s *domain.Service) bool {
		return len(runs[s.ID]) == 0 && proven.Tree.Service(s.ID) != nil && proven.Tree.Shape(s.ID, 0) != revision.Tree.Shape(s.ID, 0)
	})
}
