// Serviced-extender is a kube-scheduler extender that fits pods onto GPUs card by card. See docs/extender.md.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	"serviced/extender/internal/kube"
	"serviced/extender/internal/ledger"
	"serviced/extender/internal/verbs"
)

// patience bounds the wait for a request's head, and at the end for the binds under way.
const patience = 15 * time.Second

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "serviced-extender:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	o, err := readOptions(args, os.Stdout)
	if err != nil {
		return err
	}
	secure, err := o.tlsConfig()
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	klog.SetSlogLogger(log)
	cluster, err := kube.Connect(o.kubeconfig)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// The port opens only once the ledger is whole, so no answer rests on part of it and a TCP probe tells readiness.
	log.Info("reading the cluster's nodes and pods")
	book := ledger.New()
	if !cluster.Follow(ctx, book, log) {
		return nil
	}
	go cluster.KeepMarks(ctx, book, log)
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	log.Info("ready", "address", listener.Addr().String(), "tls", secure != nil)
	return serve(ctx, listener, verbs.Handler(book, cluster, log), log)
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: patience, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn)}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return server.Shutdown(ctx)
}
