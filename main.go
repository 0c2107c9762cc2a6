// Serviced runs applications of many services on pools of Linux hosts. It is the master, the agent and the CLI.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"serviced/cli"
	"serviced/node"
)

func main() {
	// The supervisor handles signals in its own way, and its arguments are not ours to read.
	if len(os.Args) > 1 && os.Args[1] == "supervise" {
		os.Exit(node.Supervise(os.Args[2:]))
	}
	os.Exit(cli.Run(untilSignalled(), os.Args, os.Stdin, os.Stdout, os.Stderr))
}

// untilSignalled is cancelled by the first SIGINT, SIGTERM or SIGHUP. A second of the first two ends the process at once.
func untilSignalled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		cancel()
		for <-signals == syscall.SIGHUP { //nolint:revive // a closing terminal sends several
		}
		os.Exit(1)
	}()
	return ctx
}
