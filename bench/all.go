package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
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

// programs are what is measured. A peer is left out if empty.
type programs struct{ serviced, nomad, kube string }

type part struct {
	name    string
	measure func(context.Context, programs, io.Writer) error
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
		{"place", func(ctx context.Context, p programs, progress io.Writer) error {
			err := keep(&s.Place)(medianPlace(ctx, placeOptions{workload: defaultWorkload(), program: p.serviced, nomad: p.nomad}, progress))
			if err == nil && p.kube != "" {
				fmt.Fprintln(progress, "measuring kube-scheduler")
				s.Place.Kube, err = placeKube(ctx, p.kube, defaultWorkload())
			}
			return err
		}},
		{"full", func(ctx context.Context, p programs, progress io.Writer) error {
			o := defaultFullOptions()
			o.program, o.nomad = p.serviced, p.nomad
			return keep(&s.Full)(measureFull(ctx, o, progress))
		}},
		{"fleet", func(ctx context.Context, p programs, progress io.Writer) error {
			o := defaultFleetOptions()
			o.program = p.serviced
			return keep(&s.Fleet)(measureFleet(ctx, o, progress))
		}},
		{"live", func(ctx context.Context, p programs, progress io.Writer) (err error) {
			o := defaultLiveOptions()
			o.program, o.nomad = p.serviced, p.nomad
			s.Live, err = measureLive(ctx, o, progress)
			return err
		}},
		{"idle", func(ctx context.Context, p programs, progress io.Writer) error {
			o := defaultIdleOptions()
			o.program = p.serviced
			return keep(&s.Idle)(measureIdle(ctx, o, progress))
		}},
		{"calm", func(ctx context.Context, p programs, progress io.Writer) error {
			o := defaultCalmOptions()
			o.program = p.serviced
			return keep(&s.Calm)(measureCalm(ctx, o, progress))
		}},
	}
}

// all runs what docs/performance.md has figures of, and prints one table. A part that fails stops no other, but that and a missed target fail the run.
func all(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("all", flag.ContinueOnError)
	flags.SetOutput(stderr)
	p := installed()
	flags.StringVar(&p.serviced, "program", "", programHelp)
	flags.StringVar(&p.nomad, "nomad", p.nomad, "the Nomad `program` to measure too, or none if empty")
	flags.StringVar(&p.kube, "kube", p.kube, "the `directory` of kube-scheduler, kube-apiserver and etcd, or none if empty")
	only := flags.String("only", "", "run only these `parts`, with commas between: place, full, fleet, live, idle, calm")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	var s results
	parts, err := choose(s.parts(), *only)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(p.nomad); p.nomad != "" && err != nil {
		return fmt.Errorf("--nomad: %w", err)
	}
	if _, err := exec.LookPath(filepath.Join(p.kube, "kube-scheduler")); p.kube != "" && err != nil {
		return fmt.Errorf("--kube: %w", err)
	}
	return withProgram(ctx, p.serviced, func(program string) error {
		p.serviced = program
		var failed []score
		for _, part := range parts {
			fmt.Fprintln(stderr, "==", part.name)
			if err := part.measure(ctx, p, stderr); ctx.Err() != nil {
				break
			} else if err != nil {
				failed = append(failed, score{measure: "bench " + part.name, verdict: "FAILED"})
				fmt.Fprintln(stderr, "it failed:", err)
			}
		}
		rows := append(s.rows(), failed...)
		return errors.Join(ctx.Err(), printRows(stdout, rows), json.NewEncoder(stdout).Encode(s), judge(rows))
	})
}

// installed finds the peers on the PATH. They run in network namespaces, and so only for root.
func installed() (p programs) {
	if os.Geteuid() != 0 {
		return p
	}
	p.nomad, _ = exec.LookPath("nomad")
	if scheduler, err := exec.LookPath("kube-scheduler"); err == nil {
		p.kube = filepath.Dir(scheduler)
	}
	return p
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
