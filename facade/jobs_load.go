package facade

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"serviced/domain"
)

const (
	// loadImportPort is any port: a worker's container has no other.
	loadImportPort = 18080
	// loadStopSeconds is short, as a worker is stopped only once it has reported.
	loadStopSeconds = 5
)

// prepareLoad makes a load test's workers: a group of its own that imports the target's endpoint, on the target's runtime.
func (s *submission) prepareLoad(ctx context.Context) error {
	test := *s.spec.Load
	app, target, err := s.find(ctx, "Service", test.Service)
	if err != nil {
		return err
	}
	test.Service, test.ServicePath = target.ID, app.Tree.Path(target.ID)
	export, err := loadEndpoint(target, test)
	if err != nil {
		return err
	}
	switch control := app.Controls[target.ID]; {
	case s.file.Timetable.Schedule != "":
	case !control.Wants(target):
		return domain.Errorf(domain.Conflict, "%s is not running; start it with `serviced service start %s`", test.ServicePath, target.ID)
	case !target.EveryHost && test.Kill > control.Count(target):
		return domain.Errorf(domain.Invalid, "Kill: %s has %d instance(s), so %d cannot be killed", test.ServicePath, control.Count(target), test.Kill)
	}
	test.Endpoint = export.Name
	s.app, s.poolID, s.spec.Load = app, cmp.Or(s.poolID, target.PoolID), &test
	workers := &domain.Service{
		PoolID: s.poolID, JobKind: domain.JobLoad, Startup: domain.LoadWorkerCommandWord, CreatedAt: now(), UpdatedAt: now(),
		Settings: domain.Settings{
			Name: s.spec.Name, Launch: domain.LaunchAuto, Workers: domain.WorkerGroup{Capacity: test.Capacity, Max: test.MaxWorkers},
			RAMCommitment: domain.DefaultLoadRAM, CPUCommitment: domain.DefaultLoadCores, StopSeconds: loadStopSeconds,
			HostPolicy: domain.StrategyPreferSeparate, Tolerations: target.Tolerations,
			Endpoints: []domain.Endpoint{{
				Name: domain.LoadImportName, Purpose: domain.PurposeImport, Application: regexp.QuoteMeta(export.Application), PortNumber: loadImportPort,
			}},
		},
	}
	if target.Runtime() == domain.RuntimeDocker {
		workers.ImageID = domain.BuiltinImage
	}
	s.brief.Service = workers
	for _, other := range app.Services {
		if other != target && slices.ContainsFunc(tcpExports(other), func(e domain.Endpoint) bool { return e.Application == export.Application }) {
			s.warnings = append(s.warnings, fmt.Sprintf("%s also exports %s, and gets a part of the load", app.Tree.Path(other.ID), export.Application))
		}
	}
	if strings.Contains(export.ApplicationTemplate, "InstanceID") {
		s.warnings = append(s.warnings, fmt.Sprintf("each instance exports %s under a name of its own, so only instance 0 gets the load", export.Name))
	}
	return nil
}

func tcpExports(s *domain.Service) []domain.Endpoint {
	return slices.DeleteFunc(slices.Clone(s.Endpoints), func(e domain.Endpoint) bool { return !e.Servable() })
}

func loadEndpoint(target *domain.Service, test domain.LoadTest) (domain.Endpoint, error) {
	exports := tcpExports(target)
	if len(exports) == 0 || target.Runtime() == "" {
		return domain.Endpoint{}, domain.Errorf(domain.Invalid, "%s exports no TCP endpoint, so there is nothing to send requests to", test.ServicePath)
	}
	names := make([]string, len(exports))
	for i, export := range exports {
		if names[i] = export.Name; export.Name == test.Endpoint || test.Endpoint == "" && len(exports) == 1 {
			return export, nil
		}
	}
	if test.Endpoint == "" {
		return domain.Endpoint{}, domain.Errorf(domain.Invalid, "Endpoint: %s has several, so name one: %s", test.ServicePath, strings.Join(names, ", "))
	}
	return domain.Endpoint{}, domain.Errorf(domain.NotFound, "Endpoint: %s has no TCP export %q; it has: %s", test.ServicePath, test.Endpoint, strings.Join(names, ", "))
}
