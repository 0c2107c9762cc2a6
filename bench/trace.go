package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"serviced/domain"
)

const (
	// firstSeed is that of the published runs.
	firstSeed = 42
	maxSeeds  = 1000
)

// traceFigures are means over the seeds, in percent of the cluster's GPUs.
type traceFigures struct {
	Strategy string `json:"strategy"`
	Seeds    int    `json:"seeds"`
	allocation
}

func trace(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("trace", flag.ContinueOnError)
	flags.SetOutput(stderr)
	nodes := flags.String("nodes", "", "the CSV `file` of the hosts")
	tasks := flags.String("tasks", "", "the CSV `file` of the requests")
	mix := flags.String("mix", "", "instead of the files, the `name` of a synthetic mix: "+strings.Join(mixNames(), ", "))
	name := flags.String("strategy", domain.StrategyDefrag, "the `name` of a built-in strategy, or of a published baseline: best-fit or random")
	seeds := flags.Int("seeds", 10, "runs, each with its own order of arrival")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if synthetic := *mix != ""; flags.NArg() > 0 || synthetic != (*nodes == "") || synthetic != (*tasks == "") {
		return errors.New(usage)
	}
	if *seeds < 1 || *seeds > maxSeeds {
		return fmt.Errorf("--seeds must be from 1 to %d", maxSeeds)
	}
	spelt, err := traceStrategies(firstSeed).Spelling(*name)
	if err != nil {
		return err
	}
	var draw experiments
	if *mix != "" {
		draw, err = syntheticExperiments(*mix)
	} else {
		draw, err = readExperiments(*nodes, *tasks)
	}
	if err != nil {
		return err
	}

	runs := make([]allocation, *seeds)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range runs {
		group.Go(func() (err error) {
			seed := firstSeed + int64(i)
			if runs[i], err = draw(seed).replay(ctx, traceStrategies(seed), spelt); err != nil {
				return fmt.Errorf("seed %d: %w", seed, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return reportTrace(stdout, spelt, runs)
}

func reportTrace(stdout io.Writer, name string, runs []allocation) error {
	var sum allocation
	for i, r := range runs {
		fmt.Fprintf(stdout, "seed %d: %.2f%% allocated at a load of 100%%, and %.2f%% at 130%%\n", firstSeed+i, r.At100, r.At130)
		sum.At100, sum.At130 = sum.At100+r.At100, sum.At130+r.At130
	}
	n := float64(len(runs))
	return json.NewEncoder(stdout).Encode(traceFigures{name, len(runs), allocation{round(sum.At100/n, 2), round(sum.At130/n, 2)}})
}
