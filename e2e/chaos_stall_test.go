//go:build e2e && linux

package e2e

import (
	"context"
	"regexp"
	"sync"
	"time"
)

// stalledFor is how long a leader must hold requests and commit none, with no fault in force, to count as stalled.
const stalledFor = 20 * time.Second

// mendStalls follows "ZooKeeper has stalled" in docs/recovery.md until stop is called. That fault is ZooKeeper's own,
// so it is told by what ZooKeeper says alone.
func (r *chaosRun) mendStalls() (stop func()) {
	holding := regexp.MustCompile(`Outstanding: [1-9]\d*\nZxid: (\w+)\nMode: leader`)
	ctx, cancel := context.WithCancel(r.t.Context())
	var watchers sync.WaitGroup
	for member := range r.zooKeeper.Addrs() {
		zxid, since := "", time.Now()
		watchers.Go(func() {
			every(ctx, 4*time.Second, func() {
				reply, _ := r.zooKeeper.Ask(member, "srvr") // no answer is no stall
				switch found := holding.FindStringSubmatch(reply); {
				case found == nil:
					zxid = ""
				case found[1] != zxid:
					zxid, since = found[1], time.Now()
				case time.Since(since) > stalledFor:
					r.note("ZooKeeper %d has stalled at %s, and is restarted", member, zxid)
					r.tally("restarts of a stalled ZooKeeper leader")
					r.zooKeeper.Stop(member)
					r.check("restarting a stalled ZooKeeper leader", r.zooKeeper.Start(member))
				}
			})
		})
	}
	return func() { cancel(); watchers.Wait() }
}
