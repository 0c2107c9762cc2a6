package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const maxErrorLines = 10

// printLoadReport prints nothing for a job that neither measures nor is a load test.
func (s *session) printLoadReport(job api.JobDetail) {
	s.printFacts(loadFacts(job))
	if caveats := loadCaveats(job); len(caveats) > 0 {
		s.write("\n")
		for _, caveat := range caveats {
			s.linef("%s", caveat)
		}
	}
}

func loadFacts(job api.JobDetail) (facts []fact) {
	if job.Load != nil {
		facts = append(facts, fact{"Target", fmt.Sprintf("%s, endpoint %s", cmp.Or(job.Load.ServicePath, job.Load.Service), job.Load.Endpoint)})
	}
	switch {
	case job.Measured != nil:
		facts = append(facts, measuredFacts(job.Job, job.Measured)...)
	case job.Load != nil:
		facts = append(facts, fact{"Requests", fmt.Sprintf("none measured, of %d requested", requestedCount(job.Job))})
	case len(job.Verdicts) == 0:
		return nil
	}
	facts = append(facts, fact{"Workers", workersUsed(job.Shares)}, fact{"Killed", killed(job)})
	verdicts := make([]string, len(job.Verdicts))
	for i, v := range job.Verdicts {
		word := "BROKEN"
		if v.Met {
			word = "met"
		}
		if !job.State.Ended() {
			word += " so far"
		}
		verdicts[i] = fmt.Sprintf("%s %s (%s)", v.Threshold, word, v.Measured)
	}
	return append(facts, listed("Thresholds", verdicts)...)
}

func measuredFacts(job api.Job, m *domain.Measurements) []fact {
	requests, rate := fmt.Sprintf("%d sent", m.Requests), fmt.Sprintf("%.1f/s", m.Rate)
	if job.Kind == domain.JobLoad {
		requests += fmt.Sprintf(" of %d requested", requestedCount(job))
		rate += fmt.Sprintf(" of %d/s requested", job.Amount)
	}
	var codes, errs []string
	for _, code := range sortedKeys(m.Codes) {
		codes = append(codes, fmt.Sprintf("%s: %d", code, m.Codes[code]))
	}
	for _, e := range m.Errors[:min(len(m.Errors), maxErrorLines)] {
		errs = append(errs, fmt.Sprintf("%d: %s", e.Count, e.Text))
	}
	if more := len(m.Errors) - len(errs); more > 0 {
		errs = append(errs, fmt.Sprintf("and %d more; --json lists all", more))
	}
	if errs == nil {
		errs = []string{"none"}
	}
	return slices.Concat([]fact{
		{"Requests", fmt.Sprintf("%s, in %.1fs", requests, m.Seconds)},
		{"Rate", rate},
		{"Throughput", fmt.Sprintf("%.1f successes/s", m.Throughput)},
		{"Success", fmt.Sprintf("%s (%d failed)", percent(m.Success), m.Requests-m.Successes)},
		{"Status codes", strings.Join(codes, ", ")},
	}, listed("Errors", errs), []fact{
		{"Bytes", fmt.Sprintf("%s in, %s out", domain.Bytes(m.BytesIn), domain.Bytes(m.BytesOut))},
		{"Latency", latencies(m.Latency)},
	})
}

// latencies allows for workers that count requests without timing them.
func latencies(l domain.Latency) string {
	if l.Max == 0 {
		return "not measured"
	}
	return fmt.Sprintf("min %s, mean %s, p50 %s, p90 %s, p95 %s, p99 %s, max %s",
		latency(l.Min), latency(l.Mean), latency(l.P50), latency(l.P90), latency(l.P95), latency(l.P99), latency(l.Max))
}

// listed gives each value a line, and the first of them the label.
func listed(label string, values []string) (facts []fact) {
	for _, value := range values {
		facts, label = append(facts, fact{label, value}), ""
	}
	return facts
}

func requestedCount(j api.Job) int64 { return int64(j.Amount) * int64(j.DurationSeconds) }

func workersUsed(shares []api.JobShare) string {
	workers, hosts := map[domain.Worker]bool{}, map[string]bool{}
	for _, share := range shares {
		if share.Worker != (domain.Worker{}) {
			workers[share.Worker], hosts[share.Worker.HostID] = true, true
		}
	}
	if len(workers) == 0 {
		return "none"
	}
	return fmt.Sprintf("%d, on %s", len(workers), counted(len(hosts), "host"))
}

func killed(job api.JobDetail) string {
	switch {
	case job.Load == nil || job.Load.Kill == 0:
		return ""
	case !job.KilledAt.IsZero():
		victims := counted(job.Load.Kill, "instance") + " of the target"
		for _, event := range job.Events {
			if event.Type == "job.killing" { // while it is kept, it names them
				victims = strings.TrimPrefix(event.Message, "killing ")
			}
		}
		return fmt.Sprintf("%s, %s after the start", victims, age(job.KilledAt.Sub(job.StartedAt).Round(time.Second)))
	case job.State.Ended():
		return "nothing: the test ended first"
	default:
		return "nothing yet"
	}
}

// loadCaveats say why the figures may not be those of the test that was asked for.
func loadCaveats(job api.JobDetail) (caveats []string) {
	m := job.Measured
	if m == nil {
		return nil
	}
	lost := map[domain.Worker]bool{}
	for _, share := range job.Shares {
		if share.State == domain.ShareLost {
			lost[share.Worker] = true
		}
	}
	if len(lost) > 0 {
		caveats = append(caveats, fmt.Sprintf("The job lost %s. The figures lack what a lost worker did after its last report, and the load was lower until another took over.",
			counted(len(lost), "worker")))
	}
	if job.Kind != domain.JobLoad || !job.State.Ended() {
		return caveats
	}
	if job.State == domain.JobStopped {
		return append(caveats, fmt.Sprintf("The test was stopped, with %s of its requests sent.", percent(float64(m.Requests)/float64(requestedCount(job.Job)))))
	}
	if job.Shortfall != "" {
		caveats = append(caveats, job.Shortfall)
	}
	return caveats
}

// percent rounds down, so that only all is 100%.
func percent(ratio float64) string { return decimal(math.Floor(ratio*1e4+1e-6)/100) + "%" }

// latency spells seconds to three digits.
func latency(seconds float64) string {
	span, unit := time.Duration(seconds*float64(time.Second)), time.Duration(1)
	for span/unit >= 1000 {
		unit *= 10
	}
	return span.Round(unit).String()
}
