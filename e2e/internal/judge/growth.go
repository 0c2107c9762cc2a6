package judge

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// A Gauge is something that must not grow, sampled whenever the cluster was at rest.
type Gauge struct {
	Name    string
	Samples []float64
	// Slack is how much it may rise and still be flat.
	Slack float64
	// Ceiling is set for what fills a given room by design. It may then rise up to that.
	Ceiling float64
}

// fewestSamples is what it takes to tell a trend.
const fewestSamples = 9

func (g Gauge) third(n int) []float64 {
	return g.Samples[n*len(g.Samples)/3 : (n+1)*len(g.Samples)/3]
}

// Flat finds the gauges that grew. The first third of a run fills caches and histories. From the second
// third to the last a leak raises both the lowest sample and the median, and noise seldom does.
func Flat(gauges []Gauge) (violations []string) {
	for _, g := range gauges {
		switch {
		case len(g.Samples) < fewestSamples:
			violations = append(violations, fmt.Sprintf("%s has %d samples, and a trend takes %d", g.Name, len(g.Samples), fewestSamples))
		case g.Ceiling > 0:
			if most := slices.Max(g.Samples); most > g.Ceiling {
				violations = append(violations, fmt.Sprintf("%s reached %.1f, past its bound of %.1f", g.Name, most, g.Ceiling))
			}
		case slices.Min(g.third(2)) > slices.Min(g.third(1))+g.Slack && median(g.third(2)) > median(g.third(1))+g.Slack:
			violations = append(violations, fmt.Sprintf("%s grew from %.1f to %.1f", g.Name, median(g.third(1)), median(g.third(2))))
		}
	}
	return violations
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// Table shows each gauge's first sample, its lowest and median in each third of the run, and its highest.
func Table(gauges []Gauge) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "At rest (lowest/median)\tFirst\t1st third\t2nd third\t3rd third\tMost\tAllowed")
	for _, g := range gauges {
		fmt.Fprintf(table, "%s\t%.1f\t", g.Name, g.Samples[0])
		for n := range 3 {
			if samples := g.third(n); len(samples) > 0 {
				fmt.Fprintf(table, "%.1f/%.1f\t", slices.Min(samples), median(samples))
			} else {
				fmt.Fprint(table, "-\t")
			}
		}
		allowed := fmt.Sprintf("+%g", g.Slack)
		if g.Ceiling > 0 {
			allowed = fmt.Sprintf("up to %g", g.Ceiling)
		}
		fmt.Fprintf(table, "%.1f\t%s\n", slices.Max(g.Samples), allowed)
	}
	_ = table.Flush() // a builder takes all
	return text.String()
}
