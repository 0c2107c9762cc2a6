package cli

import (
	"fmt"
	"strconv"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"serviced/domain"
	"serviced/domain/api"
)

const parallelReads = 8

func serviceListCommand() *cli.Command {
	return &cli.Command{
		Name: "list", ArgsUsage: "[SERVICE]",
		Usage: "List the services, or show one as JSON",
		Flags: append(listFlags(serviceTable()), asciiFlag(),
			&cli.StringFlag{Name: "format", Usage: "print each service through a Go `TEMPLATE`, such as '{{.ID}}{{\"\\n\"}}'"}),
		Action: remote(listServices),
	}
}

func serviceTable() table[api.ServiceSummary] {
	return table[api.ServiceSummary]{
		usual: "Name,ServiceID,Inst,ImageID,Pool,DState,Launch,DepID",
		empty: noServices,
		columns: []column[api.ServiceSummary]{
			{"Name", func(s api.ServiceSummary) string { return s.Name }},
			{"ServiceID", func(s api.ServiceSummary) string { return s.ID }},
			{"Inst", instanceCount},
			{"ImageID", func(s api.ServiceSummary) string { return s.ImageID }},
			{"Pool", func(s api.ServiceSummary) string { return s.PoolID }},
			{"DState", func(s api.ServiceSummary) string { return strconv.Itoa(int(s.DesiredState)) }},
			{"Launch", func(s api.ServiceSummary) string { return string(s.Launch) }},
			{"DepID", func(s api.ServiceSummary) string { return s.DeploymentID }},
			{"Status", serviceState},
			{"Path", func(s api.ServiceSummary) string { return s.Path }},
		},
	}
}

// forJobs stands for the count and the state of a service that holdsOnlyJobs, as neither says anything of its jobs.
const forJobs = "for-jobs"

// holdsOnlyJobs reports whether it is the application of a pool's jobs that name no other.
func holdsOnlyJobs(s api.ServiceSummary) bool {
	return s.Path == domain.JobsDeployment+"/"+s.PoolID && s.Instances == 0 && !s.EveryHost && s.Workers.Max == 0 && s.ImageID == ""
}

func serviceState(s api.ServiceSummary) string {
	if holdsOnlyJobs(s) && s.HeldBack == "" {
		return forJobs
	}
	return s.CurrentState
}

func instanceCount(s api.ServiceSummary) string {
	if holdsOnlyJobs(s) {
		return forJobs
	}
	if s.EveryHost {
		return "every-host"
	}
	if s.Workers.Max > 0 {
		return fmt.Sprintf("%d/%d-workers", s.Instances, s.Workers.Max)
	}
	return strconv.Itoa(s.Instances)
}

func listServices(s *session) error {
	s.warnUnlessTable(s.NArg() == 0 && !s.Bool("json") && !s.IsSet("format"))
	if s.IsSet("format") {
		return formatServices(s)
	}
	if s.NArg() > 0 {
		match, err := s.findService(s.arg(0))
		if err != nil {
			return err
		}
		return s.show(s.cluster.Service(s.ctx, match.ID))
	}
	services, err := s.cluster.Services(s.ctx)
	if err != nil || s.Bool("json") {
		return s.show(services, err)
	}
	link := func(service api.ServiceSummary) (string, string) { return service.ID, service.ParentServiceID }
	for i, indent := range treeIndents(s.treeStyle(), services, link) {
		services[i].Name = indent + services[i].Name
	}
	return serviceTable().print(s, services)
}

func formatServices(s *session) error {
	if s.Bool("json") {
		return usageErrorf("choose one of --format and --json")
	}
	format, err := template.New("--format").Parse(s.String("format"))
	if err != nil {
		return usageErrorf("%w", err)
	}
	services, err := wholeServices(s)
	if err != nil {
		return err
	}
	var out strings.Builder
	for i := range services {
		if err := format.Execute(&out, &services[i]); err != nil {
			return fmt.Errorf("format %s: %w", services[i].Name, err)
		}
	}
	s.write(out.String())
	return nil
}

// wholeServices fetches the service that the argument names, or else all.
func wholeServices(s *session) ([]domain.Service, error) {
	if s.NArg() > 0 {
		match, err := s.findService(s.arg(0))
		if err != nil {
			return nil, err
		}
		service, err := s.cluster.Service(s.ctx, match.ID)
		return []domain.Service{service}, err
	}
	summaries, err := s.cluster.Services(s.ctx)
	if err != nil {
		return nil, err
	}
	if len(summaries) == 0 {
		s.notef(noServices)
	}
	services := make([]domain.Service, len(summaries))
	reads, ctx := errgroup.WithContext(s.ctx)
	reads.SetLimit(parallelReads)
	for i, summary := range summaries {
		reads.Go(func() (err error) {
			services[i], err = s.cluster.Service(ctx, summary.ID)
			return err
		})
	}
	return services, reads.Wait()
}
