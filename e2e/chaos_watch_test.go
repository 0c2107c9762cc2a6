//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"

	"serviced/e2e/internal/judge"
	"serviced/internal/testbed"
)

// observations is what the engines, the kernel and the network have shown. None of it is serviced's own word.
type observations struct {
	events    []judge.Event
	lives     []judge.Life
	sightings []judge.Sighting
	// failures are by the anchor that spoke.
	failures map[string][]judge.Failure
	// partitions are by host, and last from cutting it off until the cluster has converged.
	partitions map[string][]judge.Span
	// flowed is when each anchor's latest successful exchange began.
	flowed map[string]time.Time
	cutOff map[string]bool
}

type notebook struct {
	mu sync.Mutex
	observations
}

func (n *notebook) write(change func(*observations)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.observations)
}

func (n *notebook) copy() (c observations) {
	n.write(func(o *observations) {
		c = *o
		c.lives, c.failures, c.partitions = slices.Clone(o.lives), maps.Clone(o.failures), maps.Clone(o.partitions)
		c.flowed, c.cutOff = maps.Clone(o.flowed), maps.Clone(o.cutOff)
	})
	return c
}

func (n *notebook) setCutOff(m *machine, cutOff bool) {
	n.write(func(o *observations) {
		if o.cutOff[m.name] = cutOff; cutOff {
			o.partitions[m.name] = append(o.partitions[m.name], judge.Span{From: time.Now()})
		}
	})
}

func endSpans(spans []judge.Span) {
	for i := range spans {
		if spans[i].To.IsZero() {
			spans[i].To = time.Now()
		}
	}
}

// every calls look again and again, with a rest in between, until the context ends.
func every(ctx context.Context, rest time.Duration, look func()) {
	for ctx.Err() == nil {
		look()
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}

// followEngine notes what an engine does from some moment on.
func (r *chaosRun) followEngine(ctx context.Context, host *machine, since time.Time) {
	wanted := filters.NewArgs(filters.Arg("type", "container"))
	for action := range strings.FieldsSeq("create start kill die destroy pause rename update oom") {
		wanted.Add("event", action)
	}
	messages, end := host.engine.Client().Events(ctx, events.ListOptions{Since: since.Format(time.RFC3339Nano), Filters: wanted})
	for {
		select {
		case m := <-messages:
			labels := m.Actor.Attributes
			e := judge.Event{At: time.Unix(0, m.TimeNano), Action: string(m.Action), Host: host.name, Container: m.Actor.ID, Service: labels["name"]}
			if service := labels["serviced.path"]; service != "" {
				e.Service = path.Base(service)
			}
			r.seen.write(func(o *observations) { o.events = append(o.events, e) })
			r.note("engine: %s", e)
			if e.Action == "start" {
				r.tally("container starts")
			}
		case err := <-end:
			if ctx.Err() == nil {
				r.check("following the engine of "+host.name, err)
			}
			return
		}
	}
}

// followProcesses notes the lives of the commands of some services, which it knows by their command lines.
func (r *chaosRun) followProcesses(ctx context.Context, services map[string]string) {
	serviceOf := func(dir string) string {
		command, _ := os.ReadFile(dir + "/cmdline")
		return services[string(command)]
	}
	living := map[int]int{} // a process's place among the lives
	every(ctx, 300*time.Millisecond, func() {
		pids := processes(func(dir string) bool { return serviceOf(dir) != "" })
		// Only what is found both before and after this moment lived at it.
		now, still := time.Now(), map[int]int{}
		for _, pid := range pids {
			service := serviceOf(fmt.Sprint("/proc/", pid))
			if service == "" {
				continue
			}
			r.seen.write(func(o *observations) {
				i, known := living[pid]
				if !known {
					i, o.lives = len(o.lives), append(o.lives, judge.Life{Span: judge.Span{From: now}, Service: service, Pid: pid})
					r.note("kernel: %s runs as %d", service, pid)
				}
				o.lives[i].To, still[pid] = now, i
			})
		}
		for pid := range living {
			if _, lives := still[pid]; !lives {
				r.note("kernel: %d has ended", pid)
			}
		}
		living = still
	})
}

// holdersOf are the hosts whose kernels have an address.
func (l *lab) holdersOf(ip string) (names []string) {
	for _, host := range l.hosts {
		_ = host.network.Do(func() error { // a host that cannot be asked is not known to hold it
			addresses, err := net.InterfaceAddrs()
			if slices.ContainsFunc(addresses, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip+"/") }) {
				names = append(names, host.name)
			}
			return err
		})
	}
	return names
}

func (r *chaosRun) followVirtualIP(ctx context.Context) {
	var last []string
	every(ctx, 500*time.Millisecond, func() {
		holders := r.lab.holdersOf(virtualIP)
		if !slices.Equal(holders, last) {
			r.note("kernel: the virtual IP is on %v", holders)
		}
		last = slices.Clone(holders)
		r.seen.write(func(o *observations) {
			holders = slices.DeleteFunc(holders, func(name string) bool { return o.cutOff[name] })
			o.sightings = append(o.sightings, judge.Sighting{At: time.Now(), Holders: holders})
		})
	})
}

// followTraffic speaks through an anchor's import, on one lasting connection and on new ones.
func (r *chaosRun) followTraffic(ctx context.Context, anchor string, inside *testbed.Namespace) {
	var lasting *line
	hangUp := func() {
		if lasting != nil {
			lasting.Close()
			lasting = nil
		}
	}
	defer hangUp()
	every(ctx, time.Second, func() {
		began := time.Now()
		var err error
		if lasting == nil {
			lasting, err = dialEcho(inside, anchorImport)
		}
		if err == nil {
			var echoed string
			if echoed, err = lasting.say("hello"); err != nil || echoed != "hello" {
				err = errors.Join(err, fmt.Errorf("the lasting connection echoed %q", echoed))
			}
		}
		if err != nil {
			hangUp()
		} else {
			_, err = visit(inside, anchorImport).get("http://anchor/")
		}
		r.seen.write(func(o *observations) {
			if err == nil {
				o.flowed[anchor] = began
				return
			}
			o.failures[anchor] = append(o.failures[anchor], judge.Failure{Span: judge.Span{From: began, To: time.Now()}, Cause: fmt.Sprintf("from %s: %q", anchor, err)})
			r.note("traffic: from %s: %q", anchor, err)
		})
		r.tally("exchanges through imports")
	})
}

// dialEcho opens a connection on which a peer sends back each line.
func dialEcho(from *testbed.Namespace, address string) (*line, error) {
	l, err := dialLine(from, address)
	if err != nil {
		return nil, err
	}
	header, err := l.say("GET /echo HTTP/1.1\r\nHost: peer\r\n")
	for err == nil && strings.TrimSpace(header) != "" {
		header, err = l.ReadString('\n')
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}
