package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/domain/template"
)

func importCommand() *cli.Command {
	return &cli.Command{
		Name: "import", ArgsUsage: "FILE...",
		Usage: "Bring in applications that the original serviced has deployed, or ZenPacks' services",
		Description: "FILE is a list of deployed services, as the original's GET /services gives it, or - for standard input.\n" +
			"With --parent, each FILE is a ZenPack's service file, or its service_definition directory.\n" +
			"All is recorded or nothing, and nothing is started. What is here already is left as it is.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "parent", Aliases: []string{"parent-id"}, Usage: "the `SERVICE` at or below which each file's servicePath is looked for"},
			&cli.StringFlag{Name: "pool", Usage: "the `POOL` for all services; by default each one's own, or else its parent's"},
			&cli.StringFlag{Name: "deployment", Usage: "another `ID` for the deployment"},
			&cli.BoolFlag{Name: "loader", Usage: "add a service that mounts every volume, and say how to copy the data through it"},
			mapFlag(), manualAssignFlag(), dryRunFlag(), jsonFlag(),
		},
		Action: remote(importServices),
	}
}

func importServices(s *session) error {
	request, err := s.importRequest()
	if err != nil {
		return err
	}
	done, err := s.cluster.Import(s.ctx, request)
	if err != nil {
		return err
	}
	s.warn(done.Warnings...)
	if s.Bool("json") {
		err = s.printJSON(done)
	} else {
		s.printImported(done.Apps)
	}
	switch {
	case err != nil:
		return err
	case request.DryRun:
		s.notef("This was a dry run.")
	case s.Bool("loader"):
		return s.addLoaders(done.Apps)
	default:
		for _, app := range done.Apps {
			if app.Created && len(app.Volumes) > 0 {
				s.notef("%s is stopped. To copy its data from the original before it starts, run this again with --loader.", app.Path)
			} else if len(app.Added) > 0 {
				s.notef("What was added is stopped. Start it with: serviced service start %s", topmost(app.Added))
			}
		}
	}
	return nil
}

// topmost gives those of some paths whose parents are not among them, as words of a command.
func topmost(paths []string) string {
	var words []string
	for _, path := range paths {
		if !slices.Contains(paths, path[:strings.LastIndex(path, "/")]) {
			words = append(words, shellWord(path))
		}
	}
	return strings.Join(words, " ")
}

func (s *session) importRequest() (request api.Import, err error) {
	if err := s.checkChangeFlags("parent", "pool", "deployment"); err != nil {
		return request, err
	}
	request = api.Import{PoolID: s.String("pool"), DeploymentID: s.String("deployment"), ManualAssignIPs: s.Bool("manual-assign-ips"), DryRun: s.Bool("dry-run")}
	images, err := parseImageMap(s.StringSlice("map"))
	switch {
	case err != nil:
		return request, err
	case s.IsSet("parent") && (s.IsSet("deployment") || s.Bool("loader")):
		return request, usageErrorf("--deployment and --loader are for a list of deployed services, and cannot go with --parent")
	case s.IsSet("parent"):
		parent, err := s.findService(s.String("parent"))
		if err == nil {
			request.ParentID = parent.ID
			request.Files, err = s.readZenPacks(images)
		}
		return request, err
	case s.NArg() > 1 || isDirectory(s.arg(0)):
		return request, usageErrorf("name one list of deployed services; ZenPacks' service files need --parent")
	}
	doc, err := s.readDocument(s.arg(0))
	request.Files, request.Images = []api.Document{doc}, images
	return request, err
}

// readZenPacks compiles the files here, where their -CONFIGS- are.
func (s *session) readZenPacks(images map[string]string) (files []api.Document, err error) {
	used := map[string]bool{}
	for _, arg := range s.Args().Slice() {
		paths, err := zenPackFiles(arg)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			pack, warnings, err := template.CompileZenPack(path)
			if s.warn(warnings...); err != nil {
				return nil, err
			}
			s.warn(mapDefinition(&pack.ServiceDefinition, images, used)...)
			text, err := formatJSON(pack)
			if err != nil {
				return nil, err
			}
			files = append(files, api.Document{Name: path + " (compiled)", Content: []byte(text)})
		}
	}
	s.warn(unusedMappings(images, used)...)
	return files, nil
}

func zenPackFiles(path string) (paths []string, err error) {
	if path == "-" {
		return nil, usageErrorf("a ZenPack's service file cannot come from standard input, as its config files lie beside it")
	}
	if !isDirectory(path) {
		return []string{path}, nil
	}
	if inner := filepath.Join(path, "service_definition"); isDirectory(inner) {
		path = inner
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".json") && name[0] != '.' {
			paths = append(paths, filepath.Join(path, name))
		}
	}
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%s holds no .json file, and no service_definition directory with one", path)
	}
	return paths, err
}

func (s *session) printImported(apps []api.ImportedApp) {
	if !slices.ContainsFunc(apps, func(app api.ImportedApp) bool { return len(app.Added) > 0 }) {
		s.linef("Nothing changed")
		return
	}
	verb := "imported"
	if s.Bool("dry-run") {
		verb = "would be imported"
	}
	for _, app := range apps {
		s.linef("%s: %s %s", app.Path, counted(len(app.Added), "service"), verb)
		for _, path := range app.Added {
			s.linef("+ %s", path)
		}
	}
}
