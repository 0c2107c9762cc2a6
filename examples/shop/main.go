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

var errUsage = errors.New("usage: shop web|worker|billing PORT")

func run(args []string) error {
	if len(args) != 2 {
		return errUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var title string
	switch args[0] {
	case "web":
		title = cmp.Or(os.Getenv("SHOP_TITLE"), "A shop")
	case "worker":
		title = "The packing desk"
		go repeat(ctx, 2*time.Second, "packed order")
	case "billing":
		title = "The billing office"
		go repeat(ctx, 5*time.Second, "sent invoice")
	default:
		return errUsage
	}
	return serve(ctx, args[1], title)
}

// serve answers on every path, /health among them.
func serve(ctx context.Context, port, title string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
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
