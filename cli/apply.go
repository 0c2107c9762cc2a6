package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	appNaming = "APP is the name of any of the application's services, or its deployment ID if that has one application."
	waitUsage = "show progress until the revision is healthy, and exit 1 if it does not become so"
)

func appCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "apply", ArgsUsage: "FILE|DIR|-",
		Usage: "Create or update an application from a template or a Compose file",
		Description: "It prints what differs, and what starts, stops and moves. The change is made whole or not at all,\n" +
			"and is then rolled out whether or not this command waits. Standard input (-) must hold a template.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "pool", Usage: "the `POOL` to run in; by default the one that it is in, or default if it is new"},
			&cli.StringFlag{Name: "deployment", Usage: "the deployment's `ID`; by default the template's name"},
			&cli.StringFlag{Name: "if-revision", Usage: "change nothing unless the current revision is number `N`"},
			&cli.BoolFlag{Name: "pull", Usage: "have a host pull each image first, so that a tag that has moved in its registry is a change"},
			&cli.BoolFlag{Name: "snapshot", Usage: "first take a snapshot of each application that changes, and change nothing if that fails"},
			mapFlag(), manualAssignFlag(), dryRunFlag(), waitFlag(waitUsage), jsonFlag(),
		},
		Action: remote(apply),
	}, {
		Name: "history", ArgsUsage: "APP [REVISION]",
		Usage:       "List an application's revisions, or show what one changed and how it went",
		Description: appNaming,
		Flags:       listFlags(historyTable()),
		Action:      remote(history),
	}, {
		Name: "revert", ArgsUsage: "APP [REVISION]",
		Usage:       "Roll an application back to an earlier revision",
		Description: "REVISION is by default the newest before the current one that did not fail.\n" + appNaming,
		Flags:       []cli.Flag{dryRunFlag(), waitFlag(waitUsage), jsonFlag()},
		Action:      remote(revert),
	}, {
		Name: "promote", ArgsUsage: "APP",
		Usage:       "Let an update go on past its canaries",
		Description: appNaming,
		Flags:       []cli.Flag{waitFlag(waitUsage)},
		Action:      remote(promote),
	}, importCommand(), scriptCommand()}
}

func dryRunFlag() cli.Flag {
	return &cli.BoolFlag{Name: "dry-run", Usage: "show what would happen, and change nothing"}
}

func waitFlag(usage string) cli.Flag { return &cli.BoolFlag{Name: "wait", Usage: usage} }

// checkChangeFlags refuses an empty value, which is most often an unset variable: the default would change the wrong thing.
func (s *session) checkChangeFlags(named ...string) error {
	for _, flag := range named {
		if s.IsSet(flag) && strings.TrimSpace(s.String(flag)) == "" {
			return usageErrorf("%s is empty", dashed(flag))
		}
	}
	if s.Bool("dry-run") && s.Bool("wait") {
		return usageErrorf("choose one of --dry-run and --wait")
	}
	return nil
}

func parseRevision(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a revision's number, which is 1 or more", text)
	}
	return n, nil
}

func apply(s *session) error {
	if err := s.checkChangeFlags("pool", "deployment"); err != nil {
		return err
	}
	request := api.Apply{PoolID: s.String("pool"), DeploymentID: s.String("deployment"), DryRun: s.Bool("dry-run"), ManualAssignIPs: s.Bool("manual-assign-ips")}
	request.Pull = s.Bool("pull")
	images, err := parseImageMap(s.StringSlice("map"))
	if err != nil {
		return err
	}
	if s.IsSet("if-revision") {
		if request.IfRevision, err = parseRevision(s.String("if-revision")); err != nil {
			return usageErrorf("--if-revision: %w", err)
		}
	}
	source, err := s.readTemplate(s.arg(0), images)
	if err != nil {
		return err
	}
	request.Template = source.Document
	if err := s.refuseMisspeltUpdate(request, source.nearMisses()); err != nil {
		return err
	}
	if s.Bool("snapshot") {
		if err := s.snapshotFirst(request); err != nil {
			return err
		}
	}
	outcome, err := s.cluster.Apply(s.ctx, request)
	if err != nil {
		return err
	}
	outcome.Warnings = source.news(outcome.Warnings)
	return s.rollOut(outcome)
}

// refuseMisspeltUpdate is stricter than a first deploy: an ignored key would take away what the application has.
func (s *session) refuseMisspeltUpdate(request api.Apply, nearMisses []string) error {
	if request.DryRun || len(nearMisses) == 0 {
		return nil
	}
	request.DryRun = true
	outcome, err := s.cluster.Apply(s.ctx, request)
	if err == nil && slices.ContainsFunc(outcome.Apps, func(app api.AppChange) bool { return app.Changed && !app.Created }) {
		return fmt.Errorf("%s\nNothing was changed. Correct each key, or start it with x- if it is meant to be ignored", strings.Join(nearMisses, "\n"))
	}
	return err
}

func revert(s *session) error {
	if err := s.checkChangeFlags(); err != nil {
		return err
	}
	app, number, err := s.findRevision()
	if err != nil {
		return err
	}
	outcome, err := s.cluster.Revert(s.ctx, app.ID, api.Revert{Revision: number, DryRun: s.Bool("dry-run")})
	if err != nil {
		return err
	}
	return s.rollOut(outcome)
}

// rollOut reports an apply or a revert, and waits for it if asked to. JSON comes last, so that it can say how that ended.
func (s *session) rollOut(outcome api.Outcome) error {
	s.warn(outcome.Warnings...)
	if !s.Bool("json") {
		s.printOutcome(outcome, "Nothing changed")
		s.noteEntrances(outcome.Apps)
	}
	var watches []*watch
	for _, app := range outcome.Apps {
		switch {
		case s.Bool("wait"):
			watches = append(watches, &watch{id: app.ID, path: app.Path, number: app.Revision})
		case app.Changed && !s.Bool("dry-run"):
			s.notef("Follow it with: serviced history %s %d", shellWord(app.Path), app.Revision)
		}
	}
	waitErr := s.awaitRollouts(watches)
	if !s.Bool("json") {
		return waitErr
	}
	result := struct {
		api.Outcome
		Rollouts []api.Rollout `json:",omitempty"`
	}{Outcome: outcome}
	for _, w := range watches {
		result.Rollouts = append(result.Rollouts, w.last)
	}
	if err := s.printJSON(result); err != nil {
		return err
	}
	return waitErr
}

func promote(s *session) error {
	app, err := s.findApp(s.arg(0))
	if err != nil {
		return err
	}
	// The number is read first: afterwards the current revision could already be the one that undid this.
	current, err := s.cluster.Rollout(s.ctx, app.ID, 0)
	if err != nil {
		return err
	}
	result, err := s.cluster.Promote(s.ctx, app.ID)
	if err := s.reportQuietly(result, err); err != nil {
		return err
	}
	if len(result.IDs) > 0 {
		s.linef("Promoted revision %d of %s", current.Number, app.Path)
	}
	if !s.Bool("wait") {
		return nil
	}
	return s.awaitRollouts([]*watch{{id: app.ID, path: app.Path, number: current.Number}})
}

func historyTable() table[api.Revision] {
	return table[api.Revision]{
		empty: "no revisions found",
		columns: []column[api.Revision]{
			{"Revision", func(r api.Revision) string { return strconv.Itoa(r.Number) }},
			{"Current", func(r api.Revision) string { return yesNo(r.Current) }},
			{"Time", func(r api.Revision) string { return timestamp(r.At) }},
			{"State", func(r api.Revision) string { return string(r.State) }},
			{"Cause", func(r api.Revision) string { return r.Cause }},
			{"Message", func(r api.Revision) string { return r.Message }},
		},
	}
}

func history(s *session) error {
	app, number, err := s.findRevision()
	if err != nil {
		return err
	}
	s.warnUnlessTable(number == 0 && !s.Bool("json"))
	if number == 0 {
		revisions, err := s.cluster.History(s.ctx, app.ID)
		if err != nil {
			return err
		}
		return historyTable().list(s, revisions)
	}
	rollout, err := s.cluster.Rollout(s.ctx, app.ID, number)
	if err != nil || s.Bool("json") {
		return s.show(rollout, err)
	}
	s.printRollout(app.Path, rollout)
	return nil
}

func (s *session) printRollout(path string, r api.Rollout) {
	state := string(r.State)
	if r.RevertedBy > 0 {
		state += fmt.Sprintf(" by revision %d", r.RevertedBy)
	}
	if r.Current {
		state += ", current"
	}
	s.linef("Revision:  %d of %s", r.Number, path)
	s.linef("Time:      %s", timestamp(r.At))
	s.linef("Cause:     %s", r.Cause)
	s.linef("State:     %s", state)
	if r.Message != "" {
		s.linef("Message:   %s", r.Message)
	}
	if len(r.Differences) > 0 {
		s.write("\n" + renderDifferences(r.Differences))
	}
	if len(r.Services) > 0 {
		s.write("\n" + render([]column[api.Progress]{
			{"Service", func(p api.Progress) string { return p.Path }},
			{"Wanted", func(p api.Progress) string { return strconv.Itoa(p.Wanted) }},
			{"Updated", func(p api.Progress) string { return strconv.Itoa(p.Updated) }},
			{"Healthy", func(p api.Progress) string { return strconv.Itoa(p.Healthy) }},
			{"Message", func(p api.Progress) string { return p.Message }},
		}, r.Services))
	}
	if output := lastOutput(r); output != "" {
		s.write("\n" + escapeLines(output) + "\n")
	}
}

// findRevision reads the arguments APP [REVISION]. The number is 0 if there is none.
func (s *session) findRevision() (app api.ServiceSummary, number int, err error) {
	if s.NArg() > 1 {
		if number, err = parseRevision(s.arg(1)); err != nil {
			return app, 0, usageErrorf("%w", err)
		}
	}
	app, err = s.findApp(s.arg(0))
	return app, number, err
}

// findApp finds the root service of the one application that a name stands for.
func (s *session) findApp(name string) (api.ServiceSummary, error) {
	if strings.TrimSpace(name) == "" {
		return api.ServiceSummary{}, usageErrorf("the application's name is empty")
	}
	matches, err := s.cluster.FindServices(s.ctx, name, s.Bool("no-prefix-match"))
	if err != nil {
		return api.ServiceSummary{}, err
	}
	services, err := s.cluster.Services(s.ctx)
	if err != nil {
		return api.ServiceSummary{}, err
	}
	switch apps := appsNamed(name, matches, services); len(apps) {
	case 0:
		return api.ServiceSummary{}, domain.Errorf(domain.NotFound, "application not found: nothing matches %q; see: serviced service list", name)
	case 1:
		return apps[0], nil
	default:
		var choices []api.Match
		for _, app := range apps {
			choices = append(choices, api.Match{ID: app.ID, Name: app.Name, Path: app.Path})
		}
		return api.ServiceSummary{}, s.ambiguous(name, choices)
	}
}

// appsNamed lists the roots of the services that matched, and of the deployment of that name. A deployment's
// ID counts as an exact name, so it wins over a part of one. Services come in tree order.
func appsNamed(name string, matches []api.Match, services []api.ServiceSummary) []api.ServiceSummary {
	deployed := func(s api.ServiceSummary) bool { return strings.EqualFold(s.DeploymentID, name) }
	onlyExact := slices.ContainsFunc(services, deployed)
	matched := map[string]bool{}
	for _, match := range matches {
		matched[match.ID] = !onlyExact || match.ID == name || strings.EqualFold(match.Name, name)
	}
	var apps []api.ServiceSummary
	var root api.ServiceSummary
	for _, service := range services {
		if service.ParentServiceID == "" {
			root = service
		}
		if (matched[service.ID] || deployed(service)) && (len(apps) == 0 || apps[len(apps)-1].ID != root.ID) {
			apps = append(apps, root)
		}
	}
	return apps
}
