package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func snapshotListFlags() []cli.Flag {
	return append(listFlags(snapshotTable()),
		&cli.BoolFlag{Name: "show-tags", Aliases: []string{"t"}, Usage: "show only IDs, descriptions and tags, as a table"},
		&cli.BoolFlag{Name: "long", Aliases: []string{"l"}, Usage: "show the whole table, as a terminal gets it"})
}

func snapshotTable() table[api.Snapshot] {
	return table[api.Snapshot]{
		usual: "Snapshot,Application,Taken,Origin,Size,Added,Store,Kept,Tags,State,Description",
		empty: "no snapshots found",
		columns: []column[api.Snapshot]{
			{"Snapshot", func(s api.Snapshot) string { return s.ID }},
			{"Application", func(s api.Snapshot) string { return appLabel(s.App, s.Removed) }},
			{"Taken", func(s api.Snapshot) string { return timestamp(s.TakenAt) }},
			{"Origin", func(s api.Snapshot) string { return string(s.Origin) }},
			{"Size", func(s api.Snapshot) string { return s.Size.String() }},
			{"Added", func(s api.Snapshot) string { return s.Added.String() }},
			{"Store", snapshotStore},
			{"Kept", func(s api.Snapshot) string { return cmp.Or(s.Kept, "until "+timestamp(s.KeptUntil)) }},
			{"Tags", func(s api.Snapshot) string { return strings.Join(s.Tags, ",") }},
			{"State", snapshotState},
			{"Description", func(s api.Snapshot) string { return s.Description }},
			{"Pause", func(s api.Snapshot) string { return (time.Duration(s.PauseMillis) * time.Millisecond).String() }},
			{"Risk", func(s api.Snapshot) string { return s.Risk }},
			{"Damage", func(s api.Snapshot) string { return s.Damage }},
		},
	}
}

func appLabel(app string, removed bool) string {
	if removed {
		return app + ",removed"
	}
	return app
}

func snapshotStore(s api.Snapshot) string {
	if s.Risk != "" {
		return s.Store + ",at-risk"
	}
	return s.Store
}

func snapshotState(s api.Snapshot) string {
	switch {
	case s.Damage != "":
		return "damaged"
	case len(s.Missing) > 0:
		return "partial"
	case !s.VerifiedAt.IsZero():
		return "verified"
	default:
		return "stored"
	}
}

func listSnapshots(s *session) error {
	snapshots, err := s.snapshotsOf(s.Args().Slice()...)
	if err != nil || s.Bool("json") {
		s.warnUnlessTable(false)
		return s.show(snapshots, err)
	}
	t := snapshotTable()
	switch long := s.Bool("long") || s.IsSet("show-fields"); {
	case !long && s.Bool("show-tags"):
		t.usual = "Snapshot,Description,Tags"
	case !long && !isTerminal(s.App.Writer) && len(snapshots) > 0:
		for _, snapshot := range snapshots {
			s.linef("%s", strings.TrimSpace(snapshot.ID+" "+snapshot.Description))
		}
		return nil
	}
	if err := t.print(s, snapshots); err != nil {
		return err
	}
	for _, snapshot := range snapshots {
		if snapshot.Risk != "" {
			s.warn("snapshot store " + snapshot.Store + ": " + snapshot.Risk)
		}
		if len(snapshot.Missing) > 0 {
			s.warn("snapshot " + snapshot.ID + " lacks " + strings.Join(snapshot.Missing, ", "))
		}
		if snapshot.Damage != "" {
			s.warn("snapshot " + snapshot.ID + " is damaged: " + snapshot.Damage)
		}
	}
	return nil
}

// snapshotsOf lists the snapshots of the application that is named, removed or not, or else all.
func (s *session) snapshotsOf(name ...string) ([]api.Snapshot, error) {
	snapshots, err := s.cluster.Snapshots(s.ctx)
	if err != nil || len(name) == 0 {
		return snapshots, err
	}
	var removed []api.Match
	for _, snapshot := range snapshots {
		if snapshot.Removed {
			removed = append(removed, appMatch(snapshot.AppID, snapshot.App))
		}
	}
	app, err := s.findOwner(name[0], removed, s.findAppMatch)
	return slices.DeleteFunc(snapshots, func(snapshot api.Snapshot) bool { return snapshot.AppID != app.ID }), err
}

func (s *session) findAppMatch(name string) (api.Match, error) {
	app, err := s.findApp(name)
	return appMatch(app.ID, app.Path), err
}

func appMatch(id, label string) api.Match {
	_, name, _ := strings.Cut(label, "/")
	return api.Match{ID: id, Name: name, Path: label}
}

// namesWholly reports whether a name is a service's ID, its whole name, or its path or the end of that.
func namesWholly(name string, m api.Match) bool {
	return name == m.ID || strings.HasSuffix(strings.ToLower("/"+m.Path), strings.ToLower("/"+name))
}

func namesApp(name string, app api.Match) bool {
	return namesWholly(name, app) || strings.EqualFold(name+"/"+app.Name, app.Path)
}

// findOwner finds a service, or one of some removed applications. Those go only by whole names, but these win over a part of a service's.
func (s *session) findOwner(name string, removed []api.Match, findLive func(string) (api.Match, error)) (api.Match, error) {
	removed = slices.Compact(slices.DeleteFunc(removed, func(app api.Match) bool { return !namesApp(name, app) }))
	if len(removed) == 0 {
		return findLive(name)
	}
	live, err := s.cluster.FindServices(s.ctx, name, false)
	if err != nil {
		return api.Match{}, err
	}
	if choices := append(slices.DeleteFunc(live, func(m api.Match) bool { return !namesWholly(name, m) }), removed...); len(choices) > 1 {
		return api.Match{}, s.ambiguous(name, choices)
	}
	return removed[0], nil
}

// findTagged finds the snapshot of an application that has a tag.
func (s *session) findTagged(app, tag string) (string, error) {
	snapshots, err := s.snapshotsOf(app)
	if err != nil {
		return "", err
	}
	for _, snapshot := range snapshots {
		if slices.Contains(snapshot.Tags, tag) {
			return snapshot.ID, nil
		}
	}
	return "", domain.Errorf(domain.NotFound, "no snapshot of %s has the tag %q; see: serviced snapshot list --show-tags %s", app, tag, shellWord(app))
}
