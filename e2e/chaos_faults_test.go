//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"serviced/internal/testbed"
)

// A storm is a list of faults for each of ZooKeeper, the masters and the hosts. The three lists run side by side.
type storm struct{ zooKeeper, masters, hosts []fault }

// A fault strikes some of three peers after a pause, and is healed after it has lasted.
type fault struct {
	kind         faultKind
	pause, lasts time.Duration
	// victims count from the one that matters most at that moment: a leader, or the singleton's host.
	victims []int
	// atVirtualIP has hosts count from its holder instead.
	atVirtualIP bool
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

// A planner draws faults from nothing but its seed.
type planner struct{ *rand.Rand }

// between is in whole tenths of a second.
func (p planner) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(p.Int64N(int64(most-least)))).Round(100 * time.Millisecond)
}

// fill lists as many faults as fit in the length.
func (p planner) fill(length, longestPause, longest time.Duration, kinds ...faultKind) (faults []fault) {
	for {
		f := fault{
			kind: kinds[p.IntN(len(kinds))], pause: p.between(time.Second, longestPause), lasts: p.between(time.Second, longest),
			victims: [][]int{{0}, {0}, {0}, {1}, {2}, {0, 1}, {1, 2}, {0, 1, 2}}[p.IntN(8)], atVirtualIP: p.IntN(2) == 0,
		}
		if length -= f.pause + f.lasts; length < 0 {
			return faults
		}
		faults = append(faults, f)
	}
}

// controlStorm cuts no host off, so it must stop no bystander and cut no traffic.
func (p planner) controlStorm() storm {
	const length = 28 * time.Second
	return storm{
		zooKeeper: p.fill(length, 3*session, 2*session, killed, frozen, deafened, partitioned),
		masters:   p.fill(length, 2*session, 3*session, killed, restarted, frozen, deafened, partitioned),
		hosts:     p.fill(length, 2*session, 2*session, killed, restarted, frozen, deafened),
	}
}

// hostStorm takes the singleton's host away for longer than its lease, and so for long enough to have it replaced.
// The control plane gets fewer faults, since each makes a leader hold back.
func (p planner) hostStorm() storm {
	const length = 40 * time.Second
	kinds := []faultKind{killed, frozen, deafened, partitioned, partitioned}
	loss := fault{kind: kinds[p.IntN(len(kinds))], pause: time.Second, lasts: singletonLease + p.between(3*session, 4*session), victims: []int{0}}
	return storm{
		zooKeeper: p.fill(length, 2*length, 2*session, killed, frozen, deafened, partitioned),
		masters:   p.fill(length, length, 2*session, killed, frozen, deafened, partitioned),
		hosts:     append([]fault{loss}, p.fill(length-loss.pause-loss.lasts, session, 3*session, append(kinds, engineFrozen)...)...),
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
	run(s.hosts, func(f fault) []harm { return r.harmDaemons(f, r.agents, r.foremostHost(f)) })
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
	if f.kind == partitioned {
		return r.partFromFollowers(leader)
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

// partFromFollowers leaves ZooKeeper's leader with its clients and without a quorum.
// The servers share an address, so their elections cannot be told apart, and go on.
func (r *chaosRun) partFromFollowers(leader int) []harm {
	config, err := os.ReadFile(filepath.Join(r.zooKeeper.DataDir(leader), "../zoo.cfg"))
	port := regexp.MustCompile(fmt.Sprintf(`(?m)^server\.%d=[^:]+:(\d+)`, leader+1)).FindSubmatch(config)
	if !r.check("finding ZooKeeper's ports", errors.Join(err, expect(port != nil, "its settings are %s", config))) {
		return nil
	}
	// No routing rule applies to what stays on one machine.
	filter := func(verb string) func() error {
		return func() error {
			iptables, err := testbed.Program("iptables", "iptables")
			if err != nil {
				return err
			}
			return testbed.Run(r.lab.network, exec.Command(iptables, "--wait", verb, "INPUT", "-p", "tcp", "--sport", string(port[1]), "-j", "DROP"))
		}
	}
	return []harm{{fmt.Sprintf("ZooKeeper %d parted from its followers", leader), filter("-A"), filter("-D")}}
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

func (r *chaosRun) foremostHost(f fault) string {
	if holders := r.lab.holdersOf(virtualIP); len(holders) > 0 && f.atVirtualIP {
		return holders[0]
	}
	for _, e := range slices.Backward(r.seen.copy().events) {
		if e.Service == singleton && e.Action == "start" {
			return e.Host
		}
	}
	return ""
}
