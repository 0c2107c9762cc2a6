package facade_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// BenchmarkPages times what each page reads, with its JSON, for 10,000 instances on 1,000 hosts.
func BenchmarkPages(b *testing.B) {
	for _, services := range []int{100, 2000} {
		b.Run(fmt.Sprintf("%dx%d", services, 10_000/services), func(b *testing.B) {
			m, one := populated(b, 1000, services, 10_000/services)
			for _, page := range []struct {
				name string
				read func() (any, error)
			}{
				{"overview", func() (any, error) { return m.Views.Overview(m.ctx) }},
				{"placements", func() (any, error) { return m.Views.Placements(m.ctx, "") }},
				{"host instances", func() (any, error) { return m.Views.HostInstances(m.ctx, "h7") }},
				{"waiting", func() (any, error) { return m.Views.Waiting(m.ctx) }},
				{"hosts", func() (any, error) { return m.Hosts.List(m.ctx) }},
				{"pools", func() (any, error) { return m.Pools.List(m.ctx) }},
				{"services", func() (any, error) { return m.Services.List(m.ctx) }},
				{"service status", func() (any, error) { return m.Services.Status(m.ctx, one) }},
				{"why", func() (any, error) { return m.Services.Why(m.ctx, one) }},
			} {
				b.Run(page.name, func(b *testing.B) {
					b.ReportAllocs()
					var size int
					before := cpuTime(b)
					for b.Loop() {
						reply, err := page.read()
						require.NoError(b, err)
						encoded, err := json.Marshal(reply)
						require.NoError(b, err)
						size = len(encoded)
					}
					b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
					b.ReportMetric(float64(size)/1024, "reply-KiB")
				})
			}
		})
	}
}

// cpuTime is that of the whole process, so it counts the garbage collector and not the machine's other work.
func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var used syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// populated has healthy instances spread over its hosts, in applications of 20 services. It also gives one service's ID.
func populated(b *testing.B, hostCount, services, instances int) (m *master, serviceID string) {
	b.Helper()
	m = newMaster(b)
	for app := range services / 20 {
		children := make([]string, 20)
		for i := range children {
			children[i] = fmt.Sprintf(`{"Name": "s%d", "ImageID": "busybox", "Instances": %d, "RAMCommitment": "64M", "Command": "serve {{.InstanceID}}"}`, i, instances)
		}
		m.deploy(fmt.Sprint("d", app), `{"Name": "app", "Services": [{"Name": "app", "Services": [`+strings.Join(children, ",")+`]}]}`, true)
	}
	hosts := make([]*host, hostCount)
	for i := range hosts {
		hosts[i] = m.addHost(fmt.Sprint("h", i))
	}
	placed := 0
	for _, service := range m.list() {
		for index := range service.Instances {
			h := hosts[placed%hostCount]
			a := h.give(service.ID, index)
			h.report.Instances[a.Key()] = domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy, StartedAt: time.Now()}
			placed, serviceID = placed+1, service.ID
		}
	}
	for _, h := range hosts {
		h.write()
		require.NoError(b, h.session.Report(m.ctx, &h.report))
	}
	m.sync()
	return m, serviceID
}
