package facade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

const (
	// verifyPatience is less than a client waits for a read.
	verifyPatience = 20 * time.Second
	maxProbes      = 64
	// maxExporters bounds the instances of one service whose exports are evaluated to find a match.
	maxExporters = 64
)

// probers is Agents that can also try an instance's endpoints.
type probers interface {
	Probe(ctx context.Context, hostID, address, key string) ([]domain.Finding, error)
}

// Endpoints gives the exports and imports of each of a service's instances. With verify, their hosts try them.
func (in Instances) Endpoints(ctx context.Context, id string, verify bool) (api.Endpoints, error) {
	if err := in.refresh(ctx); err != nil {
		return api.Endpoints{}, err
	}
	app, service, err := in.hosted(ctx, id)
	if err != nil {
		return api.Endpoints{}, err
	}
	instances := slices.DeleteFunc(takeSurvey(in.store).instances(app, service), func(i instance) bool { return !i.vacant && !i.has(domain.OrderRun) })
	result := api.Endpoints{Endpoints: describeEndpoints(app, service, instances)}
	if verify && len(service.Endpoints) > 0 {
		if len(instances) == 0 {
			return api.Endpoints{}, domain.Errorf(domain.Conflict, "%s runs no instances, so its endpoints cannot be tried", app.Tree.Path(id))
		}
		result.Findings, err = in.verify(ctx, instances)
	}
	return result, err
}

// describeEndpoints gives each endpoint once for each instance, or once if there is none.
func describeEndpoints(app *dao.App, service *domain.Service, instances []instance) []api.Endpoint {
	rows, matches := []api.Endpoint{}, matcher(app)
	for n := range max(len(instances), 1) {
		index := 0
		if len(instances) > 0 {
			index = instances[n].Index
		}
		for _, e := range evaluated(app, service, index) {
			row := api.Endpoint{Service: service.Name, ServiceID: service.ID, Name: e.Name, Application: e.Application, Purpose: e.Purpose, ContainerPort: e.PortNumber}
			switch {
			case e.Purpose != domain.PurposeExport:
				row.Matches = matches(e.Application)
			case service.Runtime() != domain.RuntimeDocker:
			case e.AddressConfig.Port != 0:
				row.HostIP, row.HostPort = app.Controls[service.ID].Address.IP, e.AddressConfig.Port
			default:
				row.HostIP, row.HostPort = e.HostPort.IP, e.HostPort.Port
			}
			if len(instances) > 0 {
				row = instances[n].fill(row)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// evaluated is a service's endpoints with the applications and ports of one instance. One that only groups others has them as they are stored.
func evaluated(app *dao.App, service *domain.Service, index int) []domain.Endpoint {
	if len(service.Endpoints) == 0 {
		return nil
	}
	endpoints := slices.Clone(service.Endpoints)
	spec, err := app.Tree.Spec(service.ID, index)
	for i := 0; err == nil && i < len(endpoints); i++ {
		e := &endpoints[i]
		if n := slices.IndexFunc(spec.Exports, func(x domain.Export) bool { return x.Name == e.Name }); n >= 0 {
			e.Application, e.PortNumber = spec.Exports[n].Application, spec.Exports[n].Port
		} else if n := slices.IndexFunc(spec.Imports, func(x domain.Import) bool { return x.Name == e.Name }); n >= 0 {
			e.Application = spec.Imports[n].Pattern
		}
	}
	return endpoints
}

// matcher lists the exports of an application that a pattern stands for, each as PATH:APPLICATION.
func matcher(app *dao.App) func(pattern string) []string {
	exports := sync.OnceValue(func() map[string]string {
		applications := map[string]string{}
		for _, service := range app.Services {
			for index := 0; service.Runtime() != "" && index < min(max(service.MostInstances(), 1), maxExporters); index++ {
				for _, e := range evaluated(app, service, index) {
					if e.Servable() {
						applications[app.Tree.Path(service.ID)+":"+e.Application] = e.Application
					}
				}
			}
		}
		return applications
	})
	known := map[string][]string{}
	return func(pattern string) []string {
		matches, done := known[pattern]
		if done {
			return matches
		}
		fits := template.Matcher(pattern)
		for name, application := range exports() {
			if fits(application) {
				matches = append(matches, name)
			}
		}
		slices.Sort(matches)
		known[pattern] = matches
		return matches
	}
}

// fill adds to an endpoint what is known of it on one instance.
func (i *instance) fill(row api.Endpoint) api.Endpoint {
	row.Index, row.HostName, row.ContainerID, row.ContainerIP = new(i.Index), i.HostName, i.ContainerID, i.IP
	if i.HostID != "" {
		row.HostIP = cmp.Or(row.HostIP, hostOf(i.host.Report.Address))
	}
	if n := slices.IndexFunc(i.Offers, func(o domain.Offer) bool { return o.Name == row.Name }); n >= 0 {
		row.ContainerPort = i.Offers[n].Target()
	}
	return row
}

func (in Instances) verify(ctx context.Context, instances []instance) ([]api.Finding, error) {
	agents, able := in.agents.(probers)
	if !able {
		return nil, domain.Errorf(domain.Conflict, "this master cannot have its hosts try endpoints")
	}
	ctx, cancel := context.WithTimeout(ctx, verifyPatience)
	defer cancel()
	findings := make([][]api.Finding, len(instances))
	var probes errgroup.Group
	probes.SetLimit(maxProbes)
	for n := range instances {
		probes.Go(func() error {
			i := &instances[n]
			for _, finding := range i.probe(ctx, agents) {
				findings[n] = append(findings[n], api.Finding{Index: i.Index, HostName: i.HostName, Finding: finding})
			}
			return nil
		})
	}
	err := probes.Wait()
	return slices.Concat(findings...), err
}

func (i *instance) probe(ctx context.Context, agents probers) []domain.Finding {
	if i.vacant {
		return []domain.Finding{{Error: "it does not run yet: " + cmp.Or(i.Message, string(i.State))}}
	}
	address := i.host.Report.Address
	findings, err := agents.Probe(ctx, i.HostID, address, i.assignment.Key())
	switch {
	case err == nil:
		return findings
	case domain.KindOf(err) == domain.Unavailable || ctx.Err() != nil:
		return []domain.Finding{{Error: fmt.Sprintf("its agent at %s does not answer: %v", address, err)}}
	default:
		return []domain.Finding{{Error: err.Error()}}
	}
}
