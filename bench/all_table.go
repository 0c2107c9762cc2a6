package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// A score is one measure. Its verdict is empty if it has no target.
type score struct{ measure, ours, peers, target, verdict string }

// withoutNomad is the verdict on a target that needs it.
const withoutNomad = "not judged: Nomad did not run"

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
}

// under is a score whose target is a bound.
func under(measure string, figure, bound float64, unit string) score {
	return score{measure, fmt.Sprintf("%g %s", figure, unit), "", fmt.Sprintf("under %g %s", bound, unit), met(figure < bound)}
}

func judge(rows []score) error {
	var wrong []string
	for _, r := range rows {
		if r.verdict != "" && r.verdict != met(true) && r.verdict != withoutNomad {
			wrong = append(wrong, r.verdict+": "+strings.TrimSpace(r.measure))
		}
	}
	if len(wrong) == 0 {
		return nil
	}
	return errors.New(strings.Join(wrong, "; "))
}

func printRows(out io.Writer, rows []score) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, r := range append([]score{{"MEASURE", "SERVICED", "PEERS", "TARGET", ""}}, rows...) {
		fmt.Fprintln(table, strings.Join([]string{r.measure, r.ours, r.peers, r.target, r.verdict}, "\t"))
	}
	return table.Flush()
}

func (s *results) rows() (rows []score) {
	if s.Place != nil {
		rows = append(rows, s.Place.rateRow("10,000 placements on 1,000 hosts", 20))
	}
	if s.Full != nil {
		rows = append(rows, s.Full.rows(s.Place)...)
	}
	if s.Live != nil {
		rows = append(rows, s.Live.rows()...)
	}
	if s.Idle != nil {
		rows = append(rows, s.Idle.rows()...)
	}
	if s.Fleet != nil {
		rows = append(rows, s.Fleet.rows()...)
	}
	if c := s.Calm; c != nil {
		rows = append(rows, score{fmt.Sprintf("False alarms in %g saturated minutes", c.Minutes), fmt.Sprint(c.falseAlarms()), "", "none", met(c.falseAlarms() == 0)})
	}
	return rows
}

func (r *result) rateRow(measure string, times float64) score {
	rate := score{measure: measure, ours: fmt.Sprintf("%.0f/s", r.PerSecond), target: fmt.Sprintf("%g times Nomad", times), verdict: withoutNomad}
	if r.Nomad != nil {
		rate.ours += fmt.Sprintf(", %g times", r.TimesNomad)
		rate.peers, rate.verdict = fmt.Sprintf("Nomad %.0f/s", r.Nomad.PerSecond), met(r.PerSecond >= times*r.Nomad.PerSecond)
	}
	if r.Kube != nil {
		rate.peers = strings.TrimPrefix(fmt.Sprintf("%s, kube-scheduler %.0f/s", rate.peers, r.Kube.PerSecond), ", ")
	}
	return rate
}

// rows needs the smaller cluster's result for one of its targets.
func (r *fullResult) rows(smaller *result) []score {
	rows := []score{r.rateRow("100,000 placements on 5,000 hosts", 30)}
	if smaller != nil {
		percent := 100 * r.PerSecond / smaller.PerSecond
		rows = append(rows, score{"  as a share of the rate above", fmt.Sprintf("%.0f%%", percent), "", "at least 70%", met(percent >= 70)})
	}
	memory := score{measure: "  peak with ZooKeeper", ours: fmt.Sprintf("%d MiB", r.PeakMiB), target: "under half of Nomad's", verdict: withoutNomad}
	if r.Nomad != nil {
		memory.peers, memory.verdict = fmt.Sprintf("Nomad %d MiB", r.Nomad.PeakMiB), met(2*r.PeakMiB < r.Nomad.PeakMiB)
	}
	return append(rows,
		under("  the master's peak", float64(r.MasterMiB), 500, "MiB"),
		memory,
		under("  the master's peak once all run", float64(r.RunningMasterMiB), 500, "MiB"),
		under("  the peak of the master that takes over", float64(r.SuccessorMiB), 500, "MiB"),
		score{measure: "One more instance, p50", ours: fmt.Sprintf("%g ms", r.OneMoreP50Millis)},
		under("One more instance, p99", r.OneMoreP99Millis, 25, "ms"),
		under("A new leader's first placement, after a kill", r.FailoverSeconds, r.SessionTimeoutSeconds+2, "s"),
		under("  after a handover", r.HandoverSeconds, 1, "s"),
	)
}

func (r liveResult) rows() []score {
	peers := func(seconds func(liveTimes) float64) string {
		var all []string
		for _, name := range []string{"engines", "swarm", "nomad"} {
			if times, ran := r[name]; ran {
				all = append(all, fmt.Sprintf("%s %.1f s", name, seconds(times)))
			}
		}
		return strings.Join(all, ", ")
	}
	ours := r["serviced"]
	cutOff := met(2*ours.CutOff <= r["swarm"].CutOff)
	if nomad, ran := r["nomad"]; ran {
		cutOff = met(2*ours.CutOff <= min(r["swarm"].CutOff, nomad.CutOff))
	} else if cutOff == met(true) {
		cutOff = withoutNomad
	}
	killed := under("A killed container running again", round(ours.Killed, 2), 1, "s")
	killed.peers = peers(func(t liveTimes) float64 { return t.Killed })
	return []score{
		{
			"30 containers running on three hosts", fmt.Sprintf("%.1f s", ours.Start), peers(func(t liveTimes) float64 { return t.Start }),
			"within 15% of the engines", met(ours.Start <= 1.15*r["engines"].Start),
		},
		killed,
		{
			"A cut-off host's containers running elsewhere", fmt.Sprintf("%.1f s", ours.CutOff), peers(func(t liveTimes) float64 { return t.CutOff }),
			"half of Swarm's and Nomad's", cutOff,
		},
	}
}

func (r *idleResult) rows() []score {
	daemon := func(measure string, f footprint) score {
		return score{measure, fmt.Sprintf("%.2f%% of a core, %.0f MiB", f.CorePercent, f.ResidentMiB), "", "under 1% and 60 MiB", met(f.CorePercent < 1 && f.ResidentMiB < 60)}
	}
	beside := func(measure string, f footprint) score {
		return score{measure: measure, ours: fmt.Sprintf("%.2f%% of a core, %.1f MiB of its own", f.CorePercent, f.AnonymousMiB)}
	}
	return []score{
		daemon("Idle with 100 instances, the master", r.Master), daemon("  the agent", r.Agent),
		beside("  its gateway", r.Gateway), beside("  each supervisor", r.Supervisor), under("serviced dev ready", r.DevSeconds, 1, "s"),
	}
}

func (r *fleetResult) rows() []score {
	back := func(measure string, c reconnection) score {
		return score{measure, fmt.Sprintf("%.1f s, %d disturbed", c.BackSeconds, c.Disturbed), "", "none disturbed", met(c.Disturbed == 0)}
	}
	return []score{
		under("service status on 10,000 instances", r.StatusMillis, 300, "ms"),
		{measure: "1,000 agents report 10,000 instances running", ours: fmt.Sprintf("%.1f s", r.RunningSeconds)},
		{fmt.Sprintf("  woken by %d more instances", changeInstances), fmt.Sprint(r.HostsWoken), "", "only their hosts", met(r.HostsWoken <= changeInstances)},
		{measure: "  100 dropped, their instances running elsewhere", ours: fmt.Sprintf("%.1f s", r.DropSeconds)},
		back("  all back after a short cut", r.Blip),
		back("  all back after their sessions expired", r.Outage),
	}
}
