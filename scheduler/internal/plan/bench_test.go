package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

const benchHosts = 1000

func benchHost(i int) Host {
	name := fmt.Sprintf("host-%04d", i)
	return Host{
		ID: name, Name: name, Runtimes: []domain.Runtime{domain.RuntimeDocker},
		Standing: Standing{Alive: true, Capacity: domain.Resources{Millicores: 64_000, Memory: 256 * gib}},
	}
}

func emptyCluster(now time.Time) *Planner {
	p := New(domain.NewPool(domain.DefaultPool, now), strategy.Builtin(), timeout, now)
	for i := range benchHosts {
		p.AddHost(benchHost(i), &domain.Work{}, now)
	}
	return p
}

func benchServices(services, instances int) []Service {
	want := make([]Service, services)
	for i := range want {
		want[i] = Service{
			ID: fmt.Sprint("service-", i), App: appID, Count: instances, Request: domain.Resources{Millicores: 100, Memory: gib / 4},
			Runtime: domain.RuntimeDocker, OnDisconnect: domain.DisconnectReplace,
		}
	}
	return want
}

func BenchmarkPlaceTenThousand(b *testing.B) {
	now, services := time.Now(), benchServices(100, 100)
	for b.Loop() {
		p := emptyCluster(now)
		p.SetApp(appID, services)
		require.Len(b, p.Plan(now).Work, benchHosts)
	}
}

// BenchmarkOneMore adds one instance to an application of 100 services. The size of the others should not matter.
func BenchmarkOneMore(b *testing.B) {
	for _, instances := range []int{1, 100, 500} {
		b.Run(fmt.Sprint("beside=", 100*instances), func(b *testing.B) {
			now, services := time.Now(), benchServices(100, instances)
			services[0].Count = 1
			p := emptyCluster(now)
			p.SetApp(appID, services)
			p.Plan(now)
			for b.Loop() {
				services[0].Count = 2
				p.SetApp(appID, services)
				added := p.Plan(now).Work
				require.Len(b, added, 1)
				b.StopTimer()
				for id, work := range added { // take it back
					work.Assignments = work.Assignments[:len(work.Assignments)-1]
					p.SetWork(id, work, now)
				}
				services[0].Count = 1
				p.SetApp(appID, services)
				p.Plan(now)
				b.StartTimer()
			}
		})
	}
}

// BenchmarkReport has one host report a change of all its instances of a service that has 10,000.
func BenchmarkReport(b *testing.B) {
	now, facts := time.Now(), benchHost(0)
	p := emptyCluster(now)
	p.SetApp(appID, benchServices(1, 10_000))
	reports := [2]map[string]domain.InstanceReport{{}, {}}
	for _, a := range p.Plan(now).Work[facts.ID].Assignments {
		reports[0][a.Key()] = domain.InstanceReport{State: domain.InstanceStarted}
	}
	for i := 0; b.Loop(); i++ {
		facts.Instances = reports[i%2]
		p.SetHost(facts, now)
		p.Plan(now)
	}
}
