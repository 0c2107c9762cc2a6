package template

import (
	"cmp"
	"slices"
	"time"

	"serviced/domain"
)

// Deployment says where and when a template is deployed.
type Deployment struct {
	ID, PoolID string
	Now        time.Time
	// NewID gives each service an ID that no other has.
	NewID func() string
}

// Instantiate makes the services of each application in a template: the root first, parents before children, all stopped.
// They share maps and slices with the template. It makes every check that needs no cluster, and its error is of type Faults.
func Instantiate(t *domain.Template, d Deployment) ([][]domain.Service, error) {
	v := newValidator()
	if err := domain.ValidateName("deployment ID", d.ID); err != nil {
		v.faultIn("", 0, "%v", err)
	}
	if len(t.Services) == 0 {
		v.fault(top(&document{name: t.Name}).field("Services"), noServices)
	}
	if len(t.Services) > maxApplications {
		v.fault(top(&document{name: t.Name}).field("Services"), "lists %d applications, and the most is %d: group them under one service", len(t.Services), maxApplications)
		return nil, v.err()
	}
	// One tree holds all the applications, so that their roots are siblings and they share one bound on work.
	all := d.flatten(make([]domain.Service, 0, countDefinitions(t.Services)), t.Services, "")
	tree := newTree(all, v.programs)
	if !tree.checkSize(v.report) {
		return nil, v.err()
	}
	tree.checkNames(v.report)
	tree.checkOrder(v.report, tree.placeOf)
	tree.checkGroups(v.report, tree.placeOf)
	e := &evaluator{report: v.report, tree: tree}
	places := make([]*place, len(all))
	for i := range all {
		s := &all[i]
		places[i] = tree.placeOf(s)
		v.settings(places[i], "Command", s.Startup, &s.Settings)
		v.limits(places[i].field("Instances"), s.InstanceLimits)
		v.uncounted(places[i].field("Instances"), s.InstanceLimits != domain.InstanceLimits{}, &s.Settings)
		e.nameApplications(places[i], s)
	}
	for i := range all {
		e.check(places[i], "Command", &all[i])
	}
	if err := v.err(); err != nil {
		return nil, err
	}
	apps := make([][]domain.Service, len(t.Services))
	for i := range apps {
		size := countDefinitions(t.Services[i : i+1])
		apps[i], all = all[:size:size], all[size:]
	}
	return apps, nil
}

func countDefinitions(defs []domain.Definition) int {
	count := len(defs)
	for i := range defs {
		count += countDefinitions(defs[i].Services)
	}
	return count
}

func (d Deployment) flatten(services []domain.Service, defs []domain.Definition, parentID string) []domain.Service {
	for i := range defs {
		def := &defs[i]
		s := domain.Service{
			ID: d.NewID(), ParentServiceID: parentID, PoolID: d.PoolID, DeploymentID: d.ID,
			Settings: def.Settings, Startup: def.Command,
			Instances: def.Instances.First(), InstanceLimits: def.Instances,
			DesiredState: domain.DesiredStop, CreatedAt: d.Now, UpdatedAt: d.Now,
		}
		s.Launch = cmp.Or(s.Launch, domain.LaunchAuto)
		s.Endpoints = slices.Clone(s.Endpoints)
		services = d.flatten(append(services, s), def.Services, s.ID)
	}
	return services
}

// nameApplications keeps each endpoint's text in ApplicationTemplate, and puts its result for instance 0 in Application.
func (e *evaluator) nameApplications(at *place, s *domain.Service) {
	for i := range s.Endpoints {
		endpoint := &s.Endpoints[i]
		t := applicationText(at.field("Endpoints").item(i), endpoint)
		e.instance = usage{}
		if name, ok := e.result(t, viewOf(s, 0)); ok {
			endpoint.ApplicationTemplate, endpoint.Application = t.source, name
		}
	}
}
