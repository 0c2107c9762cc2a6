package monitor

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"serviced/domain"
)

// Agent is what an agent knows at one time.
type Agent struct {
	Name      string
	Connected bool
	// ReachesMaster is nil until it has tried.
	ReachesMaster *bool
	// Runtimes says of each that the host is meant to have whether it works.
	Runtimes map[domain.Runtime]bool
	Size     domain.Resources
	// Used is nil unless it was measured lately.
	Used      *domain.Usage
	Instances []Instance
	Disks     []domain.Disk

	LinesSent, LinesDropped int64
}

// Instance is one run of an instance.
type Instance struct {
	Service  string // its path
	Index    int
	Restarts int
	Used     *domain.Usage
}

// AddAgent exports what read gives at each scrape, unless that is nil. A process may have several agents.
func (r *Registry) AddAgent(hostID string, read func() *Agent) {
	r.collect(func(out sheet) {
		if a := read(); a != nil {
			out.labels = prometheus.Labels{"host": a.Name, "host_id": hostID}
			out.host(a)
			out.runs(a.Instances)
			out.disks(a.Disks)
		}
	})
}

func (s sheet) host(a *Agent) {
	s.gauge("serviced_host_coordinator_connected", "Whether the agent has its work from the coordinator.")(oneIf(a.Connected))
	if a.ReachesMaster != nil {
		s.gauge("serviced_host_master_reachable", "Whether any master took the agent's last measurement.")(oneIf(*a.ReachesMaster))
	}
	up := s.gauge("serviced_host_runtime_up", "Whether a runtime can start instances.", "runtime")
	for runtime, works := range a.Runtimes {
		up(oneIf(works), string(runtime))
	}
	s.amounts("serviced_host", "that the host has.")(a.Size.Millicores, a.Size.Memory)
	if a.Used != nil {
		s.amounts("serviced_host_used", "in use on the host.")(a.Used.Millicores, a.Used.Memory)
	}
	s.counter("serviced_host_log_lines_sent_total", "Lines of instances' logs that a master has taken.")(float64(a.LinesSent))
	s.counter("serviced_host_log_lines_dropped_total", "Lines of instances' logs that were never sent.")(float64(a.LinesDropped))
}

// runs sums those of one instance, which has two while it is being replaced, so that a restart makes no new series.
func (s sheet) runs(runs []Instance) {
	type name struct{ service, index string }
	sums := make(map[name]Instance, len(runs))
	for _, run := range runs {
		n := name{run.Service, strconv.Itoa(run.Index)}
		sums[n] = Instance{Restarts: sums[n].Restarts + run.Restarts, Used: domain.AddUsage(sums[n].Used, run.Used)}
	}
	restarts := s.counter("serviced_instance_restarts_total", "Times that an instance's command was started again.", "service", "index")
	used := s.amounts("serviced_instance_used", "that an instance uses.", "service", "index")
	for n, sum := range sums {
		restarts(float64(sum.Restarts), n.service, n.index)
		if sum.Used != nil {
			used(sum.Used.Millicores, sum.Used.Memory, n.service, n.index)
		}
	}
}

func (s sheet) disks(disks []domain.Disk) {
	usable := s.gauge("serviced_host_disk_usable", "Whether a disk for volumes can be used, and is not filling up.", "path")
	size := s.gauge("serviced_host_disk_size_bytes", "Size of a disk for volumes.", "path")
	free := s.gauge("serviced_host_disk_free_bytes", "Free space on a disk for volumes.", "path")
	for _, disk := range disks {
		usable(oneIf(disk.Problem == "" && disk.Filling == ""), disk.Path)
		if disk.Size > 0 {
			size(float64(disk.Size), disk.Path)
			free(float64(disk.Free), disk.Path)
		}
	}
}
