package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

// exitCannotAsk tells a cluster that does not answer from one that is unwell.
const exitCannotAsk = 2

func partServices() []string {
	return []string{api.PartMaster, api.PartCoordinator, api.PartScheduler, api.PartHistory, api.PartSnapshotStore}
}

// partService also takes the name of one of the original's internal services, for the part that does its work.
func partService(name string) string {
	switch name = strings.ToLower(name); name {
	case "zookeeper", "elasticsearch-serviced":
		return api.PartCoordinator
	case "elasticsearch-logstash", "logstash", "kibana":
		return api.PartHistory
	case "opentsdb", "docker-registry":
		return api.PartMaster
	default:
		return name
	}
}

func healthcheckCommand() *cli.Command {
	return &cli.Command{
		Name: "healthcheck", ArgsUsage: "[NAME...]",
		Usage: "Check the masters and what they rely on",
		Description: "NAME is one of " + strings.Join(partServices(), ", ") + ".\n" +
			"It exits 0 if every check passes, 1 if one does not, and 2 if no master could be asked.",
		Flags:  []cli.Flag{jsonFlag()},
		Action: local(healthcheck),
	}
}

func healthcheck(s *session) error {
	var wanted []string
	for _, name := range s.Args().Slice() {
		if wanted = append(wanted, partService(name)); !slices.Contains(partServices(), partService(name)) {
			return usageErrorf("there is no part %q; the parts are %s", name, strings.Join(partServices(), ", "))
		}
	}
	var parts []api.Part
	ask := remote(func(s *session) (err error) {
		parts, err = s.cluster.Parts(s.ctx)
		return err
	})
	if err := ask(s.Context); err != nil {
		s.notef("%s: %s", programName, err)
		return exitCodeError(exitCannotAsk)
	}
	parts = slices.DeleteFunc(parts, func(p api.Part) bool { return len(wanted) > 0 && !slices.Contains(wanted, p.Service) })
	rows, failures := checkRows(parts, wanted)
	if !s.Bool("json") {
		s.write(render(checkColumns(), rows))
	} else if err := s.printJSON(parts); err != nil {
		return err
	}
	for _, failure := range failures {
		s.notef("%s", escape(failure))
	}
	if len(failures) > 0 {
		return exitCodeError(exitFailure)
	}
	return nil
}

type checkRow struct {
	part  api.Part
	check api.PartCheck
}

// checkRows also says what has not passed, which includes a service that is asked for and unknown to the master.
func checkRows(parts []api.Part, wanted []string) (rows []checkRow, failures []string) {
	for _, part := range parts {
		for _, check := range part.Checks {
			if rows = append(rows, checkRow{part, check}); check.Status != domain.CheckPassed {
				failures = append(failures, fmt.Sprintf("%s %s: %s: %s", part.Service, part.Name, check.Name, check.Reason))
			}
		}
	}
	for _, service := range wanted {
		if !slices.ContainsFunc(parts, func(p api.Part) bool { return p.Service == service }) {
			failures = append(failures, service+": the master that answered knows of none")
		}
	}
	return rows, failures
}

// checkColumns have the original's titles, although no part is a container.
func checkColumns() []column[checkRow] {
	return []column[checkRow]{
		{"Service Name", func(r checkRow) string { return r.part.Service }},
		{"Container Name", func(r checkRow) string { return r.part.Name }},
		{"Container ID", func(r checkRow) string { return r.part.ID }},
		{"Health Check", func(r checkRow) string { return r.check.Name }},
		{"Status", func(r checkRow) string { return string(r.check.Status) }},
	}
}
