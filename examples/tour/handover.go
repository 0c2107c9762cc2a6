package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"serviced/domain/api"
	"serviced/internal/await"
)

const failoverAdvice = `
%[1]s

The example is running on ZooKeeper, two masters and three hosts. The shop is at http://localhost:%[3]s/

In another terminal:

  alias serviced=%[2]s

  serviced status            # which master leads
  serviced events --follow   # what the cluster does, as it does it
  serviced doctor            # what a cluster for production would need
  serviced ui                # a link that signs a browser in

Each daemon has a log in %[4]s.
Ctrl-C stops everything and cleans up.
`

// showHandovers says which master to kill, tells what follows, and brings it back, until ctx ends.
func (c *cluster) showHandovers(ctx context.Context, table string) error {
	c.shown = true
	fmt.Printf(failoverAdvice, table, c.alias(), c.httpPort, c.dir)
	for {
		leader, err := c.awaitLeader(ctx, nil)
		if err != nil {
			return err
		}
		before, err := c.runs(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("\n%s leads. Kill it, and watch here:\n\n  kill -9 %d\n\n", leader.name, leader.process.Pid)
		var dead *daemon
		select {
		case <-c.masters[0].ended:
			dead = c.masters[0]
		case <-c.masters[1].ended:
			dead = c.masters[1]
		case <-ctx.Done():
			return nil
		}
		if dead != leader {
			fmt.Printf("%s has ended. It did not lead, so nothing changes.\n", dead.name)
		} else if err := c.tellHandover(ctx, dead, before); err != nil {
			return err
		}
		fmt.Printf("Starting %s again.\n", dead.name)
		if err := dead.start(); err != nil {
			return err
		}
	}
}

func (c *cluster) tellHandover(ctx context.Context, dead *daemon, before map[run]bool) error {
	fmt.Printf("%s has ended. After a crash, ZooKeeper takes about 5 s to give up on it.\n", dead.name)
	began := time.Now()
	visiting, stop := context.WithCancel(ctx)
	defer stop()
	visits := make(chan string, 1)
	go func() { visits <- c.visitShop(visiting) }()
	successor, err := c.awaitLeader(ctx, dead)
	if err != nil {
		return err
	}
	fmt.Printf("%s took over after %.1f s.\n", successor.name, time.Since(began).Seconds())
	stop()
	after, err := c.runs(ctx)
	if err != nil {
		return err
	}
	untouched := 0
	for run := range before {
		if after[run] {
			untouched++
		}
	}
	fmt.Printf("Meanwhile the shop answered %s requests, and %d of %d instances ran on untouched.\n", <-visits, untouched, len(before))
	return nil
}

// awaitLeader waits for one other than the dead master or, if there is none, until both are up.
func (c *cluster) awaitLeader(ctx context.Context, dead *daemon) (leader *daemon, err error) {
	err = c.await(ctx, func() error {
		for _, master := range c.masters {
			if master != dead && !master.running() { // both were killed
				return errors.Join(master.start(), errors.New(master.name+" keeps ending; see "+master.log))
			}
		}
		var status api.Status
		if err := c.read(ctx, &status, "status"); err != nil {
			return err
		}
		if dead == nil && slices.ContainsFunc(status.Masters, func(m api.Master) bool { return !m.Up }) {
			return errors.New("a master is down")
		}
		for _, master := range c.masters {
			if master != dead && status.Stale == "" && len(status.Pools) > 0 && status.Pools[0].LeaderName == master.name {
				leader = master
				return nil
			}
		}
		return errors.New("no master has taken the lead")
	})
	return leader, err
}

// A run is one instance for as long as it is neither moved nor restarted.
type run struct {
	service, host   string
	index, restarts int
	serial          int64
}

func (c *cluster) runs(ctx context.Context) (map[run]bool, error) {
	var services []api.ServiceStatus
	err := c.await(ctx, func() error { return c.read(ctx, &services, "service", "status") })
	runs := map[run]bool{}
	for _, service := range services {
		for _, i := range service.Status {
			runs[run{service.ID, i.HostID, i.Index, i.Restarts, i.Serial}] = true
		}
	}
	return runs, err
}

// visitShop keeps asking for the shop's page until ctx ends, and says "N of M".
func (c *cluster) visitShop(ctx context.Context) string {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second}
	answered, asked := 0, 0
	for more := true; more; more = await.Pause(ctx, 100*time.Millisecond) {
		asked++
		if reply, err := client.Get("http://localhost:" + c.httpPort + "/"); err == nil {
			_ = reply.Body.Close()
			if reply.StatusCode == http.StatusOK {
				answered++
			}
		}
	}
	return fmt.Sprintf("%d of %d", answered, asked)
}
