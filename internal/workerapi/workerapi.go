// Package workerapi is the protocol between a worker and its supervisor: HTTP and JSON on the worker's localhost.
// docs/workers.md is its reference.
package workerapi

import (
	"time"

	"serviced/domain"
)

// The variables that a worker's command is given. The URL has no slash at its end, and the token goes in "Authorization: Bearer".
const (
	URLVariable   = "SERVICED_WORKER_URL"
	TokenVariable = "SERVICED_WORKER_TOKEN"
)

// The calls.
const (
	RegisterPath = "/v1/register" // POST, with no body, gives a Registration
	OrdersPath   = "/v1/orders"   // GET, with AfterQuery, gives Orders
	MetricsPath  = "/v1/metrics"  // POST Metrics
	FinishPath   = "/v1/finish"   // POST Finish

	// AfterQuery is the Number of the last Order that the worker has seen, or 0.
	AfterQuery = "after"
)

// The limits.
const (
	// OrdersWait is how long a call for orders waits for one.
	OrdersWait = 20 * time.Second
	// SilenceLimit is how long a registered worker may make no call before it is restarted.
	SilenceLimit = 60 * time.Second
	// MaxBody is the most bytes in a request.
	MaxBody = 1 << 20
)

// Registration tells a worker what it offers, and which instance of its group it is.
type Registration struct {
	Capacity int
	Index    int
}

// Orders are those after the one that the worker named, oldest first.
type Orders struct {
	Orders []Order
}

// OrderType says what to do with a share.
type OrderType string

// The types of order.
const (
	Start OrderType = "start"
	Stop  OrderType = "stop"
)

// Order starts or stops a share. In a stop, only the share's ID counts.
type Order struct {
	// Number counts a worker's orders from 1.
	Number int
	Type   OrderType
	Share  domain.ShareOrder
}

// Metrics are what was measured for a share since its last Metrics.
type Metrics struct {
	Share string
	domain.Metrics
}

// Finish ends a share, which has failed if there is an Error. One is due for each start, also after a stop.
type Finish struct {
	Share string
	Error string `json:",omitempty"`
}

// Failure is the body of every reply with a status of 400 or more.
type Failure struct {
	Error string
}
