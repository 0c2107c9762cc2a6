package rpc

import (
	"context"

	"serviced/domain"
)

// Dispatcher is what a master does for the workers on a host. It sets each Worker's HostID to the host that it was called by.
type Dispatcher interface {
	// Shares answers once the worker's list has another Tag than Seen, or after some 20 s.
	Shares(ctx context.Context, hostID string, request SharesRequest) (*ShareList, error)
	// ReportShare returns once the report is stored. It may be repeated. It fails as domain.NotFound if the share is not, or no longer, the worker's.
	ReportShare(ctx context.Context, hostID string, report ShareReport) error
}

// SharesRequest asks for a worker's shares.
type SharesRequest struct {
	Worker domain.Worker
	Seen   string `json:",omitempty"`
}

// ShareList is all that a worker has, and has not finished.
type ShareList struct {
	Tag    string
	Shares []ListedShare `json:",omitempty"`
}

// ListedShare is a share to work on or, with Stop, to wind up and finish.
type ListedShare struct {
	domain.ShareOrder
	Stop bool `json:",omitempty"`
	// Offset is the seconds from its job's start to this answer.
	Offset float64 `json:",omitempty"`
}

// ShareReport is news of one share.
type ShareReport struct {
	Worker domain.Worker
	Share  string
	// Offset is that of the list in which the worker first saw the share.
	Offset float64 `json:",omitempty"`
	// Before counts the share's Metrics that came before these, so that none is taken twice.
	Before  int
	Metrics []domain.Metrics `json:",omitempty"`
	// Finished ends the share, which has failed if there is an Error.
	Finished bool   `json:",omitempty"`
	Error    string `json:",omitempty"`
}
