package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	// maxSteps is the most steps that are listed singly, and the most lines of a summary.
	maxSteps      = 100
	maxNamedHosts = 3
)

// printOutcome prints what a change does, or would do. Nothing is its word for a change that does nothing.
func (s *session) printOutcome(outcome api.Outcome, nothing string) {
	changes := slices.ContainsFunc(outcome.Apps, func(app api.AppChange) bool { return app.Changed })
	var parts []string
	for _, app := range outcome.Apps {
		if changes {
			parts = append(parts, escape(appHeading(app, s.Bool("dry-run")))+"\n"+renderDifferences(app.Differences))
		}
	}
	if !changes && (len(outcome.Apps) > 0 || len(outcome.Steps)+len(outcome.Volumes) == 0) {
		parts = append(parts, escape(nothing)+"\n")
	}
	if len(outcome.Steps) > 0 {
		parts = append(parts, renderSteps(outcome.Steps))
	}
	if len(outcome.Volumes) > 0 {
		parts = append(parts, renderVolumeSteps(outcome.Volumes))
	}
	s.write(strings.Join(parts, "\n"))
	if s.Bool("dry-run") {
		s.notef("This was a dry run.")
	}
}

func appHeading(app api.AppChange, dryRun bool) string {
	verb := "updated to"
	switch {
	case !app.Changed:
		return fmt.Sprintf("%s: unchanged at revision %d", app.Path, app.Revision)
	case app.Created:
		verb = "created as"
	}
	if dryRun {
		verb = "would be " + verb
	}
	return fmt.Sprintf("%s: %s revision %d", app.Path, verb, app.Revision)
}

// renderDifferences puts each service's keys below its path.
func renderDifferences(differences []domain.Difference) string {
	marks := map[domain.Change]string{domain.Added: "+", domain.Removed: "-", domain.Changed: "~"}
	var out strings.Builder
	line := func(format string, args ...any) { out.WriteString(escape(fmt.Sprintf(format, args...)) + "\n") }
	for i, d := range differences {
		if d.Key == "" {
			line("%s %s", marks[d.Change], d.Service)
			continue
		}
		if i == 0 || differences[i-1].Service != d.Service {
			line("~ %s", d.Service)
		}
		switch {
		case strings.Contains(d.Old, "\n") || strings.Contains(d.New, "\n"):
			line("    %s %s:", marks[d.Change], d.Key)
			for _, text := range lineDiff(d.Old, d.New) {
				line("        %s", text)
			}
		case d.Change == domain.Added:
			line("    + %s: %s", d.Key, visible(d.New))
		case d.Change == domain.Removed:
			line("    - %s: %s", d.Key, visible(d.Old))
		default:
			line("    ~ %s: %s -> %s", d.Key, visible(d.Old), visible(d.New))
		}
	}
	return out.String()
}

// visible quotes a value whose ends could not be seen.
func visible(value string) string {
	if value == "" || value != strings.TrimSpace(value) {
		return strconv.Quote(value)
	}
	return value
}

// lineDiff is a unified diff, less the two lines that name its files.
func lineDiff(before, after string) []string {
	lines := strings.Split(strings.TrimSuffix(udiff.Unified("", "", before, after), "\n"), "\n")
	return lines[min(2, len(lines)):]
}

// withoutRepeats gives the reason only once for a run of instances that wait for the same one, which may be long.
func withoutRepeats(steps []api.Step) []api.Step {
	brief := slices.Clone(steps)
	for i := 1; i < len(steps); i++ {
		if steps[i].Action == api.ActionWait && steps[i].Reason == steps[i-1].Reason {
			brief[i].Reason = "the same"
		}
	}
	return brief
}

// renderSteps lists the steps or, if there are too many to read, what they come to for each service.
func renderSteps(steps []api.Step) string {
	counts := map[api.Action]int{}
	for _, step := range steps {
		counts[step.Action]++
	}
	total := "In all: " + tally(counts) + ".\n"
	if len(steps) <= maxSteps {
		return render(withReason(counts, []column[api.Step]{
			{"Step", func(s api.Step) string { return string(s.Action) }},
			{"Instance", func(s api.Step) string { return domain.Slot(s.Path, s.Index) }},
			{"Host", stepPlace},
			{"Reason", func(s api.Step) string { return s.Reason }},
		}), withoutRepeats(steps)) + total
	}
	groups := groupSteps(steps)
	text := render(withReason(counts, []column[[]api.Step]{
		{"Step", func(g []api.Step) string { return string(g[0].Action) }},
		{"Service", func(g []api.Step) string { return g[0].Path }},
		{"Instances", func(g []api.Step) string { return strconv.Itoa(len(g)) }},
		{"Hosts", func(g []api.Step) string {
			return journey(hostsOf(g, func(s api.Step) string { return s.From }), hostsOf(g, func(s api.Step) string { return s.To }))
		}},
		{"Reason", func(g []api.Step) string { return g[0].Reason }},
	}), groups[:min(len(groups), maxSteps)])
	if more := len(groups) - maxSteps; more > 0 {
		text += fmt.Sprintf("and %d more lines\n", more)
	}
	return text + total + "This is a summary; --json lists every step.\n"
}

func renderVolumeSteps(steps []api.VolumeStep) string {
	columns := []column[api.VolumeStep]{
		{"Volume", func(s api.VolumeStep) string { return s.App + ":" + s.Name }},
		{"Size", func(s api.VolumeStep) string { return volumeSize(s.Size) }},
		{"Host", func(s api.VolumeStep) string { return journey(s.From, s.To) }},
	}
	if slices.ContainsFunc(steps, func(s api.VolumeStep) bool { return s.Reason != "" }) {
		columns = append(columns, column[api.VolumeStep]{"Waits", func(s api.VolumeStep) string { return s.Reason }})
	}
	return render(columns, steps)
}

// withReason drops the last column unless something waits or is evicted.
func withReason[T any](counts map[api.Action]int, columns []column[T]) []column[T] {
	if counts[api.ActionWait]+counts[api.ActionEvict] == 0 {
		return columns[:len(columns)-1]
	}
	return columns
}

func journey(from, to string) string {
	if from == "" || to == "" || from == to {
		return cmp.Or(to, from)
	}
	return from + " -> " + to
}

// groupSteps gathers each service's like steps. Evictions, waits and stops come first, so that a cut does not hide them.
func groupSteps(steps []api.Step) [][]api.Step {
	var groups [][]api.Step
	places := map[api.Step]int{}
	for _, step := range steps {
		key := api.Step{Action: step.Action, Path: step.Path, Reason: step.Reason}
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], step)
	}
	urgency := map[api.Action]int{api.ActionEvict: 3, api.ActionWait: 2, api.ActionStop: 1}
	slices.SortStableFunc(groups, func(a, b []api.Step) int { return urgency[b[0].Action] - urgency[a[0].Action] })
	return groups
}

// hostsOf names a few hosts, and counts more.
func hostsOf(steps []api.Step, host func(api.Step) string) string {
	var names []string
	for _, step := range steps {
		if name := host(step); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxNamedHosts {
		return fmt.Sprintf("%d hosts", len(names))
	}
	return strings.Join(names, ",")
}
