package facade

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/internal/jobs"
	"serviced/scheduler"
)

// submission is one attempt at adding a job or a schedule.
type submission struct {
	state
	tx   *dao.Tx
	file *domain.JobFile
	// poolID is the one that was asked for, until the job is prepared.
	poolID string

	app      *dao.App
	spec     domain.JobSpec
	brief    dao.Brief
	warnings []string
}

// Run submits a job's file.
func (j Jobs) Run(ctx context.Context, request api.JobRun) (api.Submitted, error) {
	file, warnings, err := template.ParseJob(cmp.Or(request.File.Name, "job"), request.File.Content)
	if err != nil {
		return api.Submitted{}, withWarnings(err, warnings)
	}
	if file.App = cmp.Or(request.App, file.App); request.Once {
		file.Timetable = domain.Timetable{}
	}
	submitted, err := j.submit(ctx, file, request.PoolID)
	submitted.Warnings = append(warnings, submitted.Warnings...)
	return submitted, err
}

// LoadTest submits a load test.
func (j Jobs) LoadTest(ctx context.Context, request api.LoadTestRun) (api.Submitted, error) {
	file, err := template.LoadJob(request.LoadTest, request.Request, request.Rate, request.DurationSeconds, request.Thresholds)
	if err != nil {
		return api.Submitted{}, err
	}
	return j.submit(ctx, file, request.PoolID)
}

func (j Jobs) submit(ctx context.Context, file *domain.JobFile, poolID string) (submitted api.Submitted, err error) {
	err = j.transact(ctx, func(tx *dao.Tx) error {
		s := &submission{state: j.state, tx: tx, file: file, poolID: poolID, spec: file.JobSpec, brief: dao.Brief{Params: file.Params}}
		if err := s.prepare(ctx); err != nil {
			return err
		}
		record := domain.Job{PoolID: s.poolID, JobSpec: s.spec, By: CallerOf(ctx).String()}
		if err := scheduler.CheckJob(j.store, record, s.app, s.brief); err != nil {
			return err
		}
		submitted = api.Submitted{Warnings: s.warnings}
		if file.Timetable.Schedule != "" {
			schedule, err := s.putSchedule(ctx)
			submitted.Schedule = &schedule
			return err
		}
		jobs.Submit(&record, now())
		job, err := tx.AddJob(record, s.app, s.brief)
		if err == nil {
			submitted.Job = new(j.describeJob(job, nil))
		}
		return err
	})
	if err != nil {
		return api.Submitted{}, err
	}
	return submitted, nil
}

// prepare finds what the file names, and makes the job's own service if it has one.
func (s *submission) prepare(ctx context.Context) (err error) {
	if s.poolID != "" && s.pool(ctx, s.poolID) == nil {
		return noPool(s.poolID)
	}
	if s.file.App != "" {
		if s.app, _, err = s.find(ctx, "App", s.file.App); err != nil {
			return err
		}
	}
	switch s.spec.Kind {
	case domain.JobWork:
		return s.prepareWork(ctx)
	case domain.JobLoad:
		err = s.prepareLoad(ctx)
	case domain.JobTasks:
		err = s.prepareTasks(ctx)
	}
	if err != nil {
		return err
	}
	return s.review(ctx)
}

// find gives the one service that a key names, within the job's application if that is known.
func (s *submission) find(ctx context.Context, key, name string) (*dao.App, *domain.Service, error) {
	apps := s.store.Apps()
	if s.app != nil {
		apps = []*dao.App{s.app}
	}
	// Nobody is there to confirm a guess, so a part of a name will not do.
	matches, how := closest(apps, CallerOf(ctx).Rights, strings.Split(strings.Trim(name, "/"), "/"), false)
	if how < wholeName || len(matches) == 0 {
		list := map[bool]string{false: "service list", true: "job groups"}[key == "Group"]
		return nil, nil, domain.Errorf(domain.NotFound, "%s: %q not found; see `serviced %s`", key, name, list)
	}
	if len(matches) > 1 {
		paths := make([]string, len(matches))
		for i, match := range matches {
			paths[i] = match.Path
		}
		return nil, nil, domain.Errorf(domain.Conflict, "%s: %q could be any of %s", key, name, strings.Join(paths, ", "))
	}
	return s.service(ctx, matches[0].ID)
}

func (s *submission) prepareWork(ctx context.Context) error {
	app, group, err := s.find(ctx, "Group", s.spec.Group)
	if err != nil {
		return err
	}
	path := app.Tree.Path(group.ID)
	if s.poolID != "" && s.poolID != group.PoolID {
		return domain.Errorf(domain.Invalid, "the job runs where its group does, and %s is in pool %s, not %s", path, group.PoolID, s.poolID)
	}
	if control := app.Controls[group.ID]; group.IsGroup() && (!control.Run || control.Paused) {
		s.warnings = append(s.warnings, path+" is not running, so the job waits for `serviced service start "+group.ID+"`")
	}
	s.app, s.poolID, s.spec.Group = app, group.PoolID, group.ID
	return s.checkUnguarded(ctx, "give work to", app)
}

func (s *submission) prepareTasks(ctx context.Context) (err error) {
	if s.app == nil {
		s.poolID = cmp.Or(s.poolID, domain.DefaultPool)
		if s.app, err = s.home(ctx); err != nil {
			return err
		}
	}
	s.poolID = cmp.Or(s.poolID, s.app.Root().PoolID)
	own := []domain.Service{*template.JobService(s.file, s.poolID, now())}
	if own[0].ImageID != "" {
		if err := s.sync(ctx); err != nil {
			return err
		}
		s.pin(ctx, own)
	}
	s.brief.Service, s.warnings = &own[0], append(s.warnings, template.Inert(own)...)
	return nil
}

// pin gives a job the image that its application runs under that name, so that a migration matches what it migrates.
// Any other name stands for what it does now, and not for what an earlier job pulled.
func (s *submission) pin(ctx context.Context, own []domain.Service) {
	s.warnings = append(s.warnings, s.pinner(nil).edited(s.app, own)...)
	if name := own[0].ImageID; own[0].ImagePin.ID == "" && s.needlessPulls(ctx, s.app)[name] != "" {
		data := s.app.Data.Clone()
		delete(data.Pulled, name)
		s.tx.SetData(s.app.Holdings(), data)
	}
}

// home is the application of the pool's jobs that name none. It is made for the first of them.
func (s *submission) home(ctx context.Context) (*dao.App, error) {
	if s.pool(ctx, s.poolID) == nil {
		return nil, noPool(s.poolID)
	}
	apps := s.store.Apps()
	if at := slices.IndexFunc(apps, func(app *dao.App) bool {
		return app.Root().DeploymentID == domain.JobsDeployment && app.Root().Name == s.poolID
	}); at >= 0 {
		return apps[at], nil
	}
	if len(s.store.UnreadableApps()) > 0 {
		return nil, domain.Errorf(domain.Conflict, "%s/%s may be an application whose record cannot be read; see `serviced status`", domain.JobsDeployment, s.poolID)
	}
	h, err := s.inherit(ctx, s.tx, []domain.Service{{
		ID: newServiceID(), PoolID: s.poolID, DeploymentID: domain.JobsDeployment, CreatedAt: now(), UpdatedAt: now(),
		Settings: domain.Settings{Name: s.poolID, Launch: domain.LaunchAuto, Description: "Holds the pool's jobs that name no application, and their volumes"},
	}})
	if err != nil {
		return nil, err
	}
	app, err := s.draftApp(&proposal{services: h.services}, "first job")
	if err != nil {
		return nil, err
	}
	if s.store.HasDeployment(domain.JobsDeployment, "") {
		s.tx.Alone() // or two could each add it
	} else {
		s.tx.AddDeployment(domain.JobsDeployment)
	}
	h.put(s.tx, app)
	return app, nil
}

// review holds the job's service to the caller's rights, and warns of what of it cannot work.
func (s *submission) review(ctx context.Context) error {
	services := s.brief.Beside(s.app, "job")
	own := services[len(services)-1:]
	if slices.ContainsFunc(s.app.Services, func(other *domain.Service) bool {
		return other.ParentServiceID == s.app.ID && other.Name == s.spec.Name
	}) {
		return domain.Errorf(domain.Conflict, "Name: %s has a service named %q; give the job another name", s.app.Tree.Path(s.app.ID), s.spec.Name)
	}
	if err := s.checkProposal(ctx, &proposal{old: s.app, services: own}); err != nil {
		return err
	}
	if err := s.checkHostPolicies(&proposal{old: s.app, services: services}); err != nil {
		return err
	}
	if err := s.tx.NeedResources(own); err != nil {
		return err
	}
	s.warnings = append(s.warnings, template.Unmatched(services, s.app.CopyServices()...)...)
	if own[0].Instances = s.spec.Parallelism; s.spec.Kind == domain.JobLoad {
		own[0].Instances = 1
	}
	s.warnings = append(s.warnings, s.misfits([]*proposal{{old: s.app, services: services}})...)
	return nil
}
