// Command shop plays each service of the example application in shop.yaml.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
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

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch {
	case len(args) == 1 && args[0] == "web":
		return serve(ctx, cmp.Or(os.Getenv("SHOP_TITLE"), "A shop"))
	case len(args) == 2 && args[0] == "worker":
		repeat(ctx, 2*time.Second, "worker "+args[1]+" packed order")
	case len(args) == 1 && args[0] == "billing":
		repeat(ctx, 5*time.Second, "sent invoice")
	default:
		return errors.New("usage: shop web | shop worker NUMBER | shop billing")
	}
	return nil
}

// serve takes any free port, since instances that run as processes share one localhost.
func serve(ctx context.Context, title string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "%s is open.\n", title)
		}),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	log.Printf("%s is open at http://%s", title, listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func repeat(ctx context.Context, every time.Duration, job string) {
	for n := 1; ; n++ {
		log.Println(job, n)
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
	}
}
