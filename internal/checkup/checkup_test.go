package checkup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/zkserver"
	"serviced/packaging/zookeeper"
)

const day = 24 * time.Hour

func now() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

func healthy(count int) []Machine {
	machines := make([]Machine, count)
	for i := range machines {
		facts := &Facts{
			Began: now(), Ended: now(), Engine: &Engine{Version: "28"}, Disks: []Disk{{Use: "the data directory", Path: "/d", Size: 100 << 30, Free: 50 << 30}},
			Certificate: pki.Term{Issued: now().Add(-40 * day), Ends: now().Add(50 * day)},
			OwnServer:   JudgedSettings(zkserver.ParseConfig(zookeeper.Config() + zookeeper.TLSConfig() + "server.2=zk2:2888:3888")),
		}
		delete(facts.OwnServer, "clientPort")
		for n, mode := range []string{"leader", "follower", "follower"} {
			facts.ZooKeeper = append(facts.ZooKeeper, Server{
				Address: fmt.Sprint("zk", n+1, ":2281"), Mode: mode, Asked: 5 * time.Second, Granted: 5 * time.Second, Shortest: time.Second,
				Commit: time.Millisecond, Expiries: map[string]time.Time{"its certificate": now().Add(400 * day)},
			})
		}
		machines[i] = Machine{Name: fmt.Sprint("h", i+1), Facts: facts, Asked: now(), Answered: now()}
	}
	return machines
}

func complaints(t *testing.T, machines []Machine) (lines []string) {
	for _, d := range new(Report).Judge(machines, now()).Diagnoses {
		if d.Level != domain.LevelInfo {
			assert.NotEmpty(t, d.Remedy, d.Message)
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", d.Level, d.Check, strings.Join(d.Subjects, ","), d.Message))
		}
	}
	return lines
}

func TestEachFaultIsNamedOnce(t *testing.T) {
	shift := func(f *Facts, by time.Duration) { f.Began, f.Ended = f.Began.Add(by), f.Ended.Add(by) }
	for want, spoil := range map[string]func(*Facts){
		"error clocks h1: the clock is 3h0m0s behind":         func(f *Facts) { shift(f, -3*time.Hour) },
		"warning clocks h1: the clock is 5s ahead":            func(f *Facts) { shift(f, 5*time.Second) },
		"warning clocks h1: nothing keeps":                    func(f *Facts) { f.Unsynchronised = true },
		"warning disks h1: the disk of the data directory":    func(f *Facts) { f.Disks[0].Free = 5 << 30 },
		"error disks h1: the disk of the data directory":      func(f *Facts) { f.Disks[0].Lack = "inodes" },
		"error certificates h1: the host's":                   func(f *Facts) { f.Certificate.Ends = now().Add(-day) },
		"warning certificates h1: the host's":                 func(f *Facts) { f.Certificate.Ends = now().Add(day) },
		"warning certificates ZooKeeper: its certificate":     func(f *Facts) { f.ZooKeeper[1].Expiries["its certificate"] = now().Add(day) },
		"warning engine h1: it is off, so only":               func(f *Facts) { f.Engine = &Engine{Problem: "it is off: start it", Optional: true} },
		"warning zookeeper h1: a write through zk1":           func(f *Facts) { f.ZooKeeper[0].Commit = 300 * time.Millisecond },
		"error zookeeper h1: a write through zk1":             func(f *Facts) { f.ZooKeeper[0].Commit = 2 * time.Second },
		"warning zookeeper zk1:2281: grants sessions of 6s":   func(f *Facts) { f.ZooKeeper[0].Granted = 6 * time.Second },
		"warning zookeeper zk1:2281: has no TLS":              func(f *Facts) { f.ZooKeeper[0].Expiries = nil },
		"error zookeeper : the servers are not one":           func(f *Facts) { f.ZooKeeper[1].Mode = "standalone" },
		"warning zookeeper : 2 servers outlast":               func(f *Facts) { f.ZooKeeper = f.ZooKeeper[:2] },
		"error zookeeper h1: its ZooKeeper acknowledges":      func(f *Facts) { f.OwnServer["forceSync"] = "no" },
		"warning zookeeper h1: when cut off":                  func(f *Facts) { f.OwnServer["tickTime"] = "2000" },
		"warning zookeeper h1: its ZooKeeper still has":       func(f *Facts) { f.OwnServer["clientPort"] = "2181" },
		"warning zookeeper h1: its ZooKeeper passes logins t": func(f *Facts) { delete(f.OwnServer, "sslQuorum") },
	} {
		machines := healthy(3)
		spoil(machines[0].Facts)
		if got := complaints(t, machines); assert.Len(t, got, 1, want) {
			assert.Contains(t, got[0], want)
		}
	}
}

func TestNeitherASlowCallNorASecondNameIsAFault(t *testing.T) {
	machines := healthy(3)
	machines[0].Asked = now().Add(-9 * time.Second)
	machines[1].Facts.ZooKeeper = append(machines[1].Facts.ZooKeeper, Server{Address: "127.0.0.1:2281", Failure: "connection refused"})
	assert.Empty(t, complaints(t, machines))
}

func TestALargeClusterGivesAShortReport(t *testing.T) {
	machines := healthy(500)
	for _, m := range machines {
		m.Facts.Unsynchronised = true
		m.Facts.Unreachable = []Failure{{Target{What: "the gateway of " + m.Name}, "no answer"}}
	}
	lines := complaints(t, machines)
	assert.Len(t, lines, maxPerCheck+2)
	assert.Contains(t, lines[maxPerCheck], "450 more")
}

func TestEveryGatewayIsCalledByABoundedNumberOfOthers(t *testing.T) {
	for _, hosts := range []int{1, 3, 17, 18, 500} {
		gateways, callers := make([]Target, hosts), map[Target]map[int]bool{}
		for i := range gateways {
			gateways[i].Address = fmt.Sprint(i)
			callers[gateways[i]] = map[int]bool{}
		}
		for i := range gateways {
			for _, target := range Sample(gateways, i) {
				assert.NotEqual(t, gateways[i], target)
				callers[target][i] = true
			}
		}
		for _, by := range callers {
			assert.Len(t, by, min(hosts-1, maxGateways))
		}
	}
}
