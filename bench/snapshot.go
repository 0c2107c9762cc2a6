package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"text/tabwriter"

	"serviced/internal/testbed"
)

type snapshotOptions struct {
	data   dataset
	rounds int
	restic string
}

// rivalry is one figure, for both programs.
type rivalry struct {
	Serviced float64 `json:"serviced"`
	Restic   float64 `json:"restic"`
}

// pauseResult is in seconds.
type pauseResult struct {
	Seen     float64 `json:"seen"`
	Reported float64 `json:"reported"`
}

// stepResult is one kind of snapshot.
type stepResult struct {
	Seconds  rivalry     `json:"seconds"`
	AddedMiB rivalry     `json:"added_mib"`
	Pause    pauseResult `json:"pause_seconds"`
}

type snapshotResult struct {
	First stepResult `json:"first"`
	// The change comes before Repeat begins, and in Late just before the pause.
	Repeat        stepResult `json:"repeat"`
	Late          stepResult `json:"late_repeat"`
	GrowthPercent rivalry    `json:"growth_percent"`
	Restore       rivalry    `json:"restore_seconds"`
	AgentMiB      int        `json:"agent_peak_mib"`
	MasterMiB     int        `json:"master_peak_mib"`
}

func snapshot(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	var o snapshotOptions
	flags := flag.NewFlagSet("snapshot", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.IntVar(&o.data.MiB, "mib", 1024, "size of the volume's data")
	flags.IntVar(&o.data.Files, "files", 10000, "files that it is in")
	flags.IntVar(&o.rounds, "rounds", 2, "repeats of each kind, of which the median time and the longest pause count")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if o.data.MiB < 1 || o.rounds < 1 || o.data.Files < 10 {
		return errors.New("--mib and --rounds must each be at least 1, and --files at least 10")
	}
	if o.restic, err = testbed.Program("restic", "restic"); err != nil {
		return err
	}
	results := map[testbed.FileSystem]snapshotResult{}
	for _, kind := range []testbed.FileSystem{testbed.Btrfs, testbed.Ext4} {
		fmt.Fprintln(stderr, "starting two Docker hosts, with volumes on", kind)
		if results[kind], err = snapshotOn(ctx, kind, o); err != nil {
			return fmt.Errorf("on %s: %w", kind, err)
		}
		if err := results[kind].print(stdout, kind); err != nil {
			return err
		}
	}
	return json.NewEncoder(stdout).Encode(results)
}

func snapshotOn(ctx context.Context, kind testbed.FileSystem, o snapshotOptions) (result snapshotResult, err error) {
	// The disk has the data three times at most, and stays clear of the emergency stop.
	l := &lab{disk: kind, diskSize: int64(6*o.data.MiB+2048) << 20}
	defer func() { err = errors.Join(err, l.close()) }()
	if err := l.start(ctx); err != nil {
		return result, err
	}
	if result, err = (&contest{lab: l, snapshotOptions: o}).run(ctx); err != nil {
		return result, fmt.Errorf("%w\n%s", err, l.logs())
	}
	return result, nil
}

// summarize takes the median of times, and the worst of pauses and of growth.
func summarize(steps []stepResult) (all stepResult) {
	var ours, theirs []float64
	for _, s := range steps {
		ours, theirs = append(ours, s.Seconds.Serviced), append(theirs, s.Seconds.Restic)
		all.AddedMiB = rivalry{max(all.AddedMiB.Serviced, s.AddedMiB.Serviced), max(all.AddedMiB.Restic, s.AddedMiB.Restic)}
		all.Pause = pauseResult{max(all.Pause.Seen, s.Pause.Seen), max(all.Pause.Reported, s.Pause.Reported)}
	}
	all.Seconds = rivalry{round(median(ours), 3), round(median(theirs), 3)}
	return all
}

func (r snapshotResult) growth() rivalry {
	return rivalry{
		round(100*max(r.Repeat.AddedMiB.Serviced, r.Late.AddedMiB.Serviced)/r.First.AddedMiB.Serviced, 2),
		round(100*max(r.Repeat.AddedMiB.Restic, r.Late.AddedMiB.Restic)/r.First.AddedMiB.Restic, 2),
	}
}

func (r snapshotResult) print(out io.Writer, kind testbed.FileSystem) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\tseconds\trestic's\tMiB added\trestic's\tpause seen\treported\n", kind)
	row := func(name string, s stepResult) {
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.1f\t%.1f\t%.3f\t%.3f\n", name,
			s.Seconds.Serviced, s.Seconds.Restic, s.AddedMiB.Serviced, s.AddedMiB.Restic, s.Pause.Seen, s.Pause.Reported)
	}
	row("first", r.First)
	row("repeat", r.Repeat)
	row("late repeat", r.Late)
	fmt.Fprintf(table, "rollback\t%.2f\t%.2f\n", r.Restore.Serviced, r.Restore.Restic)
	fmt.Fprintf(table, "A repeat adds at most %.2f%% (restic %.2f%%). Peak memory: agent %d MiB, master %d MiB. Checksums agree.\n\n",
		r.GrowthPercent.Serviced, r.GrowthPercent.Restic, r.AgentMiB, r.MasterMiB)
	return table.Flush()
}
