package main

import (
	"context"
	"errors"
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
	load := defaultWorkload()
	if err := load.parse(flags, args); err != nil {
		return err
	}
	if *nomad != "" {
		timePages := func(ns *testbed.Namespace) error { return runBrowser(ctx, ns, "nomad.bench.ts", "", stdout, stderr) }
		if _, err := placeNomad(ctx, *nomad, load, timePages); err != nil {
			return fmt.Errorf("measure Nomad: %w", err)
		}
	}
	return simulate(ctx, "", load.hosts, stderr, func(s *simulation) error {
		if _, err := s.place(ctx, load); err != nil {
			return err
		}
		return s.whileObeying(ctx, func(ctx context.Context) error {
			fmt.Fprintf(stderr, "starting %d instances\n", load.total())
			if err := s.awaitRunning(ctx, s.hosts, load.total()); err != nil {
				return err
			}
			ctx, stop := context.WithCancel(ctx)
			var telling errgroup.Group
			for _, host := range s.hosts {
				telling.Go(func() error { return host.TellUsage(ctx, domain.Usage{Millicores: 200, Memory: 300 << 20}) })
				time.Sleep(measuring.Every / time.Duration(len(s.hosts))) // real agents are not in step either
			}
			err := s.browse(ctx, stdout, stderr)
			stop()
			return errors.Join(err, telling.Wait())
		})
	})
}

func (s *simulation) browse(ctx context.Context, stdout, stderr io.Writer) error {
	overview, err := s.leader.rest.Overview(ctx)
	if err != nil {
		return err
	}
	link, err := s.leader.rest.SignInLink(ctx)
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
