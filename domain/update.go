package domain

import (
	"cmp"
	"time"
)

// UpdatePolicy says how a service's instances are replaced by an update, a drain or a rebalance.
type UpdatePolicy struct {
	// BatchSize is how many are replaced at a time; 1 by default.
	BatchSize int         `json:",omitempty"`
	Order     UpdateOrder `json:",omitempty"`
	// Canary is how many are updated before the rest wait for a promotion.
	Canary int `json:",omitempty"`
	// DeadlineSeconds is how long an update may go without one more instance becoming healthy.
	DeadlineSeconds int `json:",omitempty"`
	// WatchSeconds is how long the updated instances must all stay healthy before the update is.
	WatchSeconds int `json:",omitempty"`
	// AutoRevert is true by default.
	AutoRevert *bool `json:",omitempty"`
}

// UpdateOrder says whether an instance's replacement starts before it stops. If it is empty, the replacement
// starts first where the service may run twice and there is room.
type UpdateOrder string

// The orders.
const (
	StartFirst UpdateOrder = "start-first"
	StopFirst  UpdateOrder = "stop-first"
)

// defaultDeadlineSeconds leaves time for an image to be pulled.
const defaultDeadlineSeconds = 300

// Deadline is DeadlineSeconds with its default filled in.
func (u UpdatePolicy) Deadline() time.Duration {
	return time.Duration(cmp.Or(u.DeadlineSeconds, defaultDeadlineSeconds)) * time.Second
}

// Watch is WatchSeconds as a duration.
func (u UpdatePolicy) Watch() time.Duration { return time.Duration(u.WatchSeconds) * time.Second }

// Reverts is AutoRevert with its default filled in.
func (u UpdatePolicy) Reverts() bool { return u.AutoRevert == nil || *u.AutoRevert }

// The values of ChangeOptions.
const (
	RestartAllOnInstanceChanged  = "restartAllOnInstanceChanged"
	RestartAllOnInstanceZeroDown = "restartAllOnInstanceZeroDown"
)

// Difference is one way in which two states of an application differ.
type Difference struct {
	Service string // its path
	Change  Change
	// Key is the place in the service, such as Environment[2] or ConfigFiles["/a"].Content. It is empty for a whole service.
	Key string `json:",omitempty"`
	// Old and New are text as it is, and anything else as JSON.
	Old string `json:",omitempty"`
	New string `json:",omitempty"`
}

// Change is a kind of Difference.
type Change string

// The kinds of difference.
const (
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
)
