//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A storm is a list of faults for each of ZooKeeper, the masters and the hosts. The three lists run side by side.
type storm struct{ zooKeeper, masters, hosts []fault }

// A fault strikes some of three peers after a pause, and is healed after it has lasted.
type fault struct {
	kind         faultKind
	pause, lasts time.Duration
	// victims count from the one that matters most at that moment: a leader, or the host of the singleton or the virtual IP.
	victims []int
}

type faultKind string

const (
	killed    faultKind = "killed"
	restarted faultKind = "restarted"
	frozen    faultKind = "frozen"
	// A deafened daemon's requests reach ZooKeeper, but no reply comes back. A deafened ZooKeeper server's replies reach no client.
	deafened     faultKind = "deafened"
	partitioned  faultKind = "cut off"
	engineFrozen faultKind = "left with a frozen engine"
)

// planStorm depends on nothing but its arguments. Only a storm in which hosts may be lost cuts them off.
func planStorm(random *rand.Rand, length time.Duration, loseHosts bool) storm {
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(random.Int64N(int64(most-least)))).Round(100 * time.Millisecond)
	}
	list := func(longestPause, shortest, longest time.Duration, kinds ...faultKind) (faults []fault) {
		for left := length; ; {
			f := fault{kind: kinds[random.IntN(len(kinds))], pause: between(time.Second, longestPause), lasts: between(shortest, longest)}
			f.victims = [][]int{{0}, {0}, {0}, {1}, {2}, {0, 1}, {1, 2}, {0, 1, 2}}[random.IntN(8)]
			if left -= f.pause + f.lasts; left < 0 {
				return faults
			}
			faults = append(faults, f)
		}
	}
	if !loseHosts {
		return storm{
			zooKeeper: list(12*time.Second, time.Second, 2*session, killed, frozen, deafened),
			masters:   list(8*time.Second, time.Second, 3*session, killed, restarted, frozen, deafened, partitioned),
			hosts:     list(8*time.Second, time.Second, 2*session, killed, restarted, frozen, deafened),
		}
	}
	// The control plane is left alone for long enough that it does replace what it has lost.
	return storm{
		zooKeeper: list(2*length, time.Second, 2*session, killed, frozen, deafened),
		masters:   list(length, time.Second, 2*session, killed, frozen, deafened, partitioned),
		hosts:     list(4*time.Second, session, 6*session, killed, frozen, deafened, partitioned, partitioned, engineFrozen),
	}
}

// A harm is a fault made ready for its victim.
type harm struct {
	name        string
	cause, heal func() error
}

// weather returns once all of a storm's faults are healed.
func (r *chaosRun) weather(s storm) {
	var lists sync.WaitGroup
	run := func(faults []fault, prepare func(fault) []harm) {
		lists.Go(func() {
			for _, f := range faults {
				time.Sleep(f.pause)
				harms := prepare(f)
				for _, h := range harms {
					r.note("fault: %s, for %s", h.name, f.lasts)
					r.tally("faults")
					r.check(h.name, h.cause())
				}
				time.Sleep(f.lasts)
				for _, h := range harms {
					r.check("healing "+h.name, h.heal())
					r.note("healed: %s", h.name)
				}
			}
		})
	}
	run(s.zooKeeper, r.harmZooKeeper)
	run(s.masters, func(f fault) []harm { return r.harmDaemons(f, r.masters, r.leaderName()) })
	run(s.hosts, func(f fault) []harm { return r.harmDaemons(f, r.agents, r.busiestHost(f)) })
	lists.Wait()
}

func freeze(name string, pid int) harm {
	return harm{name, func() error { return syscall.Kill(pid, syscall.SIGSTOP) }, func() error { return syscall.Kill(pid, syscall.SIGCONT) }}
}

// blackhole has the switch drop what it would send, by a routing rule.
func (r *chaosRun) blackhole(name, selector string) harm {
	rule := func(verb string) func() error {
		return func() error { return r.lab.network.IP("rule " + verb + " " + selector + " blackhole") }
	}
	return harm{name, rule("add"), rule("del")}
}

func (r *chaosRun) harmZooKeeper(f fault) (harms []harm) {
	leader := 0
	for member := range 3 {
		if reply, _ := r.zooKeeper.Ask(member, "srvr"); strings.Contains(reply, "Mode: leader") {
			leader = member
		}
	}
	for _, victim := range f.victims {
		member := (leader + victim) % 3
		name := fmt.Sprintf("ZooKeeper %d %s", member, f.kind)
		switch f.kind {
		case frozen:
			harms = append(harms, freeze(name, r.zooKeeper.Pid(member)))
		case deafened:
			_, port, _ := net.SplitHostPort(r.zooKeeper.Addrs()[member])
			harms = append(harms, r.blackhole(name, "ipproto tcp sport "+port))
		default:
			harms = append(harms, harm{name, func() error { r.zooKeeper.Stop(member); return nil }, func() error { return r.zooKeeper.Start() }})
		}
	}
	return harms
}

// harmDaemons freezes the first of the peers where it would end it, since a new process would hide a leak.
func (r *chaosRun) harmDaemons(f fault, peers []*daemon, foremost string) (harms []harm) {
	first := max(0, slices.IndexFunc(peers, func(d *daemon) bool { return d.name == foremost }))
	for _, victim := range f.victims {
		d, kind := peers[(first+victim)%len(peers)], f.kind
		if d == peers[0] && (kind == killed || kind == restarted) {
			kind = frozen
		}
		if d.process.Running() {
			harms = append(harms, r.harmDaemon(d, kind))
		}
	}
	return harms
}

func (r *chaosRun) harmDaemon(d *daemon, kind faultKind) harm {
	name := d.name + " " + string(kind)
	start := func() error { d.start(); return nil }
	switch kind {
	case killed:
		return harm{name, func() error { d.kill(); return nil }, start}
	case restarted:
		return harm{name, func() error {
			err := d.process.Stop(syscall.SIGTERM)
			if exit := new(exec.ExitError); errors.As(err, &exit) && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGTERM {
				return nil // it had only just been started, and did not yet catch signals
			}
			return err
		}, start}
	case frozen:
		return freeze(name, d.process.Pid())
	case engineFrozen:
		return freeze(name, d.engine.Pid())
	case deafened:
		return r.blackhole(name, "to "+d.ip)
	default:
		return harm{
			name,
			func() error { r.seen.setCutOff(d.machine, true); return r.lab.cutOff(d.machine) },
			func() error { defer r.seen.setCutOff(d.machine, false); return r.lab.reconnect(d.machine) },
		}
	}
}

// leaderName is the master that leads, by the metrics of those that answer.
func (r *chaosRun) leaderName() string {
	for _, master := range r.masters {
		if metrics, _ := r.metrics(master, time.Second); metrics[`serviced_pool_leading{pool="default"}`] == 1 {
			return master.name
		}
	}
	return ""
}

// busiestHost is where the singleton last started or, for every other fault, where the virtual IP is.
func (r *chaosRun) busiestHost(f fault) string {
	if holders := r.lab.holdersOf(virtualIP); len(holders) > 0 && f.lasts/(100*time.Millisecond)%2 == 0 {
		return holders[0]
	}
	for _, e := range slices.Backward(r.seen.copy().events) {
		if e.Service == singleton && e.Action == "start" {
			return e.Host
		}
	}
	return ""
}
