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
