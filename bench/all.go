package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
)

// placeRounds is more than the others get, as a round is over in a fraction of a second.
const placeRounds = 5

// results has those of the parts that ran.
type results struct {
	Place *result      `json:"place,omitempty"`
	Full  *fullResult  `json:"full,omitempty"`
	Fleet *fleetResult `json:"fleet,omitempty"`
	Live  liveResult   `json:"live,omitempty"`
	Idle  *idleResult  `json:"idle,omitempty"`
	Calm  *calmResult  `json:"calm,omitempty"`
}

type part struct {
	name    string
	measure func(ctx context.Context, program, nomad string, progress io.Writer) error
}

// keep stores a result unless there is an error, which it returns.
func keep[T any](into **T) func(T, error) error {
	return func(r T, err error) error {
		if err == nil {
			*into = &r
		}
		return err
	}
}

func (s *results) parts() []part {
	return []part{
		{"place", func(ctx context.Context, program, nomad string, progress io.Writer) error {
			return keep(&s.Place)(medianPlace(ctx, placeOptions{workload: defaultWorkload(), program: program, nomad: nomad}, progress))
		}},
		{"full", func(ctx context.Context, program, nomad string, progress io.Writer) error {
			o := defaultFullOptions()
			o.program, o.nomad = program, nomad
			return keep(&s.Full)(measureFull(ctx, o, progress))
		}},
		{"fleet", func(ctx context.Context, program, _ string, progress io.Writer) error {
			o := defaultFleetOptions()
			o.program = program
			return keep(&s.Fleet)(measureFleet(ctx, o, progress))
		}},
		{"live", func(ctx context.Context, program, nomad string, progress io.Writer) (err error) {
			o := defaultLiveOptions()
			o.program, o.nomad = program, nomad
			s.Live, err = measureLive(ctx, o, progress)
			return err
		}},
		{"idle", func(ctx context.Context, program, _ string, progress io.Writer) error {
			o := defaultIdleOptions()
			o.program = program
			return keep(&s.Idle)(measureIdle(ctx, o, progress))
		}},
		{"calm", func(ctx context.Context, program, _ string, progress io.Writer) error {
			o := defaultCalmOptions()
			o.program = program
			return keep(&s.Calm)(measureCalm(ctx, o, progress))
		}},
	}
}

// all runs what docs/performance.md has figures of, and prints one table. A part that fails stops no other.
func all(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("all", flag.ContinueOnError)
	flags.SetOutput(stderr)
	installed, _ := exec.LookPath("nomad") // without it, its column is empty
	given := flags.String("program", "", programHelp)
	nomad := flags.String("nomad", installed, "the Nomad `program` to measure too, or none if empty")
	only := flags.String("only", "", "run only these `parts`, with commas between: place, full, fleet, live, idle, calm")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return errors.New(usage)
	}
	var s results
	parts, err := choose(s.parts(), *only)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(*nomad); *nomad != "" && err != nil {
		return fmt.Errorf("--nomad: %w", err)
	}
	var failures []error
	err = withProgram(ctx, *given, func(program string) error {
		for _, p := range parts {
			fmt.Fprintln(stderr, "==", p.name)
			if err := p.measure(ctx, program, *nomad, stderr); ctx.Err() != nil {
				break
			} else if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", p.name, err))
				fmt.Fprintln(stderr, "it gave no figures:", err)
			}
		}
		return errors.Join(ctx.Err(), printRows(stdout, s.rows()), json.NewEncoder(stdout).Encode(s))
	})
	return errors.Join(append(failures, err)...)
}

func choose(parts []part, only string) (chosen []part, err error) {
	if only == "" {
		return parts, nil
	}
	for name := range strings.SplitSeq(only, ",") {
		i := slices.IndexFunc(parts, func(p part) bool { return p.name == name })
		if i < 0 {
			return nil, fmt.Errorf("--only names %q, which is none of place, full, fleet, live, idle and calm", name)
		}
		chosen = append(chosen, parts[i])
	}
	return chosen, nil
}

// medianPlace has the contestants take turns, and gives each one's median round.
func medianPlace(ctx context.Context, o placeOptions, progress io.Writer) (result, error) {
	var ours, nomads []*result
	for range placeRounds {
		r, err := measurePlace(ctx, o, progress)
		if err != nil {
			return result{}, err
		}
		r.print(progress, o.workload)
		ours, nomads = append(ours, r), append(nomads, r.Nomad)
	}
	middle := func(rounds []*result) *result {
		slices.SortFunc(rounds, func(a, b *result) int { return cmp.Compare(a.Seconds, b.Seconds) })
		return rounds[len(rounds)/2]
	}
	r := *middle(ours)
	if r.Nomad != nil {
		r.Nomad = middle(nomads)
		r.TimesNomad = round(r.PerSecond/r.Nomad.PerSecond, 1)
	}
	return r, nil
}
