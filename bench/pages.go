package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/domain"
	"serviced/internal/testbed"
	measuring "serviced/internal/usage"
)

// pages times each page of the web UI in Chromium, on a full cluster.
func pages(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("pages", flag.ContinueOnError)
	flags.SetOutput(stderr)
	nomad := flags.String("nomad", "", "first measure the pages of this Nomad `program`, which needs root")
	load, err := parseWorkload(flags, args)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "serviced-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *nomad != "" {
		timePages := func(ns *testbed.Namespace) error { return runBrowser(ctx, ns, "nomad.bench.ts", "", stdout, stderr) }
		if _, err := placeNomad(ctx, dir, *nomad, load, timePages); err != nil {
			return fmt.Errorf("measure Nomad: %w", err)
		}
	}
	return simulate(ctx, dir, load.hosts, stderr, func(s *simulation) error {
		if _, err := s.place(ctx, load); err != nil {
			return err
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		group, ctx := errgroup.WithContext(ctx)
		for _, host := range s.hosts {
			group.Go(func() error { return host.Obey(ctx) })
		}
		group.Go(func() error {
			defer stop()
			fmt.Fprintf(stderr, "starting %d instances\n", load.total())
			if err := s.awaitHealthy(ctx, load.total()); err != nil {
				return err
			}
			for _, host := range s.hosts {
				group.Go(func() error { return host.TellUsage(ctx, domain.Usage{Millicores: 200, Memory: 300 << 20}) })
				time.Sleep(measuring.Every / time.Duration(len(s.hosts))) // real agents are not in step either
			}
			return s.browse(ctx, stdout, stderr)
		})
		return group.Wait()
	})
}

func (s *simulation) awaitHealthy(ctx context.Context, instances int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		overview, err := s.rest.Overview(ctx)
		if err != nil || overview.Instances.Healthy >= instances {
			return err
		}
		time.Sleep(time.Second)
	}
}

func (s *simulation) browse(ctx context.Context, stdout, stderr io.Writer) error {
	overview, err := s.rest.Overview(ctx)
	if err != nil {
		return err
	}
	link, err := s.rest.SignInLink(ctx)
	if err != nil {
		return err
	}
	return runBrowser(ctx, nil, "pages.bench.ts", "https://"+overview.Masters[0].Address+link.Path, stdout, stderr)
}

// runBrowser runs one file of web/ui/browser, which prints its own figures.
func runBrowser(ctx context.Context, ns *testbed.Namespace, file, link string, stdout, stderr io.Writer) error {
	cmd := exec.CommandContext(ctx, "make", "--silent", "browser", "ARGS=--config browser/bench.config.ts "+file)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "SERVICED_LINK="+link), stdout, stderr
	browser, err := testbed.Start(ns, cmd)
	if err != nil {
		return err
	}
	return browser.Wait()
}
