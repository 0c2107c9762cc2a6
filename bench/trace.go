package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"serviced/domain"
	"serviced/scheduler/strategy"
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
	name := flags.String("strategy", domain.StrategyDefrag, "the `name` of a built-in strategy, or "+bestFitName)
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
	strategies := strategy.Builtin()
	if err := strategies.Add(bestFitName, strategy.Strategy{Rank: bestFit}); err != nil {
		return err
	}
	spelt, err := strategies.Spelling(*name)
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
			if runs[i], err = draw(firstSeed+int64(i)).replay(ctx, strategies, spelt); err != nil {
				return fmt.Errorf("seed %d: %w", firstSeed+i, err)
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

const bestFitName = "best-fit"

// bestFit is the published baseline, which shows that the replay is true to the published one.
// It takes the host with the least left, of 128 cores and 8 cards, in a hundred steps.
func bestFit(c strategy.Candidate) strategy.Rank {
	var milli int64
	for i := range c.Cards {
		milli += c.Cards[i].Free().Milli
	}
	if c.GPU != nil {
		milli -= int64(c.GPU.Count) * c.GPU.Each.Milli
	}
	left := float64(c.Capacity.Millicores-c.Committed.Millicores)/128_000 + float64(milli)/(8*domain.WholeCard)
	return strategy.Rank{math.Ceil(100 * left / 2)}
}
