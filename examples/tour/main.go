// Command tour is `make run`. It starts a development cluster in a temporary
// directory, applies the example shop, says what to try, and on Ctrl-C removes
// it all. With --cluster it is `make run-cluster`, which does so on ZooKeeper
// with two masters. It expects the programs serviced and shop beside it.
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
	masters := flag.Bool("cluster", false, "run ZooKeeper and two masters, with the example as processes")
	flag.Parse()
	if flag.NArg() > 0 || *masters && *runtime != "" && *runtime != string(domain.RuntimeProcess) {
		flag.Usage()
		os.Exit(2)
	}
	if err := tour(*template, domain.Runtime(*runtime), *listen, *masters); err != nil {
		fmt.Fprintln(os.Stderr, "tour:", err)
		os.Exit(1)
	}
}

func tour(template string, runtime domain.Runtime, listen string, masters bool) (err error) {
	// With SIGPIPE caught, a reader that goes away does not skip the cleaning up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	bin := filepath.Dir(self)

	var zooKeeper []string
	if masters {
		if zooKeeper, err = zooKeeperCommand(); err != nil {
			return err
		}
		runtime = domain.RuntimeProcess // hosts of their own cannot share an engine
	}
	runtime, removeImage, err := prepareRuntime(ctx, runtime, filepath.Join(bin, "shop"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeImage()) }()

	c, err := newCluster(bin, runtime)
	if err != nil {
		return err
	}
	defer func() {
		fmt.Println("\nStopping the cluster and cleaning up.")
		err = errors.Join(err, c.close())
	}()

	if masters {
		fmt.Println("Starting ZooKeeper, two masters and three hosts.")
		err = c.startMasters(ctx, zooKeeper, listen)
	} else {
		fmt.Println("Starting a cluster of three hosts.")
		err = c.startDev(listen)
	}
	if err == nil {
		err = c.show(ctx, template)
	}
	if ctx.Err() != nil {
		return nil // whatever Ctrl-C cut short is no failure
	}
	return err
}
