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
	measuring "serviced/internal/usage"
)

// pages times each page of the web UI in Chromium, on a full cluster.
func pages(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("pages", flag.ContinueOnError)
	flags.SetOutput(stderr)
	load, err := parseWorkload(flags, args)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "serviced-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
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
	browser := exec.CommandContext(ctx, "make", "--silent", "browser", "ARGS=--config browser/bench.config.ts")
	browser.Env = append(os.Environ(), "SERVICED_LINK=https://"+overview.Masters[0].Address+link.Path)
	browser.Stdout, browser.Stderr = stdout, stderr
	return browser.Run()
}
