package api

import (
	"time"

	"serviced/domain"
)

// Series is measured use over time, oldest first. A step with no measurement has no point.
type Series struct {
	StepSeconds int
	Points      []Point
}

// Point is the mean use during one step.
type Point struct {
	At time.Time
	domain.Usage
}

// AgentName is the name that every agent's certificate for Prometheus carries, whatever its address.
const AgentName = "agent.serviced.internal"

// MetricsAccess is what Prometheus needs to scrape the cluster.
type MetricsAccess struct {
	// Token opens /metrics on every daemon, and nothing else.
	Token string
	// CA is the cluster's certificate authority, as PEM.
	CA      string
	Masters []string // host:port of each
}

// RecentMemory is the memory that was measured over the last few minutes.
type RecentMemory struct {
	Max, Mean domain.Bytes
}
