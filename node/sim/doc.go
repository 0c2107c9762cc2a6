//go:build sim

// Package sim runs the real masters and agents on simulated time, under faults that a seed picks. Run it with `make sim`.
//
// Only the edges are models: the coordinator's connections (session_test.go), the engine with its supervisors
// (engine_test.go) and the calls to masters (master_test.go). One goroutine owns them all, and lets the product
// come to rest after each event (world_test.go). The promises are judged from the writes that the tree accepted
// (record_test.go) and from what the engines ran, never from the product's reports.
package sim
