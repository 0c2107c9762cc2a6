// Bench measures serviced on real servers, and a peer beside it. docs/performance.md and docs/benchmarks.md have the methods.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

const usage = `usage: go run ./bench all [--only PARTS] [--nomad PROGRAM] [--kube DIR] [--program PATH]
       go run ./bench place [--hosts N] [--services N] [--instances N] [--nomad PROGRAM] [--program PATH]
       go run ./bench full [--hosts N] [--services N] [--instances N] [--samples N] [--nomad PROGRAM] [--program PATH]
       go run ./bench fleet [--hosts N] [--services N] [--instances N] [--drop N] [--program PATH]
       go run ./bench pages [--hosts N] [--services N] [--instances N] [--nomad PROGRAM]
       go run ./bench live [--rounds N] [--containers N] [--only NAME] [--nomad PROGRAM]
       go run ./bench idle [--instances N] [--seconds N] [--starts N]
       go run ./bench calm [--minutes N] [--containers N] [--busy N]
       go run ./bench proxy [--seconds N] [--rounds N] [--connections N] [--containers N]
       go run ./bench snapshot [--mib N] [--files N] [--rounds N]
       go run ./bench trace (--nodes CSV --tasks CSV | --mix NAME) [--strategy NAME] [--seeds N]`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	switch {
	case len(args) == 0:
	case args[0] == "all":
		return all(ctx, args[1:], stdout, stderr)
	case args[0] == "place":
		return place(ctx, args[1:], stdout, stderr)
	case args[0] == "full":
		return full(ctx, args[1:], stdout, stderr)
	case args[0] == "fleet":
		return fleet(ctx, args[1:], stdout, stderr)
	case args[0] == "pages":
		return pages(ctx, args[1:], stdout, stderr)
	case args[0] == "live":
		return live(ctx, args[1:], stdout, stderr)
	case args[0] == "idle":
		return idle(ctx, args[1:], stdout, stderr)
	case args[0] == "calm":
		return calm(ctx, args[1:], stdout, stderr)
	case args[0] == "proxy":
		return proxy(ctx, args[1:], stdout, stderr)
	case args[0] == "snapshot":
		return snapshot(ctx, args[1:], stdout, stderr)
	case args[0] == "trace":
		return trace(ctx, args[1:], stdout, stderr)
	case args[0] == "beat":
		return beat(ctx, volumePath)
	case args[0] == "change":
		return obeyChangeOrder(volumePath)
	case args[0] == "backend":
		return serveBackend(ctx)
	}
	return errors.New(usage)
}

// parseFlags is for a command that takes nothing else.
func parseFlags(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return errors.New(usage)
	}
	return nil
}
