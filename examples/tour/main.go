// Command tour is `make run`. It starts a development cluster in a temporary
// directory, applies the example shop, says what to try, and on Ctrl-C removes
// it all. It expects the programs serviced and shop beside it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"serviced/domain"
)

func main() {
	template := flag.String("template", "examples/shop/shop.yaml", "the `file` to apply")
	runtime := flag.String("runtime", "", "docker or process (default: docker if an engine answers)")
	listen := flag.String("listen", "127.0.0.1:0", "the `address` of the REST API; port 0 picks a free one")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*template, domain.Runtime(*runtime), *listen); err != nil {
		fmt.Fprintln(os.Stderr, "tour:", err)
		os.Exit(1)
	}
}

func run(template string, runtime domain.Runtime, listen string) (err error) {
	// With SIGPIPE caught, a reader that goes away does not skip the cleaning up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	bin := filepath.Dir(self)

	runtime, removeImage, err := prepareRuntime(ctx, runtime, filepath.Join(bin, "shop"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeImage()) }()

	fmt.Println("Starting a cluster of three hosts.")
	c, err := startCluster(bin, runtime, listen)
	if err != nil {
		return err
	}
	defer func() {
		fmt.Println("\nStopping the cluster and cleaning up.")
		err = errors.Join(err, c.close())
	}()

	err = c.show(ctx, template)
	if err == nil {
		select {
		case <-ctx.Done():
		case <-c.ended:
		}
	}
	if ctx.Err() != nil {
		return nil // whatever Ctrl-C cut short is no failure
	}
	return err
}
