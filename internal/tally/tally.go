// Package tally merges what a job's workers measure, in a bounded size.
package tally

import "serviced/domain"

// Sheet is the sum of Metrics. It is stored as JSON, and its zero value is empty.
type Sheet struct{}

// Add takes in the Metrics that cover the seconds from one moment of the job to another.
func (s *Sheet) Add(from, to float64, m domain.Metrics) {}

// Measurements is nil if nothing was added.
func (s *Sheet) Measurements() *domain.Measurements { return nil }

// Check says what is wrong with Metrics that a worker sent. Its error is of kind Invalid.
func Check(m domain.Metrics) error { return nil }
