package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
)

type placeOptions struct {
	workload
	// program is built if empty, and nomad is left out if empty.
	program, nomad string
}

func defaultPlaceOptions() placeOptions { return placeOptions{workload: defaultWorkload()} }

func (o *placeOptions) parse(flags *flag.FlagSet, args []string) error {
	flags.StringVar(&o.program, "program", "", programHelp)
	flags.StringVar(&o.nomad, "nomad", "", "also measure this Nomad `program`, which needs root")
	return o.workload.parse(flags, args)
}

// place times the placing of many instances on an empty cluster.
func place(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("place", flag.ContinueOnError)
	flags.SetOutput(stderr)
	o := defaultPlaceOptions()
	if err := o.parse(flags, args); err != nil {
		return err
	}
	r, err := measurePlace(ctx, o, stderr)
	if err != nil {
		return err
	}
	r.print(stdout, o.workload)
	return json.NewEncoder(stdout).Encode(r)
}

func (r *result) print(out io.Writer, load workload) {
	fmt.Fprintf(out, "serviced: %s, of which the master has %d\n", r.describe(load), r.MasterMiB)
	if r.Nomad != nil {
		fmt.Fprintln(out, "Nomad:   ", r.Nomad.describe(load))
	}
}

func measurePlace(ctx context.Context, o placeOptions, progress io.Writer) (r *result, err error) {
	err = simulate(ctx, o.program, o.hosts, progress, func(s *simulation) (err error) {
		r, err = s.placeAndAudit(ctx, o.workload)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, r.addNomad(ctx, o)
}

func (s *simulation) placeAndAudit(ctx context.Context, load workload) (*result, error) {
	r, err := s.place(ctx, load)
	if err != nil {
		return nil, err
	}
	masterMiB, masterErr := peakMiB(s.leader.Pid())
	zooKeeperMiB, zooKeeperErr := peakMiB(s.ensemble.Pid(0))
	r.MasterMiB, r.PeakMiB = masterMiB, masterMiB+zooKeeperMiB
	return r, errors.Join(masterErr, zooKeeperErr, audit(s.ensemble.Addrs(), s.hosts, load.total()))
}

// addNomad gives Nomad the same work, if it was asked for.
func (r *result) addNomad(ctx context.Context, o placeOptions) (err error) {
	if o.nomad == "" {
		return nil
	}
	if r.Nomad, err = placeNomad(ctx, o.nomad, o.workload, nil); err != nil {
		return fmt.Errorf("measure Nomad: %w", err)
	}
	r.TimesNomad = round(r.PerSecond/r.Nomad.PerSecond, 1)
	return nil
}
