package facade_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// BenchmarkLargeCluster has one application of 5,000 services, with 10,000 instances on 100 hosts.
func BenchmarkLargeCluster(b *testing.B) {
	m := newMaster(b)
	var text strings.Builder
	text.WriteString(`{"Name": "big", "Services": [{"Name": "big", "Context": {"port": 80}, "Services": [{"Name": "group", "Services": [{"Name": "first"}`)
	for i := range 5000 {
		fmt.Fprintf(&text, `,{"Name": "s%d", "ImageID": "busybox", "Instances": 2, "Command": "serve {{getContext . \"port\"}} {{.InstanceID}}"}`, i)
	}
	text.WriteString("]}]}]}")
	root := m.deploy("prod", text.String(), true).IDs[0]
	hosts := make([]*host, 100)
	for i := range hosts {
		hosts[i] = m.addHost(fmt.Sprint("h", i))
	}
	var each api.Control
	for i, service := range m.list() {
		each.Targets = append(each.Targets, api.Target{ID: service.ID})
		for index := range service.Instances {
			h := hosts[(i+index)%len(hosts)]
			a := h.give(service.ID, index)
			h.report.Instances[a.Key()] = domain.InstanceReport{State: domain.InstanceStarted}
		}
	}
	for _, h := range hosts {
		h.write()
		require.NoError(b, h.session.Report(m.ctx, &h.report))
	}

	one, count := m.id("s1"), 2
	status := func() (any, error) { return m.Services.Status(m.ctx, "") }
	tune := func() (any, error) { count++; return m.Services.Tune(m.ctx, one, api.Tuning{Instances: &count}) }
	measure := func(name string, calls ...func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, call := range calls {
					_, err := call()
					require.NoError(b, err)
				}
			}
		})
	}
	measure("service status", status)
	measure("cluster status", func() (any, error) { return m.Cluster.Status(m.ctx) })
	measure("find", func() (any, error) { return m.Services.Find(m.ctx, "big/group/s49", false) })
	measure("get", func() (any, error) { return m.Services.Get(m.ctx, root) })
	measure("tune", tune)
	measure("tune and status", tune, status)
	measure("status after an edit", status)
	measure("restart each", func() (any, error) { return m.Instances.Restart(m.ctx, each) })
}
