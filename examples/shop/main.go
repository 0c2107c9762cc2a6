// Command shop plays each service of the example application in shop.yaml.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

func main() {
	log.SetOutput(os.Stdout)
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

var errUsage = errors.New("usage: shop web|worker|billing")

func run(args []string) error {
	if len(args) != 1 {
		return errUsage
	}
	self := args[0] + "/" + os.Getenv("CONTROLPLANE_INSTANCE_ID")
	switch args[0] {
	case "web":
		return serve(self, storefront(self))
	case "worker":
		return serve(self, desk(self, "packed order"))
	case "billing":
		return serve(self, desk(self, "sent invoice"))
	default:
		return errUsage
	}
}

// storefront takes an order with each visit, and passes it to the services that it imports.
func storefront(self string) http.HandlerFunc {
	// A connection for each call shows how an import takes turns among instances.
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		//nolint:gosec // it is plain text
		fmt.Fprintf(w, "%s is open.\n\n%s took your order\n%s\n%s\n\nReload to order again.\n",
			cmp.Or(os.Getenv("SHOP_TITLE"), "A shop"), self, ask(client, "WORKER"), ask(client, "BILLING"))
	}
}

func ask(client *http.Client, imported string) string {
	reply, err := client.Get("http://" + net.JoinHostPort("localhost", os.Getenv("SERVICED_IMPORT_"+imported))) //nolint:gosec // serviced sets the port
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func desk(self, job string) http.HandlerFunc {
	var count atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		n := count.Add(1)
		log.Println(job, n)
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(w, self, " ", job, " ", n) //nolint:gosec // it is plain text
	}
}

// serve answers until it is told to stop, and then finishes the requests under way.
func serve(self string, page http.Handler) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ip := "127.0.0.1" // a process has the host's network, which it should not be open to
	if os.Getenv("SERVICED_SERVICE_IMAGE") != "" {
		ip = ""
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, cmp.Or(os.Getenv("SERVICED_PORT_HTTP"), "8000")))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/{$}", page)
	mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	log.Printf("%s is open at %s", self, listener.Addr())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.Background())
	}
}
