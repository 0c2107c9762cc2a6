package facade_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/scheduler"
	"serviced/scheduler/strategy"
)

// lookAlike has the size and shape of Zenoss Core: 43 services in groups, which read the root's context,
// import one another by name and by pattern, share volumes and start in order.
func lookAlike() domain.Definition {
	root := domain.Definition{Settings: domain.Settings{Name: "core", Context: map[string]any{}}}
	for i := range 20 {
		root.Context[fmt.Sprint("global.conf.key", i)] = "value"
	}
	for g := range 6 {
		group := domain.Definition{Settings: domain.Settings{Name: fmt.Sprint("group", g)}}
		for i := range 6 {
			name := fmt.Sprintf("daemon%d%d", g, i)
			group.Services = append(group.Services, domain.Definition{
				Command: "run --instance {{.InstanceID}} --in {{(parent .).Name}}", Instances: domain.InstanceLimits{Min: 1},
				Settings: domain.Settings{
					Name: name, ImageID: "core", RAMCommitment: "256M", StartLevel: 2,
					ConfigFiles: map[string]domain.ConfigFile{"/etc/global.conf": {
						Filename: "/etc/global.conf", Content: `{{range $k, $v := contextFilter . "global.conf."}}{{$k}} {{$v}}{{end}}` + strings.Repeat("# note\n", 100),
					}},
					HealthChecks: map[string]domain.HealthCheck{"running": {Script: "pgrep {{.Name}}"}},
					Volumes:      []domain.Volume{{ResourcePath: fmt.Sprint("data", g), ContainerPath: "/data"}},
					Endpoints: []domain.Endpoint{
						{Name: "own", Application: name, Purpose: domain.PurposeExport, Protocol: "tcp", PortNumber: 8080},
						{Name: "hub", Application: "daemon00", Purpose: domain.PurposeImport, Protocol: "tcp", PortNumber: 8081},
						{Name: "any", Application: fmt.Sprintf(".*%d0", g), Purpose: domain.PurposeImport, Protocol: "tcp", PortNumber: 8082},
					},
				},
			})
			if i > 0 {
				group.Services[i].DependsOn = []string{group.Services[0].Name}
			}
		}
		root.Services = append(root.Services, group)
	}
	return root
}

// multiplied is one application that holds copies of another, each with exports, volumes and public names of its own.
func multiplied(t testing.TB, one domain.Definition, copies int) []byte {
	var distinguish func(def domain.Definition, suffix string) domain.Definition
	distinguish = func(def domain.Definition, suffix string) domain.Definition {
		def.Endpoints, def.Volumes, def.Services = slices.Clone(def.Endpoints), slices.Clone(def.Volumes), slices.Clone(def.Services)
		for i := range def.Endpoints {
			e := &def.Endpoints[i]
			e.Application, e.VHostList, e.PortList, e.AddressConfig = e.Application+suffix, slices.Clone(e.VHostList), nil, domain.Endpoint{}.AddressConfig
			for n := range e.VHostList {
				e.VHostList[n].Name += suffix
			}
		}
		for i := range def.Volumes {
			if v := &def.Volumes[i]; v.ResourcePath != "" {
				v.ResourcePath += suffix
			}
		}
		for i := range def.Services {
			def.Services[i] = distinguish(def.Services[i], suffix)
		}
		return def
	}
	root := domain.Definition{Settings: domain.Settings{Name: "all"}}
	for i := range copies {
		part := distinguish(one, fmt.Sprint("-", i))
		part.Name = fmt.Sprint("part", i)
		root.Services = append(root.Services, part)
	}
	content, err := json.Marshal(domain.Template{Name: "all", Services: []domain.Definition{root}})
	require.NoError(t, err)
	return content
}

// cost is what the whole process spent on a step.
type cost struct {
	step               string
	cpu                time.Duration
	allocations, bytes float64
}

func spentSoFar() cost {
	var memory runtime.MemStats
	var usage syscall.Rusage
	runtime.ReadMemStats(&memory)
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return cost{cpu: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), allocations: float64(memory.Mallocs), bytes: float64(memory.TotalAlloc)}
}

// lifeOf takes an application through all that a master does with it, on ten hosts, and says what each step cost.
func lifeOf(t testing.TB, content []byte) (costs []cost) {
	m := newMaster(t)
	var hosts []*host
	for i := range 10 {
		h := m.addHost(fmt.Sprint("h", i))
		h.report.Cores, h.report.Memory = 1000, 1<<44
		require.NoError(t, h.session.Report(m.ctx, &h.report))
		hosts = append(hosts, h)
	}
	measure := func(step string, do func() (any, error)) {
		m.sync()
		before := spentSoFar()
		_, err := do()
		m.sync() // the cache's work counts too
		after := spentSoFar()
		require.NoError(t, err, step)
		costs = append(costs, cost{step, after.cpu - before.cpu, after.allocations - before.allocations, after.bytes - before.bytes})
	}
	deployment := api.Deployment{DeploymentID: "prod", Template: &api.Document{Content: content}, Start: true}
	measure("read", func() (any, error) { _, _, err := template.Parse("", content); return nil, err })
	var plan api.Outcome
	measure("dry run", func() (_ any, err error) { plan, err = m.Templates.Preview(m.ctx, deployment); return nil, err })
	measure("deploy", func() (any, error) { return m.Templates.Deploy(m.ctx, deployment) })
	app, instances := m.store.Apps()[0], 0
	measure("plan", func() (any, error) {
		return scheduler.Preview(m.store, strategy.Builtin(), scheduler.Proposal{Apps: []*dao.App{app}})
	})
	measure("evaluate", func() (any, error) {
		tree := template.NewTree(app.CopyServices())
		for _, s := range app.Services {
			for index := 0; index < s.Instances && s.Runtime() != ""; index++ {
				if _, err := tree.Spec(s.ID, index); err != nil {
					return nil, err
				}
			}
		}
		return nil, nil
	})
	for _, s := range app.Services {
		for index := 0; index < s.Instances && s.Runtime() != ""; index++ {
			h := hosts[instances%len(hosts)]
			assigned := h.give(s.ID, index)
			h.report.Instances[assigned.Key()] = domain.InstanceReport{State: domain.InstanceStarted}
			instances++
		}
	}
	require.GreaterOrEqual(t, len(plan.Steps), instances*9/10, "nearly all start by themselves")
	for _, h := range hosts {
		h.write()
		require.NoError(t, h.session.Report(m.ctx, &h.report))
	}
	measure("list", func() (any, error) {
		_, listErr := m.Services.List(m.ctx)
		_, statusErr := m.Services.Status(m.ctx, "")
		_, clusterErr := m.Cluster.Status(m.ctx)
		return nil, errors.Join(listErr, statusErr, clusterErr)
	})
	// This renames every key of the shared context, and leaves the prefix by which the templates ask for them.
	changed := api.Document{Content: bytes.ReplaceAll(content, []byte(`"global.conf.`), []byte(`"global.conf.new-`))}
	changed.Content = bytes.ReplaceAll(changed.Content, []byte(`"global.conf.new-\"`), []byte(`"global.conf.\"`))
	measure("apply a change", func() (any, error) {
		outcome, err := m.Apps.Apply(m.ctx, api.Apply{Template: changed, DeploymentID: "prod"})
		assert.True(t, err != nil || outcome.Apps[0].Changed)
		return nil, err
	})
	return costs
}

// Allocations stand in for time, which no test can rely on.
func TestCostGrowsLinearlyWithAnApplication(t *testing.T) {
	const times, slack = 10, 1.25
	lifeOf(t, multiplied(t, lookAlike(), 1)) // pays for what is done once in a process
	small, large := lifeOf(t, multiplied(t, lookAlike(), 1)), lifeOf(t, multiplied(t, lookAlike(), times))
	for i, one := range small {
		t.Logf("%s: %.1f times the allocations, %.1f times the bytes", one.step, large[i].allocations/one.allocations, large[i].bytes/one.bytes)
		assert.Less(t, large[i].allocations, times*slack*one.allocations, one.step)
	}
}

// BenchmarkApplicationSize measures Zenoss Core if the corpus is there, and its look-alike.
func BenchmarkApplicationSize(b *testing.B) {
	const zenoss = "../../shared/corpus/serviced/zenoss-service/Zenoss.core"
	apps := map[string]domain.Definition{"look-alike": lookAlike()}
	if _, err := os.Stat(zenoss); err == nil {
		compiled, _, err := template.Compile(zenoss, nil)
		require.NoError(b, err)
		apps["Zenoss Core"] = compiled.Services[0]
	}
	for name, app := range apps {
		for _, copies := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s x%d", name, copies), func(b *testing.B) {
				content := multiplied(b, app, copies)
				var least []cost
				for b.Loop() {
					for i, c := range lifeOf(b, content) {
						if i == len(least) {
							least = append(least, c)
						} else if c.cpu < least[i].cpu {
							least[i] = c
						}
					}
				}
				for _, c := range least {
					b.Logf("%-22s %7.1f ms of CPU %9.0f allocations %7.1f MiB", c.step, c.cpu.Seconds()*1000, c.allocations, c.bytes/(1<<20))
				}
			})
		}
	}
}
