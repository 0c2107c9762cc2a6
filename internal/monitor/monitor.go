// Package monitor is a daemon's face to Prometheus and to load balancers: its metrics, its health and its readiness.
package monitor

import (
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"serviced/domain"
)

// Registry holds the metrics of one process, whichever roles it has.
type Registry struct{ registry *prometheus.Registry }

// NewRegistry starts with the metrics of the process itself.
func NewRegistry(version string) *Registry {
	r := &Registry{prometheus.NewRegistry()}
	r.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	r.collect(func(out sheet) {
		out.gauge("serviced_build_info", "Always 1.", "version", "goversion")(1, version, runtime.Version())
	})
	return r
}

// collect has write called at each scrape. Figures are read then and not kept, so those of what is gone go with it.
func (r *Registry) collect(write func(sheet)) { r.registry.MustRegister(collector(write)) }

type collector func(sheet)

// Describe says nothing, which lets several hosts in one process export the same names.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) { c(sheet{metrics: metrics}) }

// sheet takes the figures of one scrape.
type sheet struct {
	metrics chan<- prometheus.Metric
	labels  prometheus.Labels // of them all
}

// series writes one figure of a metric, with the values of its labels.
type series func(value float64, labels ...string)

func (s sheet) gauge(name, help string, labels ...string) series {
	return s.family(prometheus.GaugeValue, name, help, labels)
}

func (s sheet) counter(name, help string, labels ...string) series {
	return s.family(prometheus.CounterValue, name, help, labels)
}

func (s sheet) family(kind prometheus.ValueType, name, help string, labelNames []string) series {
	desc := prometheus.NewDesc(name, help, labelNames, s.labels)
	return func(value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		s.metrics <- metric
	}
}

// amounts writes CPU and memory as PREFIX_cpu_cores and PREFIX_memory_bytes.
func (s sheet) amounts(prefix, what string, labels ...string) func(millicores int64, memory domain.Bytes, labels ...string) {
	cpu, bytes := s.gauge(prefix+"_cpu_cores", "Cores "+what, labels...), s.gauge(prefix+"_memory_bytes", "Memory "+what, labels...)
	return func(millicores int64, memory domain.Bytes, labels ...string) {
		cpu(float64(millicores)/1000, labels...)
		bytes(float64(memory), labels...)
	}
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
