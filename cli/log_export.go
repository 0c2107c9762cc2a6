package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func logExportCommand() *cli.Command {
	return &cli.Command{
		Name:  "export",
		Usage: "Write instances' output and log files to a .tgz",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "from", Usage: "the first `DAY`, as yyyy.mm.dd in UTC"},
			&cli.StringFlag{Name: "to", Usage: "the last `DAY`"},
			&cli.StringSliceFlag{Name: "service", Usage: "only this `SERVICE` and those below it; may be repeated"},
			&cli.BoolFlag{Name: "no-children", Aliases: []string{"n"}, Usage: "leave out the services below those named"},
			&cli.StringSliceFlag{Name: "file", Usage: "only this log `FILE`, as the instance names it; may be repeated"},
			&cli.StringFlag{Name: "group-by", Value: "container", DefaultText: "container", Usage: "make a file for each `WHAT`: container, service or day"},
			&cli.StringFlag{Name: "out", Usage: "the new file's `PATH`, or its directory"},
			&cli.BoolFlag{Name: "debug", Aliases: []string{"d"}, Usage: "say how far the export has come"},
		},
		Action: remote(exportLogs),
	}
}

func exportLogs(s *session) (err error) {
	now := time.Now().UTC()
	query, err := s.exportQuery(now)
	if err != nil {
		return err
	}
	group, err := logGrouping(s.String("group-by"))
	if err != nil {
		return err
	}
	scopes, err := s.exportScopes()
	if err != nil {
		return err
	}
	name := "serviced-log-export-" + now.Format("20060102-150405")
	out, err := createExport(s.String("out"), name+".tgz")
	if err != nil {
		return err
	}
	defer func() {
		if err = cmp.Or(err, out.Close()); err != nil {
			err = errors.Join(err, os.Remove(out.Name()))
		}
	}()
	bundle, err := newLogBundle(filepath.Dir(out.Name()), group)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bundle.discard()) }()
	if err := s.gatherLogs(bundle, query, scopes); err != nil {
		return err
	}
	if bundle.lines == 0 {
		return domain.Errorf(domain.NotFound, "no lines match, so nothing was exported")
	}
	if err := bundle.pack(out, name, now); err != nil {
		return fmt.Errorf("write %s: %w", out.Name(), err)
	}
	s.linef("%s", out.Name())
	s.notef("Exported %d line(s) in %d file(s).", bundle.lines, len(bundle.files))
	return nil
}

func (s *session) exportQuery(now time.Time) (domain.Query, error) {
	// Without an end, the export could chase a busy service for ever.
	query := domain.Query{Kinds: []domain.RecordKind{domain.RecordLog}, Files: s.StringSlice("file"), OldestFirst: true, Until: now.Add(time.Minute)}
	var faults []error
	if from := optional(s, "from", parseDay, &faults); from != nil {
		query.Since = *from
	}
	if to := optional(s, "to", parseDay, &faults); to != nil && to.AddDate(0, 0, 1).Before(query.Until) {
		query.Until = to.AddDate(0, 0, 1)
	}
	if !query.Since.Before(query.Until) {
		faults = append(faults, usageErrorf("--from is after --to, or after today"))
	}
	return query, errors.Join(faults...)
}

func parseDay(text string) (time.Time, error) {
	day, err := time.Parse(time.DateOnly, strings.ReplaceAll(text, ".", "-"))
	if err != nil {
		return day, fmt.Errorf("%q is not a day, such as 2026.01.31", text)
	}
	return day, nil
}

// exportScopes are the services named, less those that another covers. One without a path stands for all.
func (s *session) exportScopes() (scopes []api.Match, _ error) {
	if !s.IsSet("service") {
		s.warnIgnored("no --service is given", "no-children")
		return []api.Match{{}}, nil
	}
	named, err := findEach(s.StringSlice("service"), s.findRecorded)
	if err != nil {
		return nil, err
	}
	covers := func(a, b api.Match) bool {
		within := a.Path == b.Path || !s.Bool("no-children") && strings.HasPrefix(b.Path, a.Path+"/")
		return within && (a.Index == nil || b.Index != nil && *a.Index == *b.Index)
	}
	for _, match := range named {
		if !slices.ContainsFunc(scopes, func(scope api.Match) bool { return covers(scope, match) }) {
			scopes = append(slices.DeleteFunc(scopes, func(scope api.Match) bool { return covers(match, scope) }), match)
		}
	}
	return scopes, nil
}

// createExport never overwrites. Logs may hold secrets, so the file is its owner's alone.
func createExport(out, usualName string) (*os.File, error) {
	if info, err := os.Stat(out); out == "" || err == nil && info.IsDir() {
		out = filepath.Join(out, usualName)
	}
	return os.OpenFile(out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func (s *session) gatherLogs(bundle *logBundle, query domain.Query, scopes []api.Match) error {
	for _, scope := range scopes {
		query.Path, query.Index = scope.Path, scope.Index
		err := s.eachPage(query, allRecords, func(page api.Records) error {
			if s.Bool("no-children") && scope.Path != "" {
				page.Records = slices.DeleteFunc(page.Records, func(r domain.Record) bool { return r.Path != scope.Path })
			}
			if s.Bool("debug") {
				s.notef("Read %d line(s).", bundle.lines+len(page.Records))
			}
			return bundle.add(page)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// logGrouping gives a function that says which file of an export a line belongs in.
func logGrouping(by string) (func(domain.Record) string, error) {
	switch by {
	case "container":
		return func(r domain.Record) string { return strings.TrimSpace(instanceOf(r) + " " + r.File) }, nil
	case "service":
		return func(r domain.Record) string { return cmp.Or(r.Path, r.ServiceID) }, nil
	case "day":
		return func(r domain.Record) string { return r.At.UTC().Format(time.DateOnly) }, nil
	default:
		return nil, usageErrorf("--group-by must be container, service or day, not %q", by)
	}
}
