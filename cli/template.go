package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/web/client"
)

func templateCommand() *cli.Command {
	return &cli.Command{
		Name:        "template",
		Usage:       "Manage and deploy the templates of applications",
		Description: "TEMPLATE is a stored template's ID, or its name if no other has it.",
		Subcommands: []*cli.Command{{
			Name: "list", ArgsUsage: "[TEMPLATE]",
			Usage:  "List the stored templates, or show one as JSON",
			Flags:  listFlags(templateTable()),
			Action: listOrShow(templateTable(), (*client.Client).Templates, (*client.Client).Template),
		}, {
			Name: "add", ArgsUsage: "[FILE|DIR]",
			Usage:  "Store a template from a JSON, YAML or Compose file, a directory or standard input",
			Action: remote(addTemplate),
		}, {
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "TEMPLATE...",
			Usage:  "Remove stored templates; what was deployed from them stays",
			Action: remote(func(s *session) error { return s.forEachArg(s.cluster.RemoveTemplate) }),
		}, {
			Name: "deploy", ArgsUsage: "TEMPLATE POOL DEPLOYMENT",
			Usage: "Make a template's services in a pool, under a new deployment ID",
			Flags: []cli.Flag{
				&cli.BoolFlag{Name: "start", Usage: "start the services too"},
				manualAssignFlag(),
			},
			Action: remote(deployTemplate),
		}, {
			Name: "compile", ArgsUsage: "DIR|FILE",
			Usage:  "Check a template or a Compose file and print it as one JSON document, without a cluster",
			Flags:  []cli.Flag{mapFlag(), jsonFlag()},
			Action: local(compileTemplate),
		}},
	}
}

func templateTable() table[api.TemplateSummary] {
	return table[api.TemplateSummary]{
		usual: "TemplateID,Name,Description",
		empty: "no templates found; store one with: serviced template add FILE",
		columns: []column[api.TemplateSummary]{
			{"TemplateID", func(t api.TemplateSummary) string { return t.ID }},
			{"Name", func(t api.TemplateSummary) string { return t.Name }},
			{"Version", func(t api.TemplateSummary) string { return t.Version }},
			{"Description", func(t api.TemplateSummary) string { return t.Description }},
		},
	}
}

func addTemplate(s *session) error {
	path := "-"
	if s.NArg() > 0 {
		path = s.arg(0)
	}
	source, err := s.readTemplate(path, nil)
	if err != nil {
		return err
	}
	result, err := s.cluster.AddTemplate(s.ctx, source.Document)
	result.Warnings = source.news(result.Warnings)
	return s.report(result, err)
}

func compileTemplate(s *session) error {
	images, err := parseImageMap(s.StringSlice("map"))
	if err != nil {
		return err
	}
	compiled, _, err := s.compile(s.arg(0), images)
	s.write(compiled)
	return err
}

func parseImageMap(pairs []string) (map[string]string, error) {
	images := map[string]string{}
	for _, pair := range pairs {
		from, to, found := strings.Cut(pair, ",")
		from, to = strings.TrimSpace(from), strings.TrimSpace(to)
		if !found || from == "" || strings.Contains(to, ",") {
			return nil, usageErrorf("--map: %q is not OLD,NEW", pair)
		}
		if earlier, repeated := images[from]; repeated && earlier != to {
			return nil, usageErrorf("--map: %q is mapped to both %q and %q", from, earlier, to)
		}
		images[from] = to
	}
	return images, nil
}

func deployTemplate(s *session) error {
	deployment := api.Deployment{TemplateID: s.arg(0), PoolID: s.arg(1), DeploymentID: s.arg(2), Start: s.Bool("start"), ManualAssignIPs: s.Bool("manual-assign-ips")}
	result, err := s.cluster.Deploy(s.ctx, deployment)
	if err := s.report(result, err); err != nil {
		return err
	}
	if deployment.Start {
		s.notef("Deployed and starting. Watch it with: serviced service status")
	} else {
		s.notef("Deployed, and stopped. Start it with: serviced service start %s", strings.Join(result.IDs, " "))
	}
	return nil
}
